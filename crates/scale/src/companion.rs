//! The process beside each player. It alone sees that player's inputs and outputs, and its shares of a point.

use std::ffi::OsString;
use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::time::{Duration, SystemTime};

use num_bigint::{BigInt, BigUint};
use quorate_algebra::{Curve, with_curve};
use quorate_dsl::{Description, digest};
use quorate_net::{Identity, Mesh, Peer};
use quorate_runtime::processes::WorkingFolder;
use quorate_runtime::{Listener, wire};
use serde::{Deserialize, Serialize};

use crate::cues::{Cue, Stage, follow};
use crate::player::{Player, Process};
use crate::span_program::{PointSharing, SpanProgram};
use crate::{Compiled, Error, Job, Result};

/// What a companion says first.
#[derive(Serialize, Deserialize)]
pub struct Ports {
    /// Where it waits for the other companions.
    pub own: Peer,
    /// A port that is free for its player.
    pub player: u16,
}

impl Ports {
    pub fn open(listener: &mut Listener) -> Result<Self> {
        Ok(Self {
            own: listener.open(Identity::generate()?)?,
            player: TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?
                .local_addr()?
                .port(),
        })
    }
}

/// What it is then told.
#[derive(Serialize, Deserialize)]
pub struct Assignment {
    pub place: Place,
    pub requests: usize,
    /// The secret inputs of one request after another, which begin again with request 1 and when they run out. Those of
    /// other players are empty.
    pub private: Vec<Vec<u8>>,
    pub me: usize,
    pub peers: Vec<Peer>,
    /// The arguments of the player.
    pub flags: Vec<String>,
    pub timeout: Duration,
}

/// Where a player runs.
#[derive(Serialize, Deserialize)]
pub enum Place {
    /// In the driver's folder, by this command.
    Here {
        folder: OsString,
        player: Vec<OsString>,
    },
    /// On a host of its own, which has the program of this name, in a new folder with these files.
    Away {
        files: Vec<(OsString, Vec<u8>)>,
        player: String,
    },
}

/// The fields of a request, from the public outputs of the set-up and the request's number.
pub type Fields<'a> = &'a (dyn Fn(&[Vec<u8>], usize) -> Vec<Vec<u8>> + Sync);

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
    /// What each of [`Compiled::spans`] took.
    pub spans: Vec<Duration>,
}

/// Runs one companion and its player, and talks to the driver over standard input and output. It has an `address` if it
/// has a host of its own. If standard input ends, the driver is gone, and so the whole process group is ended.
pub fn accompany(programs: &[Description], address: Option<&str>) -> Result<()> {
    let say = |message: &[u8]| {
        io::stdout()
            .write_all(message)
            .and_then(|()| io::stdout().flush())
    };
    let mut listener = Listener::at(address)?;
    say(&wire::frame(&Ports::open(&mut listener)))?;
    // A driver that has given up has said why.
    let Ok((mut job, assignment)) = wire::read::<(Job, Assignment)>(&mut io::stdin()) else {
        return Ok(());
    };
    std::thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        rustix::process::kill_current_process_group(rustix::process::Signal::KILL)
    });
    let workload = job.arguments.workload(programs)?;
    let fields = |setup: &[Vec<u8>], number: usize| {
        workload.request(setup, number.saturating_sub(1) % job.batch)
    };
    let outcome = job
        .compile(&workload)
        .and_then(|compiled| assignment.run(&listener, &compiled, &fields));
    Ok(say(&wire::frame(&outcome))?)
}

impl Assignment {
    /// Starts the player, and accompanies it through the whole schedule.
    pub fn run(&self, listener: &Listener, compiled: &Compiled, fields: Fields) -> Result<Outcome> {
        let own;
        let (folder, mut command) = match &self.place {
            Place::Here { folder, player } => (Path::new(folder), player.clone()),
            Place::Away { files, player } => {
                own = WorkingFolder::new()?;
                files
                    .iter()
                    .try_for_each(|(name, contents)| own.write(name, contents))?;
                (own.path(), vec![std::path::absolute(player)?.into()])
            }
        };
        command.extend(self.flags.iter().map(OsString::from));
        let sharing = std::fs::read_to_string(folder.join("Data/SharingData.txt"))?;
        let mesh = listener.connect(self.me, &self.peers, self.timeout)?;
        let player = Process::start(&command, folder, self.me, self.timeout)?;
        let mut companion = Companion::new(player, mesh, compiled.curve, &sharing)?;
        let outcome = companion.follow(compiled, self.requests, fields, &self.private)?;
        // Nobody's player is ended while another's still needs it.
        companion.agree(blake3::hash(b"done"))?;
        Ok(outcome)
    }
}

pub struct Companion<P> {
    player: P,
    mesh: Mesh,
    /// A field without a curve has no points.
    points: Option<Box<dyn PointSharing>>,
}

impl<P: Player> Companion<P> {
    /// `sharing` is the text of the players' `SharingData.txt`.
    pub fn new(player: P, mesh: Mesh, curve: Curve, sharing: &str) -> Result<Self> {
        let unknown =
            || Error::input("SharingData.txt is not as the supported SCALE-MAMBA writes it");
        let points = with_curve!(curve, Point => {
            let sharing = SpanProgram::<Point>::read(sharing).filter(|sharing| sharing.bytes().len() == mesh.parties());
            Box::new(sharing.ok_or_else(unknown)?) as Box<dyn PointSharing>
        });
        Ok(Self {
            player,
            mesh,
            points,
        })
    }

    /// Follows all the cues, for so many `requests`.
    pub fn follow(
        &mut self,
        compiled: &Compiled,
        requests: usize,
        fields: Fields,
        private: &[Vec<u8>],
    ) -> Result<Outcome> {
        let curve = compiled.curve;
        let cues = &compiled.request.cues;
        let inputs = cues
            .iter()
            .filter(|cue| matches!(cue, Cue::Private { .. }))
            .count();
        let setup = follow(&compiled.setup.cues, curve, self, &[], &[])?;
        let mut peak_rss_bytes = None;
        let request = |number: usize| {
            let start = SystemTime::now();
            let fields = fields(&setup, number);
            self.agree(digest("fields", &fields).into())?;
            let private = &private[number.saturating_sub(1) * inputs % private.len().max(1)..];
            let outputs = follow(cues, curve, self, &fields, private)?;
            peak_rss_bytes = peak_rss_bytes.max(self.player.peak_rss_bytes());
            let timers = self.player.timers();
            let time = |timer| timers.get(&timer).copied().unwrap_or_default();
            Ok(Timed {
                outputs,
                start,
                total: time(0),
                spans: (1..=compiled.spans.len()).map(time).collect(),
            })
        };
        let requests = (0..requests).map(request).collect::<Result<_>>()?;
        let secrets = follow(&compiled.disclosure.cues, curve, self, &[], &[])?;
        Ok(Outcome {
            setup,
            requests,
            secrets,
            peak_rss_bytes,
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

impl<P: Player> Stage for Companion<P> {
    fn plays(&self, number: usize) -> bool {
        number == self.mesh.me()
    }

    fn give(&mut self, numbers: &[i128]) -> Result<()> {
        self.player.give(numbers);
        Ok(())
    }

    fn take(&mut self) -> Result<Vec<BigInt>> {
        self.player.take()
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
