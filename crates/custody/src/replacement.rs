//! The committee that has a new host in the place of one party. Every operator works it out alike, and approves its fingerprint.
//!
//! It is the same committee, one generation on. The new host has no shares until a repair gives every party new ones.

use itertools::Itertools;

use crate::committee::Roster;
use crate::{Error, PublicIdentity, Result, refuse};

impl Roster {
    /// The party with this name, or with that of its folder.
    pub(crate) fn party_named(&self, name: &str) -> Result<usize> {
        let names = self.access.names();
        let by_number = || (0..names.len()).find(|party| format!("party-{}", party + 1) == name);
        let party = names
            .iter()
            .position(|other| other == name)
            .or_else(by_number);
        party.ok_or_else(|| {
            Error::input(format!(
                "the committee has no party {name:?}, but {}",
                names.join(", ")
            ))
        })
    }

    /// This committee with `host` as `party`.
    pub(crate) fn with_host(&self, party: usize, host: &PublicIdentity) -> Result<Self> {
        let Some(address) = &host.address else {
            refuse!("the identity of {} needs an --address", host.name);
        };
        self.with(party, &host.name, address, &host.certificate)
    }

    /// This committee with the one host that `other` has in place of ours, if `other` differs in nothing else.
    pub(crate) fn step_to(&self, other: &Self) -> Result<(usize, Self)> {
        other.check()?;
        let is_new = |(ours, theirs): (&String, &String)| {
            !ours.split_whitespace().eq(theirs.split_whitespace())
        };
        if let Ok(party) = self
            .certificates
            .iter()
            .zip(&other.certificates)
            .positions(is_new)
            .exactly_one()
            && let Some(address) = other.addresses.get(party)
        {
            let next = self.with(
                party,
                &other.access.names()[party],
                address,
                &other.certificates[party],
            )?;
            if next.fingerprint() == other.fingerprint() {
                return Ok((party, next));
            }
        }
        refuse!(Unavailable: "it has another generation of the committee than the client")
    }

    fn with(&self, party: usize, name: &str, address: &str, certificate: &str) -> Result<Self> {
        let others = (0..self.access.parties())
            .filter(|&other| other != party)
            .collect_vec();
        if self.addresses.is_empty() {
            refuse!("only a committee across hosts has hosts to replace");
        } else if !self.access.is_qualified(&others) {
            refuse!(
                "the other parties do not have the keys without {}; move them with `quorate reshare`",
                self.name(party)
            );
        }
        let mut next = self.clone();
        next.access = self.access.renamed(party, name)?.try_into()?;
        next.generation = self.generation.saturating_add(1);
        next.addresses[party] = address.into();
        next.certificates[party] = certificate.into();
        next.other_certificates.clear();
        next.joined.resize(self.access.parties(), 0);
        next.joined[party] = next.generation;
        next.check().map(|()| next)
    }

    /// A `later` generation as a client keeps it: with our addresses, but for the hosts that have joined since.
    pub(crate) fn updated(&self, later: &Self) -> Option<Self> {
        later.check().ok().filter(|()| {
            later.id == self.id && later.certificates.len() == self.certificates.len()
        })?;
        let mut addresses = self.addresses.clone();
        for (party, address) in addresses.iter_mut().enumerate() {
            if later
                .joined
                .get(party)
                .is_some_and(|&joined| joined > self.generation)
            {
                address.clone_from(later.addresses.get(party)?);
            }
        }
        Some(Self {
            addresses,
            other_certificates: Vec::new(),
            ..later.clone()
        })
    }
}
