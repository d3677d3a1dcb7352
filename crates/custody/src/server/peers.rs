//! Finds which parties are up, and connects a group of them.
//!
//! Each party of a group calls those after it, under the group's random ticket. The first party of a
//! session draws the ticket, so its call is also the invitation.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Condvar, Mutex};
use std::time::{Duration, Instant};

use itertools::Itertools;
use quorate_net::{Mesh, Stream};

use super::queue::{MAIN, WORKERS};
use super::{Server, lock, lock_when};
use crate::requests::{self, Greeting, Ticket, Transfer};
use crate::{Error, Result};

pub(super) const TICK: Duration = Duration::from_millis(200);
/// How long a party has to answer a call, before it counts as away.
const ANSWER: Duration = Duration::from_secs(3);
/// How long the parties of a resharing are expected, and a call is kept.
const KEPT: Duration = Duration::from_secs(60);
/// The most calls that are kept from one party to the workers of one number.
const MOST_CALLS: usize = 16;

#[derive(Default)]
pub(super) struct Peers {
    state: Mutex<State>,
    called: Condvar,
}

#[derive(Default)]
struct State {
    up: Vec<usize>,
    /// Whether every party is in the session, so that there is nobody to look for.
    complete: bool,
    calls: Vec<Call>,
    /// The certificates of the parties of resharings that have been admitted.
    expected: Vec<(String, Instant)>,
    /// The parties that have called in another release, since the last session of all.
    releases: BTreeSet<usize>,
}

struct Call {
    caller: String,
    ticket: Ticket,
    worker: usize,
    members: Vec<usize>,
    /// Whether the caller is the first of those, and has not been answered yet.
    is_invitation: bool,
    stream: Stream,
    since: Instant,
}

/// A worker, by the members of its team and its number there.
pub(super) type Post<'a> = (&'a [usize], usize);

impl State {
    fn is_invited(&self, post: Post) -> bool {
        self.calls.iter().any(|call| call.invites(post))
    }
}

impl Call {
    fn invites(&self, post: Post) -> bool {
        self.is_invitation && (&self.members[..], self.worker) == post
    }
}

/// One party of a group: where it is, and the certificates that it may show.
type Contact<'a> = (Option<String>, Vec<&'a str>);

impl Peers {
    /// Those of so many `parties` that did not answer when they were last called. It is `None` before the first calls have ended.
    pub fn unreached(&self, parties: usize) -> Option<Vec<usize>> {
        let state = lock(&self.state);
        let missing = (0..parties).filter(|party| !state.complete && !state.up.contains(party));
        (state.complete || !state.up.is_empty()).then(|| missing.collect())
    }

    pub fn set_complete(&self, complete: bool) {
        let mut state = lock(&self.state);
        state.complete = complete;
        state.releases.retain(|_| !complete);
    }

    pub fn expect(&self, transfer: &Transfer) {
        let expected = &mut lock(&self.state).expected;
        let new = transfer.certificates();
        expected.retain(|(certificate, since)| {
            since.elapsed() < KEPT && !new.contains(&certificate.as_str())
        });
        for certificate in new {
            expected.push((certificate.into(), Instant::now()));
        }
    }

    /// The latest invitation of a worker, after waiting up to `patience` for one. Earlier ones are turned down.
    pub fn invitation(&self, post: Post, patience: Duration) -> Option<Ticket> {
        let calls = &mut lock_when(&self.state, &self.called, patience, |state| {
            state.is_invited(post)
        })
        .calls;
        let latest = calls.iter_mut().rfind(|call| call.invites(post))?;
        latest.is_invitation = false;
        let ticket = latest.ticket;
        calls.retain(|call| !call.invites(post));
        Some(ticket)
    }

    pub fn is_invited(&self, post: Post) -> bool {
        lock(&self.state).is_invited(post)
    }

    /// The call under `ticket` from the holder of one of `certificates`, unless the wait `is_over` first.
    fn call(
        &self,
        ticket: Ticket,
        certificates: &[&str],
        is_over: impl Fn(&State) -> bool,
    ) -> io::Result<Stream> {
        let place = |calls: &[Call]| {
            calls.iter().position(|call| {
                call.ticket == ticket && certificates.iter().any(|one| call.stream.shows(one))
            })
        };
        let is_ready = |state: &State| place(&state.calls).is_some() || is_over(state);
        loop {
            let mut state = lock_when(&self.state, &self.called, TICK, is_ready);
            if let Some(place) = place(&state.calls) {
                return Ok(state.calls.remove(place).stream);
            } else if is_over(&state) {
                return Err(io::Error::other("it did not call"));
            }
        }
    }
}

impl Server {
    pub(super) fn peer_certificate(&self, stream: &Stream) -> Option<String> {
        let credentials = self.folder.credentials();
        let state = lock(&self.peers.state);
        let ours = (0..credentials.roster.access.parties())
            .flat_map(|party| credentials.certificates_of(party));
        let expected = state
            .expected
            .iter()
            .filter(|(_, since)| since.elapsed() < KEPT)
            .map(|(certificate, _)| certificate.as_str());
        ours.chain(expected)
            .find(|certificate| stream.shows(certificate))
            .map(String::from)
    }

    /// Logs once that the peer with this `certificate` runs another `release`.
    pub(super) fn meet_other_release(&self, certificate: &str, release: &str) {
        let credentials = self.folder.credentials();
        let mut parties = 0..credentials.roster.access.parties();
        if let Some(party) =
            parties.find(|&party| credentials.certificates_of(party).contains(&certificate))
            && lock(&self.peers.state).releases.insert(party)
        {
            tracing::error!(
                "{}",
                requests::other_release(&credentials.roster.name(party), release)
            );
        }
    }

    pub(super) fn serve_peer(&self, mut stream: Stream, greeting: Greeting) {
        let Some(caller) = self.peer_certificate(&stream) else {
            return;
        };
        let Greeting::Link {
            ticket,
            worker: worker @ ..WORKERS,
            members,
        } = greeting
        else {
            return drop(stream.write_all(&[1]));
        };
        let credentials = self.folder.credentials();
        let leads = members.split_first().is_some_and(|(&first, others)| {
            credentials
                .certificates_of(first)
                .contains(&caller.as_str())
                && others.contains(&credentials.me)
        });
        let calls = &mut lock(&self.peers.state).calls;
        let is_alike = |call: &Call| call.caller == caller && call.worker == worker;
        let mut is_full = calls.iter().filter(|call| is_alike(call)).count() >= MOST_CALLS;
        calls.retain(|call| {
            call.since.elapsed() < KEPT && !(is_alike(call) && std::mem::take(&mut is_full))
        });
        calls.push(Call {
            caller,
            ticket,
            worker,
            members,
            is_invitation: leads,
            stream,
            since: Instant::now(),
        });
        self.peers.called.notify_all();
    }

    /// Keeps the list of the parties that are up, while any is missing from the session.
    pub(super) fn watch_peers(&self) {
        loop {
            if !lock(&self.peers.state).complete {
                let credentials = self.folder.credentials();
                let probe = |party| {
                    self.dial(&self.contact(&credentials, party), &Greeting::Probe)?
                        .read_exact(&mut [0])
                };
                let answers = |party| party == credentials.me || probe(party).is_ok();
                let up = std::thread::scope(|scope| {
                    let probes = (0..credentials.roster.access.parties())
                        .map(|party| scope.spawn(move || answers(party)))
                        .collect_vec();
                    probes
                        .into_iter()
                        .positions(|probe| probe.join().unwrap_or(false))
                        .collect()
                });
                lock(&self.peers.state).up = up;
            }
            std::thread::sleep(TICK);
        }
    }

    pub(super) fn connect_session(
        &self,
        ticket: Ticket,
        worker: usize,
        members: &[usize],
    ) -> Result<Mesh> {
        let credentials = self.folder.credentials();
        let contacts = members
            .iter()
            .map(|&party| self.contact(&credentials, party))
            .collect_vec();
        let place = members
            .iter()
            .position(|&party| party == credentials.me)
            .unwrap_or_default();
        self.connect(
            ticket,
            worker,
            members,
            place,
            &contacts,
            self.service.timeout,
        )
        .map_err(|(place, error)| error.within(credentials.roster.name(members[place])))
    }

    pub(super) fn connect_transfer(&self, transfer: &Transfer, place: usize) -> Result<Mesh> {
        // An address from the client is used only for a party on this machine, which has no other.
        let known = transfer
            .givers
            .iter()
            .map(|&giver| transfer.old.addresses.get(giver));
        let known = known.chain(
            (0..transfer.new.access.parties()).map(|party| transfer.new.addresses.get(party)),
        );
        let is_local = |address: &&String| {
            address
                .parse::<std::net::SocketAddr>()
                .is_ok_and(|address| address.ip().is_loopback())
        };
        let addresses = known
            .zip(&transfer.addresses)
            .map(|(known, told)| known.or(Some(told).filter(is_local)).cloned());
        let contacts = addresses
            .zip(transfer.certificates())
            .map(|(address, certificate)| (address, vec![certificate]))
            .collect_vec();
        self.connect(
            transfer.ticket,
            MAIN,
            &[],
            place,
            &contacts,
            transfer.patience(place, self.service.timeout),
        )
        .map_err(|(place, error)| match transfer.givers.get(place) {
            Some(&giver) => error.within(format!("the old {}", transfer.old.name(giver))),
            None => error.within(format!(
                "the new {}",
                transfer.new.name(place - transfer.givers.len())
            )),
        })
    }

    fn connect(
        &self,
        ticket: Ticket,
        worker: usize,
        members: &[usize],
        me: usize,
        contacts: &[Contact],
        patience: Duration,
    ) -> std::result::Result<Mesh, (usize, Error)> {
        let failure = |place| move |error| (place, Error::unavailable(error));
        let greeting = Greeting::Link {
            ticket,
            worker,
            members: members.into(),
        };
        let mut later = Vec::new();
        for (place, contact) in contacts.iter().enumerate().skip(me + 1) {
            later.push(self.dial(contact, &greeting).map_err(failure(place))?);
        }
        let mut streams = Vec::new();
        for (place, (_, certificates)) in contacts[..me].iter().enumerate() {
            let deadline = Instant::now() + self.service.timeout;
            let call = self.peers.call(ticket, certificates, |state| {
                let is_overtaken = !members.is_empty() && state.is_invited((members, worker));
                is_overtaken || self.service.stop.load(Relaxed) || Instant::now() > deadline
            });
            streams.push(call.map_err(failure(place))?);
        }
        streams.extend(later);
        Mesh::over(me, streams, patience).map_err(|error| (me, error.into()))
    }

    fn contact<'a>(&self, credentials: &'a crate::store::Credentials, party: usize) -> Contact<'a> {
        (
            credentials.roster.address(party, &self.committee_folder),
            credentials.certificates_of(party),
        )
    }

    fn dial(&self, (address, certificates): &Contact, greeting: &Greeting) -> io::Result<Stream> {
        let address = address
            .as_ref()
            .ok_or(io::Error::other("it is not served"))?;
        let mut stream = Stream::dial(
            &self.folder.credentials().identity,
            address,
            certificates,
            ANSWER,
        )?;
        stream.write_all(&requests::greeting(greeting))?;
        Ok(stream)
    }
}
