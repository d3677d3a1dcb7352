//! Served parties against clients that misbehave, on the wire itself.

use std::io::Write;
use std::net::TcpStream;

use ed25519_dalek::{Signature, Verifier, VerifyingKey};
use itertools::Itertools;
use quorate_algebra::{Access, Curve};
use quorate_dsl::Arguments;
use quorate_dsl::graph::Kind;
use quorate_engine::Share;
use quorate_net::{Identity, Stream};
use quorate_programs::Registry;
use quorate_runtime::wire::{self, Answer, Message};
use quorate_runtime::{Measurement, Measurer, Settings};

use super::*;
use crate::requests::{
    self, Command, Commit, Give, Greeting, Keygen, Operation, Receive, Refresh, Submission, Task,
    Use,
};
use crate::{Committee, Coordinator, ErrorKind, PublicIdentity, Scheme};

const PATIENT: Duration = Duration::from_secs(120);

struct Served {
    folder: tempfile::TempDir,
    stop: Arc<AtomicBool>,
    public_key: VerifyingKey,
}

impl Served {
    /// Three served parties, with the key `k`.
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let stop = Arc::new(AtomicBool::new(false));
        let committee = Committee::create(
            folder.path(),
            &Access::threshold(3, 1).unwrap().try_into().unwrap(),
            false,
        )
        .unwrap();
        for party in 0..3 {
            let path = committee.party_folder(party);
            let stop = stop.clone();
            std::thread::spawn(move || {
                serve(
                    &path,
                    Service {
                        threads: None,
                        listen: None,
                        timeout: PATIENT,
                        programs: Registry::standard(),
                        stop,
                        reload: Arc::default(),
                        monitor: Monitor::default(),
                    },
                    &|| unreachable!("it is not sealed"),
                )
            });
            while !address_file(folder.path(), party).exists() {
                std::thread::sleep(Duration::from_millis(10));
            }
        }
        let mut served = Self {
            folder,
            stop,
            public_key: VerifyingKey::default(),
        };
        let key = served
            .client()
            .keygen(
                &"k".parse().unwrap(),
                "ed25519".parse().unwrap(),
                None,
                false,
            )
            .unwrap();
        served.public_key = key.public_key[..].try_into().unwrap();
        served
    }

    fn client(&self) -> Coordinator {
        let settings = Settings {
            timeout: PATIENT,
            ..Settings::default()
        };
        Coordinator::open(
            Committee::open(self.folder.path()).unwrap(),
            Purpose::Use,
            settings,
        )
        .unwrap()
    }

    fn address(&self, party: usize) -> String {
        std::fs::read_to_string(address_file(self.folder.path(), party)).unwrap()
    }

    fn call(&self, party: usize, identity: Option<&Identity>) -> std::io::Result<Stream> {
        let committee = Committee::open(self.folder.path()).unwrap();
        let (_, own) = PublicIdentity::open(&self.folder.path().join("client")).unwrap();
        let mut stream = Stream::dial(
            identity.unwrap_or(&own),
            &self.address(party),
            &committee.roster.certificates_of(party),
            PATIENT,
        )?;
        stream.write_all(&requests::greeting(&Greeting::Client { generation: 0 }))?;
        answer(&mut stream)?
            .map(|_| stream)
            .map_err(std::io::Error::other)
    }

    /// Starts a request that would take minutes, and gives its connections once it runs at every party.
    fn start_endless(&self, byte: u8) -> [Stream; 3] {
        let mut streams = [0, 1, 2].map(|party| self.call(party, None).unwrap());
        for stream in &mut streams {
            ask(stream, &submit(signing(&vec![byte; 1 << 20]))).unwrap();
        }
        for stream in &mut streams {
            stream.write_all(&wire::frame(&Command::Start)).unwrap();
        }
        streams
            .iter_mut()
            .for_each(|stream| _ = progress_past(stream, 0.0));
        streams
    }

    #[track_caller]
    fn assert_signs(&self, message: &[u8]) {
        let signature = self
            .client()
            .sign(
                &"k".parse().unwrap(),
                &[],
                &crate::Format::new(ed25519()),
                &[message.into()],
            )
            .unwrap();
        self.public_key
            .verify(message, &Signature::from_slice(&signature[0]).unwrap())
            .unwrap();
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.stop.store(true, Relaxed);
    }
}

fn answer(stream: &mut Stream) -> std::io::Result<Result<Answer>> {
    loop {
        if let Message::Done(answer) = wire::read(stream.allow(PATIENT))? {
            return Ok(answer);
        }
    }
}

/// Waits until the request has done more than this `fraction`. It must not end before.
#[track_caller]
fn progress_past(stream: &mut Stream, fraction: f64) -> f64 {
    loop {
        match wire::read(stream.allow(PATIENT)).unwrap() {
            Message::Alive(done) if done > fraction => return done,
            Message::Alive(_) => {}
            Message::Done(answer) => panic!("the request ended with {:?}", answer.err()),
        }
    }
}

fn ask(stream: &mut Stream, command: &Command) -> Result<Answer> {
    stream
        .allow(PATIENT)
        .write_all(&wire::frame(command))
        .unwrap();
    answer(stream).unwrap()
}

fn submit(task: impl Into<Task>) -> Command {
    Submission {
        ticket: [7; 16],
        members: vec![0, 1, 2],
        task: task.into(),
        options: Default::default(),
        network: Default::default(),
    }
    .into()
}

fn ed25519() -> Scheme {
    Scheme::Eddsa("ed25519".parse().unwrap())
}

fn signing(message: &[u8]) -> Use {
    let operation = Operation::Sign {
        scheme: ed25519(),
        context: Vec::new(),
        identities: Vec::new(),
    };
    Use {
        key: "k".parse().unwrap(),
        operation,
        items: vec![message.into()],
    }
}

/// A measurement of `program`, on no shares.
fn measurement(program: &str, fields: Vec<Vec<u8>>) -> Measurement {
    Measurement {
        arguments: Arguments::new(program).into(),
        keygen: None,
        secrets: Vec::new(),
        requests: vec![fields],
    }
}

#[test]
fn a_client_that_tells_the_parties_different_things_signs_nothing_and_locks_nothing() {
    let served = Served::new();
    let mut streams = [0, 1, 2].map(|party| served.call(party, None).unwrap());
    for messages in [[b"a", b"a", b"b"], [b"b", b"a", b"a"]] {
        streams
            .iter_mut()
            .zip(messages)
            .for_each(|(stream, message)| _ = ask(stream, &submit(signing(message))).unwrap());
        let refusal = ask(&mut streams[0], &Command::Start).err().unwrap();
        assert!(
            refusal.is_unavailable() && refusal.to_string().contains("another request"),
            "{refusal}"
        );
        served.assert_signs(b"c");
    }
}

#[test]
fn a_client_gets_no_set_of_parties_that_their_policies_do_not_allow() {
    let served = Served::new();
    let mut stream = served.call(0, None).unwrap();
    for (members, cause) in [
        (&[0, 1][..], "bare_quorum"),
        (&[1, 2], "none of those"),
        (&[0], "cannot compute"),
        (&[], "cannot compute"),
        (&[0, 0, 1], "cannot compute"),
        (&[2, 1, 0], "cannot compute"),
        (&[0, 1, 2, 99], "cannot compute"),
    ] {
        let Command::Submit(mut submission) = submit(signing(b"x")) else {
            unreachable!()
        };
        submission.members = members.into();
        let refusal = ask(&mut stream, &Command::Submit(submission))
            .err()
            .unwrap();
        assert!(
            refusal.to_string().contains(cause),
            "{members:?}: {refusal}"
        );
    }
}

#[test]
fn a_client_that_stalls_or_sends_rubbish_holds_nobody_up() {
    let served = Served::new();
    let mut streams = [0, 0, 1, 2].map(|party| served.call(party, None).unwrap());
    ask(&mut streams[0], &submit(signing(b"never released"))).unwrap();
    streams[1]
        .write_all(&[200, 0, 0, 0, 0, 0, 0, 0, 1])
        .unwrap();
    streams[2].write_all(&[0xff; 64]).unwrap();
    assert!(answer(&mut streams[2]).is_err() && ask(&mut streams[3], &Command::Start).is_err());
    served.assert_signs(b"meanwhile");
}

#[test]
fn a_clients_requests_take_bounded_memory_and_work() {
    let served = Served::new();
    let large = |byte| submit(measurement("lakey", vec![vec![byte; 60 << 20]]));
    let mut streams = [0, 0, 0].map(|party| served.call(party, None).unwrap());
    let [first, second, third] = [1, 2, 3].map(large);
    assert!(ask(&mut streams[0], &first).is_ok() && ask(&mut streams[1], &second).is_ok());
    assert!(ask(&mut streams[2], &third).is_err_and(|error| error.to_string().contains("144 MiB")));
    assert!(
        ask(
            &mut streams[2],
            &submit(Refresh(vec!["k".parse().unwrap(); 2]))
        )
        .is_err()
    );
    assert!(ask(&mut streams[2], &submit(Commit([0; 32]))).is_err());
    served.assert_signs(b"beside them");
}

#[test]
fn a_transfer_that_stalls_holds_nobody_up() {
    let old = Served::new();
    let new = Served::new();
    let name = "moved".parse().unwrap();
    let key = old
        .client()
        .keygen(&name, "ed448".parse().unwrap(), None, false)
        .unwrap();
    let [old_roster, new_roster] =
        [&old, &new].map(|served| Committee::open(served.folder.path()).unwrap().roster);
    let transfer = Box::new(requests::Transfer {
        ticket: [9; 16],
        old: old_roster,
        givers: vec![0, 1, 2],
        new: new_roster,
        addresses: [&old, &new]
            .iter()
            .flat_map(|served| (0..3).map(|party| served.address(party)))
            .collect(),
        key,
        sealed: false,
        shares: Vec::new(),
    });
    let mut sides = [
        (&new, Task::from(Receive(transfer.clone()))),
        (&old, Give(transfer).into()),
    ]
    .map(|(served, task)| {
        let mut streams = [0, 1, 2].map(|party| served.call(party, None).unwrap());
        streams
            .iter_mut()
            .for_each(|stream| _ = ask(stream, &submit(task.clone())).unwrap());
        streams
    });
    for streams in &mut sides {
        streams
            .iter_mut()
            .for_each(|stream| stream.write_all(&wire::frame(&Command::Start)).unwrap());
        new.assert_signs(b"meanwhile");
    }
    assert!(
        sides
            .iter_mut()
            .flatten()
            .all(|stream| answer(stream).unwrap().is_ok())
    );
}

#[test]
fn a_measurement_cannot_reach_a_stored_key() {
    let served = Served::new();
    let fields = vec![
        served.public_key.to_bytes().into(),
        Vec::new(),
        b"Quorate".into(),
    ];
    let refusal = served
        .client()
        .measure(Default::default(), &Default::default(), &|_| {
            measurement("eddsa", fields.clone())
        });
    assert!(refusal.is_err_and(|error| error.to_string().contains("share")));
    served.assert_signs(b"afterwards");
}

#[test]
fn strangers_and_floods_of_connections_keep_no_client_out() {
    let served = Served::new();
    assert!(
        served
            .call(0, Some(&Identity::generate().unwrap()))
            .is_err()
    );
    // The client's certificate, with a stranger's key.
    let (_, own) = PublicIdentity::open(&served.folder.path().join("client")).unwrap();
    assert!(
        served
            .call(
                0,
                Some(&Identity {
                    key: Identity::generate().unwrap().key,
                    ..own
                })
            )
            .is_err()
    );

    let silent = (0..200)
        .map(|_| TcpStream::connect(served.address(0)).unwrap())
        .collect_vec();
    served.assert_signs(b"among strangers");
    drop(silent);
    let calls = (0..70).map(|_| served.call(1, None)).collect_vec();
    assert!(
        calls[..60].iter().all(|call| call.is_ok())
            && calls[69]
                .as_ref()
                .is_err_and(|error| error.to_string().contains("at most 64"))
    );
}

#[test]
fn the_requests_of_many_clients_each_get_their_own_signature() {
    let served = Served::new();
    std::thread::scope(|scope| {
        for client in 0..8 {
            let served = &served;
            scope.spawn(move || {
                (0..3)
                    .for_each(|request| served.assert_signs(&vec![client; 1 + 100 * (request % 2)]))
            });
        }
    });
}

#[test]
fn long_requests_hold_up_no_short_one_and_stop_when_their_client_leaves_or_their_key_is_deleted() {
    let served = Served::new();
    let [left, mut stayed] = [1, 2].map(|byte| served.start_endless(byte));
    served.assert_signs(b"short");
    // The client has all the side workers that it may have, so the next request runs only if one is freed.
    drop(left);
    served.assert_signs(&[7; 2000]);
    served.client().delete(&"k".parse().unwrap()).unwrap();
    for stream in &mut stayed {
        assert!(
            answer(stream)
                .unwrap()
                .is_err_and(|error| error.to_string().contains("cancelled"))
        );
    }
}

#[test]
fn a_bad_import_or_measurement_or_a_stale_refresh_ends_no_other_request() {
    let served = Served::new();
    // This would end with the main session.
    let mut witness = served.start_endless(1);
    let refusals = |task: &dyn Fn(usize) -> Task| {
        let mut streams = [0, 1, 2].map(|party| served.call(party, None).unwrap());
        for (party, stream) in streams.iter_mut().enumerate() {
            ask(stream, &submit(task(party))).unwrap();
        }
        for stream in &mut streams {
            stream.write_all(&wire::frame(&Command::Start)).unwrap();
        }
        streams.map(|mut stream| answer(&mut stream).unwrap().err().unwrap().kind)
    };
    let access = Access::threshold(3, 1).unwrap().try_into().unwrap();
    let deal = |kind| Share::deal(&access, Curve::Ed25519, kind, &[1; 32]).unwrap();
    // Each party has its share of another dealing, so the copies differ.
    let import = |party: usize| Keygen {
        name: "new".parse().unwrap(),
        key_type: "ed25519".parse().unwrap(),
        seed: Some(deal(Kind::Bits(256)).remove(party)),
        public_value: None,
        exportable: false,
    };
    assert_eq!(
        refusals(&|party| import(party).into()),
        [ErrorKind::Declined; 3]
    );

    let key = [Kind::Scalars(1), Kind::Bits(256)].map(deal);
    let measure = |party: usize, shares: usize, message: &[u8]| {
        Task::from(Measurement {
            secrets: key[..shares].iter().map(|all| all[party].clone()).collect(),
            ..measurement("eddsa", vec![vec![1; 32], Vec::new(), message.into()])
        })
    };
    assert_eq!(
        refusals(&|party| measure(party, 1, b"")),
        [ErrorKind::Declined; 3]
    );
    // Only running it shows that this message is too long for the program.
    assert!(refusals(&|party| measure(party, 2, &[0; 200])).contains(&ErrorKind::CheckFailed));

    // A refresh is admitted, and its key is deleted before it starts.
    let other = "other".parse().unwrap();
    served
        .client()
        .keygen(&other, "ed448".parse().unwrap(), None, false)
        .unwrap();
    let mut streams = [0, 1, 2].map(|party| served.call(party, None).unwrap());
    for stream in &mut streams {
        ask(stream, &submit(Refresh(vec![other.clone()]))).unwrap();
    }
    served.client().delete(&other).unwrap();
    assert!(ask(&mut streams[0], &Command::Start).is_err());

    served.assert_signs(&[7; 2000]);
    // The heartbeats that have piled up are read first, and then it must still make progress.
    let mut done = 0.0;
    while let Ok(message) = wire::read(witness[0].allow(Duration::from_millis(50))) {
        let Message::Alive(fraction) = message else {
            panic!("the long request has ended")
        };
        done = fraction;
    }
    progress_past(&mut witness[0], done);
}
