//! Times the user's own MP-SPDZ: a hash, or triples of scalars. Every protocol here is actively secure.

mod hash;
mod triples;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use quorate_runtime::processes::{Group, WorkingFolder};
use quorate_runtime::{Error, Result, refuse};

pub use self::hash::Hashing;
pub use self::triples::Multiplying;

/// The variable that names the installation.
pub const HOME: &str = "MP_SPDZ_HOME";

/// The first party prints, and the others are silent.
const START: &str = r#"parties=$1; shift
    for party in $(seq $((parties - 1))); do "$@" -p "$party" timed >/dev/null 2>&1 & done
    "$@" -p 0 timed >&2 && wait"#;

/// One of its protocols among some parties, in a working folder.
struct Machine {
    home: PathBuf,
    binary: String,
    parties: usize,
    folder: WorkingFolder,
    /// How long a tool may take.
    timeout: Duration,
}

impl Machine {
    fn new(protocol: &str, parties: usize, timeout: Duration) -> Result<Self> {
        let binary = format!("{protocol}-party.x");
        Ok(Self {
            home: installation(&binary)?,
            binary,
            parties,
            folder: WorkingFolder::new()?,
            timeout,
        })
    }

    fn compile(&self, source: String, flags: &str) -> Result<()> {
        let Self {
            home,
            folder,
            timeout,
            ..
        } = self;
        folder.write("Programs/Source/timed.mpc", source)?;
        let mut compiler = Command::new("python3");
        compiler
            .arg(home.join("compile.py"))
            .args(flags.split_whitespace())
            .arg("timed");
        folder.run(&mut compiler, "", *timeout)?;
        let mut certificates = Command::new(home.join("Scripts/setup-ssl.sh"));
        folder
            .run(certificates.arg(self.parties.to_string()), "", *timeout)
            .map(drop)
    }

    /// What the first party prints in one run.
    fn run(&self, flags: &str) -> Result<String> {
        let namespace = Group::namespace("MP-SPDZ's parties")?;
        let entrance = namespace.entrance();
        let mut command = Command::new(&entrance[0]);
        command
            .args(&entrance[1..])
            .args(["sh", "-c", START, "sh", &self.parties.to_string()])
            .arg(self.home.join(&self.binary))
            .args(flags.split_whitespace())
            .env("LD_LIBRARY_PATH", &self.home);
        self.folder
            .run(&mut command, "", self.timeout)
            .map_err(|error| error.within(&self.binary))
    }
}

fn installation(party: &str) -> Result<PathBuf> {
    let Some(home) = std::env::var_os(HOME).filter(|home| !home.is_empty()) else {
        refuse!("set {HOME} to the folder of a built MP-SPDZ");
    };
    let home = std::path::absolute(home)?;
    if let Some(file) = ["compile.py", party]
        .map(Path::new)
        .into_iter()
        .find(|file| !home.join(file).is_file())
    {
        refuse!(
            "{HOME}: {} has no {}; is that built there?",
            home.display(),
            file.display()
        );
    }
    Ok(home)
}

/// The values that a program has printed, each after the word `value`.
fn printed(log: &str) -> impl Iterator<Item = &str> {
    log.lines().filter_map(|line| line.strip_prefix("value "))
}

/// The time after `clock` in the `log` of a party.
fn milliseconds(log: &str, clock: &str) -> Result<f64> {
    let seconds = |line: &str| {
        line.strip_prefix(clock)?
            .split(' ')
            .next()?
            .parse::<f64>()
            .ok()
    };
    let time = log.lines().find_map(seconds);
    Ok(1000.0 * time.ok_or_else(|| Error::unavailable("MP-SPDZ printed no time"))?)
}
