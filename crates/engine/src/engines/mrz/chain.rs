//! The circuits of one stage, as calls that pass their wires through *registers*. Calls that are alike share their
//! schedule, so a message of many blocks is planned as quickly as one of two.
//!
//! A chain has an *input label* for each sum of components that it reads, and for each public wire that meets a secret
//! one. They are in the order of [`Holders::ALL`], and those of the public wires come last: both garblers know them too.

use std::iter::zip;
use std::ops::Range;
use std::sync::Arc;

use quorate_algebra::Ring;
use quorate_circuits::{Function, Goal, bits};
use quorate_simd::{Block, LocalGate};

use super::roles::{Holders, Roles};
use super::split::{Class, Split};
use crate::plan::Schedule;
use crate::sharing::{BitRows, Part};

/// A register, and the argument and the place in it that it is loaded from.
type Load = (usize, usize, usize);

pub(super) struct Chain {
    pub roles: Roles,
    /// The class of each register. The first two hold 0 and 1.
    registers: Vec<Class>,
    public: Vec<Load>,
    /// For each of [`Holders::ALL`].
    secret: [Vec<Load>; 3],
    calls: Vec<Call>,
    /// The bits of each result. They are the last registers.
    pub widths: Vec<usize>,
}

struct Call {
    body: Body,
    /// The register of each input.
    reads: Vec<usize>,
    writes: Range<usize>,
}

enum Body {
    /// It has no secret input.
    Clear(Arc<Function>, Goal),
    Split(Arc<Split>),
}

/// What a garbler or the evaluator does with labels.
pub(super) trait Gates {
    /// The label of the constant 1.
    fn one(&self) -> Block;
    /// A layer of `ands`. It reads all their operands before it writes any result.
    fn ands(&mut self, slots: &mut [Block], ands: &[LocalGate]);
}

/// Building.
impl Chain {
    pub fn new(roles: Roles) -> Self {
        Self {
            roles,
            registers: vec![Class::Constant(false), Class::Constant(true)],
            public: Vec::new(),
            secret: Default::default(),
            calls: Vec::new(),
            widths: Vec::new(),
        }
    }

    /// A register for the bit at `index` of the argument `arg`. It is public, or the sum of components with these `holders`.
    pub fn load(&mut self, arg: usize, index: usize, holders: &[Holders]) -> usize {
        let register = self.registers.len();
        if holders.is_empty() {
            self.registers.push(Class::Public);
            self.public.push((register, arg, index));
        } else {
            self.registers.push(Class::Secret);
        }
        for &holders in holders {
            self.secret[holders as usize].push((register, arg, index));
        }
        register
    }

    pub fn classes(&self, registers: &[usize]) -> Vec<Class> {
        registers
            .iter()
            .map(|&register| self.registers[register])
            .collect()
    }

    /// Calls a `function` on public registers, and gives those of its outputs.
    pub fn call_in_clear(
        &mut self,
        function: &Arc<Function>,
        goal: Goal,
        reads: Vec<usize>,
    ) -> Range<usize> {
        let body = Body::Clear(function.clone(), goal);
        self.push(body, reads, Class::Public, function.outputs())
    }

    /// Calls a circuit that was split for the classes of `reads`.
    pub fn call(&mut self, split: Arc<Split>, reads: Vec<usize>) -> Range<usize> {
        let outputs = split.hidden.outputs.len();
        self.push(Body::Split(split), reads, Class::Secret, outputs)
    }

    fn push(
        &mut self,
        body: Body,
        reads: Vec<usize>,
        class: Class,
        outputs: usize,
    ) -> Range<usize> {
        let writes = self.registers.len()..self.registers.len() + outputs;
        self.registers.resize(writes.end, class);
        self.calls.push(Call {
            body,
            reads,
            writes: writes.clone(),
        });
        writes
    }
}

/// Sizes, for one request.
impl Chain {
    fn splits(&self) -> impl Iterator<Item = (&Call, &Split)> {
        self.calls.iter().filter_map(|call| match &call.body {
            Body::Clear(..) => None,
            Body::Split(split) => Some((call, &**split)),
        })
    }

    pub fn ands(&self) -> usize {
        self.splits()
            .map(|(_, split)| split.hidden.ands.len())
            .sum()
    }

    pub fn xors(&self) -> usize {
        self.splits()
            .map(|(_, split)| split.hidden.locals.len())
            .sum()
    }

    /// The gates that the garblers compute in the clear.
    pub fn clear_gates(&self) -> usize {
        let gates = |call: &Call| match &call.body {
            Body::Clear(function, goal) => function.circuit(*goal).gates().len(),
            Body::Split(split) => split.clear.gates().len(),
        };
        self.calls.iter().map(gates).sum()
    }

    /// The most layers of ANDs on a path through the calls.
    pub fn depth(&self) -> usize {
        let mut depths = vec![0; self.registers.len()];
        for (call, split) in self.splits() {
            let before = call.reads.iter().map(|&register| depths[register]).max();
            depths[call.writes.clone()].fill(before.unwrap_or(0) + split.hidden.layers.len() - 1);
        }
        depths.into_iter().max().unwrap_or(0)
    }

    pub fn outputs(&self) -> usize {
        self.widths.iter().sum()
    }

    /// The places of the input labels whose bits these `holders` know.
    pub fn inputs(&self, holders: Holders) -> Range<usize> {
        let start = self.secret[..holders as usize].iter().map(Vec::len).sum();
        let mut end = start + self.secret[holders as usize].len();
        if holders == Holders::Garblers {
            end += self
                .splits()
                .map(|(_, split)| split.clear.outputs().len())
                .sum::<usize>();
        }
        start..end
    }

    /// The labels that are in use at once.
    pub fn labels(&self) -> usize {
        self.registers.len() + self.slots()
    }

    fn slots(&self) -> usize {
        let slots = self.splits().map(|(_, split)| split.hidden.slots);
        slots.max().unwrap_or(0).next_power_of_two()
    }
}

/// Running.
impl Chain {
    /// The bits of [`Chain::inputs`] for one request, each as a byte. The components of these `holders` are our `parts`.
    pub fn input_bits(
        &self,
        holders: Holders,
        parts: &[usize],
        args: &[BitRows],
        lane: usize,
    ) -> Part<u8> {
        let sum = |&(_, arg, index): &Load| {
            let components = parts
                .iter()
                .map(|&part| bits::get(args[arg].row(part, lane), index));
            components.fold(0, u8::plus)
        };
        let secret = self.secret[holders as usize].iter().map(sum).collect();
        if holders != Holders::Garblers {
            return secret;
        }

        let mut values = vec![0; self.registers.len()];
        values[1] = 1;
        for &(register, arg, index) in &self.public {
            values[register] = bits::get(args[arg].row(0, lane), index);
        }
        let mut crossing = Vec::new();
        for Call {
            body,
            reads,
            writes,
        } in &self.calls
        {
            let input = bits::pack(reads.iter().map(|&register| values[register]));
            match body {
                Body::Clear(function, goal) => {
                    let output = function.circuit(*goal).evaluate(&input);
                    for (index, value) in values[writes.clone()].iter_mut().enumerate() {
                        *value = bits::get(&output, index);
                    }
                }
                Body::Split(split) => {
                    let output = split.clear.evaluate(&input);
                    crossing.extend(
                        (0..split.clear.outputs().len()).map(|index| bits::get(&output, index)),
                    );
                }
            }
        }
        Part::concat([&secret, &crossing.into()])
    }

    /// Carries the input `labels` through the gates, and gives those of the results.
    #[inline(always)]
    pub fn trace(&self, mut labels: &[Block], gates: &mut impl Gates) -> Part<Block> {
        let mut next = |len: usize| labels.split_off(..len).expect("every input has a label");
        let mut registers = Part::<Block>::zeros(self.registers.len());
        for loads in &self.secret {
            for (&(register, ..), &label) in zip(loads, next(loads.len())) {
                registers[register] = registers[register].plus(label);
            }
        }
        let mut slots = Part::<Block>::zeros(self.slots());
        slots[Schedule::SHARED_ONE as usize] = gates.one();
        for (
            call,
            Split {
                clear,
                hidden,
                short_xors,
            },
        ) in self.splits()
        {
            let crossing = next(clear.outputs().len());
            for &(slot, arg, index) in &hidden.inputs {
                slots[slot as usize] = match arg {
                    Split::INPUTS => registers[call.reads[index]],
                    _ => crossing[index],
                };
            }
            let mut short_xors = short_xors.as_deref();
            for (ands, xors) in hidden.layers() {
                gates.ands(&mut slots, ands);
                match short_xors
                    .as_mut()
                    .and_then(|short| short.split_off(..xors.len()))
                {
                    Some(short) => add(
                        &mut slots,
                        short
                            .iter()
                            .map(|&[a, b, sum]| ([a.into(), b.into()], sum.into())),
                    ),
                    None => add(
                        &mut slots,
                        xors.iter().map(|gate| (gate.operands, gate.result)),
                    ),
                }
            }
            for (register, &slot) in zip(&mut registers[call.writes.clone()], &hidden.outputs) {
                *register = slots[slot as usize];
            }
        }
        registers[self.registers.len() - self.outputs()..]
            .to_vec()
            .into()
    }
}

/// The number of `slots` is a power of two, so a mask stands in for a check of bounds.
#[inline(always)]
fn add(slots: &mut [Block], xors: impl Iterator<Item = ([u32; 2], u32)>) {
    let last = slots.len() - 1;
    let slots = &mut slots[..=last];
    for ([a, b], sum) in xors {
        slots[sum as usize & last] = slots[a as usize & last].plus(slots[b as usize & last]);
    }
}
