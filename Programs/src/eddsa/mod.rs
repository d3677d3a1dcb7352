//! EdDSA (RFC 8032), after Figure 9 of Bonte, Smart and Tanguy, *Thresholdizing HashEdDSA: MPC to the Rescue*.
//!
//! The nonce is hashed jointly from the secret prefix, so a signature is byte for byte a single
//! signer's. A Rescue key differs only in how it is expanded and how it gives the nonce.

mod description;
mod reference;
mod scheme;
mod verification;

use quorate_dsl::{Bits, Bytes, Graph, Point, Program, Scalar, Value};

pub(crate) use self::description::generation;
pub use self::description::{
    CONTEXT_PARAMETERS, EDDSA, RESCUE_EDDSA, SAMPLE_MESSAGE, read_context, varied,
};
pub use self::reference::{public_key_of_seed, sign_in_clear};
pub use self::scheme::{KeyType, MAX_CONTEXT, MAX_PURE_MESSAGE, Scheme, SchemeError, Shape};
use self::verification::Verifier;
pub use self::verification::{verify, verify_file};
use crate::rescue::{Rescue, Sponge};

/// No nonce's input begins like this, so a check value is never a nonce.
const CHECK_TAG: &[u8] = b"Quorate check value 1";

/// An expanded key.
pub(crate) enum Key<'p> {
    Standard {
        scalar: Scalar<'p>,
        prefix: Bits<'p>,
    },
    /// The scalar is the first element of the keyed state.
    Rescue(Sponge<'p>),
}

impl<'p> Key<'p> {
    /// Hashes and clamps a seed, as in sections 5.1.5 and 5.2.5 of the RFC.
    pub fn expand(key_type: KeyType, seed: &Bits<'p>) -> Self {
        let digest = key_type.hash().of_secret(&[], seed);
        let (cofactor_bits, top) = key_type.clamping();
        let scalar = digest
            .slice(0..top + 1)
            .with(0..cofactor_bits, false)
            .with(top..top + 1, true)
            .to_scalar();
        Self::Standard {
            scalar,
            prefix: digest.slice(seed.len()..digest.len()),
        }
    }

    fn stored(program: &'p Program, key_type: KeyType, rescue: Option<Rescue>) -> Self {
        if let Some(rescue) = rescue {
            return Self::Rescue(rescue.stored(program));
        }
        Self::Standard {
            scalar: program.key_scalar().named("key"),
            prefix: program.key_bits(8 * key_type.seed_len()).named("key"),
        }
    }

    pub fn scalar(&self) -> Scalar<'p> {
        match self {
            Self::Standard { scalar, .. } => *scalar,
            Self::Rescue(sponge) => sponge.state[0],
        }
    }

    pub fn reveal_public_key(&self) -> Point<'p> {
        self.scalar()
            .program()
            .span("public key", || self.scalar().reveal_times_generator())
    }

    /// Only a fresh key's check value is opened. See [`confirm`].
    fn reveal_check_value(&self, key_type: KeyType) -> Bytes<'p> {
        self.scalar().program().span("check value", || match self {
            Self::Standard { prefix, .. } => check_value(key_type, prefix).reveal(),
            Self::Rescue(sponge) => sponge.check_value().reveal().to_bytes(),
        })
    }

    /// Gives what is stored of a fresh key: its public key, its check value and its secrets.
    pub fn output(&self, key_type: KeyType) {
        let program = self.scalar().program();
        program.output(&self.reveal_public_key().named("public key"));
        program.output(&self.reveal_check_value(key_type).named("check value"));
        match self {
            Self::Standard { scalar, prefix } => {
                program.output(scalar);
                program.output(prefix);
            }
            Self::Rescue(sponge) => sponge
                .state
                .iter()
                .for_each(|element| program.output(element)),
        }
    }

    /// One byte: 1 if the key's check value is `stored`, and 0 if not.
    fn has_check_value(&self, key_type: KeyType, stored: Bytes<'p>) -> Bytes<'p> {
        stored.program().span("check value", || match self {
            Self::Standard { prefix, .. } => check_value(key_type, prefix)
                .equals(&stored.slice(0..32).bits())
                .reveal(),
            Self::Rescue(sponge) => (sponge.check_value() - stored.to_public()).reveal_is_zero(),
        })
    }

    /// The signature of `message`, which is a digest already if the scheme prehashes.
    pub fn sign(
        &self,
        shape: Shape,
        public_key: Bytes<'p>,
        context: Bytes<'p>,
        message: Bytes<'p>,
    ) -> Bytes<'p> {
        let program = message.program();
        let scheme = shape.scheme;
        program.bind(scheme);
        let hash = scheme.key_type().hash();
        let domain = scheme.domain_in_words();

        let nonce = program.span("nonce", || self.nonce(shape, context, message));
        let commitment = program
            .span("commitment", || nonce.reveal_times_generator())
            .encoding();
        let response = program.span("response", || {
            let challenge = program
                .host(
                    "challenge",
                    [context, commitment, public_key, message],
                    move |hashed| Some(scheme.challenge(hashed)),
                )
                .explained(format!(
                    "{} bytes of {hash} over {domain} of the first, and then the other three",
                    hash.digest_len()
                ));
            (nonce + challenge.to_public() * self.scalar())
                .reveal()
                .to_bytes()
        });
        let signature = program.span("verification", || {
            let verifier = Verifier::new(scheme);
            program.host(
                "verification",
                [public_key, context, message, commitment, response],
                move |[public_key, context, message, commitment, response]| {
                    let signature = scheme.key_type().signature(commitment, response);
                    verifier.verify(public_key, context, message, &signature).then_some(signature)
                },
            ).explained(format!(
                "the last two as a signature of RFC 8032; stop unless it verifies in {scheme} for that key, context and message"
            ))
        });
        signature.named("signature")
    }

    fn nonce(&self, shape: Shape, context: Bytes<'p>, message: Bytes<'p>) -> Scalar<'p> {
        let Shape {
            scheme,
            domain_len,
            blocks,
        } = shape;
        let program = context.program();
        match self {
            Self::Standard { prefix, .. } => {
                let digest = program.subspan("hash", || {
                    let domain = program
                        .host("domain", [context], move |[context]| {
                            Some(scheme.domain(context))
                        })
                        .explained(format!("{} of this context", scheme.domain_in_words()));
                    let hash = scheme.key_type().hash();
                    hash.around(domain.sized(domain_len), prefix, message, blocks)
                });
                digest.to_scalar()
            }
            Self::Rescue(sponge) => program.subspan("hash", || {
                sponge.nonce(scheme.prehashes(), context, message, blocks)
            }),
        }
    }
}

fn check_value<'p>(key_type: KeyType, prefix: &Bits<'p>) -> Bits<'p> {
    key_type.hash().of_secret(CHECK_TAG, prefix).slice(0..256)
}

/// Key generation. The seed is random and exists nowhere, unless it is `imported` as the secret input.
///
/// Outputs: the public key; a public check value, which covers the secrets that the public key does
/// not; and the secrets that [`sign`] takes.
pub fn keygen(key_type: KeyType, imported: bool) -> Graph {
    Program::record(key_type.curve(), |program| {
        generate(program, key_type, key_type.rescue(), imported);
    })
}

/// What a key was expanded from.
enum Seed<'p> {
    Bits(Bits<'p>),
    Scalar(Scalar<'p>),
}

/// Records [`keygen`], with any `rescue`.
fn generate(
    program: &Program,
    key_type: KeyType,
    rescue: Option<Rescue>,
    imported: bool,
) -> Seed<'_> {
    let len = 8 * key_type.seed_len();
    let (key, seed) = program.span("expansion", || match rescue {
        None => {
            let seed = if imported {
                program.key_bits(len)
            } else {
                program.random_bits(len)
            };
            (Key::expand(key_type, &seed), Seed::Bits(seed))
        }
        Some(rescue) => {
            let seed = if imported {
                program.key_bits(len).to_scalar()
            } else {
                program.random_scalar()
            };
            (Key::Rescue(rescue.keyed(seed)), Seed::Scalar(seed))
        }
    });
    key.output(key_type);
    seed
}

/// Whether reshared secrets are still those of a key. Secret inputs: those from [`keygen`]. Fields: the stored public
/// key and check value. Output: the byte 1 if both fit, and otherwise 0.
///
/// The only holder of a component may have shifted the secrets, so the check value is compared without being opened:
/// that of a shifted Rescue key can be any chosen message's nonce. The point that is opened is the public key plus
/// the shift times the generator, which the cheater can compute alone.
pub fn confirm(key_type: KeyType) -> Graph {
    Program::record(key_type.curve(), |program| {
        let key = Key::stored(program, key_type, key_type.rescue());
        let public_key = program.field().named("public key");
        let check_value = program.field().named("check value");

        let args = [
            key.reveal_public_key().encoding(),
            public_key,
            key.has_check_value(key_type, check_value),
        ];
        program.output(
            &program.host("confirmation", args, |[found, stored, fits]| {
                Some([(found == stored && fits == [1]).into()])
            }),
        );
    })
}

/// Signing, with the secrets from [`keygen`].
///
/// The public key must come from the party's own store: two challenges for one nonce give the key away.
pub fn sign(shape: Shape) -> Graph {
    let key_type = shape.scheme.key_type();
    Program::record(key_type.curve(), |program| {
        sign_with(program, shape, key_type.rescue())
    })
}

/// Records [`sign`], with any `rescue`.
fn sign_with(program: &Program, shape: Shape, rescue: Option<Rescue>) {
    let key = Key::stored(program, shape.scheme.key_type(), rescue);
    let public_key = program.field().named("public key");
    let context = program.field().named("context");
    let message = program.field().named("message");

    program.output(&key.sign(shape, public_key, context, message));
}
