//! One client's connection. It has one request at a time, and only its own thread ever waits for it.

use std::io::{self, Read, Write};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use quorate_dsl::digest;
use quorate_net::Stream;
use quorate_runtime::HEARTBEAT;
use quorate_runtime::wire::{self, Answer, Message};

use super::Server;
use super::admission::{Allowed, Connection};
use super::queue::{Request, Slot};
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
        stream.give_up_after(STALL)?;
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
                (Command::Describe(name), _) => self
                    .admission
                    .policy(&stream)
                    .and_then(|policy| describe(&self.folder, name, policy.visible_keys())),
                (Command::Submit(submission), _) => self
                    .submit(&connection, &stream, *submission)
                    .map(|(request, members)| {
                        admitted = Some(request);
                        Answer::to::<Submission>(members)
                    }),
                (Command::Start, Some(Admitted::Queued(slot))) => {
                    slot.start();
                    wait(&mut stream, &slot.answer, &slot.progress)?
                }
                (Command::Start, Some(Admitted::Transfer(transfer, slot))) => {
                    std::thread::scope(|scope| {
                        let (sender, answer) = mpsc::channel();
                        scope.spawn(move || sender.send(self.transfer(&transfer, slot)).is_ok());
                        wait(&mut stream, &answer, &AtomicU64::default())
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
            let recipes = vetted.batches.iter();
            let mut batches =
                Vec::from_iter(recipes.map(|&(program, size)| (program.recipe(), size)));
            if let Task::Measure(measurement) = &submission.task {
                batches.push((
                    measurement.recipe(&self.service.programs),
                    measurement.requests.len(),
                ));
            }
            Ok((vetted, batches))
        };
        let Allowed {
            vetted,
            units,
            addresses: approved,
        } = connection.admit(caller, &submission, vet)?;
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
        let members = self.queue.session(CONNECTING)?.members;
        let client = connection.certificate.clone();
        let batch = match (&submission.task, &vetted.batches[..]) {
            (Task::Use(_), [(program, _)]) => Some(digest(
                "batch",
                &(&vetted.key, program.family(), submission.options),
            )),
            _ => None,
        };
        let slot = self.queue.submit(Request {
            digest: digest("submission", &(&client, &vetted.key, submission.public())),
            client,
            batch,
            key: vetted.key,
            units,
            bytes: connection.bytes,
            submission,
        })?;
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
