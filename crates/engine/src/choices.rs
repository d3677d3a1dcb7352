//! The choices that leave a program's result unchanged. Each variant is a value of a flag, and its comment is the help.

use std::ops::RangeInclusive;

use quorate_circuits::Goal;
use serde::{Deserialize, Serialize};
use strum::{EnumMessage, IntoStaticStr, VariantArray};

/// The statistical security that can be asked for, in bits.
pub(crate) const SEC: RangeInclusive<u32> = 40..=128;

/// Where the preprocessing of garbled circuits comes from.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    IntoStaticStr,
    VariantArray,
    EnumMessage,
)]
#[strum(serialize_all = "lowercase")]
pub enum Route {
    /// From replicated sharing, with a qualified set as garblers
    #[default]
    Majority,
    /// From oblivious transfer, as in the paper; the only route without an honest majority
    Ot,
}

/// How ANDs on replicated shares are verified.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    IntoStaticStr,
    VariantArray,
    EnumMessage,
)]
#[strum(serialize_all = "lowercase")]
pub enum Verification {
    /// A triple from cut-and-choose for each: few rounds, and ten bits or more for an AND
    Triples,
    /// One distributed zero-knowledge proof for all: more rounds, and one bit for an AND
    Proof,
}

/// How scalars are shared while a program runs. Bits and stored keys are always replicated.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    IntoStaticStr,
    VariantArray,
    EnumMessage,
)]
#[strum(serialize_all = "lowercase")]
pub enum Sharing {
    /// One additive component for each maximal unqualified set
    #[default]
    Replicated,
    /// One point of a polynomial; it needs a threshold
    Shamir,
}

/// How values pass between bits and scalars.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    IntoStaticStr,
    VariantArray,
    EnumMessage,
)]
#[strum(serialize_all = "lowercase")]
pub enum Conversion {
    /// Under a random integer that is shared in both domains: one addition and one opening
    #[strum(to_string = "edabit", serialize = "edabits")]
    EdaBits,
    /// Under random bits that are each shared in both domains, as Bonte, Smart and Tanguy do
    #[strum(to_string = "dabit", serialize = "dabits")]
    DaBits,
}

/// A plan's choices, with nothing left open.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Choices {
    pub sec: usize,
    pub route: Route,
    pub verification: Verification,
    pub sharing: Sharing,
    pub conversion: Conversion,
    pub goal: Goal,
    /// Whether the program's circuits are so shallow that the rounds of a check would outnumber theirs.
    pub shallow: bool,
}
