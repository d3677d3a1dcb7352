//! Finds which parties are up, and connects a group of them.
//!
//! Each party of a group calls those after it, under the group's random ticket. The first party of a
//! session draws the ticket, so its call is also the invitation.

use std::io::{self, Read, Write};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use quorate_net::{Mesh, Stream};

use super::{Server, lock};
use crate::wire::{self, Greeting, Ticket, Transfer};
use crate::{Error, Fault, Result};

pub(super) const TICK: Duration = Duration::from_millis(200);
/// How long a party has to answer a call, before it counts as away.
const ANSWER: Duration = Duration::from_secs(3);
/// How long the parties of a resharing are expected, and a call is kept.
const KEPT: Duration = Duration::from_secs(60);
/// The most calls that are kept from one party.
const MOST_CALLS: usize = 4;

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
}

struct Call {
    caller: String,
    ticket: Ticket,
    /// The parties of the session, if the caller is the first of them.
    invitation: Option<Vec<usize>>,
    stream: Stream,
    since: Instant,
}

/// One party of a group: where it is, and the certificates that it may show.
type Contact<'a> = (Option<String>, Vec<&'a str>);

impl Peers {
    pub fn up(&self) -> Vec<usize> {
        lock(&self.state).up.clone()
    }

    pub fn set_complete(&self, complete: bool) {
        lock(&self.state).complete = complete;
    }

    pub fn expect(&self, transfer: &Transfer) {
        let (expected, new) = (&mut lock(&self.state).expected, transfer.certificates());
        expected
            .retain(|(certificate, since)| since.elapsed() < KEPT && !new.contains(&certificate.as_str()));
        expected.extend(new.into_iter().map(|certificate| (certificate.into(), Instant::now())));
    }

    /// The latest invitation, after waiting up to `patience` for one. Earlier ones are turned down.
    pub fn invitation(&self, patience: Duration) -> Option<(Ticket, Vec<usize>)> {
        let waiting = self.called.wait_timeout_while(lock(&self.state), patience, |state| {
            state.calls.iter().all(|call| call.invitation.is_none())
        });
        let calls = &mut waiting.unwrap_or_else(PoisonError::into_inner).0.calls;
        let latest = calls.iter_mut().rev().find_map(|call| Some((call.ticket, call.invitation.take()?)));
        calls.retain(|call| call.invitation.is_none());
        latest
    }

    pub fn is_invited(&self) -> bool {
        lock(&self.state).calls.iter().any(|call| call.invitation.is_some())
    }

    /// The call under `ticket` from the holder of one of `certificates`. If `yields`, an invitation ends the wait.
    fn call(
        &self,
        ticket: Ticket,
        certificates: &[&str],
        patience: Duration,
        yields: bool,
    ) -> io::Result<Stream> {
        let place = |calls: &[Call]| {
            calls.iter().position(|call| {
                call.ticket == ticket && certificates.iter().any(|one| call.stream.shows(one))
            })
        };
        let waits = |state: &mut State| {
            place(&state.calls).is_none()
                && !(yields && state.calls.iter().any(|call| call.invitation.is_some()))
        };
        let calls = &mut self
            .called
            .wait_timeout_while(lock(&self.state), patience, waits)
            .unwrap_or_else(PoisonError::into_inner)
            .0
            .calls;
        place(calls)
            .map(|place| calls.remove(place).stream)
            .ok_or_else(|| io::Error::other("it did not call"))
    }
}

impl Server {
    pub(super) fn is_peer(&self, stream: &Stream) -> bool {
        self.peer_certificate(stream).is_some()
    }

    fn peer_certificate(&self, stream: &Stream) -> Option<String> {
        let (standing, state) = (self.folder.standing(), lock(&self.peers.state));
        let ours =
            (0..standing.seat.roster.access.parties()).flat_map(|party| standing.certificates_of(party));
        let expected = state
            .expected
            .iter()
            .filter(|(_, since)| since.elapsed() < KEPT)
            .map(|(certificate, _)| certificate.as_str());
        ours.chain(expected).find(|certificate| stream.shows(certificate)).map(String::from)
    }

    pub(super) fn serve_peer(&self, mut stream: Stream, greeting: Greeting) {
        let Some(caller) = self.peer_certificate(&stream) else { return };
        let Greeting::Link { ticket, members } = greeting else { return drop(stream.write_all(&[1])) };
        let standing = self.folder.standing();
        let leads = |members: &Vec<usize>| {
            members.first().is_some_and(|&first| standing.certificates_of(first).contains(&caller.as_str()))
                && members[1..].contains(&standing.seat.me)
        };
        let (invitation, calls) = (Some(members).filter(leads), &mut lock(&self.peers.state).calls);
        let mut excess =
            (1 + calls.iter().filter(|call| call.caller == caller).count()).saturating_sub(MOST_CALLS);
        calls.retain(|call| {
            call.since.elapsed() < KEPT && (call.caller != caller || std::mem::take(&mut excess) == 0)
        });
        calls.push(Call { caller, ticket, invitation, stream, since: Instant::now() });
        self.peers.called.notify_all();
    }

    /// Keeps the list of the parties that are up, while any is missing from the session.
    pub(super) fn watch_peers(&self) {
        loop {
            if !lock(&self.peers.state).complete {
                let standing = self.folder.standing();
                let answers = |party: usize| {
                    let probe =
                        || self.dial(&self.contact(&standing, party), &Greeting::Probe)?.read_exact(&mut [0]);
                    party == standing.seat.me || probe().is_ok()
                };
                let up = std::thread::scope(|scope| {
                    let probes: Vec<_> = (0..standing.seat.roster.access.parties())
                        .map(|party| (party, scope.spawn(move || answers(party))))
                        .collect();
                    probes
                        .into_iter()
                        .filter_map(|(party, probe)| probe.join().is_ok_and(|up| up).then_some(party))
                        .collect()
                });
                lock(&self.peers.state).up = up;
            }
            std::thread::sleep(TICK);
        }
    }

    pub(super) fn connect_session(&self, ticket: Ticket, members: &[usize]) -> Result<Mesh> {
        let standing = self.folder.standing();
        let contacts: Vec<_> = members.iter().map(|&party| self.contact(&standing, party)).collect();
        let place = members.iter().position(|&party| party == standing.seat.me).unwrap_or_default();
        self.connect(ticket, members, place, &contacts)
            .map_err(|(place, error)| error.within(standing.seat.roster.name(members[place])))
    }

    pub(super) fn connect_transfer(&self, transfer: &Transfer, place: usize) -> Result<Mesh> {
        // An address from the client is used only for a party on this machine, which has no other.
        let known = transfer.givers.iter().map(|&giver| transfer.old.addresses.get(giver));
        let known =
            known.chain((0..transfer.new.access.parties()).map(|party| transfer.new.addresses.get(party)));
        let is_local = |address: &&String| {
            address.parse::<std::net::SocketAddr>().is_ok_and(|address| address.ip().is_loopback())
        };
        let addresses = known
            .zip(&transfer.addresses)
            .map(|(known, told)| known.or(Some(told).filter(is_local)).cloned());
        let contacts: Vec<_> = addresses
            .zip(transfer.certificates())
            .map(|(address, certificate)| (address, vec![certificate]))
            .collect();
        self.connect(transfer.ticket, &[], place, &contacts).map_err(|(place, error)| {
            match transfer.givers.get(place) {
                Some(&giver) => error.within(format!("the old {}", transfer.old.name(giver))),
                None => error.within(format!("the new {}", transfer.new.name(place - transfer.givers.len()))),
            }
        })
    }

    fn connect(
        &self,
        ticket: Ticket,
        members: &[usize],
        me: usize,
        contacts: &[Contact],
    ) -> std::result::Result<Mesh, (usize, Error)> {
        let failure = |place: usize| move |error: io::Error| (place, Error::new(Fault::Unavailable, error));
        let greeting = Greeting::Link { ticket, members: members.into() };
        let later = (me + 1..contacts.len())
            .map(|place| self.dial(&contacts[place], &greeting).map_err(failure(place)));
        let later: Vec<_> = later.collect::<std::result::Result<_, _>>()?;
        let earlier = (0..me).map(|place| {
            self.peers
                .call(ticket, &contacts[place].1, self.service.timeout, !members.is_empty())
                .map_err(failure(place))
        });
        let streams = earlier.chain(later.into_iter().map(Ok)).collect::<std::result::Result<_, _>>()?;
        Mesh::over(me, streams, self.service.timeout).map_err(|error| (me, error.into()))
    }

    fn contact<'a>(&self, standing: &'a crate::store::Standing, party: usize) -> Contact<'a> {
        (standing.seat.roster.address(party, &self.neighbourhood), standing.certificates_of(party))
    }

    fn dial(&self, (address, certificates): &Contact, greeting: &Greeting) -> io::Result<Stream> {
        let address = address.as_deref().ok_or_else(|| io::Error::other("it is not served"))?;
        let mut stream = Stream::dial(&self.folder.standing().identity, address, certificates, ANSWER)?;
        stream.write_all(&wire::greeting(greeting)).map(|()| stream)
    }
}
