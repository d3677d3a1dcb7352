//! A party that a client has started, and talks to over its standard input and output.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use serde::de::DeserializeOwned;

use crate::wire::{self, Answer, Message};
use crate::{Result, lock};

/// How often a working party says that it lives.
pub const HEARTBEAT: Duration = Duration::from_millis(200);

/// Hears of the fraction of a request that is done.
pub type Progress<'a> = &'a (dyn Fn(f64) + Sync);

/// Makes a party with `open`, and has it `answer` each command. The process ends as soon as its input does, so it never
/// outlives its client.
pub fn serve_pipes<P, C: DeserializeOwned + Send>(
    open: impl FnOnce() -> Result<P> + Send,
    answer: impl Fn(&mut P, C, Progress) -> Result<Answer> + Sync,
) -> io::Result<()> {
    // The standard streams' own buffers would keep copies of shares.
    let mut input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let output = Mutex::new(File::from(io::stdout().as_fd().try_clone_to_owned()?));
    let send = |message| lock(&output).write_all(&wire::frame(&message));
    let progress = AtomicU64::new(0);
    let (sender, commands) = mpsc::channel();

    std::thread::scope(|scope| {
        scope.spawn(move || {
            while wire::read(&mut input).is_ok_and(|command| sender.send(command).is_ok()) {}
            std::process::exit(0);
        });
        let worker = scope.spawn(|| {
            let mut party = open();
            for command in commands {
                progress.store(0, Relaxed);
                let _ = send(Message::Done(match &mut party {
                    Ok(party) => answer(party, command, &|fraction| {
                        progress.store(fraction.to_bits(), Relaxed)
                    }),
                    Err(error) => Err(error.clone()),
                }));
            }
        });
        while !worker.is_finished()
            && send(Message::Alive(f64::from_bits(progress.load(Relaxed)))).is_ok()
        {
            std::thread::sleep(HEARTBEAT);
        }
        std::process::exit(1)
    })
}
