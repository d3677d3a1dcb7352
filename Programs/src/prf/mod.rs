//! PRFs to compare, all for measurement only: those of Grassi, Rechberger, Rotaru, Scholl and Smart,
//! *MPC-Friendly Symmetric Key Primitives*, and those that LaKey's Table 3 stands beside.
//!
//! The key and the input are secret. So is the output, except for Naor and Reingold's. A key schedule is part
//! of each graph, and so runs in preprocessing, unless a paper's protocol times it.

mod ciphers;
mod constants;
mod description;
mod element;
mod given;
mod keyed;
mod legendre;
mod lowmc;
mod mimc;
mod naor_reingold;
mod reference;

use std::sync::Arc;

use itertools::Itertools;
use quorate_algebra::Curve;
use quorate_circuits::lowmc::{LowMc, Method};
use quorate_circuits::{Function, aes};
use quorate_dsl::graph::Kind;
use quorate_dsl::{Bits, Graph, Program, Scalar, Value};
use shake::digest::{ExtendableOutput, Update, XofReader};

use self::ciphers::Cipher;
pub use self::description::PRFS;
use self::element::Multiplied;
pub use self::keyed::Keyed;
use crate::Protocol;

/// The most elements in an input that is extended.
pub const MAX_LENGTH: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Design {
    Mimc {
        cube_tuples: bool,
    },
    LegendreBit,
    /// `F_Leg(n)`, which takes `n` elements.
    Legendre(usize),
    NaorReingold {
        constant_rounds: bool,
    },
    Aes,
    LowMc(Method),
    Cipher(Cipher),
}

/// Each program and variant. The first variant of a program is its default.
const DESIGNS: [(&str, &str, Design); 16] = [
    ("mimc", "cube", Design::Mimc { cube_tuples: true }),
    ("mimc", "basic", Design::Mimc { cube_tuples: false }),
    ("mimc", "secp256k1", Design::Cipher(Cipher::Mimc)),
    ("legendre", "bit", Design::LegendreBit),
    ("legendre", "field", Design::Legendre(1)),
    ("legendre", "pair", Design::Legendre(2)),
    (
        "naor-reingold",
        "log",
        Design::NaorReingold {
            constant_rounds: false,
        },
    ),
    (
        "naor-reingold",
        "const",
        Design::NaorReingold {
            constant_rounds: true,
        },
    ),
    ("aes", "128", Design::Aes),
    ("lowmc", "m4r", Design::LowMc(Method::FourRussians)),
    ("lowmc", "plain", Design::LowMc(Method::Plain)),
    ("ciminion", "secp256k1", Design::Cipher(Cipher::Ciminion)),
    ("gmimc", "secp256k1", Design::Cipher(Cipher::Gmimc)),
    ("hades-mimc", "secp256k1", Design::Cipher(Cipher::HadesMimc)),
    ("hydra", "secp256k1", Design::Cipher(Cipher::Hydra)),
    (
        "rescue",
        "secp256k1",
        Design::Cipher(Cipher::Rescue {
            width: 2,
            rounds: 24,
        }),
    ),
];

/// A PRF, with the protocol that computes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Prf {
    /// Its program's name.
    pub program: &'static str,
    /// Its variant's name.
    pub variant: &'static str,
    design: Design,
    length: Option<usize>,
    protocol: Protocol,
}

/// Why there is no such PRF.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error("the variants of {} are {}", .0, .1.join(", "))]
    UnknownVariant(String, Vec<&'static str>),
    #[error("an input has 1 to {MAX_LENGTH} elements")]
    Length,
    #[error("only mimc cube and basic, and legendre field and pair, take longer inputs")]
    FixedLength,
    #[error(
        "the paper computes AES on shares of bytes in GF(2^8), which no engine here has; ours is a Boolean circuit"
    )]
    NoSuchSharing,
}

impl Prf {
    /// Every variant of every program.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        DESIGNS.into_iter().map(|(program, variant, design)| Self {
            program,
            variant,
            design,
            length: None,
            protocol: Protocol::Best,
        })
    }

    /// A variant of `program`, or else its default.
    pub fn named(program: &str, variant: Option<&str>) -> Result<Self, Error> {
        let variants = || Self::all().filter(|prf| prf.program == program);
        variants()
            .find(|prf| variant.is_none_or(|name| name.eq_ignore_ascii_case(prf.variant)))
            .ok_or_else(|| {
                Error::UnknownVariant(program.into(), variants().map(|prf| prf.variant).collect())
            })
    }

    /// The same on inputs of `length` elements, by the paper's Figure 1, or for `F_Leg(2)` its Figure 2.
    pub fn extended(self, length: usize) -> Result<Self, Error> {
        match self.design {
            _ if !(1..=MAX_LENGTH).contains(&length) => Err(Error::Length),
            Design::Mimc { .. } | Design::Legendre(_) => Ok(Self {
                length: Some(length),
                ..self
            }),
            _ => Err(Error::FixedLength),
        }
    }

    /// The same function by another `protocol`.
    pub fn by(self, protocol: Protocol) -> Result<Self, Error> {
        match (self.design, protocol) {
            (Design::Aes, Protocol::Paper) => Err(Error::NoSuchSharing),
            _ => Ok(Self { protocol, ..self }),
        }
    }

    /// The field of its scalars.
    pub fn curve(self) -> Curve {
        match self.design {
            Design::NaorReingold { .. } => Curve::P256,
            Design::Cipher(_) | Design::Aes | Design::LowMc(_) => Curve::Secp256k1,
            Design::Mimc { .. } | Design::LegendreBit | Design::Legendre(_) => Curve::Field127,
        }
    }

    /// The secrets of a key, and those of an input.
    pub fn secrets(self) -> [Vec<Kind>; 2] {
        let [key, input] = match self.design {
            Design::Aes => return [aes::BLOCK_BITS; 2].map(|len| vec![Kind::Bits(len)]),
            Design::LowMc(_) => return [128, 256].map(|len| vec![Kind::Bits(len)]),
            Design::Mimc { .. } | Design::LegendreBit => [1, 1],
            Design::Legendre(arity) => [arity * legendre::SYMBOLS, arity],
            Design::NaorReingold { .. } => {
                [naor_reingold::INPUT_BITS + 1, naor_reingold::INPUT_BITS]
            }
            Design::Cipher(cipher) => cipher.widths(),
        };
        [key, self.length.unwrap_or(input)].map(|count| vec![Kind::Scalars(1); count])
    }

    /// Secret inputs: the key, and then the input. Outputs: the value.
    pub fn graph(self) -> Graph {
        Program::record(self.curve(), |program| match self.design {
            Design::Aes => self.on_bits(program, &aes::key_schedule(), |keys, block| {
                keys.then(block).apply(&aes::rounds())
            }),
            Design::LowMc(method) => {
                let lowmc = LowMc::measured();
                self.on_bits(program, &lowmc.key_schedule(method), |keys, block| {
                    match (method, self.protocol) {
                        (Method::Plain, Protocol::Paper) => lowmc::encrypt_by_vectors(keys, block),
                        _ => keys.then(block).apply(&lowmc.rounds(method)),
                    }
                });
            }
            _ => self.on_scalars(program),
        })
    }

    fn on_bits<'p>(
        self,
        program: &'p Program,
        schedule: &Arc<Function>,
        encrypt: impl FnOnce(&Bits<'p>, &Bits<'p>) -> Bits<'p>,
    ) {
        let [key_len, block_len] = self.secrets().map(|kinds| kinds[0].count());
        let keys = program.span("key schedule", || {
            program.key_bits(key_len).named("key").apply(schedule)
        });
        let block = program.input_bits(block_len).named("input");
        program.span("prf", || program.output(&encrypt(&keys, &block)));
    }

    fn on_scalars(self, program: &Program) {
        let [key_len, input_len] = self.secrets().map(|kinds| kinds.len());
        let key = (0..key_len)
            .map(|_| program.key_scalar().named("key"))
            .collect_vec();
        let input = (0..input_len)
            .map(|_| program.input_scalar().named("input"))
            .collect_vec();
        program.span("prf", || match (self.design, self.protocol) {
            (Design::NaorReingold { constant_rounds }, protocol) => {
                program.output(&naor_reingold::evaluate(
                    &key,
                    &input,
                    constant_rounds,
                    protocol,
                ));
            }
            (Design::Cipher(cipher), Protocol::Best) => {
                for x in cipher.evaluate(&key, &input) {
                    program.output(&x);
                }
            }
            (Design::Cipher(cipher), Protocol::Paper) => {
                // The rounds in the table of Geihs and Montgomery suggest a key schedule that runs online. So the key is
                // made to wait for the input.
                let key = key
                    .iter()
                    .map(|&key| Multiplied(key + input[0] - input[0]))
                    .collect_vec();
                for x in cipher.evaluate(&key, &input.iter().copied().map(Multiplied).collect_vec())
                {
                    program.output(&x.0);
                }
            }
            _ => program.output(&self.chain(&key, &input)),
        });
    }

    /// MiMC or Legendre, on one block or on an extended input.
    fn chain<'p>(self, key: &[Scalar<'p>], input: &[Scalar<'p>]) -> Scalar<'p> {
        let block = |block: &[Scalar<'p>]| match self.design {
            Design::Mimc { cube_tuples } => {
                mimc::encrypt(key[0], block[0], cube_tuples, self.protocol)
            }
            _ if self.protocol == Protocol::Paper => legendre::evaluate_by_paper(key, block),
            _ => legendre::evaluate(key, block),
        };
        let length = key[0].program().constant(input.len()).to_scalar();
        match (self.length, self.design) {
            (None, _) => block(input),
            (_, Design::Legendre(2)) => input.iter().fold(length, |chain, &x| block(&[chain, x])),
            _ => block(&[input.iter().fold(length, |chain, &x| x + block(&[chain]))]),
        }
    }

    /// An input that looks random and depends only on `number`.
    pub fn sample_input(self, number: usize) -> Vec<Vec<u8>> {
        let mut stream = shake::Shake128::default()
            .chain((number as u64).to_le_bytes())
            .finalize_xof();
        self.secrets()[1]
            .iter()
            .map(|kind| {
                let len = kind.bytes(self.curve());
                let mut bytes = vec![0; len];
                match (self.design, kind) {
                    (Design::NaorReingold { .. }, _) => {
                        stream.read(&mut bytes[..1]);
                        bytes[0] &= 1;
                    }
                    (_, Kind::Bits(_)) => stream.read(&mut bytes),
                    _ => stream.read(&mut bytes[..len - 1]),
                }
                bytes
            })
            .collect()
    }
}
