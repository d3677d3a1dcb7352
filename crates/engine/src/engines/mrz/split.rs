//! Splits a circuit into what depends on public bits alone, which the garblers compute in the clear, and the rest.

use quorate_circuits::{Builder, Circuit, Wire};
use quorate_simd::LocalGate;

use crate::plan::{Netlist, Schedule};

/// What is known of a wire before the request.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Class {
    Constant(bool),
    Public,
    Secret,
}

pub(super) struct Split {
    /// From the circuit's inputs, of which it reads no secret one, to the public wires that the rest reads.
    pub clear: Circuit,
    /// The rest. Its arguments are [`Split::INPUTS`] and [`Split::CROSSING`], and its local gates are all XORs.
    pub hidden: Schedule,
    /// Those XORs as their operands and result, if the slots are few enough. Reading the gates from memory takes
    /// longer than computing them.
    pub short_xors: Option<Vec<[u16; 3]>>,
}

/// Marks a wire as a place in [`Splitter::public`], and not one of the netlist.
const PUBLIC: u32 = 1 << 31;

struct Splitter {
    clear: Builder,
    hidden: Netlist,
    /// Each public wire, with its input to the netlist if it has one.
    public: Vec<(Wire, Option<u32>)>,
    crossing: Vec<Wire>,
}

impl Split {
    /// The circuit's own inputs.
    pub const INPUTS: usize = 0;
    /// The outputs of the clear part.
    pub const CROSSING: usize = 1;

    pub fn new(circuit: &Circuit, inputs: &[Class]) -> Self {
        let mut splitter = Splitter {
            clear: Builder::new(&[inputs.len()]),
            hidden: Netlist::with_capacity(circuit),
            public: Vec::new(),
            crossing: Vec::new(),
        };
        let mut wires = Vec::with_capacity(circuit.first_gate() + circuit.gates().len());
        wires.extend([0, Schedule::ONE]);
        for ((index, class), wire) in inputs.iter().enumerate().zip(splitter.clear.input(0)) {
            wires.push(match *class {
                Class::Constant(value) => value.into(),
                Class::Public => splitter.name(wire),
                Class::Secret => splitter.hidden.input(Self::INPUTS, index, false),
            });
        }
        for gate in circuit.gates() {
            let [a, b] = gate.operands();
            let [a, b] = [wires[a.index()], wires[b.index()]];
            wires.push(if (a | b) & PUBLIC == 0 {
                splitter.hidden.folded(a, b, gate.is_and())
            } else {
                splitter.with_public(a, b, gate.is_and())
            });
        }
        let outputs = circuit.outputs().iter();
        let outputs = outputs
            .map(|wire| splitter.hide(wires[wire.index()]))
            .collect();
        let hidden = splitter.hidden.finish(outputs);
        let shorten = |gate: &LocalGate| {
            [
                gate.operands[0] as u16,
                gate.operands[1] as u16,
                gate.result as u16,
            ]
        };
        Self {
            clear: splitter.clear.finish(&[splitter.crossing]),
            short_xors: (hidden.slots <= 1 << u16::BITS)
                .then(|| hidden.locals.iter().map(shorten).collect()),
            hidden,
        }
    }
}

impl Splitter {
    /// A gate of which one operand or both are public.
    fn with_public(&mut self, a: u32, b: u32, and: bool) -> u32 {
        let result = match (self.in_clear(a), self.in_clear(b)) {
            (Some(a), Some(b)) if and => self.clear.and(a, b),
            (Some(a), Some(b)) => self.clear.xor(a, b),
            _ => {
                let [a, b] = [a, b].map(|wire| self.hide(wire));
                return self.hidden.folded(a, b, and);
            }
        };
        self.name(result)
    }

    fn name(&mut self, wire: Wire) -> u32 {
        if wire.index() < Wire::FIRST_INPUT {
            return wire.index() as u32;
        }
        self.public.push((wire, None));
        PUBLIC | (self.public.len() - 1) as u32
    }

    fn in_clear(&self, wire: u32) -> Option<Wire> {
        match wire {
            0 | Schedule::ONE => Some(Wire::constant(wire != 0)),
            PUBLIC.. => Some(self.public[(wire ^ PUBLIC) as usize].0),
            _ => None,
        }
    }

    /// The netlist's wire that carries `wire`.
    fn hide(&mut self, wire: u32) -> u32 {
        if wire & PUBLIC == 0 {
            return wire;
        }
        let (wire, input) = &mut self.public[(wire ^ PUBLIC) as usize];
        *input.get_or_insert_with(|| {
            self.crossing.push(*wire);
            self.hidden
                .input(Split::CROSSING, self.crossing.len() - 1, false)
        })
    }
}
