//! One party's end of a committee's connections: a loop over requests.
//!
//! The parties agree on a job before any of them touches a secret, and on the requests of each chunk
//! before its online phase. The first error is told to every peer and ends the session, with its
//! pseudorandom-sharing keys and all its preprocessing.

use std::any::Any;
use std::collections::HashMap;
use std::ops::Range;

use quorate_algebra::{Access, Curve, Point, with_curve};
use quorate_dsl::graph::Kind;
use quorate_net::{Mesh, Network, Notice};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::handover::Places;
use crate::meter::{Costs, Phase};
use crate::rss::{Party, Products};
use crate::run::{Held, Run};
use crate::scheduler::Values;
use crate::{Conditions, Plan, Resharing, Share};

/// The public fields of one request.
pub type Request = Vec<Vec<u8>>;

/// A batch of requests to one program.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// What else the parties must agree on, such as the name and epoch of the key.
    pub label: &'a [u8],
    /// This party's shares of the secret inputs, which all the requests use. An input that is no key may
    /// instead be [repeated](Kind::repeated), with a value for each request.
    pub secrets: &'a [Share],
    /// The requests.
    pub requests: &'a [Request],
}

/// One output of one request.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Output {
    /// Bytes that every party has.
    Public(Vec<u8>),
    /// This party's share of a secret.
    Secret(Share),
}

/// A party that is connected to all the others.
pub struct Session {
    /// `None` once the session has ended.
    party: Option<Party>,
    jobs: u64,
    /// Preprocessing for single requests, by a hash of its plan and label.
    stock: HashMap<blake3::Hash, Box<dyn Any>>,
}

/// The preprocessing of one chunk.
struct Prepared<P: Point> {
    /// What the parties agreed on before they made it.
    header: blake3::Hash,
    inputs: Vec<Held<P>>,
    values: Values<Held<P>>,
    triples: Option<Products<u8>>,
}

impl Session {
    /// Sets up fresh pseudorandom-sharing keys over `mesh`.
    pub fn start(mesh: Mesh, access: &Access) -> Result<Self> {
        let mut session = Self { party: Some(Party::new(mesh, access)), jobs: 0, stock: HashMap::new() };
        session.attempt(|party| party.channel.run("keys", party.exchange_keys()))?;
        Ok(session)
    }

    /// Runs `job`, and gives the outputs of each request. `progress` hears of the fraction done.
    pub fn run(&mut self, plan: &Plan, job: Job<'_>, progress: &dyn Fn(f64)) -> Result<Vec<Vec<Output>>> {
        let stocked = (job.requests.len() == 1).then(|| self.stock.remove(&shelf(plan, job.label))).flatten();
        self.job(plan, job, |party, number| {
            with_curve!(plan.curve, P => run_job::<P>(party, number, plan, job, stocked.and_then(|stocked| stocked.downcast().ok()), progress))
        })
    }

    /// Makes the preprocessing for the next job of one request with this plan and label. The label must
    /// determine the secrets.
    pub fn stock(&mut self, plan: &Plan, label: &[u8], secrets: &[Share]) -> Result<()> {
        let job = Job { label, secrets, requests: &[] };
        let prepared = self.job(plan, job, |party, number| {
            let header = begin(party, number, plan, job)?;
            with_curve!(plan.curve, P => Ok(Box::new(prepare::<P>(party, plan, header, 0..1, secrets)?) as Box<dyn Any>))
        })?;
        self.stock.insert(shelf(plan, label), prepared);
        Ok(())
    }

    /// Whether there is such preprocessing.
    pub fn has_stock(&self, plan: &Plan, label: &[u8]) -> bool {
        self.stock.contains_key(&shelf(plan, label))
    }

    /// Drops all the preprocessing that is in stock.
    pub fn clear_stock(&mut self) {
        self.stock.clear();
    }

    /// New shares for everyone, from the `shares` of the `givers`. They are still to be confirmed.
    pub fn refresh(
        &mut self,
        givers: &[usize],
        curve: Curve,
        kinds: &[Kind],
        shares: &[Share],
    ) -> Result<Vec<Share>> {
        self.attempt(|party| {
            let resharing = Resharing { old: &party.access, givers, new: &party.access, curve, kinds };
            let places = Places { me: party.me, givers, first_new: 0 };
            party.channel.run("resharing", resharing.run(&party.channel, places, shares))
        })
    }

    /// Every party's public `message`, all of one length. A cheater can tell different parties different things.
    pub fn exchange(&mut self, message: &[u8]) -> Result<Vec<Vec<u8>>> {
        self.attempt(|party| {
            party.channel.run("agreement", async {
                party.broadcast(message).await;
                let from = |peer| {
                    if peer == party.me {
                        message.into()
                    } else {
                        party.channel.receive(peer, message.len(), <[u8]>::to_vec)
                    }
                };
                Ok((0..party.access.parties()).map(from).collect())
            })
        })
    }

    /// Waits until every party has come here with the same `statement`.
    pub fn agree(&mut self, statement: &[u8]) -> Result<()> {
        self.attempt(|party| party.channel.run("agreement", party.agree(digest([b"statement", statement]))))
    }

    /// Delays the coming jobs as `network` would, among parties on one machine. Then it measures the round
    /// trip, and gives the conditions to plan for. Every party gets the same.
    pub fn survey(&mut self, network: Network) -> Result<Conditions> {
        network.check().map_err(|cause| Error::Unusable(cause.into()))?;
        self.agree(format!("{network:?}").as_bytes())?;
        self.attempt(|party| {
            party.channel.emulate(network)?;
            party.channel.run("agreement", party.survey(network))
        })
    }

    /// Tells the peers that this party will not take part in the next job, and ends the session.
    pub fn refuse(&mut self) {
        self.close(Notice::Refused);
    }

    /// What this party has spent on jobs since the last call.
    pub fn take_costs(&mut self) -> Costs {
        self.party.as_ref().map(|party| party.channel.meter().take()).unwrap_or_default()
    }

    /// Does `work` on streams of its own.
    fn job<T>(
        &mut self,
        plan: &Plan,
        job: Job<'_>,
        work: impl FnOnce(&Party, u64) -> Result<T>,
    ) -> Result<T> {
        self.jobs += 1;
        let number = self.jobs;
        self.attempt(|party| {
            plan.admit(party, job)?;
            party.begin_job(number);
            let result = work(party, number);
            party.channel.meter().switch(None);
            result
        })
    }

    fn attempt<T>(&mut self, work: impl FnOnce(&Party) -> Result<T>) -> Result<T> {
        let party = self.party.as_ref().ok_or_else(|| Error::Unusable("the session has ended".into()))?;
        work(party).map_err(|error| match self.close(error.notice()) {
            Some(party) if !error.is_failed_check() => {
                quorate_net::Error::Stopped { party, notice: Notice::CheckFailed }.into()
            }
            _ => error,
        })
    }

    fn close(&mut self, notice: Notice) -> Option<usize> {
        self.stock.clear();
        self.party.take()?.channel.close(notice)
    }
}

fn run_job<P: Point>(
    party: &Party,
    number: u64,
    plan: &Plan,
    job: Job<'_>,
    mut stocked: Option<Box<Prepared<P>>>,
    progress: &dyn Fn(f64),
) -> Result<Vec<Vec<Output>>> {
    let header = match &stocked {
        Some(prepared) => digest([prepared.header.as_bytes(), &number.to_le_bytes()[..]]),
        None => begin(party, number, plan, job)?,
    };
    let mut outputs = Vec::with_capacity(job.requests.len());
    for requests in job.requests.chunks(plan.lanes) {
        let done = outputs.len();
        let report = |fraction: f64| {
            progress((done as f64 + fraction * requests.len() as f64) / job.requests.len() as f64)
        };
        let prepared = stocked.take().map_or_else(
            || prepare(party, plan, header, done..done + requests.len(), job.secrets),
            |prepared| Ok(*prepared),
        )?;

        party.channel.meter().switch(Some(Phase::Online));
        let position = (done as u64).to_le_bytes();
        let fields = requests.iter().flatten().map(Vec::as_slice);
        party.channel.run(
            "agreement",
            party.agree(digest([header.as_bytes(), &position[..]].into_iter().chain(fields))),
        )?;
        if done == 0 {
            compare_copies(party, plan, job, false)?;
        }
        let run = Run::<P>::new(party, plan, requests.len(), &report);
        run.binary.triples.replace(prepared.triples);
        outputs.extend(run.export(&run.finish(prepared.values, &prepared.inputs, requests)?)?);
        report(1.0);
    }
    Ok(outputs)
}

/// Agrees on a job, and gives its hash.
fn begin(party: &Party, number: u64, plan: &Plan, job: Job<'_>) -> Result<blake3::Hash> {
    party.channel.meter().switch(Some(Phase::Offline));
    let size = (job.requests.len() as u64).to_le_bytes();
    let header = digest([&b"job"[..], &number.to_le_bytes(), plan.fingerprint.as_bytes(), job.label, &size]);
    party.channel.run("agreement", party.agree(header))?;
    compare_copies(party, plan, job, true).map(|()| header)
}

fn compare_copies(party: &Party, plan: &Plan, job: Job<'_>, early: bool) -> Result<()> {
    let secrets = job.secrets.iter().zip(&plan.secrets).filter(|(_, secret)| secret.early == early);
    party.channel.run("agreement", party.compare_copies(secrets.map(|(share, _)| share).collect()))
}

fn prepare<P: Point>(
    party: &Party,
    plan: &Plan,
    header: blake3::Hash,
    requests: Range<usize>,
    secrets: &[Share],
) -> Result<Prepared<P>> {
    let run = Run::<P>::new(party, plan, requests.len(), &|_| ());
    let inputs = run.import(secrets, requests.start);
    Ok(Prepared { header, values: run.prepare(&inputs)?, inputs, triples: run.binary.triples.take() })
}

fn shelf(plan: &Plan, label: &[u8]) -> blake3::Hash {
    digest([plan.fingerprint.as_bytes(), label])
}

/// A hash of a list of strings, which no other list shares.
fn digest<'a>(strings: impl IntoIterator<Item = &'a [u8]>) -> blake3::Hash {
    let mut hasher = blake3::Hasher::new_derive_key("quorate agreement 1");
    for string in strings {
        hasher.update(&(string.len() as u64).to_le_bytes()).update(string);
    }
    hasher.finalize()
}
