//! Served parties against clients that misbehave, on the wire itself.

use std::io::Write;
use std::net::TcpStream;
use std::sync::atomic::Ordering::Relaxed;

use ed25519_dalek::{Signature, Verifier, VerifyingKey};
use quorate_algebra::Access;
use quorate_net::{Identity, Stream};

use super::*;
use crate::wire::{self, Answer, Command, Greeting, Operation, Order, Reply, Task};
use crate::{Card, Client, Committee, Settings, Signer};

const PATIENT: Duration = Duration::from_secs(120);

struct Site {
    folder: tempfile::TempDir,
    stop: Arc<AtomicBool>,
    public_key: VerifyingKey,
}

impl Site {
    /// Three served parties, with the key `k`.
    fn new() -> Self {
        let (folder, stop) = (tempfile::tempdir().unwrap(), Arc::new(AtomicBool::new(false)));
        let committee = Committee::create(folder.path(), &Access::threshold(3, 1).unwrap()).unwrap();
        for party in 0..3 {
            let (path, stop) = (committee.party_folder(party), stop.clone());
            std::thread::spawn(move || {
                serve(&path, Service { listen: None, timeout: PATIENT, stop }, &|| {
                    unreachable!("it is not sealed")
                })
            });
            while !address_file(folder.path(), party).exists() {
                std::thread::sleep(Duration::from_millis(10));
            }
        }
        let mut site = Self { folder, stop, public_key: VerifyingKey::default() };
        let key =
            site.client().keygen(&"k".parse().unwrap(), "ed25519".parse().unwrap(), None, false).unwrap();
        site.public_key = key.public_key[..].try_into().unwrap();
        site
    }

    fn client(&self) -> Client {
        let (options, network) = Default::default();
        let settings =
            Settings { program: None, timeout: PATIENT, options, network, progress: Box::new(|_| ()) };
        Client::open(Committee::open(self.folder.path()).unwrap(), Purpose::Use, settings).unwrap()
    }

    fn address(&self, party: usize) -> String {
        std::fs::read_to_string(address_file(self.folder.path(), party)).unwrap()
    }

    fn call(&self, party: usize, identity: Option<&Identity>) -> std::io::Result<Stream> {
        let (committee, (_, own)) = (
            Committee::open(self.folder.path()).unwrap(),
            Card::open(&self.folder.path().join("client")).unwrap(),
        );
        let mut stream = Stream::dial(
            identity.unwrap_or(&own),
            &self.address(party),
            &committee.roster.certificates_of(party),
            PATIENT,
        )?;
        stream.write_all(&wire::greeting(&Greeting::Client))?;
        answer(&mut stream)?.map(|_| stream).map_err(std::io::Error::other)
    }

    #[track_caller]
    fn assert_signs(&self, message: &[u8]) {
        let signer = Signer { key: &"k".parse().unwrap(), identity: None };
        let signature =
            self.client().sign_eddsa(signer, "ed25519".parse().unwrap(), &[], &[message.into()]).unwrap();
        self.public_key.verify(message, &Signature::from_slice(&signature[0]).unwrap()).unwrap();
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.stop.store(true, Relaxed);
    }
}

fn answer(stream: &mut Stream) -> std::io::Result<Result<Answer>> {
    loop {
        if let Reply::Done(answer) = wire::read(stream.allow(PATIENT))? {
            return Ok(*answer);
        }
    }
}

fn ask(stream: &mut Stream, command: &Command) -> Result<Answer> {
    stream.allow(PATIENT).write_all(&wire::frame(command)).unwrap();
    answer(stream).unwrap()
}

fn hold(task: Task, throwaway: bool) -> Command {
    Command::Hold(
        Order { ticket: [7; 16], task, options: Default::default(), network: Default::default(), throwaway }
            .into(),
    )
}

fn signing(message: &[u8]) -> Task {
    let operation =
        Operation::Eddsa { scheme: "ed25519".parse().unwrap(), context: Vec::new(), identity: None };
    Task::Use { key: "k".parse().unwrap(), operation, items: vec![message.into()] }
}

#[test]
fn a_client_that_tells_the_parties_different_things_signs_nothing_and_locks_nothing() {
    let site = Site::new();
    let mut streams = [0, 1, 2].map(|party| site.call(party, None).unwrap());
    for messages in [[b"a", b"a", b"b"], [b"b", b"a", b"a"]] {
        streams
            .iter_mut()
            .zip(messages)
            .for_each(|(stream, message)| _ = ask(stream, &hold(signing(message), false)).unwrap());
        let refusal = ask(&mut streams[0], &Command::Go).err().unwrap();
        assert!(
            refusal.fault == Fault::Unavailable && refusal.to_string().contains("another request"),
            "{refusal}"
        );
        site.assert_signs(b"c");
    }
}

#[test]
fn a_client_that_stalls_or_sends_rubbish_holds_nobody_up() {
    let site = Site::new();
    let mut streams = [0, 0, 1, 2].map(|party| site.call(party, None).unwrap());
    ask(&mut streams[0], &hold(signing(b"never released"), false)).unwrap();
    streams[1].write_all(&[200, 0, 0, 0, 0, 0, 0, 0, 1]).unwrap();
    streams[2].write_all(&[0xff; 64]).unwrap();
    assert!(answer(&mut streams[2]).is_err() && ask(&mut streams[3], &Command::Go).is_err());
    site.assert_signs(b"meanwhile");
}

#[test]
fn a_clients_requests_take_bounded_memory_and_work() {
    let site = Site::new();
    let large = |batch| hold(Task::Circuit { text: "\n".repeat(60 << 20), inputs: Vec::new(), batch }, true);
    let (mut streams, [first, second, third]) =
        ([0, 0, 0].map(|party| site.call(party, None).unwrap()), [1, 2, 3].map(large));
    assert!(ask(&mut streams[0], &first).is_ok() && ask(&mut streams[1], &second).is_ok());
    assert!(ask(&mut streams[2], &third).is_err_and(|error| error.to_string().contains("144 MiB")));
    assert!(ask(&mut streams[2], &hold(Task::Refresh(vec!["k".parse().unwrap(); 2]), false)).is_err());
    assert!(ask(&mut streams[2], &hold(Task::Commit([0; 32]), false)).is_err());
    site.assert_signs(b"beside them");
}

#[test]
fn a_transfer_that_stalls_holds_nobody_up() {
    let (old, new) = (Site::new(), Site::new());
    let name = "moved".parse().unwrap();
    let key = old.client().keygen(&name, "ed448".parse().unwrap(), None, false).unwrap();
    let [old_roster, new_roster] =
        [&old, &new].map(|site| Committee::open(site.folder.path()).unwrap().roster);
    let transfer = Box::new(wire::Transfer {
        ticket: [9; 16],
        old: old_roster,
        givers: vec![0, 1, 2],
        new: new_roster,
        addresses: [&old, &new].iter().flat_map(|site| (0..3).map(|party| site.address(party))).collect(),
        key,
        sealed: false,
        shares: Vec::new(),
    });
    let mut sides =
        [(&new, Task::Receive(transfer.clone())), (&old, Task::Give(transfer))].map(|(site, task)| {
            let mut streams = [0, 1, 2].map(|party| site.call(party, None).unwrap());
            streams.iter_mut().for_each(|stream| _ = ask(stream, &hold(task.clone(), false)).unwrap());
            streams
        });
    for streams in &mut sides {
        streams.iter_mut().for_each(|stream| stream.write_all(&wire::frame(&Command::Go)).unwrap());
        new.assert_signs(b"meanwhile");
    }
    assert!(sides.iter_mut().flatten().all(|stream| answer(stream).unwrap().is_ok()));
}

#[test]
fn a_stored_key_is_never_disclosed() {
    let site = Site::new();
    let mut streams = [0, 1, 2].map(|party| site.call(party, None).unwrap());
    let disclose = || Task::Disclose("k".parse().unwrap());
    assert!(ask(&mut streams[0], &hold(disclose(), false)).is_err());
    streams.iter_mut().for_each(|stream| _ = ask(stream, &hold(disclose(), true)).unwrap());
    assert!(ask(&mut streams[0], &Command::Go).unwrap().outputs.is_empty());
}

#[test]
fn strangers_and_floods_of_connections_keep_no_client_out() {
    let site = Site::new();
    assert!(site.call(0, Some(&Identity::generate().unwrap())).is_err());
    // The client's certificate, with a stranger's key.
    let (_, own) = Card::open(&site.folder.path().join("client")).unwrap();
    assert!(site.call(0, Some(&Identity { key: Identity::generate().unwrap().key, ..own })).is_err());

    let silent: Vec<_> = (0..200).map(|_| TcpStream::connect(site.address(0)).unwrap()).collect();
    site.assert_signs(b"among strangers");
    drop(silent);
    let calls: Vec<_> = (0..70).map(|_| site.call(1, None)).collect();
    assert!(
        calls[..60].iter().all(|call| call.is_ok())
            && calls[69].as_ref().is_err_and(|error| error.to_string().contains("at most 64"))
    );
}

#[test]
fn the_requests_of_many_clients_each_get_their_own_signature() {
    let site = Site::new();
    std::thread::scope(|scope| {
        for client in 0..8 {
            let site = &site;
            scope.spawn(move || {
                (0..3).for_each(|request| site.assert_signs(&vec![client; 1 + 100 * (request % 2)]))
            });
        }
    });
}
