//! Runs other people's programs. None outlives this process, however that ends.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use itertools::Itertools;
use rustix::process::{Pid, Signal, kill_process_group};

use crate::{About, Error, Result};

/// A process and all that it starts. They are ended when this is dropped, and the process itself ends
/// them when its standard input closes, which covers the case that this one is killed.
pub struct Group(pub Child);

impl Group {
    /// Starts `command`, with pipes for its standard input and output.
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .process_group(0)
            .spawn()
            .map(Self)
    }

    /// A process that keeps a network namespace with only loopback, for `programs` that listen on every interface.
    pub fn namespace(programs: &str) -> Result<Self> {
        Self::try_namespace().ok_or_else(|| {
            Error::input(format!("{programs} listen on every interface, and no network namespace could be made for them"))
                .advise("install unshare, nsenter and ip, and allow user namespaces")
        })
    }

    fn try_namespace() -> Option<Self> {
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

/// A private temporary folder in which tools run. If this process is killed, a janitor ends them and removes it.
pub struct WorkingFolder {
    folder: tempfile::TempDir,
    janitor: Group,
}

impl WorkingFolder {
    /// A new, empty one.
    pub fn new() -> io::Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("quorate-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()?;
        let script = r#"cat; trap '' TERM; kill -TERM 0; sleep 1; rm -rf -- "$1""#;
        let janitor = Group::spawn(
            Command::new("sh")
                .args(["-c", script, "sh"])
                .arg(folder.path())
                .stderr(Stdio::null()),
        )?;
        Ok(Self { folder, janitor })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Writes the file at the relative path `name`, and any folders on that path.
    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> io::Result<()> {
        let path = self.path().join(name);
        path.parent().into_iter().try_for_each(fs::create_dir_all)?;
        fs::write(path, contents)
    }

    /// Runs a tool to its end, with `input` as its standard input, and gives what it wrote to standard error.
    pub fn run(&self, tool: &mut Command, input: &str, timeout: Duration) -> Result<String> {
        let name = Path::new(tool.get_program())
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let answers = self.path().join("answers.txt");
        let log = self.path().join("tool.log");
        fs::write(&answers, input)?;
        tool.current_dir(self.path())
            .stdin(File::open(answers)?)
            .stdout(Stdio::null())
            .stderr(File::create(&log)?);
        let mut child = tool
            .process_group(self.janitor.0.id().cast_signed())
            .spawn()
            .about(&name)?;
        match wait(&mut child, timeout) {
            Some(status) if status.success() => {
                Ok(String::from_utf8_lossy(&fs::read(&log)?).into())
            }
            Some(status) => Err(Error::input(format!(
                "{name} failed ({status}): {}",
                last_words(&log)
            ))),
            None => Err(Error::unavailable(format!(
                "{name} did not finish within {} s",
                timeout.as_secs()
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
