//! The two forms of a [masked product](crate::Factor::open_product), `f · (c + Σ w·t)`, in which only the public `c` and
//! `w` wait for the request.
//!
//! As it is recorded, each `t·f` is a product of its own. Those are prepared, so the opening needs no round before it.
//! In the small form, the sum is taken first. That leaves one product, which takes a round online.

use std::borrow::Cow;
use std::collections::HashMap;

use itertools::Itertools;
use quorate_circuits::Goal;

use crate::graph::{Graph, Kind, Node, NodeId, Op};

impl Graph {
    /// Whether [`Graph::in_form`] has anything to change.
    pub fn has_sums_of_products(&self) -> bool {
        self.nodes
            .iter()
            .any(|node| self.common_factor(node).is_some())
    }

    /// A graph with the same outputs that suits `goal`. It leaves circuits and the bodies of loops as they are.
    pub fn in_form(&self, goal: Goal) -> Cow<'_, Self> {
        if goal == Goal::Depth || !self.has_sums_of_products() {
            return Cow::Borrowed(self);
        }
        let mut nodes = Vec::with_capacity(self.nodes.len());
        let mut renamed = Vec::with_capacity(self.nodes.len());
        let mut sums = HashMap::new();
        for node in &self.nodes {
            let mut push = |op, args| {
                nodes.push(Node { op, args, ..*node });
                nodes.len() - 1
            };
            let new = |&old: &NodeId| renamed[old];
            let last = match self.common_factor(node) {
                None => push(node.op.clone(), node.args.iter().map(new).collect()),
                Some((factor, constant, terms)) => {
                    // Terms that have one public multiplier are summed before it, and such a sum is made once.
                    let mut args = Vec::new();
                    for (multiplier, terms) in &terms
                        .into_iter()
                        .chunk_by(|&[_, term]| self.multiple(term).map(|[by, _]| by))
                    {
                        let Some(multiplier) = multiplier else {
                            args.extend(terms.flatten().map(|old| new(&old)));
                            continue;
                        };
                        let inner =
                            terms.flat_map(|[weight, term]| [weight, self.nodes[term].args[1]]);
                        let inner = sums.entry(inner.map(|old| new(&old)).collect_vec());
                        args.extend([
                            new(&multiplier),
                            *inner.or_insert_with_key(|inner| push(Op::Dot, inner.clone())),
                        ]);
                    }
                    let sum = push(Op::Dot, args);
                    let constant = push(Op::Share, vec![new(&constant)]);
                    let sum = push(Op::Add, vec![sum, constant]);
                    push(Op::Mul, vec![sum, new(&factor)])
                }
            };
            renamed.push(last);
        }
        Cow::Owned(Self {
            nodes,
            outputs: self.outputs.iter().map(|&old| renamed[old]).collect(),
            secrets: self.secrets.clone(),
            parameters: self.parameters.clone(),
            ..*self
        })
    }

    /// The public multiplier and the secret, if `term` is their product.
    fn multiple(&self, term: NodeId) -> Option<[NodeId; 2]> {
        let Node { op, args, .. } = &self.nodes[term];
        args[..].try_into().ok().filter(|_| matches!(op, Op::Dot))
    }

    /// `f`, `c` and each `[w, t]`, if `node` is `Σ w·(t·f) + c·f` with several products.
    fn common_factor(&self, node: &Node) -> Option<(NodeId, NodeId, Vec<[NodeId; 2]>)> {
        if !matches!((&node.op, node.kind), (Op::Dot, Kind::Scalars(_))) {
            return None;
        }
        let (&[constant, factor], products @ [_, _, ..]) = node.args.as_chunks().0.split_last()?
        else {
            return None;
        };
        let term = |&[weight, product]: &[NodeId; 2]| match &self.nodes[product] {
            Node {
                op: Op::Mul, args, ..
            } if args[1] == factor => Ok([weight, args[0]]),
            _ => Err(()),
        };
        Some((
            factor,
            constant,
            products.iter().map(term).try_collect().ok()?,
        ))
    }
}
