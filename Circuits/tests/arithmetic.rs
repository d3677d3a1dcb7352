//! Integer circuits against big integers.

use num_bigint::BigUint;
use proptest::prelude::*;
use quorate_circuits::arithmetic::{Adder, constant};
use quorate_circuits::{Builder, Wire};

/// Builds a circuit on inputs of `width` bits and evaluates it on `values`.
fn compute(
    width: usize,
    values: &[BigUint],
    body: impl Fn(&mut Builder, &[&[Wire]]) -> Vec<Wire>,
) -> BigUint {
    let mut builder = Builder::new(&vec![width; values.len()]);
    let inputs: Vec<_> = (0..values.len())
        .map(|index| builder.input(index))
        .collect();
    let output = body(
        &mut builder,
        &inputs.iter().map(Vec::as_slice).collect::<Vec<_>>(),
    );
    let packed = values
        .iter()
        .rev()
        .fold(BigUint::from(1u8), |all, value| (all << width) + value);
    BigUint::from_bytes_le(&builder.finish(&[output]).evaluate(&packed.to_bytes_le()))
}

proptest! {
    #![proptest_config(quorate_testkit::seeded(300))]

    #[test]
    fn every_adder_computes_what_big_integers_do(
        width in 1usize..=128,
        values in prop::collection::vec(prop_oneof![Just(0), Just(u128::MAX), any::<u128>()], 2..7),
        carry: bool,
        modulus in 1u64..,
        adder in prop_oneof![Just(Adder::Ripple), Just(Adder::BrentKung), Just(Adder::Sklansky)],
    ) {
        let wrap = BigUint::from(1u8) << width;
        let values: Vec<_> = values.into_iter().map(|value| BigUint::from(value) % &wrap).collect();
let a = &values[0];
let b = &values[1];
let modulus = BigUint::from(modulus);
        let sum = compute(width, &values, |builder, x| builder.sum(x, Wire::constant(carry), adder));
        prop_assert_eq!(sum, (values.iter().sum::<BigUint>() + u8::from(carry)) % &wrap);
        let difference = compute(width, &values, |builder, x| builder.subtract(x[0], x[1], adder));
        prop_assert_eq!(difference, (a + &wrap - b) % &wrap);
        let less = compute(width, &values, |builder, x| vec![builder.less_than(x[0], x[1], adder)]);
        prop_assert_eq!(less, BigUint::from(a < b));
        let remainder = compute(width, &values, |builder, x| builder.remainder(x[0], &modulus, adder));
        prop_assert_eq!(remainder, a % modulus);
    }
}

#[test]
fn constants_fold_and_dead_gates_go() {
    let mut builder = Builder::new(&[8]);
    let input = builder.input(0);
    builder.add(&input, &input[1..], Wire::ZERO, Adder::Ripple);
    let sum = builder.add(
        &constant(&200u8.into(), 8),
        &constant(&100u8.into(), 8),
        Wire::ONE,
        Adder::Sklansky,
    );
    let kept = builder.and(input[0], input[1]);
    let circuit = builder.finish(&[sum, vec![kept]]);
    assert_eq!(circuit.gates().len(), 1);
    assert_eq!(circuit.evaluate(&[3]), [45, 1]);
}
