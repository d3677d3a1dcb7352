//! Nonces from Rescue, after section 6 of Bonte, Smart and Tanguy, *Thresholdizing HashEdDSA: MPC to the Rescue*.
//!
//! The key is a whole state of the sponge, and the nonce is the first element after absorbing. The
//! paper's encoding lets two messages share a nonce, which gives the key away. Here the input is an
//! injective function of all that the challenge covers: the context with its length, then the message,
//! padded at byte level, with a tag in the capacity that tells the schemes apart.

mod parameters;
mod permutation;

use quorate_algebra::{Curve, Field};
use quorate_dsl::{BlockCount, Bytes, Combination, Program, Scalar, State, Value};

pub use self::parameters::Parameters;
pub use self::permutation::permute;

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

/// The elements in the state.
pub(crate) fn width(curve: Curve) -> usize {
    match curve {
        Curve::Ed25519 => 6,
        Curve::Ed448 => 10,
        Curve::Secp256k1 | Curve::P256 | Curve::Field127 => {
            panic!("Rescue has no parameters for {curve}")
        }
    }
}

/// The bytes that one element absorbs, which always spell less than the order.
fn element_len(curve: Curve) -> usize {
    curve.scalar_bytes() - 1
}

fn block_len(curve: Curve) -> usize {
    (width(curve) - CAPACITY) * element_len(curve)
}

pub(crate) fn blocks(curve: Curve, context: &[u8], message: &[u8]) -> usize {
    (context.len() + message.len() + 2).div_ceil(block_len(curve))
}

fn encode(curve: Curve, context: &[u8], message: &[u8]) -> Vec<u8> {
    let mut bytes = [&[context.len() as u8], context, message, &[1]].concat();
    bytes.resize(blocks(curve, context, message) * block_len(curve), 0);
    bytes
}

/// A keyed state.
pub(crate) struct Sponge<'p> {
    pub state: Vec<Scalar<'p>>,
}

impl<'p> Sponge<'p> {
    /// The permutation of `key` followed by zeros.
    pub fn keyed(key: Scalar<'p>) -> Self {
        let program = key.program();
        let mut state =
            vec![Combination::from(program.constant(0u8).to_scalar()); width(program.curve())];
        state[0] = key.into();
        Self {
            state: permute(state).iter().map(Combination::value).collect(),
        }
    }

    pub fn stored(program: &'p Program) -> Self {
        Self {
            state: (0..width(program.curve()))
                .map(|_| program.key_scalar().named("key"))
                .collect(),
        }
    }

    pub fn nonce(
        &self,
        prehashed: bool,
        context: Bytes<'p>,
        message: Bytes<'p>,
        blocks: BlockCount,
    ) -> Scalar<'p> {
        let program = message.program();
        let curve = program.curve();
        let (first, rest) = program
            .host("encoding", [context, message], move |[context, message]| {
                Some(encode(curve, context, message))
            })
            .explained(format!(
                "the length of the first as a byte, both, and the byte 1, filled with zeros to blocks of {} bytes",
                block_len(curve)
            ))
            .in_blocks(block_len(curve), blocks)
            .split_at(1);
        let state = absorb(self.tagged(Tag::of(prehashed)), first);
        let last = rest.fold(state, |state, block| {
            absorb(
                state.scalars.into_iter().map(Combination::from).collect(),
                block,
            )
        });
        last.scalars[0]
    }

    pub fn check_value(&self) -> Scalar<'p> {
        permute(self.tagged(Tag::CheckValue))[0].value()
    }

    fn tagged(&self, tag: Tag) -> Vec<Combination<'p>> {
        let mut state = Vec::from_iter(self.state.iter().copied().map(Combination::from));
        state[self.state.len() - 1].constant = self.state[0].program().constant(tag as u8);
        state
    }
}

fn absorb<'p>(mut state: Vec<Combination<'p>>, block: Bytes<'p>) -> State<'p> {
    for (element, bytes) in state
        .iter_mut()
        .zip(block.blocks(element_len(block.program().curve())))
    {
        element.constant = element.constant + bytes.to_public();
    }
    State {
        bits: Vec::new(),
        scalars: permute(state).iter().map(Combination::value).collect(),
    }
}

/// What [`Sponge::nonce`] computes, from the whole state.
pub(crate) fn nonce_in_clear<F: Field>(
    curve: Curve,
    mut state: Vec<F>,
    prehashed: bool,
    context: &[u8],
    message: &[u8],
) -> F {
    state[width(curve) - 1] += F::small(Tag::of(prehashed) as u64);
    for block in encode(curve, context, message).chunks(block_len(curve)) {
        for (element, bytes) in state.iter_mut().zip(block.chunks(element_len(curve))) {
            *element += F::reduce(bytes);
        }
        state = Parameters::of(curve).permute_in_clear(state);
    }
    state[0]
}
