//! Carries anything linear through a circuit: masks, their MACs, or labels. An XOR adds, and the result
//! of an AND starts afresh.

use quorate_algebra::Ring;
use quorate_simd::{Level, Slots};

use super::Instance;
use crate::plan::Schedule;
use crate::sharing::Shared;

/// What reaches the operands of each AND, and each output.
pub(super) struct Traced<R: Ring> {
    pub left: Shared<R>,
    pub right: Shared<R>,
    pub outputs: Shared<R>,
}

impl Instance<'_> {
    /// Traces each part, from what it has on the constant `one`, the `inputs` and the `results` of ANDs.
    /// An element must be its own encoding.
    pub(super) fn trace<R: Ring>(
        &self,
        one: &Shared<R>,
        inputs: &Shared<R>,
        results: &Shared<R>,
    ) -> Traced<R> {
        // With a width that is known here, an element is moved without a call.
        if self.lanes == 1 {
            self.trace_lanes(1, one, inputs, results)
        } else {
            self.trace_lanes(self.lanes, one, inputs, results)
        }
    }

    #[inline(always)]
    fn trace_lanes<R: Ring>(
        &self,
        lanes: usize,
        one: &Shared<R>,
        inputs: &Shared<R>,
        results: &Shared<R>,
    ) -> Traced<R> {
        let schedule = &self.circuit.schedule;
        let width = lanes * R::BYTES;
        let write = |slots: &mut Slots, slot: u32, elements: &[R]| {
            slots.get_mut(slot)[..width].copy_from_slice(&R::encode(elements))
        };
        let read = |slots: &Slots, slot: u32, into: &mut Vec<R>| {
            into.extend_from_slice(
                &R::decode(&slots.get(slot)[..width]).expect("any bytes will do"),
            )
        };

        let mut traced = Traced {
            left: Shared::zeros(0, 0),
            right: Shared::zeros(0, 0),
            outputs: Shared::zeros(0, 0),
        };
        for (one, inputs, results) in itertools::izip!(&one.parts, &inputs.parts, &results.parts) {
            let mut slots = Slots::new(schedule.slots, width);
            slots.get_mut(Schedule::ONE).fill(u8::MAX);
            write(&mut slots, Schedule::SHARED_ONE, &one.repeat(lanes));
            for (&(slot, ..), input) in schedule.inputs.iter().zip(inputs.chunks(lanes)) {
                write(&mut slots, slot, input);
            }
            let [mut left, mut right, mut outputs] =
                [self.ands(), self.ands(), schedule.outputs.len() * lanes].map(Vec::with_capacity);
            let mut results = results.chunks(lanes);
            let level = Level::chosen();
            for (ands, locals) in schedule.layers() {
                for gate in ands {
                    read(&slots, gate.operands[0], &mut left);
                    read(&slots, gate.operands[1], &mut right);
                }
                ands.iter()
                    .zip(&mut results)
                    .for_each(|(gate, result)| write(&mut slots, gate.result, result));
                slots.apply(locals, level);
            }
            schedule
                .outputs
                .iter()
                .for_each(|&slot| read(&slots, slot, &mut outputs));
            traced.left.parts.push(left.into());
            traced.right.parts.push(right.into());
            traced.outputs.parts.push(outputs.into());
        }
        traced
    }
}
