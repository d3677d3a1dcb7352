//! The one encoding of everything that parties agree on.
//!
//! A transcript is a label and a value, in postcard's stable wire format. That format writes fields in the order of
//! their declaration and a variant as its number, and no name of a type or field. So neither a rename nor a compiler
//! changes a transcript, and snapshot tests catch a change of order.

use serde::Serialize;

/// The hash of a transcript.
pub type Digest = [u8; 32];

/// The hash of `value`, under a `label` that no value of another type or meaning has.
pub fn digest(label: &str, value: &impl Serialize) -> Digest {
    let transcript = postcard::to_stdvec(&(label, value)).expect("a transcript is plain data");
    blake3::derive_key("quorate transcript 1", &transcript)
}
