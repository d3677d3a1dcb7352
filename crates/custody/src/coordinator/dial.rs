//! Calls served parties, with the client's own identity.

use std::io::{ErrorKind, Write};
use std::time::Duration;

use quorate_net::{Identity, Stream};
use quorate_runtime::wire::{self, Message};
use quorate_runtime::{Parties, Settings};

use crate::requests::{self, Command, Greeting};
use crate::{Committee, PublicIdentity, Result, refuse};

/// How long a served party has to answer a call, before it counts as away.
const CALL: Duration = Duration::from_secs(5);

pub(super) fn call(committee: &Committee, settings: &Settings) -> Result<Parties<Command>> {
    let (_, identity) = PublicIdentity::open(&committee.folder.join("client"))?;
    let timeout = settings.timeout.min(CALL);
    Parties::call(committee.access(), settings, |party| {
        let address = committee.roster.address(party, &committee.folder);
        let roster = committee.roster.clone();
        let identity = identity.clone();
        move || greet(&identity, address, &roster.certificates_of(party), timeout)
    })
}

fn greet(
    identity: &Identity,
    address: Option<String>,
    certificates: &[&str],
    timeout: Duration,
) -> Result<Stream> {
    let Some(address) = address else {
        refuse!(Unavailable: "it is not being served");
    };
    let mut stream = match Stream::dial(identity, &address, certificates, timeout) {
        Ok(stream) => stream,
        Err(error) if error.kind() == ErrorKind::PermissionDenied => refuse!(Unavailable:
            "{address} shows another certificate than committee.toml has: it was restored from a backup that is \
             older than the last refresh, or that file is"
        ),
        Err(error) => refuse!(Unavailable: "{address} is unreachable: {error}"),
    };
    match stream
        .write_all(&requests::greeting(&Greeting::Client))
        .and_then(|()| wire::read(&mut stream))
    {
        Ok(Message::Done(welcome)) => welcome.map(|_| stream),
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
            refuse!(Unavailable: "{address} does not answer")
        }
        _ => {
            refuse!(Refused: "it refused this client: its policy does not name it, or it runs another release")
        }
    }
}
