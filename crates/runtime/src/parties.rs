//! A client's lines to its parties: the pipes of processes that it starts, or TLS to served ones.
//!
//! A working party sends a heartbeat. So a party that dies or falls silent is named for what it did,
//! and not after the guesses of those that waited for it.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ffi::OsString;
use std::io::{self, Write};
use std::marker::PhantomData;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use itertools::Itertools;
use quorate_algebra::Access;
use quorate_engine::Options;
use quorate_net::{Cancel, Network, Stream};
use serde::Serialize;
use zeroize::Zeroizing;

use crate::quorum::party_name;
use crate::wire::{self, Answer, Message, Request};
use crate::{About, Error, ErrorKind, Result, refuse};

/// How long the others get to finish, once a party is known to be gone.
const GRACE: Duration = Duration::from_secs(2);

/// How long a party that is likely to be away is waited for, beyond twice the time that the others took.
const GLANCE: Duration = Duration::from_millis(10);

/// A variable of a party's environment. Freed pages that went back to the system would be faulted in again for every chunk.
pub(crate) const KEEP_PAGES: [&str; 2] = ["MIMALLOC_PURGE_DELAY", "-1"];

type Frame = Zeroizing<Vec<u8>>;
/// A party's message, or what became of it.
type News = (usize, Result<Message>);

/// What makes a client stop waiting for the other parties, a moment later.
#[derive(Clone, Copy)]
enum Patience {
    Each,
    UntilLoss,
    UntilError,
}

/// How a client runs its parties.
#[derive(Clone)]
pub struct Settings {
    /// The `quorate` binary, to start parties that are not being served.
    pub program: Option<PathBuf>,
    /// How long a party may be silent.
    pub timeout: Duration,
    /// The engine's options.
    pub options: Options,
    /// The network that the parties emulate.
    pub network: Network,
    /// The only parties of a committee that take part, counted from 0. With none, the client chooses among all.
    pub with: Vec<usize>,
    /// Hears of the fraction of the current request that is done.
    pub progress: Arc<dyn Fn(f64) + Send + Sync>,
}

impl Settings {
    /// The default timeout, in seconds.
    pub const TIMEOUT: u64 = 15;

    pub(crate) fn program(&self) -> Result<&PathBuf> {
        let Some(program) = &self.program else {
            refuse!(Unavailable: "no party is being served; start each with `quorate serve`");
        };
        Ok(program)
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            program: None,
            timeout: Duration::from_secs(Self::TIMEOUT),
            options: Options::default(),
            network: Network::default(),
            with: Vec::new(),
            progress: Arc::new(|_| ()),
        }
    }
}

/// Parties that take commands of the type `C`. No process that was started outlives this value.
pub struct Parties<C> {
    /// The name of each.
    pub names: Vec<String>,
    /// Once this is set, no party is waited for. Dropping the parties then stops their work.
    pub cancel: Cancel,
    pub(crate) settings: Settings,
    commands: Vec<Sender<Frame>>,
    news: Receiver<News>,
    /// What became of each party that is gone.
    gone: Vec<Option<Error>>,
    /// Those that were not waited for. They are not to blame, but are asked no more.
    abandoned: Vec<usize>,
    children: Vec<Child>,
    command: PhantomData<fn(C)>,
}

impl<C: Serialize> Parties<C> {
    /// `link` gives each party's queue of commands and the client's ear to whatever talks to that party.
    fn new(
        names: Vec<String>,
        settings: &Settings,
        mut link: impl FnMut(usize, Receiver<Frame>, Sender<News>) -> Result<Option<Child>>,
    ) -> Result<Self> {
        let (sender, news) = mpsc::channel();
        let mut parties = Self {
            gone: vec![None; names.len()],
            names,
            cancel: Cancel::default(),
            settings: settings.clone(),
            commands: Vec::new(),
            news,
            abandoned: Vec::new(),
            children: Vec::new(),
            command: PhantomData,
        };
        for party in 0..parties.names.len() {
            let (commands, queue) = mpsc::channel();
            let child = link(party, queue, sender.clone()).within(&parties.names[party])?;
            parties.children.extend(child);
            parties.commands.push(commands);
        }
        Ok(parties)
    }

    /// Calls served parties, each with its own `dial`. One that does not answer is found gone when it is first asked.
    pub fn call<D>(access: &Access, settings: &Settings, dial: impl Fn(usize) -> D) -> Result<Self>
    where
        D: FnOnce() -> Result<Stream> + Send + 'static,
    {
        let timeout = settings.timeout;
        Self::new(Self::names(access), settings, |party, queue, news| {
            let dial = dial(party);
            std::thread::spawn(move || {
                let ended = dial().and_then(|stream| {
                    let tell = |message| news.send((party, Ok(message))).is_ok();
                    converse(stream, &queue, tell, timeout)
                        .map_err(|error| Error::unavailable(error).within("its connection ended"))
                });
                if let Err(cause) = ended {
                    _ = news.send((party, Err(cause)));
                }
            });
            Ok(None)
        })
    }

    /// Starts `quorate party` for each of `names`, with its own `arguments`.
    pub fn start(
        names: Vec<String>,
        settings: &Settings,
        arguments: impl Fn(usize) -> Vec<OsString>,
    ) -> Result<Self> {
        let program = settings.program()?;
        Self::adopt(names, settings, |party| {
            Command::new(program)
                .arg("party")
                .args(arguments(party))
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .env(KEEP_PAGES[0], KEEP_PAGES[1])
                // It opens a whole key, which no party may see.
                .env_remove("QUORATE_PASSPHRASE")
                .spawn()
                .map_err(Error::unavailable)
        })
    }

    /// Talks to each of `names` over the pipes of its `process`.
    pub(crate) fn adopt(
        names: Vec<String>,
        settings: &Settings,
        mut process: impl FnMut(usize) -> Result<Child>,
    ) -> Result<Self> {
        Self::new(names, settings, |party, queue, news| {
            let mut child = process(party)?;
            let mut input = child.stdin.take().expect("it is piped");
            let mut output = child.stdout.take().expect("it is piped");

            // A pipe to a stopped process blocks, so each has its own thread.
            std::thread::spawn(move || queue.iter().try_for_each(|frame| input.write_all(&frame)));
            std::thread::spawn(move || {
                while let Ok(message) = wire::read(&mut output) {
                    news.send((party, Ok(message))).ok()?;
                }
                news.send((party, Err(Error::unavailable("its process ended"))))
                    .ok()
            });
            Ok(Some(child))
        })
    }

    /// The names of the parties of `access`.
    pub fn names(access: &Access) -> Vec<String> {
        (0..access.parties())
            .map(|party| party_name(access, party))
            .collect()
    }

    /// The numbers of all the parties.
    pub fn all(&self) -> Vec<usize> {
        (0..self.names.len()).collect()
    }

    /// Whether any of `parties` is gone.
    pub fn lost_any(&self, parties: &[usize]) -> bool {
        parties.iter().any(|&party| self.gone[party].is_some())
    }

    /// Whether the last error of `party` was its own answer.
    pub fn has_answered(&self, party: usize) -> bool {
        self.gone[party].is_none() && !self.abandoned.contains(&party)
    }

    /// Asks nothing more of `party`, for this `cause`.
    pub fn leave_out(&mut self, party: usize, cause: Error) {
        self.gone[party] = Some(cause);
    }

    /// The reply of each of `parties`, or the error that best explains why there are not all of them.
    pub fn ask<R: Request + Into<C>>(
        &mut self,
        parties: &[usize],
        request: impl Fn(usize) -> R,
    ) -> Result<Vec<R::Reply>> {
        self.send(parties, request);
        self.collect::<R>(parties)
    }

    /// Each party's reply or error, to a request that it answers without the others. The `doubtful` ones are hardly waited for.
    pub fn ask_each<R: Request + Into<C>>(
        &mut self,
        doubtful: &[usize],
        request: impl Fn(usize) -> R,
    ) -> Vec<Result<R::Reply>> {
        self.send(&self.all(), request);
        self.wait::<R>(&self.all(), doubtful, Patience::Each)
    }

    /// The first half of [`Parties::ask`].
    pub fn send<R: Into<C>>(&self, parties: &[usize], request: impl Fn(usize) -> R) {
        for &party in parties.iter().filter(|&&party| self.gone[party].is_none()) {
            _ = self.commands[party].send(wire::frame(&request(party).into()));
        }
    }

    /// The second half.
    pub fn collect<R: Request>(&mut self, parties: &[usize]) -> Result<Vec<R::Reply>> {
        let replies = self.wait::<R>(parties, &[], Patience::UntilLoss);
        self.all_or_gravest(parties, replies)
    }

    /// The reply or error of each of `parties`, to a request that they answer together. After one error, the others are waited
    /// for only a moment.
    pub fn collect_each<R: Request>(&mut self, parties: &[usize]) -> Vec<Result<R::Reply>> {
        self.wait::<R>(parties, &[], Patience::UntilError)
    }

    /// All the `replies` of `parties`, or the error that best explains why there are not all of them.
    pub fn all_or_gravest<T>(&self, parties: &[usize], replies: Vec<Result<T>>) -> Result<Vec<T>> {
        let errors = parties
            .iter()
            .zip(&replies)
            .filter_map(|(&party, reply)| Some((party, reply.as_ref().err()?)));
        let gravity = |&(party, error): &(usize, &Error)| {
            (
                error.fault(),
                self.gone[party].is_some(),
                !self.abandoned.contains(&party),
                !error.is_hearsay(),
                Reverse(party),
            )
        };
        match errors.max_by_key(gravity) {
            Some((party, error)) => Err(error.clone().within(&self.names[party])),
            None => replies.into_iter().collect(),
        }
    }

    fn wait<R: Request>(
        &mut self,
        parties: &[usize],
        doubtful: &[usize],
        patience: Patience,
    ) -> Vec<Result<R::Reply>> {
        let start = Instant::now();
        let timeout = self.settings.timeout;
        let unanswered = || Error::unavailable("it gave no answer");
        let mut answers = HashMap::<_, Result<Answer>>::new();
        for party in self.abandoned.drain(..) {
            self.gone[party] = Some(unanswered());
        }
        let mut heard = vec![Instant::now(); self.names.len()];
        let mut first_answer = None;
        let mut deadline = None;
        loop {
            let awaited = parties
                .iter()
                .copied()
                .filter(|&party| !answers.contains_key(&party) && self.gone[party].is_none())
                .collect_vec();
            let has_failed = match patience {
                Patience::Each => false,
                Patience::UntilLoss => self.lost_any(parties),
                Patience::UntilError => {
                    self.lost_any(parties) || answers.values().any(Result::is_err)
                }
            };
            if has_failed {
                deadline.get_or_insert_with(|| Instant::now() + GRACE);
            } else if awaited.iter().all(|party| doubtful.contains(party)) {
                deadline.get_or_insert_with(|| Instant::now() + start.elapsed() + GLANCE);
            }
            let left = deadline.map_or(Duration::MAX, |deadline: Instant| {
                deadline.saturating_duration_since(Instant::now())
            });
            if awaited.is_empty() || left.is_zero() {
                // Their answers may still come, and would be taken for those of the next command.
                self.abandoned.extend(awaited);
                break;
            }
            match self.news.recv_timeout(left.min(Duration::from_millis(100))) {
                Ok((party, Ok(Message::Alive(fraction)))) => {
                    heard[party] = Instant::now();
                    if party == awaited[0] {
                        (self.settings.progress)(fraction);
                    }
                }
                // Any other party's answer is late or a lie, and must not cut short those that are at work.
                Ok((party, Ok(Message::Done(_)))) if !awaited.contains(&party) => {}
                Ok((party, Ok(Message::Done(answer)))) => {
                    answers.insert(party, answer);
                    first_answer.get_or_insert_with(Instant::now);
                }
                Ok((party, Err(cause))) => self.gone[party] = Some(cause),
                Err(_) => {}
            }
            // A party that lives but hangs is left behind by the others, which time out and answer.
            let late = first_answer.is_some_and(|first: Instant| first.elapsed() > timeout + GRACE);
            for party in awaited {
                if self.cancel.is_set() {
                    self.gone[party] = Some(Error::new(
                        ErrorKind::Cancelled,
                        "the request was cancelled",
                    ));
                } else if !answers.contains_key(&party)
                    && (late || heard[party].elapsed() > timeout)
                {
                    self.gone[party] = Some(Error::unavailable(format!(
                        "it was silent for {} s",
                        timeout.as_secs()
                    )));
                }
            }
        }
        let answer = |&party| {
            answers
                .remove(&party)
                .unwrap_or_else(|| Err(self.gone[party].clone().unwrap_or_else(unanswered)))?
                .read::<R>()
        };
        parties.iter().map(answer).collect()
    }
}

impl<C> Drop for Parties<C> {
    fn drop(&mut self) {
        self.children.iter_mut().for_each(|child| _ = child.kill());
        self.children.iter_mut().for_each(|child| _ = child.wait());
    }
}

/// Sends each command, and tells of the messages up to its answer. It hangs up once nobody is there to `tell`.
fn converse(
    mut stream: Stream,
    commands: &Receiver<Frame>,
    tell: impl Fn(Message) -> bool,
    timeout: Duration,
) -> io::Result<()> {
    for command in commands {
        stream.allow(timeout).write_all(&command)?;
        let mut done = false;
        while !done {
            let message = wire::read(stream.allow(timeout))?;
            done = matches!(message, Message::Done(_));
            if !tell(message) {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// What every party has given alike.
pub fn unanimous<T: PartialEq>(copies: impl IntoIterator<Item = T>) -> Result<T> {
    copies
        .into_iter()
        .all_equal_value()
        .map_err(|_| Error::failed_check("the parties gave different answers"))
}
