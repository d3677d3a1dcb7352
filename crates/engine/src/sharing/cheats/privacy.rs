//! The rank test: what a coalition sees of a product is uniform, whatever the honest parties' pieces.
//!
//! The real protocol reshares a vector of random pieces. Everything in it is linear, so each message,
//! stream and piece is a row, and the view is independent of the honest pieces exactly if the ranks add up.

use itertools::Itertools;
use quorate_algebra::{Ed25519, Field, Point, Replicated, Ring};

use crate::Sharing;
use crate::error::Result;
use crate::harness::{TIMEOUT, structures};
use crate::sharing::Party;
use crate::sharing::arithmetic::Arithmetic;
use crate::sharing::binary::Binary;
use crate::sharing::dabits::DaBits;
use crate::sharing::shamir::Shamir;
use crate::sharing::shared::Part;
use crate::system_random;

type Scalar = <Ed25519 as Point>::Scalar;

/// One party's piece, and all else that it sees: the messages that it gets and the streams that it has.
struct View<R> {
    piece: Vec<R>,
    rest: Vec<Vec<R>>,
}

/// A party at the start of its first job, which keeps the messages that it gets from now on.
fn tapped(mesh: quorate_net::Mesh, access: &Replicated) -> Party {
    let party = Party::new(mesh, access);
    party.channel.run("keys", party.exchange_keys()).unwrap();
    party.begin_job(1);
    party.channel.probe.tap();
    party
}

fn views<R: Ring>(
    access: &Replicated,
    len: usize,
    reshare: impl AsyncFn(&Party, Part<R>) -> Result<()> + Sync,
) -> Vec<View<R>> {
    quorate_net::on_loopback(access.parties(), TIMEOUT, |mesh| {
        let party = tapped(mesh, access);
        let mut piece = vec![R::default(); len];
        R::sample(&mut piece, system_random);
        party
            .channel
            .run("product", reshare(&party, piece.clone().into()))
            .unwrap();

        let messages = party
            .channel
            .probe
            .tap()
            .into_iter()
            .map(|bytes| R::decode(&bytes).unwrap().into_owned());
        party.begin_job(1);
        let components = (0..party.parts()).map(|part| party.draw(part, len).to_vec());
        let pairs = party
            .peers()
            .map(|peer| party.draw_with(peer, len).to_vec());
        let streams = components.chain(pairs);
        View {
            piece,
            rest: messages.chain(streams).collect(),
        }
    })
}

/// Gaussian elimination, where `eliminate` clears a row at the first nonzero place of a pivot.
fn rank<R: Ring>(rows: &[&Vec<R>], eliminate: impl Fn(&mut [R], &[R], usize)) -> usize {
    let mut pivots: Vec<(usize, Vec<R>)> = Vec::new();
    for row in rows {
        let mut row = row.to_vec();
        pivots
            .iter()
            .for_each(|(place, pivot)| eliminate(&mut row, pivot, *place));
        pivots.extend(
            row.iter()
                .position(|&element| element != R::default())
                .map(|place| (place, row)),
        );
    }
    pivots.len()
}

fn over_f2(row: &mut [u8], pivot: &[u8], place: usize) {
    if row[place] >> pivot[place].trailing_zeros() & 1 == 1 {
        row.iter_mut().zip(pivot).for_each(|(a, b)| *a ^= b);
    }
}

fn over_fq<F: Field>(row: &mut [F], pivot: &[F], place: usize) {
    let factor = row[place];
    row.iter_mut()
        .zip(pivot)
        .for_each(|(a, &b)| *a = *a * pivot[place] - factor * b);
}

fn assert_private<R: Ring>(
    access: &Replicated,
    views: &[View<R>],
    eliminate: fn(&mut [R], &[R], usize),
) {
    // How many linear facts about the others' pieces the parties `inside` learn.
    let leaked = |inside: &dyn Fn(usize) -> bool| {
        let (ours, theirs): (Vec<_>, Vec<_>) = views
            .iter()
            .enumerate()
            .partition(|&(party, _)| inside(party));
        let seen = ours
            .iter()
            .flat_map(|(_, view)| view.rest.iter().chain([&view.piece]))
            .collect_vec();
        let hidden = theirs.iter().map(|(_, view)| &view.piece).collect_vec();
        rank(&seen, eliminate) + hidden.len() - rank(&[seen, hidden].concat(), eliminate)
    };
    for set in access.unqualified() {
        assert_eq!(
            leaked(&|party| set.contains(party)),
            0,
            "{set:?} of ({access})"
        );
    }
    // One party more makes a qualified set, which learns the product: so the test can see a leak.
    let set = access.unqualified()[0];
    let extra = access.holders(0).iter().next().unwrap();
    assert!(leaked(&|party| set.contains(party) || party == extra) > 0);
}

#[test]
fn no_coalition_learns_anything_of_a_product() {
    for access in structures() {
        let len = access.components() + access.parties().pow(2);
        let bits = views::<u8>(&access, len, async |party, piece| {
            party.reshare(piece).await.map(drop)
        });
        assert_private(&access, &bits, over_f2);
        let scalars = views::<Scalar>(&access, len, async |party, piece| {
            party.reshare(piece).await.map(drop)
        });
        assert_private(&access, &scalars, over_fq);
        if access.corrupt().is_some() {
            let points = views::<Scalar>(&access, len, async |party, piece| {
                Shamir::new(party).reshare(piece).await.map(drop)
            });
            assert_private(&access, &points, over_fq);
        }
    }
}

/// Shares of a constant are the same in every place, so pieces that were not made uniform would be too.
#[test]
fn the_top_bits_that_correct_a_dabit_do_not_follow_its_shares() {
    let access = crate::harness::threshold(5, 2);
    for sharing in [Sharing::Replicated, Sharing::Shamir] {
        let received = quorate_net::on_loopback(5, TIMEOUT, |mesh| {
            let party = tapped(mesh, &access);
            let binary = Binary::new(&party, 40, crate::Verification::Triples);
            let arithmetic = Arithmetic::new(&party, sharing);
            let generator = DaBits {
                binary: &binary,
                arithmetic: &arithmetic,
            };
            party
                .channel
                .run(
                    "dabits",
                    generator.parities(&arithmetic.constant(&[<Scalar as Field>::ONE; 400])),
                )
                .unwrap();
            party.channel.probe.tap()
        });
        assert!(
            received[0][..4]
                .iter()
                .all(|tops| tops.iter().unique().count() > 24)
        );
    }
}

#[test]
fn every_party_gets_the_same_coin_and_no_coin_comes_twice() {
    let access = crate::harness::threshold(3, 1);
    let coins = quorate_net::on_loopback(3, TIMEOUT, |mesh| {
        let party = tapped(mesh, &access);
        let toss = async || Ok(party.toss(&party.consistent().await?).await?.array::<16>());
        [(); 2].map(|()| party.channel.run("coin", toss()).unwrap())
    });
    assert!(coins.iter().all_equal() && coins[0][0] != coins[0][1]);
}
