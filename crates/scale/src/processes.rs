//! Other programs, kept on a leash: none outlives the driver, however the driver ends.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use itertools::Itertools;
use rustix::process::{Pid, Signal, kill_process_group};

use crate::{About, Error, Result};

/// A process and all that it starts. They are ended when this is dropped, and the process itself ends
/// them when its standard input closes, which covers a driver that is killed.
pub struct Group(pub Child);

impl Group {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .process_group(0)
            .spawn()
            .map(Self)
    }

    /// A process that removes `folder`, and ends the tools in its group, if the driver is killed.
    pub fn janitor(folder: &Path) -> io::Result<Self> {
        let script = r#"cat; trap '' TERM; kill -TERM 0; sleep 1; rm -rf -- "$1""#;
        Self::spawn(
            Command::new("sh")
                .args(["-c", script, "sh"])
                .arg(folder)
                .stderr(Stdio::null()),
        )
    }

    /// A process that keeps a network namespace with only loopback, where one can be made and entered.
    pub fn namespace() -> Option<Self> {
        let script = "PATH=$PATH:/usr/sbin:/sbin; ip link set lo up && echo up && exec cat";
        let mut holder = Self::spawn(
            Command::new("unshare")
                .args(["--map-root-user", "--net", "sh", "-c", script])
                .stderr(Stdio::null()),
        )
        .ok()?;
        BufReader::new(holder.0.stdout.as_mut()?)
            .lines()
            .next()?
            .ok()?;
        let entrance = holder.entrance();
        Command::new(&entrance[0])
            .args(&entrance[1..])
            .arg("true")
            .stderr(Stdio::null())
            .status()
            .ok()?
            .success()
            .then_some(holder)
    }

    /// What goes before a command to run it in this process's network namespace.
    pub fn entrance(&self) -> Vec<OsString> {
        [
            "nsenter",
            "--target",
            &self.0.id().to_string(),
            "--user",
            "--net",
            "--preserve-credentials",
            "--",
        ]
        .map(OsString::from)
        .into()
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
        let _ = self.0.wait();
    }
}

/// Where tools run: a folder, and the janitor's process group.
pub struct ToolRunner<'a> {
    pub folder: &'a Path,
    pub group: u32,
    pub timeout: Duration,
}

impl ToolRunner<'_> {
    /// Runs a tool to its end, with `input` as its standard input.
    pub fn run(&self, tool: &mut Command, input: &str) -> Result<()> {
        let name = Path::new(tool.get_program())
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let answers = self.folder.join("answers.txt");
        let log = self.folder.join("tool.log");
        fs::write(&answers, input)?;
        tool.current_dir(self.folder)
            .stdin(File::open(answers)?)
            .stdout(Stdio::null())
            .stderr(File::create(&log)?);
        let mut child = tool
            .process_group(self.group.cast_signed())
            .spawn()
            .about(&name)?;
        match wait(&mut child, self.timeout) {
            Some(status) if status.success() => Ok(()),
            Some(status) => Err(Error::input(format!(
                "{name} failed ({status}): {}",
                last_words(&log)
            ))),
            None => Err(Error::unavailable(format!(
                "{name} did not finish within {} s",
                self.timeout.as_secs()
            ))),
        }
    }
}

/// How the process ended, or `None` if it had to be killed.
pub fn wait(child: &mut Child, timeout: Duration) -> Option<ExitStatus> {
    let deadline = Instant::now() + timeout;
    while Instant::now() < deadline {
        match child.try_wait() {
            Ok(None) => std::thread::sleep(Duration::from_millis(5)),
            ended => return ended.ok().flatten(),
        }
    }
    let _ = (child.kill(), child.wait());
    None
}

/// The last lines of a log, as one.
pub fn last_words(log: &Path) -> String {
    String::from_utf8_lossy(&fs::read(log).unwrap_or_default())
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .tail(3)
        .join(" / ")
}
