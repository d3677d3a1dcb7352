//! A finished circuit. Every gate reads only wires that come before its own.

use crate::bits;

/// A wire. The two constants come first, then the inputs, then one wire for each gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wire(pub(crate) u32);

impl Wire {
    /// The constant 0.
    pub const ZERO: Self = Self(0);
    /// The constant 1.
    pub const ONE: Self = Self(1);
    /// The index of the first input wire.
    pub const FIRST_INPUT: usize = 2;

    /// The wire that always carries `value`.
    pub fn constant(value: bool) -> Self {
        Self(value.into())
    }

    /// The wire's place in a table of all the circuit's wires.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A gate. Negation is an XOR with [`Wire::ONE`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gate {
    /// The sum of two wires in F2.
    Xor(Wire, Wire),
    /// Their product.
    And(Wire, Wire),
}

impl Gate {
    /// The two wires that the gate reads.
    #[inline]
    pub fn operands(self) -> [Wire; 2] {
        let (Self::Xor(a, b) | Self::And(a, b)) = self;
        [a, b]
    }

    /// Whether this is an AND gate.
    #[inline]
    pub fn is_and(self) -> bool {
        matches!(self, Self::And(..))
    }
}

/// Gates in the order of evaluation, between groups of inputs and groups of outputs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Circuit {
    pub(crate) input_widths: Vec<usize>,
    pub(crate) output_widths: Vec<usize>,
    pub(crate) gates: Vec<Gate>,
    pub(crate) outputs: Vec<Wire>,
    pub(crate) and_gates: usize,
    pub(crate) and_depth: usize,
}

impl Circuit {
    /// The number of wires in each input.
    pub fn input_widths(&self) -> &[usize] {
        &self.input_widths
    }

    /// The number of wires in each output.
    pub fn output_widths(&self) -> &[usize] {
        &self.output_widths
    }

    /// The gates. Gate `i` writes the wire of index `first_gate() + i`.
    pub fn gates(&self) -> &[Gate] {
        &self.gates
    }

    /// The wires of all outputs, one output after another.
    pub fn outputs(&self) -> &[Wire] {
        &self.outputs
    }

    /// The index of the wire that the first gate writes.
    pub fn first_gate(&self) -> usize {
        Wire::FIRST_INPUT + self.input_widths.iter().sum::<usize>()
    }

    /// The number of AND gates.
    pub fn and_gates(&self) -> usize {
        self.and_gates
    }

    /// The most AND gates on any path.
    pub fn and_depth(&self) -> usize {
        self.and_depth
    }

    /// The AND depth of each wire.
    pub(crate) fn depths(&self) -> Vec<u32> {
        let mut depths = vec![0; self.first_gate()];
        for gate in &self.gates {
            let [a, b] = gate.operands().map(|wire| depths[wire.index()]);
            depths.push(a.max(b) + u32::from(gate.is_and()));
        }
        depths
    }

    /// Evaluates the circuit in the clear, from all its input wires to all its output wires, packed.
    ///
    /// # Panics
    /// If `input` has fewer bits than the circuit has input wires.
    pub fn evaluate(&self, input: &[u8]) -> Vec<u8> {
        let mut values = Vec::with_capacity(self.first_gate() + self.gates.len());
        values.extend([0, 1]);
        values.extend(
            (0..self.first_gate() - Wire::FIRST_INPUT).map(|index| bits::get(input, index)),
        );
        for gate in &self.gates {
            let [a, b] = gate.operands().map(|wire| values[wire.index()]);
            values.push(if gate.is_and() { a & b } else { a ^ b });
        }
        bits::pack(self.outputs.iter().map(|wire| values[wire.index()]))
    }

    /// The same, with each input and each output packed on its own.
    pub fn evaluate_each(&self, inputs: &[Vec<u8>]) -> Vec<Vec<u8>> {
        let wires = Vec::from_iter(
            inputs
                .iter()
                .zip(&self.input_widths)
                .flat_map(|(input, &width)| (0..width).map(|i| bits::get(input, i))),
        );
        let output = self.evaluate(&bits::pack(wires.into_iter()));
        let mut wires = (0..self.outputs.len()).map(|index| bits::get(&output, index));
        self.output_widths
            .iter()
            .map(|&width| bits::pack(wires.by_ref().take(width)))
            .collect()
    }
}
