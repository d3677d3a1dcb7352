//! Which sets of parties a client tries, and in what order.
//!
//! What a party says of another proves nothing. So it only puts a set later, and counts more against the party that says it.
//! Whoever is corrupt, the honest parties' own set is among those that are tried, if they are up and enough.

use itertools::Itertools;
use quorate_algebra::Replicated;

use crate::KeyName;
use crate::requests::PartyStatus;

/// Which parties a task needs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Need {
    Everyone,
    /// Any set that can compute, but all the parties unless its members allow a bare quorum.
    Allowing,
    /// Any set that is Q2, or any qualified set whose members allow that.
    Quorum,
}

/// What each party has said of itself, or `None` if it is away.
pub(super) struct Accounts<'a> {
    pub access: &'a Replicated,
    pub parties: &'a [Option<PartyStatus>],
}

impl Accounts<'_> {
    fn allows_bare_quorum(&self, party: usize) -> bool {
        self.parties[party]
            .as_ref()
            .is_some_and(|status| status.bare_quorum)
    }

    /// Whether some of `parties` could run a task with this `need`, if those that are away had the others' policy.
    pub fn are_enough(&self, need: Need, parties: &[usize]) -> bool {
        let any_allows = (0..self.parties.len()).any(|party| self.allows_bare_quorum(party));
        let allows = |&party: &usize| {
            self.parties[party]
                .as_ref()
                .map_or(any_allows, |status| status.bare_quorum)
        };
        parties.len() == self.access.parties()
            || (need == Need::Quorum && self.access.among(parties).is_some())
            || (need != Need::Everyone
                && self
                    .access
                    .is_qualified(&parties.iter().copied().filter(allows).collect_vec()))
    }

    /// The sets of `parties` that can run a task with this `need`, from the quickest to the slowest.
    pub fn candidates(&self, need: Need, parties: &[usize]) -> impl Iterator<Item = Vec<usize>> {
        let access = self.access;
        let has_everyone = parties.len() == access.parties();
        let allows = |set: &[usize]| set.iter().all(|&party| self.allows_bare_quorum(party));
        let without = move |left_out: Vec<usize>| {
            parties
                .iter()
                .copied()
                .filter(|party| !left_out.contains(party))
                .collect_vec()
        };
        let left_out = itertools::chain!(
            [Vec::new()],
            parties.iter().map(|&party| vec![party]),
            access.unqualified().iter().map(|set| set.iter().collect())
        );
        let q2 =
            left_out.filter_map(move |left_out| Some(access.among(&without(left_out))?.members));
        let q2 = q2.filter(move |set| {
            need == Need::Quorum || set.len() == access.parties() || allows(set)
        });
        let bare = std::iter::once_with(|| access.least_qualified().unwrap_or_default()).flatten();
        let bare =
            bare.filter(move |set| set.iter().all(|party| parties.contains(party)) && allows(set));
        let everyone = (need == Need::Everyone && has_everyone).then(|| parties.to_vec());
        everyone
            .into_iter()
            .chain(
                (need != Need::Everyone)
                    .then(|| q2.chain(bare))
                    .into_iter()
                    .flatten(),
            )
            .unique()
    }

    /// How little the accounts of its own `members` promise that they can use `key` together. It is zero if they name no trouble.
    pub fn doubt(&self, members: &[usize], key: Option<&KeyName>) -> usize {
        let accounts = || {
            members
                .iter()
                .filter_map(|&party| self.parties[party].as_ref())
        };
        let states = accounts()
            .flat_map(|status| &status.keys)
            .filter(|state| Some(&state.name) == key)
            .collect_vec();
        let is_refused = states
            .iter()
            .any(|state| state.info.is_err() || !state.standing.allows(members))
            || !states.iter().map(|state| &state.info).all_equal();
        let is_apart =
            accounts().any(|status| status.unreached.iter().any(|party| members.contains(party)));
        let has_accuser = self
            .lone_accuser()
            .is_some_and(|party| members.contains(&party));
        4 * usize::from(is_refused) + 2 * usize::from(is_apart) + usize::from(has_accuser)
    }

    /// The party that says that it cannot reach another who is there, if no other party says so.
    fn lone_accuser(&self) -> Option<usize> {
        let is_there = |party: &usize| self.parties.get(*party).is_some_and(Option::is_some);
        let accuses = |status: &Option<PartyStatus>| {
            status
                .iter()
                .flat_map(|status| &status.unreached)
                .any(is_there)
        };
        self.parties.iter().positions(accuses).exactly_one().ok()
    }
}

#[cfg(test)]
mod tests {
    use quorate_algebra::Access;

    use super::*;
    use crate::committee::Roster;

    /// The sets that are tried among parties of which these say that they cannot reach the last.
    fn order(
        parties: usize,
        corrupt: usize,
        bare_quorum: bool,
        complainers: &[usize],
    ) -> Vec<Vec<usize>> {
        let access = Replicated::try_from(Access::threshold(parties, corrupt).unwrap()).unwrap();
        let status = |party| PartyStatus {
            roster: Roster {
                id: String::new(),
                generation: 0,
                addresses: Vec::new(),
                certificates: Vec::new(),
                other_certificates: Vec::new(),
                joined: Vec::new(),
                access: access.clone(),
            },
            next: None,
            keys: Vec::new(),
            hidden: 0,
            sealed: false,
            bare_quorum,
            unreached: Vec::from_iter(complainers.contains(&party).then_some(parties - 1)),
            digests: Vec::new(),
        };
        let accounts = Accounts {
            access: &access,
            parties: &(0..parties).map(status).map(Some).collect_vec(),
        };
        let all = (0..parties).collect_vec();
        accounts
            .candidates(Need::Quorum, &all)
            .sorted_by_key(|set| accounts.doubt(set, None))
            .collect()
    }

    #[test]
    fn the_fast_engines_come_first_and_a_bare_quorum_only_where_it_is_allowed() {
        assert_eq!(order(3, 1, false, &[]), [[0, 1, 2]]);
        assert_eq!(
            order(3, 1, true, &[]),
            [&[0, 1, 2][..], &[0, 1], &[0, 2], &[1, 2]]
        );
        assert!(order(4, 2, true, &[]).iter().all(|set| set.len() == 3));
    }

    #[test]
    fn one_partys_word_counts_against_itself_and_that_of_all_the_others_against_the_last() {
        assert_eq!(order(4, 1, false, &[0])[0], [1, 2, 3]);
        assert_eq!(order(4, 1, false, &[0, 1, 2])[0], [0, 1, 2]);
    }

    #[test]
    fn whoever_is_corrupt_some_set_is_tried_that_has_none_of_them() {
        for (parties, corrupt, bare_quorum) in
            [(3, 1, true), (5, 2, true), (4, 1, false), (7, 2, false)]
        {
            for set in (0..parties).combinations(corrupt) {
                let tried = order(parties, corrupt, bare_quorum, &set);
                assert!(
                    tried
                        .iter()
                        .any(|members| members.iter().all(|member| !set.contains(member)))
                );
            }
        }
    }
}
