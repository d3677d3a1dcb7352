//! Each kind of step on real shares, for the scheduler.

use std::iter::zip;
use std::rc::Rc;

use quorate_circuits::bits;
use quorate_dsl::graph::Span;

use super::scheduler::Machine;
use super::value::Value;
use super::{Held, Run};
#[cfg(any(test, feature = "cheat"))]
use crate::channel::Act;
use crate::channel::join_all;
use crate::error::Result;
use crate::plan::{CircuitStep, Context, Domain, Local, Loop, Opening, Release, Step};
use crate::sharing::{Exponent, Permit, Shared, Verified};

impl<F: Exponent> Machine for Run<'_, F> {
    type Value = Held<F>;
    type Verified = Verified;

    fn enter(&self, span: Span) {
        self.party.channel.meter().enter(span);
    }

    fn exchange(&self) -> Result<()> {
        self.party.channel.exchange()
    }

    fn local(&self, step: &Step, local: &Local, args: &[Held<F>]) -> Result<Held<F>> {
        self.compute(local, step, args)
    }

    async fn circuit(
        &self,
        _: &Step,
        circuit: &dyn CircuitStep,
        args: Vec<Held<F>>,
    ) -> Result<Held<F>> {
        let mut context = Context {
            bits: self.shares.bits(),
            choices: self.plan.choices,
            lanes: self.lanes,
            args: Vec::new(),
            state: None,
            verified: self.verified(),
            settle: &|| self.settle(),
        };
        for arg in &args {
            match &**arg {
                Value::State(_) => context.state = Some(arg.take_state()),
                bits => context.args.push(bits.bit_rows(self.lanes)),
            }
        }
        Ok(Rc::new(circuit.run(context).await?.into()))
    }

    async fn multiply(&self, pairs: Vec<Vec<Held<F>>>) -> Result<Vec<Held<F>>> {
        let [x, y] =
            [0, 1].map(|side| Shared::concat(pairs.iter().map(|pair| pair[side].scalars())));
        let products = self.shares.multiply(x, y).await?;
        Ok(products
            .chunks(self.lanes)
            .map(Value::Scalars)
            .map(Rc::new)
            .collect())
    }

    fn verified(&self) -> Option<Verified> {
        self.shares.verified()
    }

    /// The only place where a value of the program is opened.
    async fn open(
        &self,
        opening: Opening,
        args: Vec<Vec<Held<F>>>,
        verified: Verified,
    ) -> Result<Vec<Held<F>>> {
        let Run {
            party,
            ref shares,
            lanes,
            ..
        } = *self;
        #[cfg(any(test, feature = "cheat"))]
        party.channel.note(Act::START_OPENING);
        let reported;
        let accepted = match opening.release {
            Release::Masked => None,
            Release::Agreed => Some(self.agreed.as_ref().expect("such an opening is online")),
            Release::Reported => {
                reported = party.accept(&verified).await;
                Some(&reported)
            }
        };
        #[cfg(any(test, feature = "cheat"))]
        match opening.release {
            Release::Masked => {}
            Release::Agreed => party.channel.note(Act::RELEASE_AS_AGREED),
            Release::Reported => party.channel.note(Act::RELEASE),
        }
        let permit = accepted.map_or(&verified as &dyn Permit, |accepted| accepted);
        let scalars = || Shared::concat(args.iter().map(|args| args[0].scalars()));
        let values: Vec<_> = match opening.domain {
            Domain::Bits => {
                let bits = args.iter().map(|args| args[0].bits());
                let mut opened = shares
                    .bits()
                    .open(Shared::concat(bits.clone()), permit)
                    .await?
                    .into_iter();
                let mut rows = |len| {
                    (0..lanes)
                        .map(|_| opened.by_ref().take(len).collect())
                        .collect()
                };
                bits.map(|bits| Value::Bytes(rows(bits.len() / lanes)))
                    .collect()
            }
            Domain::Scalars => {
                let opened = shares.open(scalars(), permit).await?;
                opened
                    .chunks(lanes)
                    .map(|values| Value::of_public(values.to_vec()))
                    .collect()
            }
            Domain::Points => {
                let accepted = accepted.expect("a point is never masked");
                let open = async |args: &Vec<Held<F>>| {
                    let opened = F::open_points(shares, args[0].take_state(), accepted).await?;
                    Ok(Value::of_state(opened))
                };
                join_all(args.iter().map(open)).await?
            }
        };
        Ok(values.into_iter().map(Rc::new).collect())
    }

    fn verify(&self) -> Result<()> {
        self.check().map(drop)
    }

    /// Each block has preprocessing of its own, made just before it, and runs only for the requests that are so long.
    fn repeat(&self, repeat: &Loop, mut args: Vec<Held<F>>) -> Result<Held<F>> {
        self.settle()?;
        let mut state = args.split_off(1);
        let data = args[0].bytes();
        let longest = data.iter().map(Vec::len).max().unwrap_or(0);
        for start in (0..longest).step_by(repeat.block_len) {
            let (active, requests): (Vec<_>, Vec<_>) = (0..self.lanes)
                .filter_map(|lane| Some((lane, data[lane].get(start..start + repeat.block_len)?)))
                .map(|(lane, block)| (lane, vec![block.to_vec()]))
                .unzip();
            let before = state
                .iter()
                .map(|value| value.select(&active, self.lanes).into());
            let mut run = Run::new(self.party, &repeat.body, active.len(), &|_| ());
            let prepared = run.prepare(before.collect())?;
            let accepted = run.accept(&prepared.verified)?;
            for (value, after) in zip(&mut state, run.finish(prepared, &requests, accepted)?) {
                *value = value.replace(&active, &after).into();
            }
            (self.progress)(start as f64 / longest as f64);
        }
        Ok(Rc::new(Value::Tuple(state)))
    }

    fn random_bits(&self, count: usize) -> Result<Held<F>> {
        let bits = self
            .party
            .channel
            .run("random bits", self.shares.random_bits(self.lanes * count))?;
        Ok(Rc::new(Value::Scalars(bits)))
    }

    fn dabits(&self, count: usize) -> Result<Held<F>> {
        let (packed, scalars) = self.party.channel.run(
            Span::from("dabits").converting(),
            self.shares.dabits(self.lanes * count),
        )?;
        let bits = self.pack_bits(count, |part, lane, index| {
            bits::get(&packed.parts[part], lane * count + index)
        });
        Ok(Rc::new(Value::Tuple(vec![
            Rc::new(Value::Bits(bits)),
            Rc::new(Value::Scalars(scalars)),
        ])))
    }
}
