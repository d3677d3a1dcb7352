//! A client's lines to its parties: the pipes of processes that it starts, or TLS to served ones.
//!
//! A working party sends a heartbeat. So a party that dies or falls silent is named for what it did,
//! and not after the guesses of those that waited for it.

use std::cmp::Reverse;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command as Process, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use quorate_algebra::Access;
use quorate_net::{Identity, Stream};
use zeroize::Zeroizing;

use crate::committee::party_name;
use crate::wire::{self, Answer, Command, Greeting, Reply};
use crate::{Card, Committee, Error, Fault, Purpose, Result};

/// How long a served party has to answer a call, before it counts as away.
const CALL: Duration = Duration::from_secs(5);
/// How long the others get to finish, once a party is known to be gone.
const GRACE: Duration = Duration::from_secs(2);

type Frame = Zeroizing<Vec<u8>>;
/// A party's reply, or what became of it.
type News = (usize, std::result::Result<Reply, String>);

/// No process that was started outlives this value.
pub(super) struct Parties {
    names: Vec<String>,
    commands: Vec<Sender<Frame>>,
    replies: Receiver<News>,
    /// What became of each party that is gone.
    gone: Vec<Option<String>>,
    timeout: Duration,
    /// Those that were not waited for. They are not to blame, but are asked no more.
    abandoned: Vec<usize>,
    children: Vec<Child>,
}

impl Parties {
    fn new(access: &Access, timeout: Duration) -> (Self, Sender<News>) {
        let ((sender, replies), names) =
            (mpsc::channel(), (0..access.parties()).map(|party| party_name(access, party)).collect());
        (
            Self {
                names,
                commands: Vec::new(),
                replies,
                gone: vec![None; access.parties()],
                timeout,
                abandoned: Vec::new(),
                children: Vec::new(),
            },
            sender,
        )
    }

    /// Calls the served parties of `committee`. One that does not answer is found gone when it is first asked.
    pub fn call(committee: &Committee, timeout: Duration) -> Result<Self> {
        let ((mut parties, news), (_, identity)) =
            (Self::new(committee.access(), timeout), Card::open(&committee.folder.join("client"))?);
        for party in 0..committee.access().parties() {
            let (address, (commands, queue)) =
                (committee.roster.address(party, &committee.folder), mpsc::channel());
            let certificates: Vec<String> =
                committee.roster.certificates_of(party).into_iter().map(String::from).collect();
            let (news, identity) = (news.clone(), identity.clone());
            std::thread::spawn(move || {
                let tell = |reply| _ = news.send((party, Ok(reply)));
                let stream = greet(&identity, address, &certificates, timeout.min(CALL));
                let ended = stream.and_then(|stream| {
                    converse(stream, &queue, tell, timeout)
                        .map_err(|error| format!("its connection ended: {error}"))
                });
                ended.or_else(|cause| news.send((party, Err(cause)))).is_ok()
            });
            parties.commands.push(commands);
        }
        Ok(parties)
    }

    /// Starts `program party`, with each party's folder if it has one.
    pub fn start(
        program: &Path,
        access: &Access,
        folder: impl Fn(usize) -> Option<PathBuf>,
        purpose: Purpose,
        timeout: Duration,
    ) -> Result<Self> {
        let (mut processes, sender) = Self::new(access, timeout);
        for party in 0..access.parties() {
            let mut process = Process::new(program);
            process.args(["party", "--"]).args(folder(party)).stdin(Stdio::piped()).stdout(Stdio::piped());
            // Freed pages that went back to the system would be faulted in again for every chunk.
            process.env("MIMALLOC_PURGE_DELAY", "-1");
            // It opens a whole key, which no party may see.
            process.env_remove("QUORATE_PASSPHRASE");
            let mut child = process
                .spawn()
                .map_err(|error| Error::new(Fault::Unavailable, error).within(&processes.names[party]))?;
            let (mut input, mut output) =
                child.stdin.take().zip(child.stdout.take()).expect("both are piped");

            // A pipe to a stopped process blocks, so each has its own thread.
            let (commands, queue) = mpsc::channel::<Frame>();
            let _ = commands.send(wire::frame(&purpose));
            std::thread::spawn(move || queue.iter().try_for_each(|frame| input.write_all(&frame)));
            let sender = sender.clone();
            std::thread::spawn(move || {
                let replies = std::iter::from_fn(|| wire::read(&mut output).ok());
                replies
                    .map(Ok)
                    .chain([Err("its process ended".into())])
                    .try_for_each(|reply| sender.send((party, reply)).ok())
            });
            processes.children.push(child);
            processes.commands.push(commands);
        }
        Ok(processes)
    }

    pub fn name(&self, party: usize) -> &str {
        &self.names[party]
    }

    pub fn lost_any(&self, parties: &[usize]) -> bool {
        parties.iter().any(|&party| self.gone[party].is_some())
    }

    /// The answer of each of `parties`, or the error that best explains why there are not all of them.
    pub fn ask(
        &mut self,
        parties: &[usize],
        command: impl Fn(usize) -> Command,
        progress: &dyn Fn(f64),
    ) -> Result<Vec<Answer>> {
        self.send(parties, command);
        self.collect_all(parties, progress)
    }

    pub fn send(&self, parties: &[usize], command: impl Fn(usize) -> Command) {
        parties.iter().for_each(|&party| _ = self.commands[party].send(wire::frame(&command(party))));
    }

    pub fn collect_all(&mut self, parties: &[usize], progress: &dyn Fn(f64)) -> Result<Vec<Answer>> {
        let answers = self.wait(parties, GRACE, progress);
        let errors =
            parties.iter().zip(&answers).filter_map(|(&party, answer)| Some((party, answer.as_ref().err()?)));
        let gravest = errors.max_by_key(|&(party, error)| {
            (error.fault, self.gone[party].is_some(), !error.hearsay, Reverse(party))
        });
        match gravest {
            Some((party, error)) => Err(error.clone().within(&self.names[party])),
            None => answers.into_iter().collect(),
        }
    }

    /// Each party's answer or error, to a command that it answers without the others.
    pub fn collect(&mut self, parties: &[usize]) -> Vec<Result<Answer>> {
        self.wait(parties, Duration::MAX, &|_| ())
    }

    fn wait(&mut self, parties: &[usize], grace: Duration, progress: &dyn Fn(f64)) -> Vec<Result<Answer>> {
        let mut answers: Vec<Option<Result<Answer>>> = self.names.iter().map(|_| None).collect();
        self.abandoned.drain(..).for_each(|party| self.gone[party] = Some("it gave no answer".into()));
        let mut heard = vec![Instant::now(); answers.len()];
        let (mut first_answer, mut first_loss) = (None, None);
        loop {
            let awaited: Vec<_> = parties
                .iter()
                .copied()
                .filter(|&party| answers[party].is_none() && self.gone[party].is_none())
                .collect();
            if self.lost_any(parties) {
                first_loss.get_or_insert_with(Instant::now);
            }
            if awaited.is_empty() || first_loss.is_some_and(|loss: Instant| loss.elapsed() > grace) {
                // Their answers may still come, and would be taken for those of the next command.
                awaited.iter().for_each(|&party| self.abandoned.push(party));
                break;
            }
            match self.replies.recv_timeout(Duration::from_millis(100)) {
                Ok((party, Ok(Reply::Alive(fraction)))) => {
                    heard[party] = Instant::now();
                    if party == awaited[0] {
                        progress(fraction);
                    }
                }
                Ok((party, Ok(Reply::Done(answer)))) => {
                    answers[party] = Some(*answer);
                    first_answer.get_or_insert_with(Instant::now);
                }
                Ok((party, Err(cause))) => self.gone[party] = Some(cause),
                Err(_) => {}
            }
            // A party that lives but hangs is left behind by the others, which time out and answer.
            let late = first_answer.is_some_and(|first: Instant| first.elapsed() > self.timeout + GRACE);
            for party in awaited.into_iter().filter(|&party| answers[party].is_none()) {
                if late || heard[party].elapsed() > self.timeout {
                    self.gone[party] = Some(format!("it was silent for {} s", self.timeout.as_secs()));
                }
            }
        }
        let unanswered = |gone: &Option<String>| {
            Error::new(Fault::Unavailable, gone.as_deref().unwrap_or("it gave no answer"))
        };
        parties
            .iter()
            .map(|&party| answers[party].take().unwrap_or_else(|| Err(unanswered(&self.gone[party]))))
            .collect()
    }
}

impl Drop for Parties {
    fn drop(&mut self) {
        self.children.iter_mut().for_each(|child| _ = child.kill());
        self.children.iter_mut().for_each(|child| _ = child.wait());
    }
}

fn greet(
    identity: &Identity,
    address: Option<String>,
    certificates: &[String],
    timeout: Duration,
) -> std::result::Result<Stream, String> {
    let (address, certificates) =
        (address.ok_or("it is not being served")?, Vec::from_iter(certificates.iter().map(String::as_str)));
    let mut stream = Stream::dial(identity, &address, &certificates, timeout).map_err(|error| match error.kind() {
        ErrorKind::PermissionDenied => format!(
            "{address} shows another certificate than committee.toml has: it was restored from a backup that is older than the last refresh, or that file is"
        ),
        _ => format!("{address} is unreachable: {error}"),
    })?;
    match stream.write_all(&wire::greeting(&Greeting::Client)).and_then(|()| wire::read(&mut stream)) {
        Ok(Reply::Done(welcome)) => welcome.map(|_| stream).map_err(|error| error.to_string()),
        _ => Err("it refused this client: its policy does not name it, or it runs another release".into()),
    }
}

/// Sends each command, and tells of the replies up to its answer.
fn converse(
    mut stream: Stream,
    commands: &Receiver<Frame>,
    tell: impl Fn(Reply),
    timeout: Duration,
) -> io::Result<()> {
    for command in commands {
        stream.allow(timeout).write_all(&command)?;
        loop {
            let reply = wire::read(stream.allow(timeout))?;
            let done = matches!(reply, Reply::Done(_));
            tell(reply);
            if done {
                break;
            }
        }
    }
    Ok(())
}
