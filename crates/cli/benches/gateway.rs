//! 32 clients that each ask a served committee of three for one Ed25519 signature after another: through the library, and through
//! the gateway over HTTP, in turn. `ed25519` signatures do not vary, so each is compared with the first.

mod common;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;
use std::time::{Duration, Instant};

use base64ct::{Base64, Encoding};
use quorate_client::{Client, Key};

use self::common::{Process, quorate};

const CLIENTS: usize = 32;
const REQUESTS: usize = 100;
const TURNS: usize = 5;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The requests a second, where each of the clients does this `work`.
fn rate(work: impl Fn() -> Result<()> + Sync) -> Result<f64> {
    let start = Instant::now();
    std::thread::scope(|scope| {
        let clients = Vec::from_iter((0..CLIENTS).map(|_| scope.spawn(&work)));
        clients
            .into_iter()
            .try_for_each(|client| client.join().expect("a client does not panic"))
    })?;
    Ok((CLIENTS * REQUESTS) as f64 / start.elapsed().as_secs_f64())
}

/// The body of the answer to `request`, on a connection that stays open.
fn ask(stream: &mut BufReader<TcpStream>, request: &str) -> Result<String> {
    stream.get_mut().write_all(request.as_bytes())?;
    let head = stream
        .lines()
        .map_while(|line| line.ok().filter(|line| !line.is_empty()));
    let len = head
        .filter_map(|line| line.strip_prefix("content-length: ")?.parse().ok())
        .last();
    Ok(std::io::read_to_string(
        stream.take(len.ok_or("an answer has no length")?),
    )?)
}

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    for line in ["init c", "keygen --committee c --key k --type ed25519"] {
        assert!(quorate(folder, line).output()?.status.success());
    }
    let serve = |party| {
        quorate(folder, &format!("serve c/party-{party}"))
            .spawn()
            .map(Process)
    };
    let _parties = [serve(1)?, serve(2)?, serve(3)?];
    std::thread::sleep(Duration::from_secs(2));
    std::fs::write(folder.join("token"), "token")?;
    let mut gateway = quorate(
        folder,
        "gateway --committee c --listen 127.0.0.1:0 --token-file token",
    );
    let mut gateway = Process(gateway.stderr(Stdio::piped()).spawn()?);
    let mut log = BufReader::new(gateway.0.stderr.take().ok_or("no log")?).lines();
    let announcement = log.next().ok_or("the gateway has ended")??;
    let (_, address) = announcement.split_once("://").ok_or(&announcement[..])?;

    let client = Client::connect(folder.join("c"))?;
    let sign = || client.sign(Key::named("k"), &["Quorate"]);
    let expected = sign()?;
    let encoded = Base64::encode_string(&expected[0]);
    let body = r#"{"input":"UXVvcmF0ZQ=="}"#;
    let request = format!(
        "POST /v1/transit/sign/k HTTP/1.1\r\nHost: a\r\nX-Vault-Token: token\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    );
    let mut ratios = Vec::new();
    for _ in 0..TURNS {
        // A party allows one client 64 connections, which these two use up.
        let library = rate(|| {
            (0..REQUESTS).try_for_each(|_| {
                sign()
                    .map(|signatures| assert_eq!(signatures, expected))
                    .map_err(Into::into)
            })
        })?;
        let http = rate(|| {
            let mut stream = BufReader::new(TcpStream::connect(address)?);
            (0..REQUESTS).try_for_each(|_| {
                ask(&mut stream, &request)
                    .map(|answer| assert!(answer.contains(&encoded), "{answer}"))
            })
        })?;
        let memory =
            quorate_net::peak_rss_bytes(gateway.0.id()).unwrap_or(0) as f64 / f64::from(1 << 20);
        println!(
            "the library: {library:.0} a second; HTTP: {http:.0}; the gateway's peak so far: {memory:.1} MiB"
        );
        ratios.push(http / library);
    }
    ratios.sort_by(f64::total_cmp);
    println!(
        "HTTP has {:.0}% of the library's rate, as the median of {TURNS} turns",
        100.0 * ratios[TURNS / 2]
    );
    Ok(())
}
