//! Specialises a circuit to its fixed and public inputs, sorts it into layers, and gives each wire a
//! slot that is used again once the wire is dead.
//!
//! A slot holds a wire's bits for each component that the party holds. A public wire has its value in
//! every component, so an AND with it is local. To be added to a secret, it is first multiplied by a
//! sharing of one. Only an AND of two secret wires takes a message.

use std::iter::zip;
use std::num::NonZero;

use quorate_circuits::Circuit;
use quorate_dsl::graph::Source;
use quorate_simd::LocalGate;

pub(crate) struct Schedule {
    /// The bit that each input slot is loaded with: the slot, the argument, and the place in it.
    pub inputs: Vec<(u32, usize, usize)>,
    pub locals: Vec<LocalGate>,
    /// The ANDs of secret wires.
    pub ands: Vec<LocalGate>,
    /// The first layer has no ANDs.
    pub layers: Vec<Layer>,
    pub outputs: Vec<u32>,
    pub slots: usize,
}

/// How many ANDs make up a round, and how many local gates follow them.
pub(crate) struct Layer {
    pub ands: usize,
    pub locals: usize,
}

/// The bits that one gate of a chunk of `lanes` takes in a message. A gate never straddles a byte.
pub(crate) fn lane_bits(lanes: usize) -> usize {
    if lanes < 8 {
        lanes.next_power_of_two()
    } else {
        lanes.next_multiple_of(8)
    }
}

impl Schedule {
    /// The slot of the public wire 1. Slot 0 holds zero.
    pub const ONE: u32 = 1;
    /// The slot of the sharing of 1.
    pub const SHARED_ONE: u32 = 2;
    const RESERVED: u32 = 3;

    /// Schedules `circuit` on `sources`, of which the bits of an argument are public if it is.
    pub fn new(circuit: &Circuit, sources: &[Source], public_args: &[bool]) -> Self {
        let mut netlist = Netlist::with_capacity(circuit);
        let mut wires = Vec::with_capacity(circuit.first_gate() + circuit.gates().len());
        wires.extend([0, Self::ONE]);
        for source in sources {
            wires.push(match *source {
                Source::Constant(value) => value.into(),
                Source::Bit { arg, index } => netlist.input(arg, index, public_args[arg]),
            });
        }
        for gate in circuit.gates() {
            let [a, b] = gate.operands();
            wires.push(netlist.folded(wires[a.index()], wires[b.index()], gate.is_and()));
        }
        let outputs = circuit.outputs().iter().map(|wire| wires[wire.index()]);
        netlist.finish(outputs.collect())
    }

    /// The ANDs of each round, and the local gates that follow them.
    pub fn layers(&self) -> impl Iterator<Item = (&[LocalGate], &[LocalGate])> {
        let mut ands = &self.ands[..];
        let mut locals = &self.locals[..];
        self.layers.iter().filter_map(move |layer| {
            ands.split_off(..layer.ands)
                .zip(locals.split_off(..layer.locals))
        })
    }

    /// The bytes that all the layers' ANDs take, packed, in a chunk of `lanes`.
    pub fn and_bytes(&self, lanes: usize) -> usize {
        self.layers
            .iter()
            .map(|layer| (layer.ands * lane_bits(lanes)).div_ceil(8))
            .sum()
    }

    /// Renames wires to slots, from the end backwards: a slot is taken at a wire's last read, and is
    /// free again at its write. A layer reads all its operands before it writes any result.
    fn reuse_slots(&mut self) {
        let mut slots = Slots {
            of: vec![None; self.slots],
            free: Vec::new(),
            count: Self::RESERVED,
        };
        for slot in 1..Self::RESERVED {
            slots.of[slot as usize] = NonZero::new(slot);
        }
        for wire in &mut self.outputs {
            *wire = slots.of(*wire);
        }
        let mut ands = &mut self.ands[..];
        let mut locals = self.locals.iter_mut().rev();
        for layer in self.layers.iter().rev() {
            for gate in locals.by_ref().take(layer.locals) {
                slots.rename(std::slice::from_mut(gate));
            }
            slots.rename(
                ands.split_off_mut(ands.len() - layer.ands..)
                    .unwrap_or_default(),
            );
        }
        self.inputs.retain_mut(|(wire, ..)| {
            slots.of[*wire as usize]
                .inspect(|slot| *wire = slot.get())
                .is_some()
        });
        self.slots = slots.count as usize;
    }
}

/// Gates on numbered wires, before they have an order or slots. The first wires are numbered as the reserved slots.
pub(crate) struct Netlist {
    inputs: Vec<(u32, usize, usize)>,
    wires: Vec<WireInfo>,
    locals: Vec<LocalGate>,
    ands: Vec<LocalGate>,
}

struct WireInfo {
    depth: u32,
    /// The wire that carries a sharing of this one: itself if it is secret, and zero if there is none yet.
    shared: u32,
}

impl Netlist {
    /// With room for `circuit`.
    pub fn with_capacity(circuit: &Circuit) -> Self {
        // Public wires that meet secret ones take a gate more each.
        let gates = circuit.gates().len() * 9 / 8;
        let mut wires = Vec::with_capacity(circuit.first_gate() + gates);
        let reserved = [0, Schedule::SHARED_ONE, Schedule::SHARED_ONE];
        wires.extend(reserved.map(|shared| WireInfo { depth: 0, shared }));
        Self {
            inputs: Vec::new(),
            wires,
            locals: Vec::with_capacity(gates),
            ands: Vec::with_capacity(circuit.and_gates()),
        }
    }

    /// A wire that is loaded with the bit at `index` of the argument `arg`.
    pub fn input(&mut self, arg: usize, index: usize, public: bool) -> u32 {
        let wire = self.wire(public, 0);
        self.inputs.push((wire, arg, index));
        wire
    }

    /// The schedule whose outputs are sharings of these wires.
    pub fn finish(mut self, mut outputs: Vec<u32>) -> Schedule {
        for wire in &mut outputs {
            *wire = self.secret(*wire);
        }
        let mut schedule = self.into_layers(outputs);
        schedule.reuse_slots();
        schedule
    }

    #[inline]
    fn wire(&mut self, public: bool, depth: u32) -> u32 {
        let wire = self.wires.len() as u32;
        self.wires.push(WireInfo {
            depth,
            shared: if public { 0 } else { wire },
        });
        wire
    }

    #[inline]
    fn is_public(&self, wire: u32) -> bool {
        wire == 0 || self.wires[wire as usize].shared != wire
    }

    fn secret(&mut self, wire: u32) -> u32 {
        if wire != 0 && self.wires[wire as usize].shared == 0 {
            self.wires[wire as usize].shared = self.gate(wire, Schedule::SHARED_ONE, true);
        }
        self.wires[wire as usize].shared
    }

    /// A gate, unless a constant or a repeated operand decides it.
    #[inline(always)]
    pub fn folded(&mut self, a: u32, b: u32, and: bool) -> u32 {
        match (a.min(b), a.max(b), and) {
            (0, _, true) => 0,
            (0, other, false) | (Schedule::ONE, other, true) => other,
            _ if a == b => a * u32::from(and),
            (_, _, false) if self.is_public(a) != self.is_public(b) => {
                let a = self.secret(a);
                let b = self.secret(b);
                self.gate(a, b, false)
            }
            _ => self.gate(a, b, and),
        }
    }

    #[inline(always)]
    fn gate(&mut self, a: u32, b: u32, and: bool) -> u32 {
        let public_a = self.is_public(a);
        let public_b = self.is_public(b);
        let interactive = and && !public_a && !public_b;
        let depth = self.wires[a as usize]
            .depth
            .max(self.wires[b as usize].depth);
        let result = self.wire(public_a && public_b, depth + u32::from(interactive));
        if interactive {
            &mut self.ands
        } else {
            &mut self.locals
        }
        .push(LocalGate {
            operands: [a, b],
            result,
            and,
        });
        result
    }

    fn into_layers(self, outputs: Vec<u32>) -> Schedule {
        let depth = |gate: &LocalGate| self.wires[gate.result as usize].depth as usize;
        let layers = self.ands.iter().map(depth).max().unwrap_or(0) + 1;
        // A counting sort keeps the gates of one depth in an order in which they can be evaluated.
        let sort = |gates: &[LocalGate]| {
            let mut counts = vec![0; layers];
            for gate in gates {
                counts[depth(gate)] += 1;
            }
            let mut next = vec![0];
            for (layer, count) in counts.iter().enumerate() {
                next.push(next[layer] + count);
            }
            let mut sorted = vec![LocalGate::default(); gates.len()];
            for gate in gates {
                sorted[next[depth(gate)]] = *gate;
                next[depth(gate)] += 1;
            }
            (sorted, counts)
        };
        let (ands, and_counts) = sort(&self.ands);
        let (locals, local_counts) = sort(&self.locals);
        let layers = zip(and_counts, local_counts)
            .map(|(ands, locals)| Layer { ands, locals })
            .collect();
        Schedule {
            inputs: self.inputs,
            locals,
            ands,
            layers,
            outputs,
            slots: self.wires.len(),
        }
    }
}

struct Slots {
    of: Vec<Option<NonZero<u32>>>,
    free: Vec<u32>,
    count: u32,
}

impl Slots {
    #[inline(always)]
    fn of(&mut self, wire: u32) -> u32 {
        let slot = &mut self.of[wire as usize];
        if slot.is_none() && wire != 0 {
            *slot = NonZero::new(self.free.pop().unwrap_or_else(|| {
                self.count += 1;
                self.count - 1
            }));
        }
        slot.map_or(0, NonZero::get)
    }

    /// Renames gates that are evaluated at once.
    #[inline(always)]
    fn rename(&mut self, gates: &mut [LocalGate]) {
        gates
            .iter_mut()
            .for_each(|gate| gate.result = self.of(gate.result));
        gates.iter().for_each(|gate| self.free.push(gate.result));
        gates.iter_mut().for_each(|gate| {
            gate.operands = [self.of(gate.operands[0]), self.of(gate.operands[1])]
        });
    }
}
