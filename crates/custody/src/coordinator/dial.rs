//! Calls served parties, with the client's own identity.

use std::collections::HashMap;
use std::io::{ErrorKind, Write};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use quorate_net::{Identity, Stream};
use quorate_runtime::wire::{self, Message};
use quorate_runtime::{Parties, Settings, lock};

use crate::ErrorKind::Refused;
use crate::committee::Roster;
use crate::requests::{self, Command, Greeting};
use crate::{Committee, Error, PublicIdentity, Result, refuse};

/// How long a served party has to answer a call, before it counts as away.
const CALL: Duration = Duration::from_secs(5);
const MOST_WELCOME_BYTES: usize = 1 << 20;

/// For each party that has answered, the generation of the certificate that it has shown.
pub(super) type Shown = Arc<Mutex<HashMap<usize, u64>>>;

pub(super) fn call(
    committee: &Committee,
    settings: &Settings,
    shown: &Shown,
) -> Result<Parties<Command>> {
    let (_, identity) = PublicIdentity::open(&committee.folder.join("client"))?;
    let timeout = settings.timeout.min(CALL);
    Parties::call(committee.access(), settings, |party| {
        let address = committee.roster.address(party, &committee.folder);
        let roster = committee.roster.clone();
        let identity = identity.clone();
        let shown = shown.clone();
        move || {
            let (stream, generation) = greet(&identity, address, &roster, party, timeout)?;
            lock(&shown).insert(party, generation);
            Ok(stream)
        }
    })
}

/// Connects to `party`. It may show a certificate that `roster` lacks, if its welcome has the statements that lead to it.
fn greet(
    identity: &Identity,
    address: Option<String>,
    roster: &Roster,
    party: usize,
    timeout: Duration,
) -> Result<(Stream, u64)> {
    let Some(address) = address else {
        refuse!(Unavailable: "it is not being served");
    };
    let mut stream = match Stream::dial_anyone(identity, &address, timeout) {
        Ok(stream) => stream,
        Err(error) => refuse!(Unavailable: "{address} is unreachable: {error}"),
    };
    let welcome = stream
        .write_all(&requests::greeting(&Greeting::Client {
            generation: roster.generation,
        }))
        .and_then(|()| {
            let len = wire::read_len(&mut stream, MOST_WELCOME_BYTES)?;
            wire::read_body(&mut stream, len)
        });
    let successions = match welcome {
        Ok(Message::Done(Ok(answer))) => answer.read::<Greeting>(),
        // This may be the refusal of another release, whose kinds of error are not ours.
        Ok(Message::Done(Err(error))) => Err(Error::new(Refused, error)),
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
            Err(Error::unavailable(format!("{address} does not answer")))
        }
        _ => Err(Error::new(
            Refused,
            format!(
                "it refused this client: its policy does not name it, or it runs an earlier release than {}",
                requests::release()
            ),
        )),
    };
    let known = [
        (roster.generation, &roster.certificates[..]),
        roster.certificates_after(successions.as_deref().unwrap_or_default()),
        (
            roster.generation.saturating_add(1),
            &roster.other_certificates,
        ),
    ];
    let is_shown = |(_, certificates): &(u64, &[String])| {
        certificates
            .get(party)
            .is_some_and(|certificate| stream.shows(certificate))
    };
    let Some((generation, _)) = known.into_iter().find(is_shown) else {
        refuse!(Unavailable:
            "{address} shows another certificate than committee.toml has, and no statement leads to it: the party was restored \
             from a backup that is older than the last refresh, or that file is too old, or its policy does not name this client"
        );
    };
    successions.map(|_| (stream, generation))
}
