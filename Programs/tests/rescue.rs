//! Rescue against a second implementation on big integers, written from `docs/rescue.md`, and frozen vectors.

use std::collections::HashSet;

use num_bigint::BigUint;
use quorate_algebra::Curve;
use quorate_dsl::clear;
use quorate_programs::eddsa::{self, Scheme};
use quorate_programs::rescue::Parameters;
use quorate_testkit::bytes;
use shake::digest::ExtendableOutput;

type Vector = Vec<BigUint>;

struct Plain {
    q: BigUint,
    width: usize,
    mds: Vec<Vector>,
    injection: Vec<Vector>,
    constants: Vec<Vector>,
}

impl Plain {
    fn new(curve: Curve) -> Self {
        Self::varied(curve, if curve == Curve::Ed448 { 10 } else { 6 }, 12)
    }

    fn varied(curve: Curve, width: usize, rounds: usize) -> Self {
        let q = curve.order();
        // Column j of the echelon form's right half holds the Lagrange basis on 2^0 .. 2^(width - 1) at 2^(width + j).
        let point = |i: usize| BigUint::from(1u8) << i;
        let basis = |i: usize, at: usize| {
            let factor =
                |k| (point(at) - point(k)) * (point(i) + &q - point(k)).modinv(&q).unwrap();
            (0..width)
                .filter(|&k| k != i)
                .map(factor)
                .product::<BigUint>()
                % &q
        };
        let mds = (0..width)
            .map(|i| (0..width).map(|j| basis(i, width + j)).collect())
            .collect();

        let chunk = q.bits().div_ceil(8) as usize + 1;
        let mut stream = vec![0; chunk * width * (width + 2)];
        shake::Shake256::digest_xof(b"winteriscoming", &mut stream);
        let elements: Vector = stream
            .chunks(chunk)
            .map(|chunk| BigUint::from_bytes_le(chunk) % &q)
            .collect();
        let rows: Vec<Vector> = elements.chunks(width).map(<[_]>::to_vec).collect();

        let mut plain = Self {
            q,
            width,
            mds,
            injection: rows[1..=width].to_vec(),
            constants: vec![rows[0].clone()],
        };
        let mut injected = rows[0].clone();
        for step in 0..2 * rounds {
            injected = plain.affine(&plain.injection, &injected, &rows[width + 1]);
            plain
                .constants
                .push(plain.step(step, &plain.constants[step], &injected));
        }
        plain
    }

    fn affine(&self, matrix: &[Vector], x: &Vector, offset: &Vector) -> Vector {
        let row = |(row, offset): (&Vector, &BigUint)| {
            (row.iter().zip(x).map(|(a, x)| a * x).sum::<BigUint>() + offset) % &self.q
        };
        matrix.iter().zip(offset).map(row).collect()
    }

    fn step(&self, step: usize, state: &Vector, constant: &Vector) -> Vector {
        let five = BigUint::from(5u8);
        let exponent = if step.is_multiple_of(2) {
            five.modinv(&(&self.q - 1u8)).unwrap()
        } else {
            five
        };
        self.affine(
            &self.mds,
            &state.iter().map(|x| x.modpow(&exponent, &self.q)).collect(),
            constant,
        )
    }

    fn permute(&self, state: &Vector) -> Vector {
        let first = state
            .iter()
            .zip(&self.constants[0])
            .map(|(x, constant)| x + constant)
            .collect();
        (0..24).fold(first, |state, step| {
            self.step(step, &state, &self.constants[step + 1])
        })
    }

    /// The signing scalar and the nonce.
    fn secrets(&self, seed: &[u8], tag: u8, context: &[u8], message: &[u8]) -> [BigUint; 2] {
        let mut state = vec![BigUint::ZERO; self.width];
        state[0] = BigUint::from_bytes_le(seed);
        state = self.permute(&state);
        let scalar = state[0].clone();
        state[self.width - 1] += tag;
        let element = if self.width == 6 { 31 } else { 55 };
        let input = [&[context.len() as u8], context, message, &[1]].concat();
        for block in input.chunks(element * (self.width - 2)) {
            state
                .iter_mut()
                .zip(block.chunks(element))
                .for_each(|(x, bytes)| *x += BigUint::from_bytes_le(bytes));
            state = self.permute(&state);
        }
        [scalar, state[0].clone()]
    }

    fn is_invertible(&self, matrix: &[Vector]) -> bool {
        let Some(pivot) = matrix.iter().position(|row| row[0] != BigUint::ZERO) else {
            return matrix.is_empty();
        };
        let reduce = |row: &Vector| {
            (1..row.len())
                .map(|j| {
                    (&row[j] * &matrix[pivot][0] + (&self.q - &row[0]) * &matrix[pivot][j])
                        % &self.q
                })
                .collect()
        };
        self.is_invertible(
            &matrix
                .iter()
                .enumerate()
                .filter(|&(i, _)| i != pivot)
                .map(|(_, row)| reduce(row))
                .collect::<Vec<_>>(),
        )
    }
}

fn rescue_schemes() -> impl Iterator<Item = Scheme> {
    Scheme::all().filter(|scheme| scheme.key_type().is_rescue())
}

fn keygen(scheme: Scheme) -> (Vec<u8>, Vec<Vec<u8>>) {
    let seed: Vec<u8> = (0..scheme.key_type().seed_len() as u8).collect();
    let key = clear::run(&eddsa::keygen(scheme.key_type(), true), &[&seed], &[b""; 0]).unwrap();
    (seed, key)
}

fn sign(scheme: Scheme, key: &[Vec<u8>], context: &[u8], message: &[u8]) -> Vec<u8> {
    let signature = clear::run(
        &eddsa::sign(scheme.shape(context, message).unwrap()),
        &key[2..],
        &[&key[0], context, message],
    )
    .unwrap();
    assert_eq!(
        signature[0],
        eddsa::sign_in_clear(scheme, &key[2..], context, message)
    );
    signature.concat()
}

#[test]
fn the_parameters_are_the_documented_ones() {
    for curve in [Curve::Ed25519, Curve::Ed448] {
        let plain = Plain::new(curve);
        let parameters = Parameters::of(curve);
        assert_eq!(
            (&parameters.mds, &parameters.round_constants),
            (&plain.mds, &plain.constants)
        );
        // So the designers' generator would not draw again, whichever square of elements it tests.
        let first_rows = [&plain.constants[..1], &plain.injection[..plain.width - 1]].concat();
        assert!(plain.is_invertible(&plain.injection) && plain.is_invertible(&first_rows));
    }
}

#[test]
fn other_widths_and_rounds_are_derived_in_the_same_way() {
    for (width, rounds) in [(3, 22), (24, 1)] {
        let plain = Plain::varied(Curve::Ed25519, width, rounds);
        let parameters = Parameters::new(Curve::Ed25519, width, rounds);
        assert_eq!(
            (&parameters.mds, &parameters.round_constants),
            (&plain.mds, &plain.constants)
        );
    }
}

#[test]
fn keys_and_nonces_are_the_plain_implementations() {
    for scheme in rescue_schemes() {
        let curve = scheme.key_type().curve();
        let (seed, key) = keygen(scheme);
        let plain = Plain::new(curve);
        for (context_len, len) in [
            (0, 0),
            (58, 122),
            (59, 123),
            (255, 183),
            (255, 184),
            (0, 2700),
        ] {
            let context = bytes(
                "context",
                if scheme.check_context(b"x").is_ok() {
                    context_len
                } else {
                    0
                },
            );
            let message = scheme.read_message(&bytes("message", len)[..]).unwrap();
            let secrets =
                plain.secrets(&seed, 1 + u8::from(scheme.prehashes()), &context, &message);
            let [public_key, commitment] =
                secrets.map(|x| curve.generator_times(&x.to_bytes_le()).unwrap());
            assert!(
                key[0] == public_key
                    && sign(scheme, &key, &context, &message).starts_with(&commitment),
                "{scheme} on {len} bytes"
            );
        }
    }
}

#[test]
fn signatures_are_frozen() {
    let frozen = include_str!("vectors/rescue.txt")
        .lines()
        .filter(|line| !line.starts_with('#'));
    let current = rescue_schemes().map(|scheme| {
        let (_, key) = keygen(scheme);
        let signature = sign(
            scheme,
            &key,
            &[],
            &scheme.read_message(&b"abc"[..]).unwrap(),
        );
        format!(
            "{scheme} {} {} {}",
            hex::encode(&key[0]),
            hex::encode(&key[1]),
            hex::encode(signature)
        )
    });
    assert_eq!(current.collect::<Vec<_>>(), frozen.collect::<Vec<_>>());
}

#[test]
fn a_stock_verifier_accepts_them() {
    use ed25519_dalek::{Digest, Sha512, Signature, VerifyingKey};
    let [pure, prehashed] =
        ["rescue-ed25519", "rescue-ed25519ph"].map(|name| name.parse().unwrap());
    let (_, key) = keygen(pure);
    let verifier = VerifyingKey::try_from(&key[0][..]).unwrap();
    verifier
        .verify_strict(
            b"abc",
            &Signature::from_slice(&sign(pure, &key, &[], b"abc")).unwrap(),
        )
        .unwrap();
    let signature =
        Signature::from_slice(&sign(prehashed, &key, b"ctx", &Sha512::digest(b"abc"))).unwrap();
    verifier
        .verify_prehashed_strict(Sha512::new_with_prefix(b"abc"), Some(b"ctx"), &signature)
        .unwrap();
}

#[test]
fn no_two_requests_share_a_nonce() {
    // Strings that differ only in trailing zeros, in where the padding might be, or in where the context ends.
    let digest = bytes("digest", 64);
    let tails = (0..=130)
        .chain(436..=442)
        .flat_map(|zeros| [vec![0; zeros], [vec![1], vec![0; zeros]].concat()]);
    let messages: HashSet<_> = tails
        .flat_map(|tail| [[&digest[..], &tail].concat(), tail])
        .chain([digest[1..].to_vec()])
        .collect();
    let contexts = [&b""[..], b"\0", b"\0\0", b"\x01", &digest[..1]];
    for pure in rescue_schemes().filter(|scheme| !scheme.prehashes()) {
        let (_, key) = keygen(pure);
        let mut commitments = HashSet::new();
        for (scheme, context) in [pure, pure.prehashed()]
            .into_iter()
            .flat_map(|scheme| contexts.map(|context| (scheme, context)))
        {
            let short = messages.iter().filter(|message| {
                context.is_empty() || message.len() < 3 || (63..66).contains(&message.len())
            });
            for message in short.filter(|message| scheme.shape(context, message).is_ok()) {
                let signature = eddsa::sign_in_clear(scheme, &key[2..], context, message);
                assert!(
                    commitments.insert(signature[..key[0].len()].to_vec()),
                    "{scheme}, {context:?}, {message:?}"
                );
            }
        }
        assert!(commitments.len() > messages.len());
    }
}
