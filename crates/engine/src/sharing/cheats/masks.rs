//! What the engine opens for its own purposes is masked, widely enough. No abort would show it if it were not.

use num_bigint::BigUint;
use quorate_algebra::{Curve, Ed25519, Field, Point, Ring};
use quorate_dsl::Program;

use crate::harness::{Case, Learned, QUICK, cases, threshold};
use crate::{Conversion, Options};

const LANES: usize = 40;

/// What is opened while a program converts and multiplies secrets that are all zero.
fn opened(conversion: Conversion) -> Vec<Learned> {
    let graph = Program::record(Curve::Ed25519, |program| {
        let bits = program.key_bits(100);
        let scalar = program.key_scalar();
        program.output(&program.span("to scalar", || bits.to_scalar()));
        program.output(&program.span("to bits", || scalar.low_bits(10, 100)));
        program.output(&(scalar * scalar));
    });
    let case = Case {
        graph,
        secrets: vec![vec![0; 13], vec![0; 32]],
        requests: vec![Vec::new(); LANES],
        randomized: false,
    };
    case.on(
        &threshold(3, 1),
        Options {
            conversion: Some(conversion),
            ..QUICK
        },
    )
    .run(&[], None)
    .swap_remove(0)
    .learned
}

/// The bits in the largest of the scalars that were opened last in `span`.
fn widest_scalar(opened: &[Learned], span: &str) -> u64 {
    let (_, last) = opened.iter().rfind(|(name, _)| *name == span).unwrap();
    let scalars = <Ed25519 as Point>::Scalar::decode(last).unwrap();
    scalars
        .iter()
        .map(|scalar| BigUint::from_bytes_le(&scalar.to_integer()).bits())
        .max()
        .unwrap()
}

#[test]
fn coins_and_masked_values_are_fresh_and_only_three_check_values_are_zero() {
    let [first, second] = [(); 2].map(|()| opened(Conversion::EdaBits));
    let repeated: Vec<_> = first
        .iter()
        .zip(&second)
        .filter(|(a, b)| a == b)
        .map(|((span, value), _)| (*span, value.clone()))
        .collect();
    assert_eq!(
        repeated,
        [
            ("triples", vec![0; 16]),
            ("checks", vec![0; 16]),
            ("checks", vec![0; 32])
        ]
    );
}

/// Three components of `100 + 40` bits each add up to more than `140` bits in most lanes.
#[test]
fn each_component_of_a_statistical_mask_is_sec_bits_wider_than_the_value() {
    let edabits = opened(Conversion::EdaBits);
    let (_, sums) = edabits
        .iter()
        .rfind(|(span, _)| *span == "to scalar")
        .unwrap();
    assert!(
        sums.chunks(sums.len() / LANES)
            .any(|sum| BigUint::from_bytes_le(sum).bits() > 140)
    );
    assert!(widest_scalar(&edabits, "to bits") > 140);

    let dabits = opened(Conversion::DaBits);
    assert!(widest_scalar(&dabits, "to bits") > 140);
    assert!(widest_scalar(&dabits, "dabits") > 40 + u64::from((110 * LANES).ilog2()) + 1);
}

/// The paper masks this row of 73 bits with 72 random ones.
#[test]
fn the_papers_masks_are_widened_to_hide_their_values_at_any_sec() {
    let mut case = cases::of(&cases::workload("lakey instance=fsec32 protocol=paper"));
    case.requests = vec![case.requests[0].clone(); 8];
    for sec in [40, 128] {
        let learned = case
            .on(&threshold(3, 1), Options { sec, ..QUICK })
            .run(&[], None)
            .swap_remove(0)
            .learned;
        let (_, first) = learned
            .iter()
            .find(|(span, _)| *span == "derivation")
            .unwrap();
        let opened = quorate_algebra::scalars::Secp256k1::decode(first).unwrap();
        let widest = |row: &[_]| {
            row.iter()
                .map(|&x| BigUint::from_bytes_le(&Field::to_integer(x)).bits())
                .max()
        };
        assert_eq!(opened.len(), 2 * 8);
        assert!(
            opened
                .chunks(8)
                .all(|row| widest(row) >= Some(73 + u64::from(sec) - 4))
        );
    }
}
