//! The agent's socket, and a thread for each caller.

use std::io::{self, ErrorKind};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::Mode;
use rustix::process::{Resource, getrlimit, umask};

/// How long to wait before another try, when a caller cannot be taken.
const PAUSE: Duration = Duration::from_millis(50);

/// Makes a socket that only its owner can use, in place of any that a killed agent has left.
pub fn bind(path: &Path) -> io::Result<UnixListener> {
    let is_stale = path
        .metadata()
        .is_ok_and(|file| file.file_type().is_socket())
        && UnixStream::connect(path)
            .is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused);
    if is_stale {
        std::fs::remove_file(path)?;
    }
    // Whoever can write to the socket can sign.
    umask(Mode::from_raw_mode(0o177));
    let listener = UnixListener::bind(path);
    umask(Mode::from_raw_mode(0o077));
    listener
}

/// Has `converse` talk to each caller. Callers get half of the process's descriptors at most, since signing needs some too.
pub fn accept(listener: &UnixListener, converse: impl Fn(UnixStream) + Send + Sync + 'static) {
    let most = getrlimit(Resource::Nofile)
        .current
        .map_or(usize::MAX, |limit| limit as usize / 2);
    let converse = Arc::new(converse);
    let take_caller = || {
        if Arc::strong_count(&converse) > most {
            return Err(io::Error::other(format!(
                "{most} are connected, which is half of `ulimit -n`"
            )));
        }
        let (stream, _) = listener.accept()?;
        let converse = converse.clone();
        std::thread::Builder::new().spawn(move || converse(stream))
    };
    let mut is_failing = false;
    loop {
        let failure = take_caller().err();
        if let Some(error) = &failure {
            if !is_failing {
                tracing::warn!("new callers must wait: {error}");
            }
            std::thread::sleep(PAUSE);
        }
        is_failing = failure.is_some();
    }
}

/// Whether the caller has closed its socket. One that has only ended its writing still waits for its answer.
pub fn has_left(stream: &UnixStream) -> bool {
    let mut sockets = [PollFd::new(stream, PollFlags::empty())];
    poll(&mut sockets, Some(&Timespec::default())).is_ok_and(|ready| ready > 0)
}
