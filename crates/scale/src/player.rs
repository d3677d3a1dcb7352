//! One of SCALE-MAMBA's players, as its companion sees it: numbers go in, and numbers and times come out.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use num_bigint::BigInt;
use quorate_runtime::processes::{last_words, wait};

use crate::{About, Error, Result};

pub trait Player {
    /// Types numbers in.
    fn give(&mut self, numbers: &[i128]);
    /// The numbers in its next output.
    fn take(&mut self) -> Result<Vec<BigInt>>;
    /// The time on each timer since the last call.
    fn timers(&mut self) -> BTreeMap<usize, Duration> {
        BTreeMap::new()
    }
    /// The most memory that it has had resident, where the system tells.
    fn peak_rss_bytes(&self) -> Option<u64> {
        None
    }
}

/// A running `PlayerBinary.x`.
pub struct Process {
    child: Child,
    log: PathBuf,
    typed: Sender<String>,
    printed: Receiver<String>,
    timers: BTreeMap<usize, Duration>,
    /// The timer whose reading is printed next.
    reading: usize,
    timeout: Duration,
}

impl Process {
    /// Starts `command` in `folder`, as the player with this `number`.
    pub fn start(
        command: &[OsString],
        folder: &Path,
        number: usize,
        timeout: Duration,
    ) -> Result<Self> {
        let log = folder.join(format!("player-{number}.log"));
        let mut child = Command::new(&command[0])
            .args(&command[1..])
            .current_dir(folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(&log)?)
            .spawn()
            .about("PlayerBinary.x")?;
        let (mut input, output) = child
            .stdin
            .take()
            .zip(child.stdout.take())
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
            child,
            log,
            typed,
            printed,
            timers: BTreeMap::new(),
            reading: 0,
            timeout,
        })
    }
}

impl Player for Process {
    fn give(&mut self, numbers: &[i128]) {
        // A player that is gone is noticed at its next output.
        _ = self
            .typed
            .send(numbers.iter().map(|number| format!("{number}\n")).collect());
    }

    fn take(&mut self) -> Result<Vec<BigInt>> {
        loop {
            let line = self.printed.recv_timeout(self.timeout).map_err(|error| {
                let silent = format!("the player was silent for {} s", self.timeout.as_secs());
                let ended = (error == RecvTimeoutError::Disconnected)
                    .then(|| wait(&mut self.child, Duration::from_secs(2)))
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

    fn timers(&mut self) -> BTreeMap<usize, Duration> {
        std::mem::take(&mut self.timers)
    }

    fn peak_rss_bytes(&self) -> Option<u64> {
        quorate_net::peak_rss_bytes(self.child.id())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        wait(&mut self.child, Duration::ZERO);
    }
}
