//! Starts a program on other machines over ssh. They need nothing but a shell: a program that a host lacks is sent
//! through the same connection, and kept in `~/.cache/quorate` under its hash.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::IpAddr;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::str::FromStr;
use std::time::Duration;

use itertools::Itertools;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;

use crate::parties::KEEP_PAGES;
use crate::processes::wait;
use crate::{About, Error, Result, refuse};

/// What runs on a host. Its arguments are the programs as `NAME:SIZE`, the address that the user gave, the host's name,
/// and the command. It has no single quote, line break or exclamation mark, so any login shell passes it on unchanged.
const SCRIPT: &str = r#"set -e; umask 077; mkdir -p "$HOME/.cache/quorate"; cd "$HOME/.cache/quorate";
    programs=$1 address=$2 name=$3; shift 3; trap "rm -f \"\$part\"" EXIT;
    for program in $programs; do
        [ -x "${program%:*}" ] && continue;
        part=$(mktemp part.XXXXXX); echo; echo "quorate wants ${program%:*}"; head -c "${program#*:}" >$part;
        [ $(wc -c <$part) -eq "${program#*:}" ]; chmod 700 $part; mv $part "${program%:*}";
    done;
    [ -n "$address" ] || address=$(echo "$SSH_CONNECTION" | cut -d " " -f 3);
    echo; echo "quorate starts"; exec env "$@" --address "${address:-$name}""#;

/// A machine, as `LOGIN` or `LOGIN=ADDRESS`.
#[derive(Clone, Debug, derive_more::Display)]
#[display("{login}")]
pub struct Host {
    /// What ssh is told to connect to.
    login: String,
    /// Where the other hosts reach it, if that is not where ssh does.
    address: Option<IpAddr>,
}

impl FromStr for Host {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let mut words = text.splitn(2, '=').map(str::trim);
        let login = words.next().unwrap_or_default();
        let is_plain = |letter: char| letter.is_alphanumeric() || "@.-_:/[]%".contains(letter);
        if login.is_empty() || login.starts_with('-') || !login.chars().all(is_plain) {
            return Err("a host is a name that ssh knows, such as alpha or user@192.0.2.1");
        }
        let address = words.next().map(str::parse).transpose();
        Ok(Self {
            login: login.into(),
            address: address.map_err(|_| "what follows = is an IP address")?,
        })
    }
}

/// A program of this machine, to be sent to the hosts that lack it.
pub struct Program {
    /// Its name in the folder in which a host starts the first program.
    pub name: String,
    bytes: Vec<u8>,
}

impl Program {
    /// The program in the file at `path`.
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = std::fs::read(path).about(path)?;
        let name = blake3::hash(&bytes).to_hex()[..32].into();
        Ok(Self { name, bytes })
    }
}

/// What to start on some hosts.
pub struct Remote<'a> {
    /// The program to start, and any others that it needs.
    pub programs: &'a [Program],
    /// How long a host may be silent.
    pub timeout: Duration,
}

impl Remote<'_> {
    /// Starts the program on each of `hosts`, with its own `arguments` and then `--address` and the host's address. It
    /// gives the processes of ssh, each the leader of a group, whose pipes lead to the programs.
    pub fn start(
        &self,
        hosts: &[Host],
        arguments: impl Fn(usize) -> Vec<String>,
    ) -> Result<Vec<Child>> {
        std::thread::scope(|scope| {
            let start = |(place, host)| {
                let arguments = arguments(place);
                scope.spawn(move || self.start_on(host, &arguments).within(host))
            };
            let threads = hosts.iter().enumerate().map(start).collect_vec();
            threads
                .into_iter()
                .map(|thread| thread.join().expect("it does not panic"))
                .collect()
        })
    }

    fn start_on(&self, host: &Host, arguments: &[String]) -> Result<Child> {
        let programs = self.programs.iter();
        let words = [
            programs
                .map(|program| format!("{}:{}", program.name, program.bytes.len()))
                .join(" "),
            host.address.iter().join(""),
            host.login.rsplit('@').take(1).collect(),
            KEEP_PAGES.join("="),
            format!("./{}", self.programs[0].name),
        ];
        let words = shlex::try_join(words.iter().chain(arguments).map(String::as_str))
            .map_err(Error::input)?;
        let seconds = self.timeout.as_secs();
        let mut ssh = Command::new("ssh")
            .args([
                "-T",
                "-o",
                "BatchMode=yes",
                "-o",
                &format!("ConnectTimeout={seconds}"),
            ])
            .args(["-o", &format!("ServerAliveInterval={seconds}"), &host.login])
            .arg(format!(
                "exec sh -c '{}' sh {words}",
                SCRIPT.split_whitespace().join(" ")
            ))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .process_group(0)
            .spawn()
            .map_err(|error| Error::unavailable(error).within("ssh"))?;
        if let Err(error) = self.supply(&mut ssh) {
            let ended = (error.kind() != io::ErrorKind::TimedOut).then_some(self.timeout);
            let cause = wait(&mut ssh, ended.unwrap_or_default())
                .map_or("it was silent".into(), |status| status.to_string());
            refuse!(Unavailable: "nothing could be started over ssh ({cause}); `ssh {host} true` must work without a prompt");
        }
        Ok(ssh)
    }

    /// Sends the programs that the script asks for, and passes over whatever else a login prints.
    fn supply(&self, ssh: &mut Child) -> io::Result<()> {
        let (input, output) = ssh
            .stdin
            .as_mut()
            .zip(ssh.stdout.as_mut())
            .expect("both are piped");
        // Where ssh can tell why a host is silent, it gets the time to do so.
        let patience = 2 * self.timeout;
        let (mut input, output) = (Timed(input, patience), Timed(output, patience));
        // What follows the last line is the program's, so nothing is read ahead.
        for line in BufReader::with_capacity(1, output.take(1 << 20)).split(b'\n') {
            let line = line?;
            if line == b"quorate starts" {
                return Ok(());
            }
            let wanted = line.strip_prefix(b"quorate wants ");
            if let Some(program) = self
                .programs
                .iter()
                .find(|program| wanted == Some(program.name.as_bytes()))
            {
                input.write_all(&program.bytes)?;
            }
        }
        Err(io::ErrorKind::UnexpectedEof.into())
    }
}

/// A pipe on which no read or write waits longer than this.
struct Timed<T>(T, Duration);

impl<T: AsFd> Timed<T> {
    fn wait(&self, event: PollFlags) -> io::Result<()> {
        let timeout = Timespec::try_from(self.1).ok();
        match retry_on_intr(|| poll(&mut [PollFd::new(&self.0, event)], timeout.as_ref()))? {
            0 => Err(io::ErrorKind::TimedOut.into()),
            _ => Ok(()),
        }
    }
}

impl<T: AsFd + Read> Read for Timed<T> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.wait(PollFlags::IN)?;
        self.0.read(buffer)
    }
}

impl<T: AsFd + Write> Write for Timed<T> {
    /// A pipe that is ready takes one page without blocking.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.wait(PollFlags::OUT)?;
        self.0.write(&bytes[..bytes.len().min(4096)])
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
