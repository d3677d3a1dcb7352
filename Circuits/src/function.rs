//! A Boolean function that leaves the choice of its circuit to whoever runs it.

use std::sync::{Arc, OnceLock};

use itertools::Itertools;

use crate::{Builder, Circuit, Wire};

/// What a circuit is made small in.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    serde::Serialize,
    serde::Deserialize,
    strum::IntoStaticStr,
    strum::VariantArray,
    strum::EnumMessage,
)]
#[strum(serialize_all = "lowercase")]
pub enum Goal {
    /// The fewest AND gates and products: the least traffic
    Size,
    /// The fewest layers of them: the fewest rounds
    Depth,
}

/// A function from bits to bits. Its circuit for each [`Goal`] is built on first use.
pub struct Function {
    name: String,
    inputs: usize,
    outputs: usize,
    is_fixed: bool,
    build: Box<dyn Fn(Goal) -> Circuit + Send + Sync>,
    circuits: [OnceLock<Circuit>; 2],
}

impl Function {
    /// A function with inputs of the given widths and one output of `outputs` wires, which `body`
    /// computes from the inputs' wires. Parties agree on it by its name and widths, which must determine it.
    pub fn new(
        name: &str,
        input_widths: &[usize],
        outputs: usize,
        body: impl Fn(&mut Builder, &[Vec<Wire>], Goal) -> Vec<Wire> + Send + Sync + 'static,
    ) -> Arc<Self> {
        let widths = input_widths.to_vec();
        Self::built_by(
            format!("{name} {widths:?} -> {outputs}"),
            widths.iter().sum(),
            outputs,
            false,
            move |goal| {
                let mut builder = Builder::new(&widths);
                let inputs = (0..widths.len())
                    .map(|index| builder.input(index))
                    .collect_vec();
                let output = body(&mut builder, &inputs, goal);
                assert_eq!(
                    output.len(),
                    outputs,
                    "the body gives as many wires as the function declares"
                );
                builder.finish(&[output])
            },
        )
    }

    /// A function that has this one circuit for both goals. A hash of the circuit follows its name.
    pub fn fixed(name: &str, circuit: Circuit) -> Arc<Self> {
        let inputs = circuit.input_widths.iter().sum();
        let gates = circuit.gates.iter().flat_map(|gate| {
            let [a, b] = gate.operands();
            [Wire::constant(gate.is_and()), a, b]
        });
        let wires = gates
            .chain(circuit.outputs.iter().copied())
            .flat_map(|wire| wire.0.to_le_bytes())
            .collect_vec();
        Self::built_by(
            format!("{name} {}", blake3::hash(&wires)),
            inputs,
            circuit.outputs.len(),
            true,
            move |_| circuit.clone(),
        )
    }

    fn built_by(
        name: String,
        inputs: usize,
        outputs: usize,
        is_fixed: bool,
        build: impl Fn(Goal) -> Circuit + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            name,
            inputs,
            outputs,
            is_fixed,
            build: Box::new(build),
            circuits: Default::default(),
        })
    }

    /// The function's name, with what else tells it from another: its widths, or a hash.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The number of input wires.
    pub fn inputs(&self) -> usize {
        self.inputs
    }

    /// The number of output wires.
    pub fn outputs(&self) -> usize {
        self.outputs
    }

    /// Whether its circuit was given, so that no goal changes it.
    pub fn is_fixed(&self) -> bool {
        self.is_fixed
    }

    /// The circuit that suits `goal`.
    pub fn circuit(&self, goal: Goal) -> &Circuit {
        self.circuits[goal as usize].get_or_init(|| (self.build)(goal))
    }
}

/// Parties agree on a function by its name.
impl serde::Serialize for Function {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.name.serialize(serializer)
    }
}
