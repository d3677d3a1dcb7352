//! One party's local work on a batch of signatures, on one thread and on two. It prints a line for each engine.
//!
//! The two other parties run only on a core that is idle, so they never hold up the first. Its time for moving
//! messages and waiting is left out. It needs `chrt`.

use std::time::Duration;

// The binary's allocator.
use quorate as _;
use quorate_algebra::{Access, Replicated};
use quorate_dsl::clear;
use quorate_engine::{Conditions, Job, Options, Plan, Session};
use quorate_programs::eddsa::{self, Scheme};

const RUNS: usize = 9;

fn main() {
    for (scheme, engine, batch) in [
        ("ed25519-paper", "mrz", 64),
        ("ed25519-paper", "rss", 2048),
        ("rescue-ed25519ph", "rss", 256),
    ] {
        let [one, two] =
            local_work(scheme.parse().unwrap(), engine, batch).map(|time| 1e3 * time.as_secs_f64());
        println!(
            "{scheme} on {engine}, a batch of {batch}: {one:.0} ms on one thread, {two:.0} ms on two: {:.2} times",
            one / two
        );
    }
}

/// The medians on one thread and on two, which take turns.
fn local_work(scheme: Scheme, engine: &str, batch: usize) -> [Duration; 2] {
    let access = Access::threshold(3, 1).unwrap();
    let layout = Replicated::try_from(access.clone()).unwrap();
    let key = clear::run(
        &eddsa::keygen(scheme.key_type(), true),
        &[[7; 32]],
        &[b""; 0],
    )
    .unwrap();
    let request = |number: usize| {
        let message = scheme.read_message(&number.to_le_bytes()[..]).unwrap();
        vec![key[0].clone(), Vec::new(), message]
    };
    let requests = Vec::from_iter((0..batch).map(request));
    let graph = eddsa::sign(scheme.shape(&[], &requests[0][2]).unwrap());
    let secrets = graph.secret_inputs().zip(&key[2..]);
    let secrets = secrets.map(|((node, _), secret)| (None, node.kind, secret.clone()));
    let shares = quorate_runtime::deal(&layout, graph.curve, secrets).unwrap();
    let options = Options {
        sec: 40,
        engine: Some(engine.parse().unwrap()),
        ..Options::default()
    };
    let plan = Plan::new(&graph, &access, options, batch, &Conditions::default()).unwrap();

    let parties = quorate_net::on_loopback(3, Duration::from_secs(600), |mesh| {
        let me = mesh.me();
        if me > 0 {
            run_only_when_idle();
        }
        let mut session = Session::start(mesh, &layout).unwrap();
        let job = Job {
            key: None,
            label: &[],
            secrets: &shares[me],
            requests: &requests,
        };
        let mut times = [const { Vec::new() }; 2];
        for (_, threads) in itertools::iproduct!(0..RUNS, [1, 2]) {
            session.set_threads(if me == 0 { threads } else { 1 });
            let start = std::time::Instant::now();
            session.run(&plan, job, &|_| ()).unwrap();
            times[threads - 1].push(start.elapsed() - session.take_costs().exchanging);
        }
        times.map(|mut times| *times.select_nth_unstable(RUNS / 2).1)
    });
    parties[0]
}

/// With a low priority alone, the scheduler would not count this thread's core as free for a new one.
fn run_only_when_idle() {
    let thread = std::fs::read_link("/proc/thread-self").unwrap();
    let mut chrt = std::process::Command::new("chrt");
    chrt.args(["--idle", "--pid", "0"])
        .arg(thread.file_name().unwrap());
    assert!(chrt.status().unwrap().success());
}
