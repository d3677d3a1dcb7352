//! Where a party can deviate in three-party garbling. Each deviation is noticed in its own round.

use super::chain::Chain;
use super::garbling::Layout;
use super::roles::Holders;
use crate::channel::Channel;
use crate::channel::probe::{Act, Caught};
use crate::sharing::Part;

/// A garbler makes these three parts of a garbling. A deviation is in the half that it sends, or in its hash.
pub const TABLES: Act = Act::cheat("tables", Caught::AtOnce);
pub const COMMITMENTS: Act = Act::cheat("commitments", Caught::AtOnce);
pub const DECODING: Act = Act::cheat("decoding bits", Caught::AtOnce);
/// It sends the true labels of other bits, of a component that the evaluator holds too.
pub const OWN_INPUTS: Act = Act::cheat("own inputs", Caught::AtOnce);
/// The same for bits that the other garbler knows too.
pub const COMMON_INPUTS: Act = Act::cheat("common inputs", Caught::AtOnce);
/// The evaluator claims other results.
pub const RESULTS: Act = Act::cheat("results", Caught::AtOnce);

pub fn twist_garblings(
    channel: &Channel,
    chain: &Chain,
    mut garbled: Vec<Vec<u8>>,
) -> Vec<Vec<u8>> {
    for bytes in &mut garbled {
        let layout = Layout::of(chain);
        for (act, range) in [
            (TABLES, layout.tables),
            (COMMITMENTS, layout.commitments),
            (DECODING, layout.decoding),
        ] {
            if !range.is_empty() {
                channel.twist(act, &mut bytes[range]);
            }
        }
    }
    garbled
}

pub fn twist_inputs(channel: &Channel, holders: Holders, mut bits: Vec<Part<u8>>) -> Vec<Part<u8>> {
    let act = if holders == Holders::Garblers {
        COMMON_INPUTS
    } else {
        OWN_INPUTS
    };
    for bits in bits.iter_mut().filter(|bits| !bits.is_empty()) {
        channel.twist(act, bits);
    }
    bits
}
