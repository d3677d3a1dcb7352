//! Runs the steps of one phase, each as soon as its arguments are there.
//!
//! All running protocols share each round, and products or openings that become ready together are
//! one vector. An opening starts only while no product is unverified. Otherwise it waits until nothing
//! else can run, so that one verification covers as much as it can.

use std::collections::BTreeMap;
use std::iter::zip;
use std::task::Poll;

use itertools::Itertools;
use quorate_dsl::graph::Span;

use crate::channel::{Pending, advance, complete};
use crate::error::Result;
use crate::meter::Phase;
use crate::plan::{Action, CircuitStep, Local, Loop, Opening, Plan, Step};

/// What carries out the steps: a party, or the cost model.
pub(crate) trait Machine {
    type Value: Clone;
    /// Proof that no product is unverified.
    type Verified;

    /// Charges what follows to the part `span`.
    fn enter(&self, span: Span);
    /// Carries out the round that every running protocol waits for.
    fn exchange(&self) -> Result<()>;
    fn local(&self, step: &Step, local: &Local, args: &[Self::Value]) -> Result<Self::Value>;
    async fn circuit(
        &self,
        step: &Step,
        circuit: &dyn CircuitStep,
        args: Vec<Self::Value>,
    ) -> Result<Self::Value>;
    async fn multiply(&self, pairs: Vec<Vec<Self::Value>>) -> Result<Vec<Self::Value>>;
    fn verified(&self) -> Option<Self::Verified>;
    async fn open(
        &self,
        opening: Opening,
        args: Vec<Vec<Self::Value>>,
        verified: Self::Verified,
    ) -> Result<Vec<Self::Value>>;
    /// Verifies every product so far. None is under way.
    fn verify(&self) -> Result<()>;
    /// Runs a loop. This and the next two run alone, since they have verifications of their own.
    fn repeat(&self, repeat: &Loop, args: Vec<Self::Value>) -> Result<Self::Value>;
    fn dabits(&self, count: usize) -> Result<Self::Value>;
    fn random_bits(&self, count: usize) -> Result<Self::Value>;
}

/// The values of the steps, each kept until its last reader has started.
pub(crate) struct Values<V> {
    values: Vec<Option<V>>,
    unread: Vec<usize>,
    /// How many arguments each step still waits for.
    missing: Vec<usize>,
    ready: Vec<usize>,
}

impl<V: Clone> Values<V> {
    pub fn new(plan: &Plan) -> Self {
        let mut unread = plan
            .steps
            .iter()
            .map(|step| step.readers.len())
            .collect_vec();
        for &output in &plan.outputs {
            unread[output] += 1;
        }
        let missing = plan.steps.iter().map(|step| step.args.len()).collect_vec();
        let ready = (0..missing.len())
            .rev()
            .filter(|&step| missing[step] == 0)
            .collect();
        Self {
            values: vec![None; missing.len()],
            unread,
            missing,
            ready,
        }
    }

    pub fn get(&mut self, step: usize) -> V {
        self.unread[step] -= 1;
        let value = if self.unread[step] == 0 {
            self.values[step].take()
        } else {
            self.values[step].clone()
        };
        value.expect("a step starts after its arguments")
    }

    fn set(&mut self, plan: &Plan, step: usize, value: V) {
        self.values[step] = Some(value);
        for &reader in &plan.steps[step].readers {
            self.missing[reader] -= 1;
            if self.missing[reader] == 0 {
                self.ready.push(reader);
            }
        }
    }
}

/// Steps that are run as one, each with its arguments, by what they have in common.
type Groups<K, V> = BTreeMap<K, Vec<(usize, Vec<V>)>>;

/// A running protocol, which gives the values of `steps`.
struct Task<'a, V> {
    span: Span,
    steps: Vec<usize>,
    protocol: Pending<'a, Vec<V>>,
}

pub(crate) fn drive<M: Machine>(
    machine: &M,
    plan: &Plan,
    values: &mut Values<M::Value>,
    phase: Phase,
) -> Result<()> {
    // Advances each task to its next round, and retires those that end instead.
    let poll = |tasks: &mut Vec<Task<M::Value>>, values: &mut Values<M::Value>| {
        let mut index = 0;
        while let Some(task) = tasks.get_mut(index) {
            machine.enter(task.span);
            match advance(task.protocol.as_mut()) {
                Poll::Pending => index += 1,
                Poll::Ready(results) => {
                    for (step, value) in zip(tasks.remove(index).steps, results?) {
                        values.set(plan, step, value);
                    }
                }
            }
        }
        Result::<()>::Ok(())
    };

    let mut running = Vec::new();
    let mut starting = Vec::new();
    let mut products = Groups::new();
    let mut openings = Groups::new();
    let mut alone = Vec::new();
    let mut later = Vec::new();
    loop {
        while let Some(id) = values.ready.pop() {
            let step = &plan.steps[id];
            if step.online && phase == Phase::Offline {
                later.push(id);
                continue;
            }
            let args = step.args.iter().map(|&arg| values.get(arg)).collect_vec();
            match &step.action {
                Action::Local(local) => {
                    machine.enter(step.span);
                    values.set(plan, id, machine.local(step, local, &args)?);
                }
                Action::Circuit(circuit) if !circuit.runs_alone() => {
                    let protocol = Box::pin(async move {
                        Ok(vec![machine.circuit(step, &**circuit, args).await?])
                    });
                    starting.push(Task {
                        span: step.span,
                        steps: vec![id],
                        protocol,
                    });
                    poll(&mut starting, values)?;
                    running.append(&mut starting);
                }
                Action::Multiply => products.entry(step.span.name).or_default().push((id, args)),
                &Action::Open(opening) => openings
                    .entry((opening, step.span.name))
                    .or_default()
                    .push((id, args)),
                Action::DaBits(_)
                | Action::RandomBits(_)
                | Action::Circuit(_)
                | Action::Repeat(..) => alone.push((id, args)),
            }
        }

        for group in std::mem::take(&mut products).into_values() {
            let span = plan.steps[group[0].0].span;
            let (steps, args) = group.into_iter().unzip();
            starting.push(Task {
                span,
                steps,
                protocol: Box::pin(machine.multiply(args)),
            });
        }
        while let Some(verified) = machine.verified()
            && let Some(((opening, _), group)) = openings.pop_first()
        {
            let span = plan.steps[group[0].0].span;
            let (steps, args) = group.into_iter().unzip();
            starting.push(Task {
                span,
                steps,
                protocol: Box::pin(machine.open(opening, args, verified)),
            });
        }
        poll(&mut starting, values)?;
        running.append(&mut starting);

        if !running.is_empty() {
            machine.exchange()?;
            poll(&mut running, values)?;
        } else if let Some((id, args)) = alone.pop() {
            let step = &plan.steps[id];
            machine.enter(step.span);
            let value = match &step.action {
                Action::Circuit(circuit) => {
                    complete(machine.circuit(step, &**circuit, args), || {
                        machine.exchange()
                    })?
                }
                Action::Repeat(repeat) => machine.repeat(repeat, args)?,
                Action::DaBits(count) => machine.dabits(*count)?,
                Action::RandomBits(count) => machine.random_bits(*count)?,
                _ => unreachable!("other steps share their rounds"),
            };
            values.set(plan, id, value);
        } else if !openings.is_empty() {
            machine.verify()?;
        } else {
            values.ready = later;
            return Ok(());
        }
    }
}
