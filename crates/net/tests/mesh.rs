//! Rounds, notices, timeouts and authentication, on loopback.

use std::net::TcpListener;
use std::sync::Barrier;
use std::time::Duration;

use quorate_net::{Error, Identity, LinkConditions, Mesh, Network, Notice, Peer, on_loopback};
use quorate_testkit::bytes;

const PATIENT: Duration = Duration::from_secs(30);

/// One round in which each of three parties sends `len` bytes to both others.
fn round(mesh: &mut Mesh, len: usize) -> Result<(), Error> {
    let me = mesh.me();
    let peers = (0..3).filter(|&peer| peer != me);
    for peer in peers.clone() {
        mesh.send(peer, &bytes((me, peer), len));
        mesh.expect(peer, len);
    }
    mesh.exchange()?;
    peers.for_each(|peer| assert!(mesh.take(peer, len) == bytes((peer, me), len)));
    Ok(())
}

#[test]
fn messages_of_any_size_arrive_when_everyone_writes_at_once() {
    let results = on_loopback(3, PATIENT, |mut mesh| {
        [1, 24 << 20, 0, 1 << 17, 5].map(|len| round(&mut mesh, len))
    });
    assert!(results.concat().iter().all(Result::is_ok), "{results:?}");
}

#[test]
fn a_notice_arrives_in_place_of_the_next_frame() {
    for len in [1, 24 << 20] {
        let results = on_loopback(3, PATIENT, |mut mesh| {
            round(&mut mesh, 7).unwrap();
            let result = if mesh.me() == 0 {
                Ok(())
            } else {
                round(&mut mesh, len)
            };
            mesh.close(Notice::CheckFailed);
            result
        });
        for result in &results[1..] {
            assert!(
                matches!(
                    result,
                    Err(Error::Stopped {
                        notice: Notice::CheckFailed,
                        ..
                    })
                ),
                "{result:?}"
            );
        }
    }
}

#[test]
fn a_party_that_leaves_or_stays_silent_is_named() {
    let left = on_loopback(3, PATIENT, |mut mesh| {
        (mesh.me() != 0).then(|| round(&mut mesh, 1))
    });
    assert!(
        matches!(left[2], Some(Err(Error::Lost { party: 0, .. }))),
        "{left:?}"
    );

    let done = Barrier::new(3);
    let silent = on_loopback(3, Duration::from_secs(2), |mut mesh| {
        let result = (mesh.me() != 1).then(|| round(&mut mesh, 1));
        done.wait();
        result
    });
    assert_eq!(silent[0], Some(Err(Error::Silent { party: 1 })));
}

#[test]
fn an_impostor_is_refused_as_caller_and_as_listener() {
    for impostor in [0, 1] {
        let mut identities = [(); 2].map(|()| Identity::generate().unwrap());
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let peers = [0, 1].map(|party| Peer {
            address: listeners[party].local_addr().unwrap(),
            certificate: identities[party].certificate.clone(),
        });
        identities[impostor] = Identity::generate().unwrap();
        let connect = |me: usize| {
            Mesh::connect(
                me,
                &identities[me],
                &listeners[me],
                &peers,
                Duration::from_secs(1),
            )
        };
        std::thread::scope(|scope| {
            scope.spawn(|| connect(impostor));
            assert!(connect(1 - impostor).is_err());
        });
    }
}

#[test]
fn a_party_that_hangs_up_cannot_hide_anothers_failed_check() {
    for (notice, expected) in [(Notice::CheckFailed, Some(2)), (Notice::Refused, None)] {
        let closing = Barrier::new(2);
        let witnesses = on_loopback(3, PATIENT, |mut mesh| match mesh.me() {
            0 => None,
            1 => {
                assert!(matches!(
                    round(&mut mesh, 3),
                    Err(Error::Lost { party: 0, .. })
                ));
                closing.wait();
                mesh.close(Notice::Disconnected)
            }
            _ => (closing.wait(), mesh.close(notice)).1,
        });
        assert_eq!(witnesses[1], expected);
    }
}

/// Only the least time is asserted, which a busy machine cannot break.
#[test]
fn an_emulated_network_delivers_the_same_bytes_and_none_early() {
    let network = Network {
        rtt: Duration::from_millis(40),
        bandwidth: Some(8_000_000),
        links: Vec::new(),
    };
    let start = std::time::Instant::now();
    on_loopback(3, PATIENT, |mut mesh| {
        mesh.emulate(&network).unwrap();
        [1, 0, 25_000, 1]
            .into_iter()
            .try_for_each(|len| round(&mut mesh, len))
            .unwrap();
        assert!(start.elapsed() >= Duration::from_millis(3 * 20 + 50));
        mesh.emulate(&Network::default()).unwrap();
        round(&mut mesh, 5).unwrap();
    });
}

#[test]
fn a_link_has_its_own_delay_and_bandwidth_in_both_directions() {
    let link = LinkConditions {
        between: [2, 0],
        rtt: Some(Duration::from_millis(100)),
        bandwidth: Some(800_000),
    };
    let network = Network {
        links: vec![link],
        ..Network::default()
    };
    assert_eq!(network.link(0, 1), (Duration::ZERO, None));
    assert_eq!(network.among(&[0, 2]).link(0, 1), network.link(0, 2));
    assert!(network.among(&[0, 1]) == Network::default() && network.check(2).is_err());
    let start = std::time::Instant::now();
    on_loopback(3, PATIENT, |mut mesh| {
        mesh.emulate(&network).unwrap();
        round(&mut mesh, 5_000).unwrap();
        assert!(mesh.me() == 1 || start.elapsed() >= Duration::from_millis(50 + 50));
    });
}
