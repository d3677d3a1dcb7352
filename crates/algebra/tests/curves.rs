//! Each field against big integers, and each curve's encoding.

use num_bigint::BigUint;
use proptest::prelude::*;
use quorate_algebra::{Curve, Ed448, Ed25519, Field, Point, Ring, with_curve};

const CURVES: [Curve; 4] = [Curve::Ed25519, Curve::Ed448, Curve::Secp256k1, Curve::P256];

fn agrees_with_big_integers<P: Point>(a: &[u8], b: &[u8]) {
    let q = P::Scalar::modulus();
    let big = |x: P::Scalar| BigUint::from_bytes_le(&x.to_integer());
    let x = P::Scalar::reduce(a);
    let y = P::Scalar::reduce(b);
    let a = BigUint::from_bytes_le(a) % &q;
    let b = BigUint::from_bytes_le(b) % &q;
    assert_eq!(
        [big(x), big(x * y), big(x - y)],
        [a.clone(), &a * &b % &q, (&a + &q - &b) % &q]
    );
    assert_eq!(
        big(Field::dot(&[(x, y), (-y, -y)].repeat(40))),
        (&a + &b) * &b * 40u8 % &q
    );
    assert_eq!(big(x.pow(&b)), a.modpow(&b, &q));
    assert_eq!(big(x.invert()), a.modinv(&q).unwrap_or_default());
    assert!((x * x).sqrt().is_some_and(|root| root == x || root == -x));
    assert!(P::Scalar::decode(&P::Scalar::encode(&[x, y])).is_some_and(|back| *back == [x, y]));

    let mut all = [x, y, P::Scalar::small(3)];
    P::Scalar::invert_all(&mut all);
    assert!(x * y == P::Scalar::ZERO || all == [x, y, P::Scalar::small(3)].map(Field::invert));

    let point = P::generator_times(x);
    assert!(point.times(y) == P::generator_times(x * y));
    assert!(x.times_bit(1) == x && x.times_bit(0) == P::Scalar::ZERO);
    assert!(point.combine(y, y) == P::generator_times(y + x * y));
    assert!(P::decode(&point.encode()) == Some(point));
    let multiples = quorate_algebra::Multiples::new(point);
    for y in [y, -y, P::Scalar::small(0x00ff_ff81_8000)] {
        assert!(multiples.times(y) == P::generator_times(x * y));
    }
}

proptest! {
    #![proptest_config(quorate_testkit::seeded(24))]

    #[test]
    fn arithmetic_agrees_with_big_integers(values in prop::array::uniform2(prop_oneof![
        (0usize..130).prop_map(|len| vec![255; len]),
        prop::collection::vec(any::<u8>(), 0..130),
    ])) {
        for curve in CURVES {
            with_curve!(curve, P => agrees_with_big_integers::<P>(&values[0], &values[1]));
        }
    }
}

/// A uniform integer of `k` bits is within `q / 2^k` of uniform modulo `q`, and within `|1 - 2^k / q|` in any case.
#[test]
fn an_element_from_uniform_blocks_is_a_multiple_of_an_integer_that_is_nearly_uniform() {
    fn check<F: Field>() {
        let q = F::modulus();
        let has_high_part = F::UNIFORM_BLOCKS > F::BYTES.div_ceil(16);
        let low_bits = q.bits() - u64::from(has_high_part || !q.bit(q.bits() - 2));
        let power = BigUint::ONE << low_bits;
        assert!(has_high_part || (q.clone().max(power.clone()) - q.clone().min(power)) << 121 < q);

        let element = |bytes: &[u8]| F::from_uniform(bytes.as_chunks().0);
        let len = 16 * F::UNIFORM_BLOCKS;
        let unit = element(&[&[1][..], &vec![0; len - 1]].concat());
        assert!(unit != F::ZERO);
        for bytes in [vec![254; len], quorate_testkit::bytes(len, len)] {
            let mut integer = BigUint::from_bytes_le(&bytes) % (BigUint::ONE << low_bits);
            if has_high_part {
                integer += BigUint::from_bytes_le(&bytes[len - 16..]) << low_bits;
            }
            assert!(element(&bytes) == unit * F::reduce(&integer.to_bytes_le()));
        }
    }
    for curve in CURVES {
        with_curve!(curve, P => check::<<P as Point>::Scalar>());
    }
    check::<quorate_algebra::Field127>();
}

#[test]
fn symbols_are_eulers_and_samples_are_the_candidates_below_the_prime() {
    fn check<F: Field>() {
        let q = F::modulus();
        let stream = quorate_testkit::bytes(F::BYTES, 1000 * F::BYTES);
        let mut samples = [F::ZERO; 333];
        let mut rest = &stream[..];
        F::sample(&mut samples, |bytes| {
            std::io::Read::read_exact(&mut rest, bytes).unwrap()
        });
        let candidates = stream[..stream.len() - rest.len()]
            .chunks(F::BYTES)
            .map(BigUint::from_bytes_le);
        let kept = candidates
            .map(|x| x % (BigUint::from(1u8) << q.bits()))
            .filter(|x| *x < q);
        assert!(
            kept.eq(F::encode(&samples)
                .chunks(F::BYTES)
                .map(BigUint::from_bytes_le))
        );
        for x in samples.into_iter().chain((0..50).map(F::small)) {
            assert!([x, -x].iter().all(|x| x.symbol() == x.pow(&(&q >> 1))));
        }
    }
    for curve in CURVES.into_iter().chain([Curve::Field127]) {
        with_curve!(curve, P => check::<<P as Point>::Scalar>());
    }
}

#[test]
fn the_order_itself_is_no_scalar() {
    fn check<F: Field>() {
        let order = F::modulus().to_bytes_le();
        assert!(F::decode(&order).is_none() && F::from_integer(&order).is_none());
        assert!(F::from_integer(&(F::modulus() - 1u8).to_bytes_le()) == Some(-F::ONE));
    }
    for curve in CURVES {
        with_curve!(curve, P => check::<<P as Point>::Scalar>());
    }
}

#[test]
fn points_outside_the_group_and_second_encodings_are_refused() {
    for torsion in &curve25519_dalek::constants::EIGHT_TORSION[1..] {
        let mixed = Ed25519::generator_times(Field::small(5)) + torsion;
        assert!(
            Ed25519::decode_on_curve(&mixed.encode()).is_some()
                && Ed25519::decode(&mixed.encode()).is_none()
        );
    }
    let identity_plus_p = [&[0xee][..], &[0xff; 30], &[0x7f]].concat();
    assert!(Ed25519::decode(&identity_plus_p).is_none());

    let point = Ed448::generator_times(Field::small(5));
    assert!(Ed448::decode(&point.torque().encode()).is_none());
    let mut stray_bit = point.encode();
    stray_bit[56] |= 1;
    assert!(Ed448::decode(&stray_bit).is_none());
}

#[test]
fn on_ed448_a_part_of_order_two_or_four_is_refused_alone_and_among_many() {
    let points =
        Vec::from_iter((0..300).map(|scalar| Ed448::generator_times(Field::small(scalar))));
    let decode = |points: &[Ed448]| {
        let mut draws = 0..;
        Ed448::decode_all(&Ed448::encode_all(points), |bytes| {
            bytes.copy_from_slice(&quorate_testkit::bytes(draws.next(), bytes.len()))
        })
    };
    assert!(decode(&points) == Some(points.clone()));
    let quarter = Ed448::decode_on_curve(&[0; 57]).unwrap();
    for (place, torsion) in [(0, quarter), (7, quarter + quarter), (299, -quarter)] {
        let mut points = points.clone();
        points[place] += torsion;
        assert!(decode(&points).is_none() && decode(&points[place..=place]).is_none());
    }
}

#[test]
fn among_many_points_one_outside_the_group_is_refused_and_so_are_two_that_cancel() {
    let points: Vec<_> = (0..300)
        .map(|scalar| Ed25519::generator_times(Field::small(scalar)))
        .collect();
    let decode = |points: &[Ed25519]| {
        let mut draws = 0..;
        Ed25519::decode_all(&Ed25519::encode_all(points), |bytes| {
            bytes.copy_from_slice(&quorate_testkit::bytes(draws.next(), bytes.len()))
        })
    };
    assert_eq!(
        Ed25519::encode_all(&points),
        points
            .iter()
            .flat_map(|point| point.encode())
            .collect::<Vec<_>>()
    );
    assert!(decode(&points) == Some(points.clone()));
    let mut coins = 0;
    Ed25519::decode_all(&Ed25519::encode_all(&points), |bytes| {
        coins += 8 * bytes.len()
    });
    assert_eq!(coins, 128 * points.len());
    for (place, torsion) in [0, 1, 17, 150, 255, 256, 299]
        .into_iter()
        .zip(&curve25519_dalek::constants::EIGHT_TORSION[1..])
    {
        let mut points = points.clone();
        points[place] += torsion;
        assert!(decode(&points).is_none() && decode(&points[place..=place]).is_none());
        points[100] -= torsion;
        assert!(decode(&points).is_none());
    }
}
