//! Whole secrets in, and whole results out: for tests, experiments and throwaway keys.

use std::iter::zip;
use std::time::Duration;

use itertools::Itertools;
use quorate_algebra::{Access, Curve, Replicated};
use quorate_dsl::graph::{Kind, Node};
use quorate_dsl::{Graph, Named};
use quorate_engine::{Conditions, Job, Options, Output, Plan, Session, Share, Unusable};

use crate::{Error, Result, unanimous};

/// The parties share this machine's cores, so one may be silent for long.
const TIMEOUT: Duration = Duration::from_secs(600);

/// Runs `graph` among the parties of `access`, each a thread with TLS connections on loopback, with every check.
///
/// It splits the `secrets` among the parties, runs the `requests` as one batch, and gives the outputs of each request
/// with the secret ones put together. One party's input goes to that party alone, and its output comes from it.
pub fn run_locally(
    graph: &Graph,
    access: &Access,
    options: Options,
    secrets: Named,
    requests: Vec<Named>,
) -> Result<Vec<Named>> {
    let layout = options.check(access)?;
    let names = Vec::from_iter(graph.secret_inputs().map(|(node, _)| node.name));
    let secrets = secrets.arrange(&names).ok_or(Unusable::Shares)?;
    graph.check_parties(access.parties())?;
    let inputs = zip(graph.secret_inputs(), secrets);
    let shares = deal(
        &layout,
        graph.curve,
        inputs.map(|((node, _), secret)| (node.op.party(), node.kind, secret)),
    )?;
    let names = graph.field_names();
    let requests: Vec<_> = requests
        .into_iter()
        .map(|fields| fields.arrange(&names))
        .collect::<Option<_>>()
        .ok_or(Unusable::Fields)?;

    let plan = Plan::new(
        graph,
        access,
        options,
        requests.len(),
        &Conditions::default(),
    )?;
    let results = quorate_net::on_loopback(access.parties(), TIMEOUT, |mesh| {
        let job = Job {
            key: None,
            label: &[],
            secrets: &shares[mesh.me()],
            requests: &requests,
        };
        Session::start(mesh, &layout)?.run(&plan, job, &|_| ())
    });
    let results: Vec<_> = results.into_iter().try_collect()?;
    let names = graph.output_nodes().map(|node| node.name).collect_vec();
    let results = results.iter().map(Vec::as_slice).collect_vec();
    let outputs = open(&layout, graph, &results)?;
    Ok(outputs
        .into_iter()
        .map(|outputs| Named::zip(&names, outputs))
        .collect())
}

/// Gives each party's shares of the `secrets`. One that has an owner goes to that party whole.
pub fn deal(
    access: &Replicated,
    curve: Curve,
    secrets: impl IntoIterator<Item = (Option<usize>, Kind, Vec<u8>)>,
) -> Result<Vec<Vec<Share>>> {
    let mut parties = vec![Vec::new(); access.parties()];
    for (owner, kind, secret) in secrets {
        let dealt = match owner {
            Some(owner) => Share::give(access.parties(), owner, &secret),
            None => Share::deal(access, curve, kind, &secret)?,
        };
        for (shares, share) in zip(&mut parties, dealt) {
            shares.push(share);
        }
    }
    Ok(parties)
}

/// The outputs of each request, from what every party of `access` got from `graph`. Their copies must agree.
pub fn open(
    access: &Replicated,
    graph: &Graph,
    parties: &[&[Vec<Output>]],
) -> Result<Vec<Vec<Vec<u8>>>> {
    let output = |request: usize, place: usize, node: &Node| {
        let kind = node.kind;
        let mut copies = Vec::new();
        let mut shares = Vec::new();
        for (party, outputs) in parties.iter().enumerate() {
            match (outputs[request].get(place), kind) {
                (Some(Output::Public(bytes)), Kind::Bytes(_)) => copies.push(&bytes[..]),
                (Some(Output::Private(whole)), _)
                    if whole.components.len() == usize::from(node.op.party() == Some(party)) =>
                {
                    copies.extend(whole.components.iter().map(|bytes| &bytes[..]));
                }
                (
                    Some(Output::Secret(share)),
                    Kind::Bits(_) | Kind::Scalars(_) | Kind::Words(_),
                ) => shares.push((party, share)),
                _ => {
                    return Err(Error::failed_check(
                        "a party's outputs do not fit the program",
                    ));
                }
            }
        }
        if shares.is_empty() {
            unanimous(copies).map(Vec::from)
        } else {
            Ok(Share::combine(access, graph.curve, kind, shares)?.to_vec())
        }
    };
    let request = |request| {
        graph
            .output_nodes()
            .enumerate()
            .map(|(place, node)| output(request, place, node))
            .collect()
    };
    (0..unanimous(parties.iter().map(|outputs| outputs.len()))?)
        .map(request)
        .collect()
}
