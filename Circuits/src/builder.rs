//! Builds circuits. Constants are folded as gates are added, and dead gates are dropped at the end.

use crate::{Circuit, Gate, Wire};

/// A circuit under construction.
pub struct Builder {
    input_widths: Vec<usize>,
    gates: Vec<Gate>,
    /// The AND depth of every wire.
    depths: Vec<u32>,
}

impl Builder {
    /// Starts a circuit with inputs of the given widths.
    pub fn new(input_widths: &[usize]) -> Self {
        let depths = vec![0; Wire::FIRST_INPUT + input_widths.iter().sum::<usize>()];
        Self {
            input_widths: input_widths.to_vec(),
            gates: Vec::new(),
            depths,
        }
    }

    /// Makes room for so many more gates, so that a large circuit is not moved as it grows.
    pub fn reserve(&mut self, gates: usize) {
        self.gates.reserve(gates);
        self.depths.reserve(gates);
    }

    /// The wires of input `index`.
    pub fn input(&self, index: usize) -> Vec<Wire> {
        let start = Wire::FIRST_INPUT + self.input_widths[..index].iter().sum::<usize>();
        (start..start + self.input_widths[index])
            .map(|wire| Wire(wire as u32))
            .collect()
    }

    /// The most AND gates on any path to `wire`.
    pub fn depth(&self, wire: Wire) -> u32 {
        self.depths[wire.index()]
    }

    /// `a + b` in F2.
    pub fn xor(&mut self, a: Wire, b: Wire) -> Wire {
        match (a, b) {
            (Wire::ZERO, other) | (other, Wire::ZERO) => other,
            _ if a == b => Wire::ZERO,
            _ => self.push(Gate::Xor(a, b)),
        }
    }

    /// `a · b` in F2.
    pub fn and(&mut self, a: Wire, b: Wire) -> Wire {
        match (a, b) {
            (Wire::ZERO, _) | (_, Wire::ZERO) => Wire::ZERO,
            (Wire::ONE, other) | (other, Wire::ONE) => other,
            _ if a == b => a,
            _ => self.push(Gate::And(a, b)),
        }
    }

    /// `1 + a` in F2.
    pub fn not(&mut self, a: Wire) -> Wire {
        self.xor(a, Wire::ONE)
    }

    /// `then` if `condition` is set and `otherwise` if not, for one AND.
    pub fn select(&mut self, condition: Wire, then: Wire, otherwise: Wire) -> Wire {
        let difference = self.xor(then, otherwise);
        let change = self.and(condition, difference);
        self.xor(otherwise, change)
    }

    /// The value of at least two of the wires, for one AND, which is free when `a` and `b` are public.
    pub fn majority(&mut self, a: Wire, b: Wire, c: Wire) -> Wire {
        let tied = self.xor(a, b);
        self.select(tied, c, a)
    }

    /// The AND of all the `wires`, as a balanced tree.
    pub fn all(&mut self, wires: &[Wire]) -> Wire {
        match wires {
            [] => Wire::ONE,
            [only] => *only,
            _ => {
                let (low, high) = wires.split_at(wires.len() / 2);
                let [low, high] = [low, high].map(|half| self.all(half));
                self.and(low, high)
            }
        }
    }

    /// The XOR of two words, wire by wire.
    pub fn xor_words(&mut self, a: &[Wire], b: &[Wire]) -> Vec<Wire> {
        a.iter().zip(b).map(|(&a, &b)| self.xor(a, b)).collect()
    }

    /// The negation of each wire of a word.
    pub fn not_word(&mut self, word: &[Wire]) -> Vec<Wire> {
        word.iter().map(|&wire| self.not(wire)).collect()
    }

    /// Copies `circuit` into this one with `inputs` as its input wires, and returns its output wires.
    pub fn call(&mut self, circuit: &Circuit, inputs: &[Wire]) -> Vec<Wire> {
        assert_eq!(
            Wire::FIRST_INPUT + inputs.len(),
            circuit.first_gate(),
            "one wire for each input"
        );
        let mut wires = [&[Wire::ZERO, Wire::ONE], inputs].concat();
        wires.reserve(circuit.gates.len());
        self.reserve(circuit.gates.len());
        for gate in &circuit.gates {
            let [a, b] = gate.operands().map(|wire| wires[wire.index()]);
            wires.push(if gate.is_and() {
                self.and(a, b)
            } else {
                self.xor(a, b)
            });
        }
        circuit
            .outputs
            .iter()
            .map(|wire| wires[wire.index()])
            .collect()
    }

    /// Ends the circuit, and keeps only the gates that `outputs` depend on.
    pub fn finish(mut self, outputs: &[Vec<Wire>]) -> Circuit {
        // A wire's place holds first whether it is read, and then its new name.
        const DEAD: Wire = Wire::ZERO;
        let first = self.depths.len() - self.gates.len();
        let mut names = vec![DEAD; self.depths.len()];
        for wire in outputs.iter().flatten() {
            names[wire.index()] = Wire::ONE;
        }
        for (index, gate) in self.gates.iter().enumerate().rev() {
            if names[first + index] != DEAD {
                for wire in gate.operands() {
                    names[wire.index()] = Wire::ONE;
                }
            }
        }

        for (wire, name) in (0..).zip(&mut names[..first]) {
            *name = Wire(wire);
        }
        let mut kept = 0;
        for index in 0..self.gates.len() {
            if names[first + index] != DEAD {
                let gate = self.gates[index];
                let [a, b] = gate.operands();
                let [a, b] = [names[a.index()], names[b.index()]];
                self.gates[kept] = if gate.is_and() {
                    Gate::And(a, b)
                } else {
                    Gate::Xor(a, b)
                };
                self.depths[first + kept] = self.depths[first + index];
                names[first + index] = Wire((first + kept) as u32);
                kept += 1;
            }
        }
        self.gates.truncate(kept);
        self.depths.truncate(first + kept);
        let mut circuit = self.finish_verbatim(outputs);
        for wire in &mut circuit.outputs {
            *wire = names[wire.index()];
        }
        circuit
    }

    /// Adds a gate without folding it.
    #[inline(always)]
    pub(crate) fn push(&mut self, gate: Gate) -> Wire {
        let [a, b] = gate.operands();
        self.gates.push(gate);
        self.depths
            .push(self.depth(a).max(self.depth(b)) + u32::from(gate.is_and()));
        Wire(self.depths.len() as u32 - 1)
    }

    /// Ends the circuit with every gate in it.
    pub(crate) fn finish_verbatim(self, outputs: &[Vec<Wire>]) -> Circuit {
        Circuit {
            input_widths: self.input_widths,
            output_widths: outputs.iter().map(Vec::len).collect(),
            and_gates: self.gates.iter().filter(|gate| gate.is_and()).count(),
            and_depth: self.depths.iter().copied().max().unwrap_or(0) as usize,
            gates: self.gates,
            outputs: outputs.concat(),
        }
    }
}
