//! A served committee of three on loopback, beside `run`: one request to a warm committee, the same beside another
//! client's message of 200 KiB, and then 100,000 signatures for 32 clients. Every signature is verified by `ed25519-dalek` afterwards.
//! Last, one party is killed, and the other two go on as a bare quorum.

mod common;

use std::time::{Duration, Instant};

use ed25519_dalek::{Signature, Verifier, VerifyingKey};
use quorate_client::{Client, Key};

use self::common::{Process, quorate};

const CLIENTS: usize = 32;
const REQUESTS: usize = 25;
const MESSAGES: usize = 125;

fn main() -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    let folder = tempfile::tempdir()?;
    let report = |flags: &str| {
        let output = quorate(folder.path(), &format!("run eddsa --json {flags}"))
            .output()
            .expect("the binary starts");
        let report: serde_json::Value = serde_json::from_slice(&output.stdout).expect("a report");
        ["offline_ms", "online_ms"].map(|field| report[field].as_f64().unwrap_or(f64::NAN))
    };
    for line in [
        "init c --bare-quorum",
        "keygen --committee c --key k --type ed25519",
    ] {
        assert!(quorate(folder.path(), line).output()?.status.success());
    }
    let serve = |party| {
        quorate(folder.path(), &format!("serve c/party-{party}"))
            .spawn()
            .map(Process)
    };
    let mut parties = (1..=3).map(serve).collect::<Result<Vec<_>, _>>()?;
    let peak = || {
        parties
            .iter()
            .filter_map(|party| quorate_net::peak_rss_bytes(party.0.id()))
            .max()
            .unwrap_or(0)
            >> 20
    };
    std::thread::sleep(Duration::from_secs(2));

    let key = Key::named("k");
    let committee = folder.path().join("c");
    let client = Client::connect(&committee)?;
    let public_key = VerifyingKey::try_from(&client.public_key(key)?[..])?;
    // The median and the 95th percentile, in milliseconds.
    let requests = |pause: u64| {
        let mut times = Vec::new();
        for _ in 0..101 {
            std::thread::sleep(Duration::from_millis(pause));
            let start = Instant::now();
            client.sign(key, &["Quorate"])?;
            times.push(start.elapsed().as_secs_f64() * 1000.0);
        }
        times.sort_by(f64::total_cmp);
        Ok::<_, quorate_client::Error>([times[50], times[95]])
    };
    let alone = requests(20)?;
    println!(
        "one request to a warm committee: {:.1} ms, and {:.1} at the 95th percentile; `run` online: {:.1} ms",
        alone[0],
        alone[1],
        report("--runs 101")[1]
    );

    std::fs::write(folder.path().join("long"), vec![0; 200 << 10])?;
    let mut long = Process(quorate(folder.path(), "sign --committee c long").spawn()?);
    std::thread::sleep(Duration::from_secs(1));
    let beside = requests(20)?;
    assert!(
        long.0.try_wait()?.is_none(),
        "the long message outlasts the short ones"
    );
    println!(
        "the same beside 200 KiB: {:.1} ms and {:.1}, which is {:.2} and {:.2} times as long",
        beside[0],
        beside[1],
        beside[0] / alone[0],
        beside[1] / alone[1]
    );
    drop(long);
    std::thread::sleep(Duration::from_secs(1));

    let messages = |client: usize, request: usize| {
        Vec::from_iter((0..MESSAGES).map(|index| format!("{client} {request} {index}")))
    };
    let work = |number: usize| {
        let client = Client::connect(&committee)?;
        let mut sign = |request: usize| {
            if number == 0 && request % 5 == 4 {
                println!(
                    "  the largest party after {}%: {} MiB",
                    100 * request / REQUESTS,
                    peak()
                );
            }
            client.sign(key, &messages(number, request))
        };
        (0..REQUESTS).map(&mut sign).collect::<Result<Vec<_>, _>>()
    };
    let start = Instant::now();
    let signed = std::thread::scope(|scope| {
        let clients: Vec<_> = (0..CLIENTS)
            .map(|number| scope.spawn(move || work(number)))
            .collect();
        clients
            .into_iter()
            .map(|client| client.join().expect("a client does not panic"))
            .collect::<Result<Vec<_>, _>>()
    })?;
    let seconds = start.elapsed().as_secs_f64();
    let mut valid = 0;
    for (client, requests) in signed.iter().enumerate() {
        for (request, signatures) in requests.iter().enumerate() {
            for (message, signature) in messages(client, request).iter().zip(signatures) {
                public_key.verify(message.as_bytes(), &Signature::from_slice(signature)?)?;
                valid += 1;
            }
        }
    }
    let batch_rate = 4_096_000.0 / report("--batch 4096 --runs 3").iter().sum::<f64>();
    println!(
        "{valid} valid signatures for {CLIENTS} clients: {:.0} a second in {} MiB; `run --batch 4096`: {batch_rate:.0}",
        f64::from(valid) / seconds,
        peak()
    );

    let expected = client.sign(key, &["Quorate"])?;
    parties.pop();
    let start = Instant::now();
    assert_eq!(client.sign(key, &["Quorate"])?, expected);
    let first = start.elapsed().as_secs_f64();
    let warm = requests(300)?;
    let start = Instant::now();
    requests(0)?;
    println!(
        "a pair: the first signature after {first:.2} s; then {:.1} ms and {:.1} when warm, and {:.1} a second one after another",
        warm[0],
        warm[1],
        101.0 / start.elapsed().as_secs_f64()
    );
    Ok(())
}
