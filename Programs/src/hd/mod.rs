//! Hierarchical deterministic keys: BIP-32 (Wuille) on secp256k1, and SLIP-10 (Hoenicke and Rusnak) on P-256 and Ed25519.
//!
//! The master step and each hardened step are HMAC-SHA-512 of a secret, which the parties compute jointly. Any other step is a
//! public tweak. One graph goes from the seed to an [`Account`], so no node on the way leaves the computation.

mod description;
mod path;
mod public;
mod reference;

use std::ops::RangeInclusive;

use quorate_algebra::Curve;
use quorate_circuits::arithmetic::{constant, widen};
use quorate_circuits::{Function, Wire};
use quorate_dsl::{Bits, Graph, Named, Program, Value};
use sha2::{Digest, Sha512};

pub use self::description::HD;
pub use self::path::{Account, Error, MOST_STEPS, Path};
pub use self::public::Extended;
pub use self::reference::derive_in_clear;
use crate::eddsa::{Key, KeyType};
use crate::hash::{Hash, sha512};

/// The bytes that a seed may have. One from BIP-39 has the most.
pub const SEED_BYTES: RangeInclusive<usize> = 16..=64;
/// The curve of the graphs that need none.
pub const SEED_CURVE: Curve = Curve::Secp256k1;
const CHECK_TAG: &[u8] = b"Quorate HD check value 1";

/// All that the graph of a derivation depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub struct Shape {
    /// The curve.
    pub curve: Curve,
    seed_bytes: usize,
    /// For each hardened step, whether public ones come just before it.
    follows_public: [Option<bool>; MOST_STEPS],
    /// For the master step and then each hardened one, how often it has given no valid key.
    retries: [u8; MOST_STEPS + 1],
    opens_chain_code: bool,
}

impl Shape {
    /// That of a first attempt at `account`.
    pub fn new(curve: Curve, seed_bytes: usize, account: &Account) -> Self {
        let mut steps = account.path.hardened_steps();
        Self {
            curve,
            seed_bytes,
            follows_public: std::array::from_fn(|_| {
                steps.next().map(|(_, before)| before.is_some())
            }),
            retries: Default::default(),
            opens_chain_code: account.opens_chain_code,
        }
    }

    /// That of the next attempt, if the output "invalid" names a step. On P-256, one step in 2^32 is so.
    pub fn retry(mut self, invalid: &[u8]) -> Option<Self> {
        let step =
            (0..8 * invalid.len()).find(|&step| quorate_circuits::bits::get(invalid, step) == 1)?;
        self.retries[step] += 1;
        Some(self)
    }
}

impl Account {
    /// The fields of its derivation. `public` gives the nodes below [the earlier accounts](Self::with_earlier).
    pub fn fields(&self, public: impl Fn(&Path) -> Extended) -> Named {
        let mut fields = Vec::new();
        for (index, before) in self.path.hardened_steps() {
            if let Some(before) = before {
                let node = public(&before);
                fields.extend([("tweak", node.tweak), ("chain code", node.chain_code)]);
            }
            fields.push(("index", index.to_be_bytes().into()));
        }
        Named(fields)
    }
}

fn master_tag(curve: Curve) -> &'static [u8] {
    match curve {
        Curve::Secp256k1 => b"Bitcoin seed",
        Curve::P256 => b"Nist256p1 seed",
        Curve::Ed25519 => b"ed25519 seed",
        Curve::Ed448 | Curve::Field127 => unreachable!("a path has no key there"),
    }
}

/// HMAC-SHA-512 under a key of 32 bytes.
fn hmac<'p>(key: &Bits<'p>, data: &Bits<'p>) -> Bits<'p> {
    let program = key.program();
    let keyed = |pad, rest: &Bits<'p>| {
        let block = key
            .xor(&program.constant_bits(&[pad; 32]))
            .then(&program.constant_bits(&[pad; 96]));
        sha512(&block.then(rest))
    };
    keyed(0x5c, &keyed(0x36, data))
}

/// The same under a fixed key, whose two blocks cost nothing.
fn tagged_hmac<'p>(tag: &[u8], data: &Bits<'p>) -> Bits<'p> {
    let keyed = |pad: u8, rest: &Bits<'p>| {
        let block: [u8; 128] = std::array::from_fn(|at| tag.get(at).unwrap_or(&0) ^ pad);
        Hash::Sha512.of_secret(&block, rest)
    };
    keyed(0x5c, &keyed(0x36, data))
}

/// `key + tweak` modulo the order, in binary; and one bit, which is set if `tweak` is not below the order or the sum is zero.
fn add<'p>(key: &Bits<'p>, tweak: &Bits<'p>) -> [Bits<'p>; 2] {
    let curve = key.program().curve();
    let order = curve.order();
    let function = Function::new(
        &format!("child key on {curve}"),
        &[256; 2],
        257,
        move |builder, inputs, goal| {
            let sum = builder.add(&widen(&inputs[0], 257), &inputs[1], Wire::ZERO, goal.into());
            let excess = builder.subtract(&widen(&sum, 258), &constant(&order, 256), goal.into());
            let mut output = Vec::from_iter(
                (0..256).map(|bit| builder.select(excess[257], sum[bit], excess[bit])),
            );
            let zeros = builder.not_word(&output);
            let is_zero = builder.all(&zeros);
            let is_scalar = builder.less_than(&inputs[1], &constant(&order, 256), goal.into());
            output.push(builder.select(is_scalar, is_zero, Wire::ONE));
            output
        },
    );
    let output = key.then(tweak).apply(&function);
    [output.slice(0..256), output.slice(256..257)]
}

/// An extended private key.
struct Node<'p> {
    /// The key as a number, so with its bytes in reverse order.
    key: Bits<'p>,
    chain_code: Bits<'p>,
    /// One bit for each joint step so far, which is set if it gave no valid key. Ed25519 has none.
    invalid: Bits<'p>,
}

impl<'p> Node<'p> {
    /// The account of this `shape`, from the program's next secret input and fields.
    fn derive(program: &'p Program, shape: Shape) -> Self {
        let seed = program.key_bits(8 * shape.seed_bytes).named("seed");
        let field = |name, len| program.field().named(name).sized(len).bits();
        program.span("derivation", || {
            let mut node = Self::master(&seed, shape.retries[0]);
            for (follows_public, &retries) in shape
                .follows_public
                .into_iter()
                .flatten()
                .zip(&shape.retries[1..])
            {
                if follows_public {
                    [node.key, _] = add(&node.key, &field("tweak", 32));
                    node.chain_code = field("chain code", 32);
                }
                node = node.child(&field("index", 4), retries);
            }
            node
        })
    }

    fn master(seed: &Bits<'p>, retries: u8) -> Self {
        let program = seed.program();
        let digest = (0..=retries).fold(seed.clone(), |data, _| {
            tagged_hmac(master_tag(program.curve()), &data)
        });
        let nothing = Self {
            key: program.zeros(256),
            chain_code: program.zeros(0),
            invalid: program.zeros(0),
        };
        nothing.plus(&digest)
    }

    fn child(&self, index: &Bits<'p>, retries: u8) -> Self {
        let digest = |tag, bytes: Bits<'p>| {
            hmac(
                &self.chain_code,
                &index
                    .program()
                    .constant_bits(&[tag])
                    .then(&bytes)
                    .then(index),
            )
        };
        let first = digest(0, self.key.swap_bytes());
        self.plus(&(0..retries).fold(first, |last, _| digest(1, last.slice(256..512))))
    }

    /// The next node, from the `digest` of its step.
    fn plus(&self, digest: &Bits<'p>) -> Self {
        let program = digest.program();
        let left = digest.slice(0..256).swap_bytes();
        let [key, is_invalid] = match program.curve() {
            Curve::Ed25519 => [left, program.zeros(0)],
            _ => add(&self.key, &left),
        };
        Self {
            key,
            chain_code: digest.slice(256..512),
            invalid: self.invalid.then(&is_invalid),
        }
    }

    /// The chain code, or zeros if the last step was invalid. The next attempt hashes this very value under the parent's chain
    /// code, which may be public.
    fn valid_chain_code(&self) -> Bits<'p> {
        let unless = Function::new("unless", &[256, 1], 256, |builder, inputs, _| {
            inputs[0]
                .iter()
                .map(|&bit| builder.select(inputs[1][0], Wire::ZERO, bit))
                .collect()
        });
        let steps = self.invalid.len();
        self.chain_code
            .then(&self.invalid.slice(steps - 1..steps))
            .apply(&unless)
    }
}

/// The derivation of an account. Secret input: the seed. Fields: [`Account::fields`].
///
/// Its outputs are those of making a key on the curve, so the account then signs as a stored key does. On Ed25519 the seed of
/// RFC 8032 follows them. On the other curves "invalid" does, for [`Shape::retry`], and the "chain code" if that is opened.
pub fn derive(shape: Shape) -> Graph {
    Program::record(shape.curve, |program| {
        let node = Node::derive(program, shape);
        if shape.curve == Curve::Ed25519 {
            let seed = node.key.swap_bytes();
            program
                .span("expansion", || Key::expand(KeyType::Ed25519, &seed))
                .output(KeyType::Ed25519);
            return program.output(&seed);
        }
        program.span("public key", || {
            let key = node.key.to_scalar();
            program.output(&key.reveal_times_generator().named("public key"));
            program.output(&key);
            program.output(&node.invalid.reveal().named("invalid"));
            if shape.opens_chain_code {
                program.output(&node.valid_chain_code().reveal().named("chain code"));
            }
        });
    })
}

fn check_value<'p>(seed: &Bits<'p>) -> Bits<'p> {
    seed.program().span("check value", || {
        Hash::Sha512.of_secret(CHECK_TAG, seed).slice(0..256)
    })
}

/// The check value of a whole `seed`.
pub fn check_value_of(seed: &[u8]) -> Vec<u8> {
    Sha512::new()
        .chain_update(CHECK_TAG)
        .chain_update(seed)
        .finalize()[..32]
        .into()
}

/// The making of a seed, which is random unless it is `imported` as the secret input. Outputs: its check value, and the seed.
pub fn keygen(seed_bytes: usize, imported: bool) -> Graph {
    Program::record(SEED_CURVE, |program| {
        let seed = if imported {
            program.key_bits(8 * seed_bytes)
        } else {
            program.random_bits(8 * seed_bytes)
        };
        program.output(&check_value(&seed).reveal().named("check value"));
        program.output(&seed);
    })
}

/// Whether a reshared seed is still the same. Field: its check value. Output: the byte 1 if it fits, and otherwise 0.
pub fn confirm(seed_bytes: usize) -> Graph {
    Program::record(SEED_CURVE, |program| {
        let stored = program.field().named("check value").sized(32).bits();
        program.output(
            &check_value(&program.key_bits(8 * seed_bytes))
                .equals(&stored)
                .reveal(),
        );
    })
}
