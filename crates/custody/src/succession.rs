//! How a client follows a refresh: the parties sign their new certificates with the TLS keys that they are about to erase.
//!
//! A statement counts if a qualified set of the certificates that the client trusts has signed it. So it takes the TLS keys of a
//! qualified set of one generation to forge one, and whoever had those hosts has had the shares too.

use itertools::Itertools;
use quorate_net::Identity;
use serde::{Deserialize, Serialize};

use crate::committee::Roster;

/// A party keeps the latest statements, with so many certificates in all.
const MOST_CERTIFICATES: usize = 192;

/// A statement of one generation's certificates. The fields are part of the stored format.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Succession {
    pub generation: u64,
    certificates: Vec<String>,
    /// In hex, by each party's key of the generation before.
    signatures: Vec<String>,
}

impl Succession {
    /// What the parties of the committee `id` sign.
    pub fn statement(id: &str, generation: u64, certificates: &[String]) -> Vec<u8> {
        let certificates = Vec::from_iter(
            certificates
                .iter()
                .map(|text| text.split_whitespace().join("")),
        );
        serde_json::json!(["quorate succession 1", id, generation, certificates])
            .to_string()
            .into()
    }

    pub fn new(next: &Roster, signatures: &[Vec<u8>]) -> Self {
        Self {
            generation: next.generation,
            certificates: next.certificates.clone(),
            signatures: signatures.iter().map(hex::encode).collect(),
        }
    }

    /// The parties of the committee `id` that have signed it, under the `trusted` certificates.
    pub fn signers(&self, id: &str, trusted: &[String]) -> Vec<usize> {
        let statement = Self::statement(id, self.generation, &self.certificates);
        let has_signed = |(certificate, signature): (&String, &String)| {
            self.certificates.len() == trusted.len()
                && hex::decode(signature).is_ok_and(|signature| {
                    Identity::has_signed(certificate, &statement, &signature)
                })
        };
        trusted
            .iter()
            .zip(&self.signatures)
            .positions(has_signed)
            .collect()
    }

    /// Adds it to the `earlier` ones, of which the oldest may go.
    pub fn add_to(self, earlier: &mut Vec<Self>) {
        let most = MOST_CERTIFICATES / self.certificates.len();
        earlier.push(self);
        earlier.drain(..earlier.len().saturating_sub(most));
    }
}

impl Roster {
    /// The generation and the parties' certificates after those of the `successions` that follow from ours.
    pub(crate) fn certificates_after<'a>(
        &'a self,
        successions: &'a [Succession],
    ) -> (u64, &'a [String]) {
        let (mut generation, mut trusted) = (self.generation, &self.certificates);
        for succession in successions.iter().take(MOST_CERTIFICATES) {
            if succession.generation > generation
                && self
                    .access
                    .is_qualified(&succession.signers(&self.id, trusted))
            {
                (generation, trusted) = (succession.generation, &succession.certificates);
            }
        }
        (generation, trusted)
    }
}

#[cfg(test)]
mod tests {
    use quorate_algebra::Access;

    use super::*;

    #[test]
    fn only_a_qualified_set_of_one_generation_moves_a_client_on() {
        let keys = [(); 3].map(|()| [(); 3].map(|()| Identity::generate().unwrap()));
        let roster = |generation: usize| Roster {
            id: "c".into(),
            generation: generation as u64,
            addresses: Vec::new(),
            certificates: keys[generation]
                .iter()
                .map(|key| key.certificate.clone())
                .collect(),
            other_certificates: Vec::new(),
            joined: Vec::new(),
            access: Access::threshold(3, 1).unwrap().try_into().unwrap(),
        };
        // Each party signs with its key of the generation that `signers` gives.
        let signed = |id, generation: usize, signers: [usize; 3]| {
            let next = roster(generation);
            let statement = Succession::statement(id, next.generation, &next.certificates);
            Succession::new(
                &next,
                &[0, 1, 2].map(|party| keys[signers[party]][party].sign(&statement).unwrap()),
            )
        };
        let reached = |from, successions: &[Succession]| {
            let roster = roster(from);
            let (generation, certificates) = roster.certificates_after(successions);
            assert_eq!(certificates[0], keys[generation as usize][0].certificate);
            generation
        };
        let [first, second] = [signed("c", 1, [0; 3]), signed("c", 2, [1; 3])];
        assert_eq!(reached(0, &[first.clone(), second.clone()]), 2);
        assert_eq!(reached(0, &[signed("c", 1, [0, 2, 0])]), 1);
        assert_eq!(reached(0, &[second]), 0);
        assert_eq!(reached(0, &[signed("other", 1, [0; 3])]), 0);
        assert_eq!(reached(0, &[first.clone(), signed("c", 2, [0, 1, 2])]), 1);
        assert_eq!(reached(1, &[signed("c", 0, [1; 3])]), 1);
        let mut altered = first;
        altered.certificates = roster(2).certificates;
        assert_eq!(reached(0, &[altered]), 0);
    }

    /// Parties store their signatures of these bytes.
    #[test]
    fn the_statement_is_pinned() {
        assert_eq!(
            Succession::statement("c", 7, &["a\r\nb c\n".into()]),
            br#"["quorate succession 1","c",7,["abc"]]"#
        );
    }
}
