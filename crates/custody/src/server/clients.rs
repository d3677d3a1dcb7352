//! One client's connection. It has one request at a time, and only its own thread ever waits for it.

use std::io::{self, Read, Write};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use quorate_dsl::digest;
use quorate_net::Stream;
use quorate_runtime::HEARTBEAT;
use quorate_runtime::wire::{self, Answer, Message};

use super::Server;
use super::admission::{Allowed, Connection};
use super::queue::{Queue, Request, Slot, is_small};
use super::rates::Bill;
use super::records::Receipt;
use crate::committee::Roster;
use crate::party::tasks::{self, Vetted};
use crate::party::{describe, renewal};
use crate::requests::{
    Command, Examine, Give, Greeting, Receive, Replace, Submission, Task, Transfer,
};
use crate::{Error, ErrorKind, KeyInfo, Result};

/// How long a client may be idle, and how long it has to send a request, to release it, or to take an answer.
const IDLE: Duration = Duration::from_secs(600);
const STALL: Duration = Duration::from_secs(60);
/// How long a request waits for the parties to connect to one another.
const CONNECTING: Duration = Duration::from_secs(5);

/// A request that has been admitted, and has not yet been told to start.
enum Admitted {
    Queued(Slot),
    /// Giving a key away has no place in the queue, since those who are left may be too few for a session.
    Transfer(Box<Transfer>, Option<Slot>),
    /// Nor has the step to a committee with a new host, which has no session until every party has taken it.
    Replacement(Box<Roster>),
}

impl Server {
    /// The client knows the committee as of this `generation`.
    pub(super) fn serve_client(&self, mut stream: Stream, generation: u64) -> io::Result<()> {
        stream.give_up_after(STALL)?;
        let mut connection = match self.admission.enter(&stream) {
            Ok(connection) => connection,
            Err(refusal) => return reply(&mut stream, Err(refusal)),
        };
        let successions = Vec::from_iter(
            self.folder
                .credentials()
                .successions
                .iter()
                .filter(|succession| succession.generation > generation)
                .cloned(),
        );
        reply(&mut stream, Ok(Answer::to::<Greeting>(successions)))?;
        let mut admitted: Option<(Admitted, Receipt)> = None;
        loop {
            let patience = if admitted.is_some() { STALL } else { IDLE };
            let len = wire::read_len(stream.allow(patience), wire::MOST_BYTES)?;
            // What follows an admitted request only releases or replaces it.
            if admitted.is_none() || len > 1 {
                admitted = None;
                if let Err(refusal) = connection.reserve(len) {
                    io::copy(&mut stream.allow(STALL).take(len as u64), &mut io::sink())?;
                    reply(&mut stream, Err(refusal))?;
                    continue;
                }
            }
            let answer = match (wire::read_body(stream.allow(STALL), len)?, admitted.take()) {
                (Command::Describe(name), _) => self.admission.policy(&stream).and_then(|policy| {
                    let unreached = self.peers.unreached(self.teams.everyone.members.len());
                    describe(
                        &self.folder,
                        name,
                        unreached.unwrap_or_default(),
                        policy.visible_keys(),
                    )
                }),
                (Command::Examine(_), _) => {
                    let session = self.wait_for_session(&mut stream, &self.teams.everyone)?;
                    let session = session
                        .err()
                        .map(|error| format!("it has no session with all the parties: {error}"));
                    Ok(Answer::to::<Examine>(
                        session
                            .into_iter()
                            .chain(self.records.fault().map(|error| error.to_string()))
                            .collect(),
                    ))
                }
                (Command::Submit(submission), _) => self
                    .submit(&connection, &stream, *submission)
                    .map(|request| {
                        admitted = Some(request);
                        Answer::to::<Submission>(())
                    }),
                (Command::Start, Some((request, receipt))) => {
                    let answer = self.begin(&mut stream, request)?;
                    receipt.close(answer.as_ref().err());
                    answer
                }
                _ => Err(Error::input("a served party takes no such command")),
            };
            if admitted.is_none() {
                _ = connection.reserve(0);
            }
            reply(&mut stream, answer)?;
        }
    }

    /// Runs a request, and sends heartbeats until it has ended.
    fn begin(&self, stream: &mut Stream, request: Admitted) -> io::Result<Result<Answer>> {
        match request {
            Admitted::Queued(slot) => {
                slot.start();
                match self.wait_for_session(stream, &slot.queue)? {
                    Ok(()) => wait(stream, &slot.answer, &slot.progress),
                    Err(error) => Ok(slot.answer.try_recv().unwrap_or(Err(error))),
                }
            }
            Admitted::Transfer(transfer, slot) => std::thread::scope(|scope| {
                let (sender, answer) = mpsc::channel();
                scope.spawn(move || sender.send(self.transfer(&transfer, slot)).is_ok());
                wait(stream, &answer, &AtomicU64::default())
            }),
            Admitted::Replacement(roster) => Ok(self.folder.replace_host(&roster).map(|is_new| {
                if is_new {
                    self.teams
                        .everyone
                        .set_session(Err(Error::unavailable("a host has been replaced")));
                    // A session that is still forming may have the old host in it.
                    self.teams.everyone.cancel_all();
                    self.teams.cancel_others();
                }
                Answer::to::<Replace>(())
            })),
        }
    }

    /// Sends heartbeats until `team` has a session, or for too long.
    fn wait_for_session(&self, stream: &mut Stream, team: &Queue) -> io::Result<Result<()>> {
        let start = Instant::now();
        loop {
            match team.demand_session(HEARTBEAT) {
                Err(_) if start.elapsed() < CONNECTING => stream
                    .allow(STALL)
                    .write_all(&wire::frame(&Message::Alive(0.0)))?,
                session => return Ok(session),
            }
        }
    }

    fn submit(
        &self,
        connection: &Connection,
        caller: &Stream,
        submission: Submission,
    ) -> Result<(Admitted, Receipt<'_>)> {
        let vet = || {
            let vetted = tasks::vet(&self.folder, &submission)?;
            let mut bill = Bill::of(
                &vetted.work,
                is_small(&submission.task, connection.bytes, vetted.is_bare),
            );
            if let Task::Measure(measurement) = &submission.task {
                bill.batches.push((
                    measurement.recipe(&self.service.programs),
                    measurement.requests.len(),
                ));
            }
            Ok((vetted, bill))
        };
        let (allowed, receipt) = connection.admit(&self.records, caller, &submission, vet)?;
        match self.place(connection, submission, allowed) {
            Ok(admitted) => Ok((admitted, receipt)),
            Err(error) => {
                receipt.close(Some(&error));
                Err(error)
            }
        }
    }

    /// Gives a request that has been allowed its place.
    fn place(
        &self,
        connection: &Connection,
        submission: Submission,
        allowed: Allowed<Vetted>,
    ) -> Result<Admitted> {
        let Allowed {
            vetted,
            units,
            addresses: approved,
        } = allowed;
        // A party calls only where its own operator has said, and never where a client says.
        let located = |mut transfer: Box<Transfer>, gives| {
            let (ours, theirs) = if gives {
                (&mut transfer.old, &mut transfer.new)
            } else {
                (&mut transfer.new, &mut transfer.old)
            };
            ours.addresses
                .clone_from(&self.folder.credentials().roster.addresses);
            if let Some(addresses) = &approved {
                theirs.addresses.clone_from(addresses);
            }
            self.peers.expect(&transfer);
            transfer
        };
        let receiving = match &submission.task {
            Task::Give(Give(transfer)) => {
                return Ok(Admitted::Transfer(located(transfer.clone(), true), None));
            }
            Task::Replace(Replace(roster)) => {
                let addresses = approved.unwrap_or_default();
                return Ok(Admitted::Replacement(
                    Roster {
                        addresses,
                        ..*roster.clone()
                    }
                    .into(),
                ));
            }
            Task::Receive(Receive(transfer)) => Some(located(transfer.clone(), false)),
            _ => None,
        };
        if receiving.is_some() {
            self.teams.everyone.session(CONNECTING)?;
        }
        let client = connection.certificate.clone();
        let family = vetted.work.family.filter(|_| submission.task.is_use());
        // The parties may admit a request on either side of a refresh.
        let key = vetted.key.as_ref().map(KeyInfo::lasting);
        let batch = family.map(|family| digest("batch", &(&key, family, submission.options)));
        let slot = self.teams.submit(Request {
            digest: digest("submission", &(&client, &key, submission.public())),
            client,
            batch,
            key: vetted.key,
            units,
            bytes: connection.bytes,
            is_bare: vetted.is_bare,
            submission,
        })?;
        Ok(match receiving {
            Some(transfer) => Admitted::Transfer(transfer, Some(slot)),
            None => Admitted::Queued(slot),
        })
    }

    fn transfer(&self, transfer: &Transfer, slot: Option<Slot>) -> Result<Answer> {
        let connect = |place| self.connect_transfer(transfer, place);
        let Some(slot) = slot else {
            return renewal::give(&self.folder, transfer, &connect).inspect(|_| {
                self.gave_key.store(true, Relaxed);
                self.teams.cancel_others();
            });
        };
        let keep = |shares| slot.amend(|submission| submission.receive(shares));
        renewal::receive(&self.folder, transfer, &connect, keep, |()| {
            slot.start();
            slot.answer.recv().unwrap_or_else(|_| Err(ended()))
        })
    }
}

/// Sends heartbeats until there is an answer. One that cannot be sent shows that the client has left.
fn wait(
    stream: &mut Stream,
    answer: &Receiver<Result<Answer>>,
    progress: &AtomicU64,
) -> io::Result<Result<Answer>> {
    loop {
        match answer.recv_timeout(HEARTBEAT) {
            Ok(answer) => return Ok(answer),
            Err(RecvTimeoutError::Disconnected) => return Ok(Err(ended())),
            Err(RecvTimeoutError::Timeout) => {
                let alive = Message::Alive(f64::from_bits(progress.load(Relaxed)));
                stream.allow(STALL).write_all(&wire::frame(&alive))?
            }
        }
    }
}

fn ended() -> Error {
    Error::new(ErrorKind::Interrupted, "its session ended")
}

fn reply(stream: &mut Stream, answer: Result<Answer>) -> io::Result<()> {
    stream
        .allow(STALL)
        .write_all(&wire::frame(&Message::Done(answer)))
}
