//! Runs an experiment on an embedded engine. The parties make a key and hand their shares over, so that this process
//! can put it together for the clear reference.

use std::time::SystemTime;

use itertools::Itertools;
use quorate_algebra::Replicated;
use quorate_dsl::graph::{Kind, Node};
use quorate_engine::{Options, Output, Plan, Request, Share};
use quorate_net::Network;
use quorate_runtime::{Error, Host, Measured, Measurement, Measurer, Result, deal, open, refuse};

use crate::experiment::{Outputs, WholeKey};
use crate::method::Method;
use crate::phases::{Clocks, figures};
use crate::{Experiment, Report, Signed};

impl Experiment {
    /// Runs among the parties that `start` gives, which are on the `hosts` if there are any. It calls `starting` with the number of each run.
    pub fn run<M: Measurer>(
        &self,
        start: impl FnOnce(&Replicated) -> Result<M>,
        options: Options,
        network: &Network,
        hosts: &[Host],
        starting: impl Fn(usize),
    ) -> Result<(Report, Option<Signed>)> {
        let layout = options.check(&self.access)?;
        network.check(layout.parties())?;
        self.check_complete()?;
        self.check_size(&layout)?;
        if layout.is_additive() && hosts.is_empty() {
            self.check_memory(options)?;
        }
        let launch = SystemTime::now();
        Plan::check(|| self.workload.graph.clone(), &self.access, options)?;
        let mut parties = start(&layout)?;
        let (key, shares) = self.make_key(&mut parties, &layout, options)?;
        let secrets = self.add_inputs(&layout, shares)?;
        let requests = (0..self.batch)
            .map(|number| self.workload.request(&key.public, number))
            .collect_vec();
        let clocks = if parties.spans_hosts() {
            Clocks::Apart(launch.elapsed().unwrap_or_default())
        } else {
            Clocks::Shared(launch)
        };

        let mut meters = Vec::new();
        let mut checked = Vec::new();
        for run in 0..self.runs.saturating_add(self.warm_up) {
            starting(run);
            let mut measured = parties.measure(options, network, &|party| {
                self.measurement(None, &secrets[party], &requests)
            })?;
            let outputs = open_all(&layout, &self.workload.graph, &measured)?;
            if outputs != checked {
                self.check_outputs(&key, &outputs)?;
                checked = outputs;
            }
            measured
                .iter_mut()
                .for_each(|party| party.outputs = Vec::new());
            meters.extend((run >= self.warm_up).then_some(measured));
        }
        let method = Method::new(&self.workload.graph, options, network, meters[0][0].summary);
        self.conclude(
            &key,
            &checked[0],
            figures(method.on(hosts), clocks, &meters),
        )
    }

    /// Without an honest majority there may be many parties, and each needs memory for every peer.
    fn check_memory(&self, options: Options) -> Result<()> {
        let plan = Plan::new(
            &self.workload.graph,
            &self.access,
            options,
            self.batch,
            &Default::default(),
        )?;
        let parties = self.access.parties();
        let [need, has] = [
            parties * plan.memory(),
            quorate_net::memory_bytes().unwrap_or(usize::MAX),
        ]
        .map(|bytes| bytes >> 20);
        if need > has {
            refuse!(
                "{parties} parties need about {need} MiB, and this machine has {has}; give them more machines with --hosts"
            );
        }
        Ok(())
    }

    fn measurement(
        &self,
        keygen: Option<usize>,
        secrets: &[Share],
        requests: &[Request],
    ) -> Measurement {
        Measurement {
            arguments: self.arguments.clone(),
            keygen,
            secrets: secrets.into(),
            requests: requests.into(),
        }
    }

    /// A key, whole and as each party's shares. It is not what is measured, so it is made the quickest way.
    fn make_key(
        &self,
        parties: &mut impl Measurer,
        layout: &Replicated,
        options: Options,
    ) -> Result<(WholeKey, Vec<Vec<Share>>)> {
        let options = Options {
            engine: None,
            route: Default::default(),
            conversion: None,
            ..options
        };
        let mut key = WholeKey::default();
        let mut shares = vec![Vec::new(); layout.parties()];
        for (step, (graph, batch)) in self.workload.keygen.iter().enumerate() {
            let requests = vec![Vec::new(); *batch];
            let measured = parties.measure(options, &Network::default(), &|_| {
                self.measurement(Some(step), &[], &requests)
            })?;
            let outputs = open_all(layout, graph, &measured)?;
            for (place, node) in graph.output_nodes().enumerate() {
                let whole = outputs
                    .iter()
                    .flat_map(|request| &request[place])
                    .copied()
                    .collect();
                if matches!(node.kind, Kind::Bytes(_)) {
                    key.public.push(whole);
                    continue;
                }
                key.secrets.push(whole);
                for (shares, party) in shares.iter_mut().zip(&measured) {
                    let parts = party
                        .outputs
                        .iter()
                        .filter_map(|request| match &request[place] {
                            Output::Secret(share) => Some(share.clone()),
                            Output::Public(_) | Output::Private(_) => None,
                        });
                    shares.push(Share::concat(&parts.collect_vec()));
                }
            }
        }
        Ok((key, shares))
    }

    /// Each party's secrets in the graph's order: its shares of the `key`, and of the inputs, which are split here unless
    /// they are one party's.
    fn add_inputs(&self, layout: &Replicated, key: Vec<Vec<Share>>) -> Result<Vec<Vec<Share>>> {
        let graph = &self.workload.graph;
        let distinct = if self.workload.same_inputs {
            1
        } else {
            self.batch
        };
        let values = (0..distinct)
            .map(|number| self.workload.private_inputs(number))
            .collect_vec();
        let input = |(place, (node, _)): (usize, (&Node, bool))| {
            let kind = if distinct == 1 {
                node.kind
            } else {
                node.kind.repeated(distinct)?
            };
            let secret = values
                .iter()
                .flat_map(|request| &request[place])
                .copied()
                .collect();
            Some((node.op.party(), kind, secret))
        };
        let nodes = graph.secret_inputs().filter(|&(_, of_key)| !of_key);
        let inputs = deal(layout, graph.curve, nodes.enumerate().filter_map(input))?;
        let merge = |(key, inputs): (Vec<Share>, Vec<Share>)| {
            let mut sources = [inputs, key].map(Vec::into_iter);
            graph
                .secret_inputs()
                .map(|(_, of_key)| sources[usize::from(of_key)].next())
                .collect::<Option<_>>()
        };
        let secrets: Option<_> = key.into_iter().zip(inputs).map(merge).collect();
        secrets.ok_or_else(|| Error::input("the program's key and inputs do not fit its graph"))
    }
}

fn open_all(
    layout: &Replicated,
    graph: &quorate_dsl::Graph,
    parties: &[Measured],
) -> Result<Outputs> {
    open(
        layout,
        graph,
        &parties.iter().map(|party| &party.outputs[..]).collect_vec(),
    )
}
