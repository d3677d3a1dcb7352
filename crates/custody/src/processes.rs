//! One process for each party, on this machine. None of them outlives this value.
//!
//! A working party sends a heartbeat. So a party that dies or falls silent is named for what it did,
//! and not after the guesses of those that waited for it.

use std::cmp::Reverse;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command as Process, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use quorate_algebra::Access;
use zeroize::Zeroizing;

use crate::wire::{self, Answer, Command, Reply};
use crate::{Error, Fault, Result};

/// How long the others get to finish, once a party is known to be gone.
const GRACE: Duration = Duration::from_secs(2);

pub(crate) struct Processes {
    names: Vec<String>,
    children: Vec<(Child, Sender<Zeroizing<Vec<u8>>>)>,
    /// Each party's replies, and then `None` when its pipe closes.
    replies: Receiver<(usize, Option<Reply>)>,
    /// What became of each party that is gone.
    gone: Vec<Option<String>>,
    timeout: Duration,
}

impl Processes {
    /// Starts `program party`, with each party's folder if it has one.
    pub fn start(
        program: &Path,
        access: &Access,
        folder: impl Fn(usize) -> Option<PathBuf>,
        timeout: Duration,
    ) -> Result<Self> {
        let name = |(party, name): (usize, &String)| match format!("party-{}", party + 1) {
            plain if plain == *name => plain,
            plain => format!("{plain} ({name})"),
        };
        let (sender, replies) = mpsc::channel();
        let names = access.names().iter().enumerate().map(name).collect();
        let mut processes =
            Self { names, children: Vec::new(), replies, gone: vec![None; access.parties()], timeout };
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
            let (commands, queue) = mpsc::channel::<Zeroizing<Vec<u8>>>();
            std::thread::spawn(move || queue.iter().try_for_each(|frame| input.write_all(&frame)));
            let sender = sender.clone();
            std::thread::spawn(move || {
                let replies = std::iter::from_fn(|| wire::read(&mut output).ok());
                replies.map(Some).chain([None]).try_for_each(|reply| sender.send((party, reply)).ok())
            });
            processes.children.push((child, commands));
        }
        Ok(processes)
    }

    pub fn name(&self, party: usize) -> &str {
        &self.names[party]
    }

    /// Every party's answer, or the error that best explains why there are not all of them.
    pub fn ask(&mut self, command: impl Fn(usize) -> Command, progress: &dyn Fn(f64)) -> Result<Vec<Answer>> {
        let answers = self.ask_each(command, progress);
        let errors =
            answers.iter().enumerate().filter_map(|(party, answer)| Some((party, answer.as_ref().err()?)));
        let gravest = errors.max_by_key(|&(party, error)| {
            (error.fault, self.gone[party].is_some(), !error.hearsay, Reverse(party))
        });
        match gravest {
            Some((party, error)) => Err(error.clone().within(&self.names[party])),
            None => answers.into_iter().collect(),
        }
    }

    /// Each party's answer or error.
    pub fn ask_each(
        &mut self,
        command: impl Fn(usize) -> Command,
        progress: &dyn Fn(f64),
    ) -> Vec<Result<Answer>> {
        for (party, (_, commands)) in self.children.iter().enumerate() {
            let _ = commands.send(wire::frame(&command(party)));
        }
        let mut answers: Vec<Option<Result<Answer>>> = self.children.iter().map(|_| None).collect();
        let mut heard = vec![Instant::now(); answers.len()];
        let (mut first_answer, mut first_loss) = (None, None);
        loop {
            let awaited: Vec<_> = (0..answers.len())
                .filter(|&party| answers[party].is_none() && self.gone[party].is_none())
                .collect();
            if self.gone.iter().any(Option::is_some) {
                first_loss.get_or_insert_with(Instant::now);
            }
            if awaited.is_empty() || first_loss.is_some_and(|loss: Instant| loss.elapsed() > GRACE) {
                break;
            }
            match self.replies.recv_timeout(Duration::from_millis(100)) {
                Ok((party, Some(Reply::Alive(fraction)))) => {
                    heard[party] = Instant::now();
                    if party == awaited[0] {
                        progress(fraction);
                    }
                }
                Ok((party, Some(Reply::Done(answer)))) => {
                    answers[party] = Some(*answer);
                    first_answer.get_or_insert_with(Instant::now);
                }
                Ok((party, None)) => self.gone[party] = Some("its process ended".into()),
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
        answers
            .into_iter()
            .zip(&self.gone)
            .map(|(answer, gone)| answer.unwrap_or_else(|| Err(unanswered(gone))))
            .collect()
    }
}

impl Drop for Processes {
    fn drop(&mut self) {
        self.children.iter_mut().for_each(|(child, _)| _ = child.kill());
        self.children.iter_mut().for_each(|(child, _)| _ = child.wait());
    }
}
