//! The floor for a round: three threads pass a few bytes round a ring of bare loopback sockets.
//! It prints the microseconds of one round, as the median of several stretches.

use std::io::{Read, Result, Write};
use std::net::{TcpListener, TcpStream};
use std::time::{Duration, Instant};

const ROUNDS: u32 = 700;

fn main() -> Result<()> {
    let listeners = (0..3)
        .map(|_| TcpListener::bind("127.0.0.1:0"))
        .collect::<Result<Vec<_>>>()?;
    let party = |me: usize| {
        let mut next = TcpStream::connect(listeners[(me + 1) % 3].local_addr()?)?;
        next.set_nodelay(true)?;
        let mut previous = listeners[me].accept()?.0;
        let mut message = [0; 24];
        let stretch = |_| {
            let start = Instant::now();
            (0..ROUNDS).try_for_each(|_| {
                next.write_all(&message)
                    .and_then(|()| previous.read_exact(&mut message))
            })?;
            Ok(start.elapsed() / ROUNDS)
        };
        (0..41).map(stretch).collect::<Result<Vec<Duration>>>()
    };
    let mut times = std::thread::scope(|scope| {
        (1..3).for_each(|me| _ = scope.spawn(move || party(me)));
        party(0)
    })?;
    times.sort();
    println!("{:.1}", times[times.len() / 2].as_secs_f64() * 1e6);
    Ok(())
}
