//! One party's end of a committee's connections: a loop over requests.
//!
//! The parties agree on a job before any of them touches a secret, and on the requests of each chunk
//! before its online phase. The first error is told to every peer and ends the session, with its
//! pseudorandom-sharing keys and all its preprocessing.

use std::any::Any;
use std::collections::HashMap;
use std::ops::Range;

use itertools::Itertools;
use quorate_algebra::{Replicated, with_field};
use quorate_dsl::Digest;
use quorate_net::{Mesh, Network, Notice};

use crate::error::{Check, Error, Result, Unusable};
use crate::meter::{Costs, Phase};
use crate::plan::{Plan, SecretInput};
use crate::run::{Entered, Output, Prepared, Request, Run};
use crate::sharing::{Exponent, Member, Peers, Places, Resharing, Share};
use crate::tally::Conditions;

/// A batch of requests to one program.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// What else the parties must agree on, such as the name and epoch of the key.
    pub label: &'a [u8],
    /// A name for the key. If the session [keeps](Session::keep_key) a key of that name, the job does not enter it again.
    pub key: Option<Digest>,
    /// This party's shares of the secret inputs, which all the requests use. An input that is no key may
    /// instead be [repeated](quorate_dsl::graph::Kind::repeated), with a value for each request. One party's input is [given](Share::give) whole.
    pub secrets: &'a [Share],
    /// The requests.
    pub requests: &'a [Request],
}

/// A party that is connected to all the others.
pub struct Session {
    /// `None` once the session has ended.
    party: Option<Member>,
    access: Replicated,
    jobs: u64,
    /// Preprocessing for single requests, by a hash of its plan and label.
    stock: HashMap<Digest, Stocked>,
    /// Without an honest majority, the keys that are entered only once.
    keys: HashMap<Digest, Entered>,
}

/// What the parties agreed on before they made some preprocessing, and the [`Prepared`] for its plan's field.
type Stocked = (Digest, Box<dyn Any>);

impl Session {
    /// Sets up fresh pseudorandom-sharing keys over `mesh`. On an additive layout it makes the base OTs and the MAC keys.
    pub fn start(mesh: Mesh, access: &Replicated) -> Result<Self> {
        if !access.is_additive() {
            access.clone().q2().map_err(Unusable::from)?;
        }
        let mut session = Self {
            party: Some(Member::new(mesh, access)),
            access: access.clone(),
            jobs: 0,
            stock: HashMap::new(),
            keys: HashMap::new(),
        };
        session.attempt(|party| party.channel.run("keys", party.exchange_keys()))?;
        Ok(session)
    }

    /// Lets the coming jobs use so many threads. The parties need not use as many.
    pub fn set_threads(&mut self, threads: usize) {
        if let Some(party) = &mut self.party {
            party.workers.resize(threads);
        }
    }

    /// Runs `job`, and gives the outputs of each request. `progress` hears of the fraction done.
    pub fn run(
        &mut self,
        plan: &Plan,
        job: Job,
        progress: &dyn Fn(f64),
    ) -> Result<Vec<Vec<Output>>> {
        let stocked = match job.requests {
            [_] => self.stock.remove(&shelf(plan, job.label)),
            _ => None,
        };
        self.job(plan, job, |party, number, key| {
            with_field!(plan.curve, F => run_job::<F>(party, number, plan, job, key, stocked, progress))
        })
    }

    /// Whether a job on shares that a client gave can run: at every party they fit `plan`, and their copies are alike.
    /// All the parties get the same answer, and the session goes on either way.
    pub fn accepts(&mut self, plan: &Plan, job: Job) -> Result<bool> {
        let fits = self.admit(plan, job).is_ok();
        self.attempt(|party| {
            let channel = &party.channel;
            let everyone_finds = async |holds: bool| {
                let votes = channel.gather(&[holds.into()]).await.concat();
                channel.agree(hash_strings([&votes[..]])).await?;
                Ok::<_, Error>(votes.iter().all(|&vote| vote == 1))
            };
            channel.run("agreement", async {
                // If the copies differ, no party need have cheated.
                let shares = shared(plan, job, |_| true);
                Ok(everyone_finds(fits).await?
                    && everyone_finds(compare_copies(party, &shares).await.is_ok()).await?)
            })
        })
    }

    /// Makes the preprocessing for the next job of one request with this plan and label. The label must
    /// determine the secrets.
    pub fn stock(
        &mut self,
        plan: &Plan,
        label: &[u8],
        key: Option<Digest>,
        secrets: &[Share],
    ) -> Result<()> {
        let job = Job {
            label,
            key,
            secrets,
            requests: &[],
        };
        let prepared = self.job(plan, job, |party, number, key| {
            let header = begin(party, number, plan, job)?;
            with_field!(plan.curve, F => Ok((header, Box::new(prepare::<F>(party, plan, job, 0..1, key)?) as Box<dyn Any>)))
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

    /// Has the jobs with the key of this `name` use what the first of them enters. It tells whether that name is new.
    ///
    /// Without an honest majority, a party can enter another share than it holds. So the first job must check the key.
    pub fn keep_key(&mut self, name: Digest) -> bool {
        let is_new = !self.keys.contains_key(&name);
        self.keys.entry(name).or_default();
        is_new
    }

    /// The number of keys that it keeps so.
    pub fn kept_keys(&self) -> usize {
        self.keys.len()
    }

    /// Drops those, and the preprocessing that is in stock.
    pub fn forget_keys(&mut self) {
        self.keys.clear();
        self.stock.clear();
    }

    /// New shares for everyone, from the `shares` of the givers, who are among them. They are still to be confirmed.
    pub fn reshare(&mut self, resharing: Resharing, shares: &[Share]) -> Result<Vec<Share>> {
        self.attempt(|party| {
            let places = Places {
                givers: resharing.givers,
                first_new: 0,
            };
            party
                .channel
                .run("resharing", resharing.run(&party.channel, places, shares))
        })
    }

    /// Has every two holders compare their copies of `shares`, which are replicated among all the parties as `stored` has it. A
    /// session on an additive layout sees only one copy of each component, so no job would notice that they differ.
    pub fn compare_stored(&mut self, stored: &Replicated, shares: &[Share]) -> Result<()> {
        self.attempt(|party| {
            let channel = &party.channel;
            let held = stored.held_by(party.me);
            let in_common =
                |peer| {
                    let theirs = stored.held_by(peer);
                    let parts = held
                        .iter()
                        .positions(|component| theirs.contains(component));
                    hash_strings(parts.flat_map(|part| {
                        shares.iter().map(move |share| &share.components[part][..])
                    }))
                };
            channel.run("agreement", async {
                channel
                    .peers()
                    .for_each(|peer| channel.trade(peer, &in_common(peer)));
                channel.round().await;
                let is_alike = |peer| {
                    channel.receive(peer, size_of::<Digest>(), |theirs| {
                        theirs == in_common(peer)
                    })
                };
                Check::Copies.require(channel.peers().all(is_alike))?;
                channel.confirm().await;
                Ok(())
            })
        })
    }

    /// Every party's public `message`, all of one length. A cheater can tell different parties different things.
    pub fn exchange(&mut self, message: &[u8]) -> Result<Vec<Vec<u8>>> {
        self.attempt(|party| {
            party.channel.run("agreement", async {
                Ok(party.channel.gather(message).await)
            })
        })
    }

    /// Waits until every party has come here with the same `statement`.
    pub fn agree(&mut self, statement: Digest) -> Result<()> {
        self.attempt(|party| agree(party, statement))
    }

    /// Delays the coming jobs as `network` would, among parties on one machine. Then it measures the round
    /// trip and the bandwidth, and gives the conditions to plan for. Every party gets the same, even if they differ on the
    /// number of their `hosts`.
    pub fn survey(&mut self, network: Network, hosts: usize) -> Result<Conditions> {
        if !network.is_usable() {
            return Err(Unusable::Network.into());
        }
        self.agree(quorate_dsl::digest("network", &network))?;
        self.attempt(|party| {
            party.channel.emulate(&network)?;
            let (network, cores) = party
                .channel
                .run("agreement", party.channel.survey(network, hosts))?;
            Ok(Conditions {
                network,
                cores,
                has_stock: false,
            })
        })
    }

    /// Tells the peers that this party will not take part in the next job, and ends the session.
    pub fn refuse(&mut self) {
        self.close(Notice::Refused);
    }

    /// Has this party deviate once in the coming jobs.
    #[cfg(any(test, feature = "cheat"))]
    pub fn cheat(&self, cheat: crate::Cheat) {
        if let Some(party) = &self.party {
            party.channel.probe.aim(cheat);
        }
    }

    /// If those jobs had no place for that deviation, the places that they had.
    #[cfg(any(test, feature = "cheat"))]
    pub fn missed_cheat(&self) -> Option<Vec<String>> {
        self.party.as_ref()?.channel.probe.missed()
    }

    /// What this party has spent on jobs since the last call.
    pub fn take_costs(&mut self) -> Costs {
        self.party
            .as_ref()
            .map(|party| party.channel.meter().take())
            .unwrap_or_default()
    }

    /// Does `work` on streams of its own.
    fn job<T>(
        &mut self,
        plan: &Plan,
        job: Job,
        work: impl FnOnce(&Member, u64, &mut Entered) -> Result<T>,
    ) -> Result<T> {
        self.jobs += 1;
        let number = self.jobs;
        let admitted = self.admit(plan, job);
        let kept = job.key.and_then(|name| self.keys.remove_entry(&name));
        let (name, mut key) =
            kept.map_or((None, Entered::default()), |(name, key)| (Some(name), key));
        let result = self.attempt(|party| {
            admitted?;
            party.begin_job(number);
            let result = work(party, number, &mut key);
            party.channel.meter().switch(None);
            result
        })?;
        self.keys.extend(name.map(|name| (name, key)));
        Ok(result)
    }

    fn attempt<T>(&mut self, work: impl FnOnce(&Member) -> Result<T>) -> Result<T> {
        let party = self.party.as_ref().ok_or(Unusable::Ended)?;
        work(party).map_err(|error| match self.close(error.notice()) {
            Some(party) if !error.is_failed_check() => quorate_net::Error::Stopped {
                party,
                notice: Notice::CheckFailed,
            }
            .into(),
            _ => error,
        })
    }

    fn close(&mut self, notice: Notice) -> Option<usize> {
        self.forget_keys();
        self.party.take()?.into_peers().channel.close(notice)
    }

    /// Refuses a job that `plan` cannot run.
    fn admit(&self, plan: &Plan, job: Job) -> Result<(), Unusable> {
        let me = self.party.as_ref().ok_or(Unusable::Ended)?.me;
        let fits = |(share, secret): (&Share, &SecretInput)| {
            let each = secret
                .kind
                .repeated(job.requests.len())
                .filter(|_| !secret.early);
            let held = secret
                .owner
                .map_or(self.access.count_held(me), |owner| usize::from(owner == me));
            itertools::chain([secret.kind], each).any(|kind| share.has(held, plan.curve, kind))
        };
        if plan.access != self.access {
            Err(Unusable::OtherStructure)
        } else if job.secrets.len() != plan.secrets.len()
            || !job.secrets.iter().zip(&plan.secrets).all(fits)
        {
            Err(Unusable::Shares)
        } else if job
            .requests
            .iter()
            .any(|request| request.len() != plan.fields)
        {
            Err(Unusable::Fields)
        } else {
            Ok(())
        }
    }
}

fn run_job<F: Exponent>(
    party: &Member,
    number: u64,
    plan: &Plan,
    job: Job,
    key: &mut Entered,
    stocked: Option<Stocked>,
    progress: &dyn Fn(f64),
) -> Result<Vec<Vec<Output>>> {
    let (header, mut stocked) = match stocked {
        Some((header, prepared)) => (
            hash_strings([&header, &number.to_le_bytes()[..]]),
            prepared.downcast().ok(),
        ),
        None => (begin(party, number, plan, job)?, None),
    };
    let mut outputs = Vec::with_capacity(job.requests.len());
    for requests in job.requests.chunks(plan.lanes) {
        let done = outputs.len();
        let report = |fraction: f64| {
            progress((done as f64 + fraction * requests.len() as f64) / job.requests.len() as f64)
        };
        let prepared = match stocked.take() {
            Some(prepared) => *prepared,
            None => prepare(party, plan, job, done..done + requests.len(), key)?,
        };

        party.channel.meter().switch(Some(Phase::Online));
        let position = (done as u64).to_le_bytes();
        let fields = requests.iter().flatten().map(Vec::as_slice);
        let statement = hash_strings([&header, &position[..]].into_iter().chain(fields));
        let agreed = party.channel.run(
            "agreement",
            party.accept_request(&prepared.verified, statement),
        )?;
        if done == 0 {
            confirm_copies(party, &shared(plan, job, |secret| !secret.early))?;
        }
        let mut run = Run::<F>::new(party, plan, requests.len(), &report);
        let values = run.finish(prepared, requests, agreed)?;
        outputs.extend(run.export(&values)?);
        report(1.0);
    }
    Ok(outputs)
}

/// Agrees on a job, and gives its hash.
fn begin(party: &Member, number: u64, plan: &Plan, job: Job) -> Result<Digest> {
    party.channel.meter().switch(Some(Phase::Offline));
    let size = (job.requests.len() as u64).to_le_bytes();
    let header = hash_strings([
        &b"job"[..],
        &number.to_le_bytes(),
        &plan.fingerprint,
        job.label,
        &size,
    ]);
    agree(party, header)?;
    if plan.prepares_with_key() {
        confirm_copies(party, &shared(plan, job, |secret| secret.early))?;
    }
    Ok(header)
}

fn agree(party: &Peers, statement: Digest) -> Result<()> {
    party
        .channel
        .run("agreement", party.channel.agree(statement))
}

async fn compare_copies(party: &Member, shares: &[&Share]) -> Result<()> {
    match party.with_copies() {
        Some(party) => party.compare_copies(shares).await,
        None => Ok(()),
    }
}

/// Compares the copies of any `shares`, and waits until everyone has.
fn confirm_copies(party: &Member, shares: &[&Share]) -> Result<()> {
    party.channel.run("agreement", async {
        if !shares.is_empty() {
            compare_copies(party, shares).await?;
            party.channel.confirm().await;
        }
        Ok(())
    })
}

/// The shares of those `wanted` inputs that the parties are given copies of.
fn shared<'a>(plan: &Plan, job: Job<'a>, wanted: impl Fn(&SecretInput) -> bool) -> Vec<&'a Share> {
    let inputs = job.secrets.iter().zip(&plan.secrets);
    let inputs = inputs.filter(|(_, secret)| plan.has_copies(secret) && wanted(secret));
    inputs.map(|(share, _)| share).collect()
}

/// Preprocessing ends with a round in which every party hears from every other. Where no message has depended on the
/// key, its copies are compared in that round, and the agreement on the request confirms them.
fn prepare<F: Exponent>(
    party: &Member,
    plan: &Plan,
    job: Job,
    requests: Range<usize>,
    key: &mut Entered,
) -> Result<Prepared<F>> {
    let mut run = Run::new(party, plan, requests.len(), &|_| ());
    let prepared = run.prepare(run.import(job.secrets, requests.start, key)?)?;
    let key = shared(plan, job, |secret| secret.early);
    if requests.start == 0 && !key.is_empty() && !plan.prepares_with_key() {
        party
            .channel
            .run("agreement", compare_copies(party, &key))?;
    } else {
        run.accept(&prepared.verified)?;
    }
    Ok(prepared)
}

fn shelf(plan: &Plan, label: &[u8]) -> Digest {
    hash_strings([&plan.fingerprint[..], label])
}

/// A hash of a list of strings, which no other list shares.
fn hash_strings<'a>(strings: impl IntoIterator<Item = &'a [u8]>) -> Digest {
    let mut hasher = blake3::Hasher::new_derive_key("quorate agreement 1");
    for string in strings {
        hasher
            .update(&(string.len() as u64).to_le_bytes())
            .update(string);
    }
    hasher.finalize().into()
}
