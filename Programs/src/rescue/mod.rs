//! Nonces from Rescue, after section 6 of Bonte, Smart and Tanguy, *Thresholdizing HashEdDSA: MPC to the Rescue*.
//!
//! The key is a whole state of the sponge, and the nonce is the first element after absorbing. The
//! paper's encoding lets two messages share a nonce, which gives the key away. Here the input is an
//! injective function of all that the challenge covers: the context with its length, then the message,
//! padded at byte level, with a tag in the capacity that tells the schemes apart.

mod parameters;
mod permutation;

use std::sync::Arc;

use quorate_algebra::{Curve, Field};
use quorate_dsl::{
    ArgumentError, Arguments, BlockCount, Bytes, Combination, Form, Parameter, Program, Scalar,
    State, Value,
};

pub use self::parameters::Parameters;
use crate::Protocol;

pub(crate) const WIDTH: Parameter = Parameter {
    name: "width",
    form: Form::Number,
    help: "The elements in Rescue's state, up to 24 [default: the paper's]",
};
pub(crate) const ROUNDS: Parameter = Parameter {
    name: "rounds",
    form: Form::Number,
    help: "Rescue's rounds, each a fifth root and a fifth power, up to 48 [default: the paper's]",
};
pub(crate) const MOST_WIDTH: usize = 24;
pub(crate) const MOST_ROUNDS: usize = 48;
const CAPACITY: usize = 2;

/// What is added to the last element of the capacity before the first block.
#[derive(Clone, Copy)]
enum Tag {
    Pure = 1,
    Prehash = 2,
    CheckValue = 3,
}

impl Tag {
    fn of(prehashed: bool) -> Self {
        if prehashed { Self::Prehash } else { Self::Pure }
    }
}

/// The elements in the state of a key on `curve`.
pub(crate) fn width(curve: Curve) -> usize {
    match curve {
        Curve::Ed25519 => 6,
        Curve::Ed448 => 10,
        Curve::Secp256k1 | Curve::P256 | Curve::Field127 => {
            panic!("Rescue has no parameters for {curve}")
        }
    }
}

/// The rounds that section 6 of the paper asks for at this `width`.
fn secure_rounds(curve: Curve, width: usize) -> usize {
    let security: usize = if curve == Curve::Ed448 { 224 } else { 128 };
    (2 * security.div_ceil(4 * width)).max(10)
}

/// The bytes that one element absorbs, which always spell less than the order.
fn element_len(curve: Curve) -> usize {
    curve.scalar_bytes() - 1
}

fn block_len(curve: Curve, width: usize) -> usize {
    (width - CAPACITY) * element_len(curve)
}

pub(crate) fn blocks(curve: Curve, width: usize, context: &[u8], message: &[u8]) -> usize {
    (context.len() + message.len() + 2).div_ceil(block_len(curve, width))
}

fn encode(curve: Curve, width: usize, context: &[u8], message: &[u8]) -> Vec<u8> {
    let mut bytes = [&[context.len() as u8], context, message, &[1]].concat();
    bytes.resize(
        blocks(curve, width, context, message) * block_len(curve, width),
        0,
    );
    bytes
}

/// A permutation, and the protocol that computes it.
#[derive(Clone)]
pub(crate) struct Rescue {
    curve: Curve,
    parameters: Arc<Parameters>,
    protocol: Protocol,
}

impl Rescue {
    /// That of every stored key on `curve`.
    pub fn standard(curve: Curve) -> Self {
        Self {
            curve,
            parameters: Parameters::of(curve),
            protocol: Protocol::Best,
        }
    }

    /// That which the `arguments` of a measurement ask for, and a warning if it has too few rounds.
    pub fn read(
        curve: Curve,
        protocol: Protocol,
        arguments: &mut Arguments,
    ) -> Result<(Self, Option<String>), ArgumentError> {
        let width = arguments.get_within(WIDTH, width(curve), CAPACITY + 1..=MOST_WIDTH)?;
        let secure = secure_rounds(curve, width);
        let rounds = arguments.get_within(ROUNDS, secure, 1..=MOST_ROUNDS)?;
        let warning = (rounds < secure)
            .then(|| format!("Rescue of width {width} needs {secure} rounds to be secure"));
        Ok((
            Self {
                curve,
                parameters: Parameters::new(curve, width, rounds),
                protocol,
            },
            warning,
        ))
    }

    pub fn width(&self) -> usize {
        self.parameters.mds.len()
    }

    /// The key that is the permutation of `seed` followed by zeros.
    pub fn keyed(self, seed: Scalar<'_>) -> Sponge<'_> {
        let mut state =
            vec![Combination::from(seed.program().constant(0u8).to_scalar()); self.width()];
        state[0] = seed.into();
        Sponge {
            state: self.permute(state).iter().map(Combination::value).collect(),
            rescue: self,
        }
    }

    /// The key in the program's next secret inputs.
    pub fn stored(self, program: &Program) -> Sponge<'_> {
        let state = (0..self.width())
            .map(|_| program.key_scalar().named("key"))
            .collect();
        Sponge {
            state,
            rescue: self,
        }
    }

    fn absorb<'p>(&self, mut state: Vec<Combination<'p>>, block: Bytes<'p>) -> State<'p> {
        for (element, bytes) in state.iter_mut().zip(block.blocks(element_len(self.curve))) {
            element.constant = element.constant + bytes.to_public();
        }
        State {
            bits: Vec::new(),
            scalars: self.permute(state).iter().map(Combination::value).collect(),
        }
    }

    /// What [`Sponge::nonce`] computes, from the whole state.
    pub fn nonce_in_clear<F: Field>(
        &self,
        mut state: Vec<F>,
        prehashed: bool,
        context: &[u8],
        message: &[u8],
    ) -> F {
        let width = self.width();
        state[width - 1] += F::small(Tag::of(prehashed) as u64);
        for block in
            encode(self.curve, width, context, message).chunks(block_len(self.curve, width))
        {
            for (element, bytes) in state.iter_mut().zip(block.chunks(element_len(self.curve))) {
                *element += F::reduce(bytes);
            }
            state = self.parameters.permute_in_clear(state);
        }
        state[0]
    }
}

/// A keyed state.
pub(crate) struct Sponge<'p> {
    pub state: Vec<Scalar<'p>>,
    rescue: Rescue,
}

impl<'p> Sponge<'p> {
    pub fn nonce(
        &self,
        prehashed: bool,
        context: Bytes<'p>,
        message: Bytes<'p>,
        blocks: BlockCount,
    ) -> Scalar<'p> {
        let program = message.program();
        let curve = program.curve();
        let width = self.state.len();
        let block_len = block_len(curve, width);
        let (first, rest) = program
            .host("encoding", [context, message], move |[context, message]| Some(encode(curve, width, context, message)))
            .explained(format!(
                "the length of the first as a byte, both, and the byte 1, filled with zeros to blocks of {block_len} bytes"
            ))
            .in_blocks(block_len, blocks)
            .split_at(1);
        let state = self.rescue.absorb(self.tagged(Tag::of(prehashed)), first);
        let last = rest.fold(state, |state, block| {
            self.rescue.absorb(
                state.scalars.into_iter().map(Combination::from).collect(),
                block,
            )
        });
        last.scalars[0]
    }

    pub fn check_value(&self) -> Scalar<'p> {
        self.rescue.permute(self.tagged(Tag::CheckValue))[0].value()
    }

    fn tagged(&self, tag: Tag) -> Vec<Combination<'p>> {
        let mut state = Vec::from_iter(self.state.iter().copied().map(Combination::from));
        state[self.state.len() - 1].constant = self.state[0].program().constant(tag as u8);
        state
    }
}
