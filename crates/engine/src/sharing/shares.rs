//! What a program needs of its sharing, whichever that is. The access structure decides: a session whose components
//! each have one holder uses MACs, and any other needs an honest majority.

use std::ops::{Deref, DerefMut};

use quorate_algebra::{Field, Replicated};
use quorate_net::Mesh;

use super::additive::{Additive, AdditiveBits, AdditiveParty};
use super::ot::Extensions;
use super::{
    Accepted, Arithmetic, Binary, DaBits, InputMask, Part, Party, Peers, Permit, Shared, Verified,
};
use crate::choices::Choices;
use crate::error::Result;

/// All that a party keeps between jobs.
pub(crate) enum Member {
    Replicated(Box<Party>),
    Additive(Box<AdditiveParty>),
}

impl Member {
    pub fn new(mesh: Mesh, access: &Replicated) -> Self {
        if access.is_additive() {
            Self::Additive(AdditiveParty::new(mesh).into())
        } else {
            Self::Replicated(Party::new(mesh, access).into())
        }
    }

    pub async fn exchange_keys(&self) -> Result<()> {
        match self {
            Self::Replicated(party) => party.exchange_keys().await,
            Self::Additive(party) => party.exchange_keys().await,
        }
    }

    /// Moves to the streams of the job with this number, which must be new.
    pub fn begin_job(&self, number: u64) {
        match self {
            Self::Replicated(party) => party.begin_job(number),
            Self::Additive(party) => party.begin_job(number),
        }
    }

    /// The party, if other parties hold copies of its components.
    pub fn with_copies(&self) -> Option<&Party> {
        match self {
            Self::Replicated(party) => Some(party),
            Self::Additive(_) => None,
        }
    }

    pub fn into_peers(self) -> Peers {
        match self {
            Self::Replicated(party) => party.peers,
            Self::Additive(party) => party.peers,
        }
    }
}

impl Deref for Member {
    type Target = Peers;

    fn deref(&self) -> &Peers {
        match self {
            Self::Replicated(party) => party,
            Self::Additive(party) => party,
        }
    }
}

impl DerefMut for Member {
    fn deref_mut(&mut self) -> &mut Peers {
        match self {
            Self::Replicated(party) => party,
            Self::Additive(party) => party,
        }
    }
}

/// The secret bits of one chunk of requests. They are packed.
#[derive(Clone, Copy)]
pub(crate) enum Bits<'a> {
    Replicated(&'a Binary<'a>),
    Additive(&'a AdditiveBits<'a>),
}

impl<'a> Bits<'a> {
    pub fn party(self) -> &'a Peers {
        match self {
            Self::Replicated(binary) => binary.party,
            Self::Additive(bits) => bits.macs.party,
        }
    }

    /// For a step that is planned only with an honest majority.
    pub fn replicated(self) -> &'a Binary<'a> {
        match self {
            Self::Replicated(binary) => binary,
            Self::Additive(_) => unreachable!("this step needs an honest majority"),
        }
    }

    /// The session's OT extension, if it has one.
    pub fn extensions(self) -> Option<&'a Extensions> {
        match self {
            Self::Replicated(_) => None,
            Self::Additive(bits) => Some(bits.extensions),
        }
    }

    pub fn parts(self) -> usize {
        match self {
            Self::Replicated(binary) => binary.party.parts(),
            Self::Additive(bits) => bits.macs.parts(),
        }
    }

    /// The component that this `part` belongs to.
    pub fn component(self, part: usize) -> usize {
        match self {
            Self::Replicated(binary) => binary.party.routing.held[part].component,
            Self::Additive(bits) => bits.macs.owner(part),
        }
    }

    pub fn constant(self, values: &[u8]) -> Shared<u8> {
        match self {
            Self::Replicated(binary) => binary.party.constant(values),
            Self::Additive(bits) => bits.macs.constant(values),
        }
    }

    pub fn random(self, len: usize) -> Shared<u8> {
        match self {
            Self::Replicated(binary) => binary.party.random(len),
            Self::Additive(bits) => bits.random(len),
        }
    }

    /// Our piece of an additive sharing of `x`, in which any one honest party's piece hides all that the others' leave open.
    pub fn piece(self, x: &Shared<u8>) -> Part<u8> {
        match self {
            Self::Replicated(binary) => {
                let mut piece = binary.party.additive(x);
                binary.party.add_zero(&mut piece);
                piece
            }
            Self::Additive(_) => x.parts[0].clone(),
        }
    }

    pub async fn open(self, x: Shared<u8>, permit: &dyn Permit) -> Result<Vec<u8>> {
        match self {
            Self::Replicated(binary) => binary.party.open(x, permit).await,
            Self::Additive(bits) => bits.macs.open(x, permit).await,
        }
    }

    pub async fn open_to(
        self,
        receiver: usize,
        x: Shared<u8>,
        accepted: &Accepted,
    ) -> Result<Option<Part<u8>>> {
        match self {
            Self::Replicated(binary) => binary.party.open_to(receiver, x, accepted).await,
            Self::Additive(bits) => bits.macs.open_to(receiver, x, accepted).await,
        }
    }

    /// A mask for `len` bytes from `owner`.
    pub async fn input_mask(self, owner: usize, len: usize) -> Result<InputMask<u8>> {
        match self {
            Self::Replicated(binary) => binary.party.input_mask(owner, len).await,
            Self::Additive(bits) => bits.macs.input_mask(owner, bits.random(len)).await,
        }
    }
}

/// The secrets of one chunk of requests. The methods are for its scalars.
pub(crate) enum Shares<'a, F: Field> {
    Replicated(Binary<'a>, Arithmetic<'a, F>),
    Additive(Additive<'a, F>),
}

impl<'a, F: Field> Shares<'a, F> {
    pub fn new(member: &'a Member, choices: Choices) -> Self {
        match member {
            Member::Replicated(party) => Self::Replicated(
                Binary::new(party, choices.sec, choices.verification),
                Arithmetic::new(party, choices.sharing),
            ),
            Member::Additive(party) => Self::Additive(Additive::new(party, choices.sec)),
        }
    }

    pub fn bits(&self) -> Bits<'_> {
        match self {
            Self::Replicated(binary, _) => Bits::Replicated(binary),
            Self::Additive(additive) => Bits::Additive(&additive.bits),
        }
    }

    pub fn constant(&self, values: &[F]) -> Shared<F> {
        match self {
            Self::Replicated(_, arithmetic) => arithmetic.constant(values),
            Self::Additive(additive) => additive.macs.constant(values),
        }
    }

    pub fn random(&self, len: usize) -> Shared<F> {
        match self {
            Self::Replicated(_, arithmetic) => arithmetic.random(len),
            Self::Additive(additive) => additive.random(len),
        }
    }

    /// `count` strings of `width` random bits, and the scalars that are the sums of their components, each read as an integer.
    pub fn random_integers(&self, count: usize, width: usize) -> (Shared<u8>, Shared<F>) {
        match self {
            Self::Replicated(binary, arithmetic) => {
                let mut bits = binary.party.random::<u8>(count * width.div_ceil(8));
                bits.clear_spare_bits(width);
                let sums = bits.map(|part| part.chunks(width.div_ceil(8)).map(F::reduce).collect());
                (bits, arithmetic.adopt(sums))
            }
            Self::Additive(additive) => additive.random_integers(count, width),
        }
    }

    /// `count` random bits as scalars. No product may be under way meanwhile.
    pub async fn random_bits(&self, count: usize) -> Result<Shared<F>> {
        match self {
            Self::Replicated(binary, arithmetic) => {
                DaBits { binary, arithmetic }.random_bits(count).await
            }
            Self::Additive(additive) => Ok(additive.dabits(count).await?.1),
        }
    }

    /// The same, after the same bits packed. Those may go on past them.
    pub async fn dabits(&self, count: usize) -> Result<(Shared<u8>, Shared<F>)> {
        match self {
            Self::Replicated(binary, arithmetic) => DaBits { binary, arithmetic }.make(count).await,
            Self::Additive(additive) => additive.dabits(count).await,
        }
    }

    pub async fn multiply(&self, x: Shared<F>, y: Shared<F>) -> Result<Shared<F>> {
        match self {
            Self::Replicated(_, arithmetic) => arithmetic.multiply(x, y).await,
            Self::Additive(additive) => additive.multiply(x, y).await,
        }
    }

    /// The token, if no product is unverified.
    pub fn verified(&self) -> Option<Verified> {
        match self {
            Self::Replicated(binary, arithmetic) => Verified::now(binary, arithmetic),
            Self::Additive(additive) => Some(Verified::with_macs(&additive.bits)),
        }
    }

    /// Verifies every product so far. None may be under way.
    pub async fn verify(&self) -> Result<Verified> {
        match self {
            Self::Replicated(binary, arithmetic) => Verified::make(binary, arithmetic).await,
            Self::Additive(additive) => Ok(Verified::with_macs(&additive.bits)),
        }
    }

    pub async fn open(&self, x: Shared<F>, permit: &dyn Permit) -> Result<Vec<F>> {
        match self {
            Self::Replicated(_, arithmetic) => arithmetic.open(x, permit).await,
            Self::Additive(additive) => additive.macs.open(x, permit).await,
        }
    }

    /// A mask for `len` scalars from `owner`.
    pub async fn input_mask(&self, owner: usize, len: usize) -> Result<InputMask<F>> {
        match self {
            Self::Replicated(binary, arithmetic) => {
                let mask = binary.party.input_mask(owner, len).await?;
                Ok(InputMask {
                    shared: arithmetic.adopt(mask.shared),
                    ..mask
                })
            }
            Self::Additive(additive) => additive.macs.input_mask(owner, additive.random(len)).await,
        }
    }

    /// `x` as it leaves the engine. From Shamir's sharing that takes one opening.
    pub async fn for_export(&self, x: Shared<F>, verified: &Verified) -> Result<Shared<F>> {
        match self {
            Self::Replicated(_, arithmetic) => arithmetic.replicate(x, verified).await,
            Self::Additive(_) => Ok(x),
        }
    }

    /// Opens such an `x` to `receiver` alone.
    pub async fn open_to(
        &self,
        receiver: usize,
        x: Shared<F>,
        accepted: &Accepted,
    ) -> Result<Option<Part<F>>> {
        match self {
            Self::Replicated(binary, _) => binary.party.open_to(receiver, x, accepted).await,
            Self::Additive(additive) => additive.macs.open_to(receiver, x, accepted).await,
        }
    }
}
