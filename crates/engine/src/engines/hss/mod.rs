//! Garbled circuits among any number of parties, after Hazay, Scholl and Soria-Vazquez, *Low Cost
//! Constant Round MPC Combining BMR and Oblivious Transfer*.
//!
//! Each wire has a secret *mask*, and evaluation shows only its value plus its mask. Each *garbler* has
//! a secret *offset* and two labels for the wire that differ by it. All that garbling needs of the masks
//! is additive shares of each offset times some of them, and there are two routes to those.
//!
//! Secrets enter and leave under masks that are shared as the program's other bits are. So the rest of a program stays
//! with its sharing, and no party supplies an input of its own.
//!
//! | module | its job |
//! |---|---|
//! | `fuse`, `garbled`, `steps` | joining a program's circuits, who garbles them in what memory, and their steps in a plan |
//! | `garble`, `evaluate` | the garbled rows, and the online phase |
//! | `two_parties` | the same between two parties, with half-gates |
//! | `majority` | masks from replicated sharing; a qualified set garbles |
//! | `pairwise` | masks with pairwise MACs, as in the paper; one honest party is enough |
//! | `authenticated`, `ands`, `bridge` | what that route is made of |
//! | `trace`, `hash`, `block` | linear functions of a circuit, hashes from AES, and 128-bit strings |
//! | `cost`, `acts`, `cheats` | what all these send, where a party can deviate, and a deviation for each of their checks |

#[cfg(any(test, feature = "cheat"))]
mod acts;
mod ands;
mod authenticated;
mod block;
mod bridge;
#[cfg(test)]
mod cheats;
mod cost;
mod evaluate;
mod fuse;
mod garble;
mod garbled;
mod hash;
mod majority;
mod pairwise;
mod steps;
mod trace;
mod two_parties;

use std::ops::Range;

use quorate_circuits::bits;
use quorate_simd::Block;

pub(crate) use self::authenticated::Authenticator;
use self::garbled::Garbled;
pub(crate) use self::garbled::and_slabs;
pub(super) use self::steps::Garbler;
use crate::sharing::{BitRows, Peers, Products};

/// A circuit on one chunk of requests. In a vector of wires, each has an element for every request in turn.
#[derive(Clone, Copy)]
pub(crate) struct Instance<'a> {
    party: &'a Peers,
    circuit: &'a Garbled,
    lanes: usize,
}

impl Instance<'_> {
    fn ands(&self) -> usize {
        self.circuit.schedule.ands.len() * self.lanes
    }

    /// The value of each input wire, from a row of bits for each request.
    fn masked_inputs(&self, args: &[BitRows]) -> Vec<u8> {
        let wires = itertools::iproduct!(&self.circuit.schedule.inputs, 0..self.lanes);
        wires
            .map(|(&(_, arg, index), lane)| bits::get(args[arg].row(0, lane), index))
            .collect()
    }

    /// Our place among the garblers.
    fn column(&self) -> Option<usize> {
        self.circuit
            .garblers
            .iter()
            .position(|&garbler| garbler == self.party.me)
    }
}

/// The masks of all the wires of an instance.
pub(crate) trait Masks {
    /// Our offset, if we garble. Its lowest bit is set.
    fn offset(&self) -> Block;

    /// For these ANDs, with masks `u` and `v` on the operands and `w` on the result, our additive shares
    /// of an offset times `u`, times `v` and times `u·v + w`. There is one part for each garbler's offset.
    fn scaled(&self, ands: Range<usize>) -> Products<Block>;
}
