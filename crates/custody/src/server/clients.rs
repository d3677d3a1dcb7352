//! One client's connection. It has one request at a time, and only its own thread ever waits for it.

use std::io::{self, Read, Write};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use itertools::Itertools;
use quorate_dsl::digest;
use quorate_net::Stream;
use quorate_runtime::HEARTBEAT;
use quorate_runtime::wire::{self, Answer, Message};

use super::Server;
use super::admission::Connection;
use super::queue::Slot;
use crate::party::{describe, renewal, tasks};
use crate::requests::{Command, Give, Greeting, Receive, Submission, Task, Transfer};
use crate::{Error, ErrorKind, Result};

/// How long a client may be idle, and how long it has to send a request, to release it, or to take an answer.
const IDLE: Duration = Duration::from_secs(600);
const STALL: Duration = Duration::from_secs(60);
/// How long a request waits for the parties to connect to one another.
const CONNECTING: Duration = Duration::from_secs(5);

/// A request that has been admitted, and has not yet been told to start.
enum Admitted<'a> {
    Queued(Slot<'a>),
    /// Giving a key away has no place in the queue, since those who are left may be too few for a session.
    Transfer(Box<Transfer>, Option<Slot<'a>>),
}

impl Server {
    pub(super) fn serve_client(&self, mut stream: Stream) -> io::Result<()> {
        let mut connection = match self.admission.enter(&stream) {
            Ok(connection) => connection,
            Err(refusal) => return reply(&mut stream, Err(refusal)),
        };
        reply(&mut stream, Ok(Answer::to::<Greeting>(())))?;
        let mut admitted = None;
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
                    describe(&self.folder, name, |key| {
                        policy
                            .allow
                            .iter()
                            .any(|rule| rule.covers(&key.to_string()))
                    })
                }),
                (Command::Submit(submission), _) => self
                    .submit(&connection, &stream, *submission)
                    .map(|(request, members)| {
                        admitted = Some(request);
                        Answer::to::<Submission>(members)
                    }),
                (Command::Start, Some(Admitted::Queued(slot))) => {
                    slot.start();
                    self.wait(&mut stream, &slot.answer)?
                }
                (Command::Start, Some(Admitted::Transfer(transfer, slot))) => {
                    std::thread::scope(|scope| {
                        let (sender, answer) = mpsc::channel();
                        scope.spawn(move || sender.send(self.transfer(&transfer, slot)).is_ok());
                        self.wait(&mut stream, &answer)
                    })?
                }
                _ => Err(Error::input("a served party takes no such command")),
            };
            if admitted.is_none() {
                _ = connection.reserve(0);
            }
            reply(&mut stream, answer)?;
        }
    }

    /// Gives the request's place, and the parties that will run it.
    fn submit(
        &self,
        connection: &Connection,
        caller: &Stream,
        submission: Submission,
    ) -> Result<(Admitted<'_>, Vec<usize>)> {
        let vet = || {
            let vetted = tasks::vet(&self.folder, &submission)?;
            let mut batches = Vec::new();
            for (program, batch) in vetted.programs.into_iter().counts() {
                batches.push((program.recipe(), batch));
            }
            if let Task::Measure(measurement) = &submission.task {
                batches.push((
                    measurement.recipe(&self.service.programs),
                    measurement.requests.len(),
                ));
            }
            Ok((vetted.key, batches))
        };
        let (key, approved) = connection.admit(caller, &submission, vet)?;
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
                return Ok((
                    Admitted::Transfer(located(transfer.clone(), true), None),
                    transfer.givers.clone(),
                ));
            }
            Task::Receive(Receive(transfer)) => Some(located(transfer.clone(), false)),
            _ => None,
        };
        let members = self.queue.members(CONNECTING)?;
        let slot = self.queue.submit(
            digest(
                "submission",
                &(&connection.certificate, key, submission.public()),
            ),
            submission,
        )?;
        let admitted = match receiving {
            Some(transfer) => Admitted::Transfer(transfer, Some(slot)),
            None => Admitted::Queued(slot),
        };
        Ok((admitted, members))
    }

    fn transfer(&self, transfer: &Transfer, slot: Option<Slot>) -> Result<Answer> {
        let connect = |place| self.connect_transfer(transfer, place);
        let Some(slot) = slot else {
            return renewal::give(&self.folder, transfer, &connect)
                .inspect(|_| self.gave_key.store(true, Relaxed));
        };
        let keep = |shares| slot.amend(|submission| submission.receive(shares));
        renewal::receive(&self.folder, transfer, &connect, keep, |()| {
            slot.start();
            slot.answer.recv().unwrap_or_else(|_| Err(ended()))
        })
    }

    fn wait(
        &self,
        stream: &mut Stream,
        answer: &Receiver<Result<Answer>>,
    ) -> io::Result<Result<Answer>> {
        loop {
            match answer.recv_timeout(HEARTBEAT) {
                Ok(answer) => return Ok(answer),
                Err(RecvTimeoutError::Disconnected) => return Ok(Err(ended())),
                Err(RecvTimeoutError::Timeout) => {
                    let progress = f64::from_bits(self.queue.progress.load(Relaxed));
                    stream
                        .allow(STALL)
                        .write_all(&wire::frame(&Message::Alive(progress)))?
                }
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
