//! The process beside each player. It alone sees that player's shares, and only those of a point.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, SystemTime};

use num_bigint::{BigInt, BigUint};
use quorate_algebra::{Curve, with_curve};
use quorate_circuits::Goal;
use quorate_dsl::{Arguments, Description, digest};
use quorate_net::{Identity, Mesh, Peer};
use quorate_runtime::wire;
use serde::{Deserialize, Serialize};

use crate::cues::{Cue, Stage, follow};
use crate::processes::{last_words, wait};
use crate::span_program::{PointSharing, SpanProgram};
use crate::{About, Compiled, Error, Result, compile};

/// What a companion is told.
#[derive(Serialize, Deserialize)]
pub struct Assignment {
    pub folder: OsString,
    pub requests: usize,
    /// The secret inputs of one request after another, which begin again with request 1 and when they run out.
    pub private: Vec<Vec<u8>>,
    pub me: usize,
    pub key: String,
    pub peers: Vec<Peer>,
    /// The command that starts the player.
    pub player: Vec<OsString>,
    pub timeout: Duration,
}

/// The fields of a request, from the public outputs of the set-up and the request's number.
pub type Fields<'a> = &'a (dyn Fn(&[Vec<u8>], usize) -> Vec<Vec<u8>> + Sync);

impl Assignment {
    /// Starts the player, and accompanies it through the whole schedule.
    pub fn run(&self, compiled: &Compiled, fields: Fields) -> Result<Outcome> {
        let curve = compiled.curve;
        let mut companion = Companion::start(self, curve)?;
        let setup = follow(&compiled.setup.cues, curve, &mut companion, &[], &[])?;
        let mut requests = Vec::new();
        let mut peak_rss_bytes = None;
        let inputs = compiled
            .request
            .cues
            .iter()
            .filter(|cue| matches!(cue, Cue::Private { .. }))
            .count();
        for number in 0..self.requests {
            let start = SystemTime::now();
            let fields = fields(&setup, number);
            companion.agree(digest("fields", &fields).into())?;
            let private =
                &self.private[number.saturating_sub(1) * inputs % self.private.len().max(1)..];
            let outputs = follow(
                &compiled.request.cues,
                curve,
                &mut companion,
                &fields,
                private,
            )?;
            let mut timers = std::mem::take(&mut companion.timers);
            let total = timers.remove(&0).unwrap_or_default();
            let spans = (1..)
                .zip(&compiled.spans)
                .filter_map(|(timer, &span)| Some((span.into(), timers.remove(&timer)?)))
                .collect();
            requests.push(Timed {
                outputs,
                start,
                total,
                spans,
            });
            peak_rss_bytes = peak_rss_bytes.max(quorate_net::peak_rss_bytes(companion.player.id()));
        }
        let secrets = follow(&compiled.disclosure.cues, curve, &mut companion, &[], &[])?;
        // Nobody's player is ended while another's still needs it.
        companion.agree(blake3::hash(b"done"))?;
        Ok(Outcome {
            setup,
            requests,
            secrets,
            peak_rss_bytes,
        })
    }
}

/// What one companion saw.
#[derive(Serialize, Deserialize)]
pub struct Outcome {
    /// The public outputs of the set-up.
    pub setup: Vec<Vec<u8>>,
    /// The requests, in order.
    pub requests: Vec<Timed>,
    /// The throwaway key.
    pub secrets: Vec<Vec<u8>>,
    /// The most memory that the player had resident, where the system tells.
    pub peak_rss_bytes: Option<u64>,
}

/// One request.
#[derive(Serialize, Deserialize)]
pub struct Timed {
    /// Its outputs, the secret ones opened.
    pub outputs: Vec<Vec<u8>>,
    /// When it was begun.
    pub start: SystemTime,
    /// What it took, by the player's timer.
    pub total: Duration,
    /// What each named part took.
    pub spans: BTreeMap<String, Duration>,
}

/// Runs one companion and its player, and writes the outcome to standard output. If standard input ends
/// first, the driver is gone, and so the whole process group is ended.
pub fn accompany(programs: &[Description]) -> io::Result<()> {
    let (mut arguments, batch, goal, assignment): (Arguments, usize, Goal, Assignment) =
        wire::read(&mut io::stdin())?;
    std::thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        rustix::process::kill_current_process_group(rustix::process::Signal::KILL)
    });
    let workload = arguments.workload(programs).map_err(io::Error::other)?;
    let fields = |setup: &[Vec<u8>], number: usize| {
        workload.request(setup, number.saturating_sub(1) % batch)
    };
    let outcome = compile(&(&workload).into(), goal, true)
        .and_then(|compiled| assignment.run(&compiled, &fields));
    io::stdout().write_all(&wire::frame(&outcome))?;
    io::stdout().flush()
}

struct Companion {
    player: Child,
    log: PathBuf,
    typed: Sender<String>,
    printed: Receiver<String>,
    /// The time on each timer since it was last read, and the timer whose reading is printed next.
    timers: BTreeMap<usize, Duration>,
    reading: usize,
    mesh: Mesh,
    /// A field without a curve has no points.
    points: Option<Box<dyn PointSharing>>,
    timeout: Duration,
}

impl Companion {
    fn start(assignment: &Assignment, curve: Curve) -> Result<Self> {
        let folder = Path::new(&assignment.folder);
        let text = fs::read_to_string(folder.join("Data/SharingData.txt"))?;
        let unknown =
            || Error::input("SharingData.txt is not as the supported SCALE-MAMBA writes it");
        let points = with_curve!(curve, P => {
            let sharing = SpanProgram::<P>::read(&text)
                .filter(|sharing| sharing.bytes().len() == assignment.peers.len());
            Box::new(sharing.ok_or_else(unknown)?) as Box<dyn PointSharing>
        });
        let us = &assignment.peers[assignment.me];
        let identity = Identity {
            certificate: us.certificate.clone(),
            key: assignment.key.clone().into(),
        };
        let mesh = Mesh::connect(
            assignment.me,
            &identity,
            &TcpListener::bind(us.address)?,
            &assignment.peers,
            assignment.timeout,
        )
        .map_err(Error::unavailable)?;

        let log = folder.join(format!("player-{}.log", assignment.me));
        let mut player = Command::new(&assignment.player[0])
            .args(&assignment.player[1..])
            .current_dir(folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(&log)?)
            .spawn()
            .about("PlayerBinary.x")?;
        let (mut input, output) = player
            .stdin
            .take()
            .zip(player.stdout.take())
            .expect("both are piped");
        let (typed, to_type) = mpsc::channel::<String>();
        let (to_read, printed) = mpsc::channel();
        std::thread::spawn(move || {
            to_type
                .iter()
                .try_for_each(|text| input.write_all(text.as_bytes()))
        });
        std::thread::spawn(move || {
            BufReader::new(output)
                .lines()
                .map_while(io::Result::ok)
                .try_for_each(|line| to_read.send(line))
        });
        Ok(Self {
            player,
            log,
            typed,
            printed,
            timers: BTreeMap::new(),
            reading: 0,
            mesh,
            points,
            timeout: assignment.timeout,
        })
    }

    /// Sends `message` to every other companion, and gives everyone's, which have the lengths `len`.
    fn exchange(&mut self, message: &[u8], len: impl Fn(usize) -> usize) -> Result<Vec<Vec<u8>>> {
        let me = self.mesh.me();
        let parties = self.mesh.parties();
        for peer in (0..parties).filter(|&peer| peer != me) {
            self.mesh.send(peer, message);
            self.mesh.expect(peer, len(peer));
        }
        self.mesh.exchange().map_err(Error::unavailable)?;
        Ok((0..parties)
            .map(|peer| {
                if peer == me {
                    message
                } else {
                    self.mesh.take(peer, len(peer))
                }
                .to_vec()
            })
            .collect())
    }
}

impl Stage for Companion {
    fn give(&mut self, numbers: &[i128]) -> Result<()> {
        // A player that is gone is noticed at its next output.
        let _ = self
            .typed
            .send(numbers.iter().map(|number| format!("{number}\n")).collect());
        Ok(())
    }

    fn take(&mut self) -> Result<Vec<BigInt>> {
        loop {
            let line = self.printed.recv_timeout(self.timeout).map_err(|error| {
                let silent = format!("the player was silent for {} s", self.timeout.as_secs());
                let ended = (error == RecvTimeoutError::Disconnected)
                    .then(|| wait(&mut self.player, Duration::from_secs(2)))
                    .flatten();
                Error::unavailable(ended.map_or(silent, |status| {
                    format!("the player died ({status}): {}", last_words(&self.log))
                }))
            })?;
            let after =
                |mark: &str| Some(line.rsplit_once(mark)?.1.split([',', '}']).next()?.trim());
            if let Some(output) = after("Output channel 0 :") {
                return Ok(output
                    .split_whitespace()
                    .map_while(|number| number.parse().ok())
                    .collect());
            }
            if let Some(Ok(timer)) = after("\"timer\":").map(str::parse) {
                self.reading = timer;
            }
            if let Some(time) = after("\"seconds\":")
                .and_then(|seconds| Duration::try_from_secs_f64(seconds.parse().ok()?).ok())
            {
                *self.timers.entry(self.reading).or_default() += time;
            }
        }
    }

    fn agree(&mut self, digest: blake3::Hash) -> Result<()> {
        let all = self.exchange(digest.as_bytes(), |_| blake3::OUT_LEN)?;
        if all.iter().any(|theirs| digest != theirs[..]) {
            return Err(Error::failed_check(
                "the parties have seen different public values",
            ));
        }
        Ok(())
    }

    fn open_point(&mut self, shares: &[BigUint]) -> Result<Vec<u8>> {
        let points = self
            .points
            .as_ref()
            .ok_or_else(|| Error::input("a field alone has no points"))?;
        let lengths = points.bytes();
        let ours = points.encode(shares);
        if ours.len() != lengths[self.mesh.me()] {
            return Err(Error::unavailable(
                "the player printed another number of shares than it has",
            ));
        }
        let all = self.exchange(&ours, |peer| lengths[peer])?.concat();
        let point = self.points.as_ref().and_then(|points| points.open(&all));
        point.ok_or_else(|| Error::failed_check("the shares of a point fit no sharing"))
    }
}

impl Drop for Companion {
    fn drop(&mut self) {
        wait(&mut self.player, Duration::ZERO);
    }
}
