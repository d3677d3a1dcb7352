//! Groups the online circuits of a plan into as few *stages* as their order allows. An engine that garbles evaluates
//! each stage at once, so that its rounds are constant.

use std::sync::Arc;

use itertools::Itertools;
use quorate_circuits::{Function, Goal};
use quorate_dsl::graph::{Kind, Op, Source};

use super::layered::Layers;
use crate::plan::{Action, Local, Lowering, Step};

/// A circuit of a stage, or a selection of bits.
pub(super) struct Member {
    /// Its place among the old steps.
    pub id: usize,
    pub step: Step,
    /// The old steps that open its result.
    pub openings: Vec<usize>,
    /// Whether its result is an output, or is read after the stage by anything else.
    pub is_read: bool,
}

/// For each old step, the new one that stands for it.
pub(super) type Renamed = [Option<usize>];

impl Member {
    /// Its function, if it is a circuit, and where each bit comes from.
    pub fn call(&self) -> (Option<&Arc<Function>>, &[Source]) {
        match &self.step.action {
            Action::Local(Local::Op(Op::Circuit(function, sources))) => (Some(function), sources),
            Action::Local(Local::Op(Op::Pack(sources))) => (None, sources),
            _ => unreachable!("only these are members"),
        }
    }
}

impl Step {
    fn is_member(&self) -> bool {
        self.online
            && matches!(
                self.action,
                Action::Local(Local::Op(Op::Circuit(..) | Op::Pack(_)))
            )
    }

    /// The bits in its value, which is public bytes or secret bits.
    pub(super) fn width(&self) -> usize {
        match self.kind {
            Kind::Bytes(_) => 8 * self.kind.count(),
            kind => kind.count(),
        }
    }
}

impl Lowering<'_> {
    /// Adds a call that stays an operation of the graph until it is joined with the others of its stage.
    pub(super) fn call_in_stage(
        &mut self,
        function: &Arc<Function>,
        sources: &[Source],
        args: &[usize],
    ) -> usize {
        let call = Op::Circuit(function.clone(), sources.into());
        let step = self.op(call, args, Kind::Bits(function.outputs()));
        self.steps[step].online = true;
        step
    }

    /// Adds a call on shares. Beside garbling, the few circuits of preprocessing cost nothing but their rounds.
    pub(super) fn call_on_shares(
        &mut self,
        function: &Arc<Function>,
        sources: &[Source],
        args: &[usize],
    ) -> usize {
        let schedule = self.schedule(function, Goal::Depth, sources, args);
        Layers::add(self, schedule, args)
    }

    /// Has `join` replace the members of each stage, and renames `outputs`. It may replace their openings too.
    pub(super) fn join_stages(
        &mut self,
        outputs: &mut [usize],
        mut join: impl FnMut(&mut Self, &[Member], &mut Renamed),
    ) {
        let old = std::mem::take(&mut self.steps);
        // A stage ends where a step of another kind reads a circuit.
        let mut stages: Vec<(usize, bool)> = Vec::new();
        for step in &old {
            let after =
                |&arg: &usize| stages[arg].0 + usize::from(stages[arg].1 && !step.is_member());
            stages.push((
                step.args.iter().map(after).max().unwrap_or(0),
                step.is_member(),
            ));
        }
        let is_opening = old
            .iter()
            .map(|step| matches!(step.action, Action::Open(_)))
            .collect_vec();
        let member = |(id, step): (usize, Step)| {
            let later = step
                .readers
                .iter()
                .filter(|&&reader| stages[reader] != stages[id]);
            let (openings, others): (Vec<_>, Vec<_>) =
                later.partition(|&&reader| is_opening[reader]);
            Member {
                id,
                openings,
                is_read: !others.is_empty() || outputs.contains(&id),
                step,
            }
        };

        let mut renamed = vec![None; old.len()];
        let sorted = old
            .into_iter()
            .enumerate()
            .sorted_by_key(|&(id, _)| stages[id]);
        for ((_, are_members), steps) in &sorted.chunk_by(|&(id, _)| stages[id]) {
            if are_members {
                let members = steps.map(member).collect_vec();
                self.span = members[0].step.span;
                join(self, &members, &mut renamed);
                continue;
            }
            for (id, step) in steps {
                if renamed[id].is_none() {
                    self.span = step.span;
                    let new = self.push(step.action, &new_steps(&step.args, &renamed), step.kind);
                    self.steps[new].online = step.online;
                    renamed[id] = Some(new);
                }
            }
        }
        outputs.copy_from_slice(&new_steps(outputs, &renamed));
    }
}

/// The steps that stand for the `old` ones.
pub(super) fn new_steps(old: &[usize], renamed: &Renamed) -> Vec<usize> {
    let new = |&step: &usize| renamed[step].expect("a step comes after its arguments");
    old.iter().map(new).collect()
}
