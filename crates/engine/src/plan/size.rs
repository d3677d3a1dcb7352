//! The size of a program's own circuits, which is known without a plan.

use quorate_circuits::Goal;
use quorate_dsl::graph::Op;
use quorate_dsl::{BlockCount, Graph};

/// Of a loop in which few requests have many blocks, one turn is counted, since it is never unrolled.
#[derive(Clone, Copy, Default)]
pub(crate) struct Size {
    pub gates: usize,
    pub ands: usize,
    /// The layers of ANDs in the deepest circuit or loop.
    pub depth: usize,
}

impl Size {
    pub fn of(graph: &Graph, goal: Goal) -> Self {
        Self::unrolling(graph, goal, &|_, _| true)
    }

    /// The same, where one turn is counted of each loop that is not `unrolled`.
    pub fn unrolling(
        graph: &Graph,
        goal: Goal,
        unrolled: &dyn Fn(&Graph, BlockCount) -> bool,
    ) -> Self {
        let mut total = Self::default();
        for node in &graph.nodes {
            let (each, times) = match &node.op {
                Op::Circuit(function, _) => {
                    let circuit = function.circuit(goal);
                    let size = Self {
                        gates: circuit.gates().len(),
                        ands: circuit.and_gates(),
                        depth: circuit.and_depth(),
                    };
                    (size, 1)
                }
                Op::Repeat { body, count, .. } => {
                    let is_unrolled = !count.is_sparse() && unrolled(body, *count);
                    (
                        Self::unrolling(body, goal, unrolled),
                        if is_unrolled { count.most } else { 1 },
                    )
                }
                _ => continue,
            };
            total.gates += times * each.gates;
            total.ands += times * each.ands;
            total.depth = total.depth.max(times * each.depth);
        }
        total
    }
}
