//! A key or an input in hex, as a published vector writes it.

use itertools::Itertools;
use num_bigint::BigUint;
use quorate_algebra::Curve;
use quorate_dsl::graph::Kind;
use quorate_dsl::{Graph, Program};

use super::{Design, Prf};

impl Prf {
    pub(super) fn read_key(self, text: &str) -> Result<Vec<Vec<u8>>, String> {
        read(self.curve(), &self.secrets()[0], text)
    }

    /// The bits of Naor and Reingold's input are one string, whose first bit is the highest of its first byte.
    pub(super) fn read_input(self, text: &str) -> Result<Vec<Vec<u8>>, String> {
        let [_, kinds] = self.secrets();
        if !matches!(self.design, Design::NaorReingold { .. }) {
            return read(self.curve(), &kinds, text);
        }
        let string =
            BigUint::from_bytes_le(&read(self.curve(), &[Kind::Bits(kinds.len())], text)?[0]);
        let places = (0..kinds.len() as u64).rev();
        Ok(places
            .map(|place| padded(&string.bit(place).into(), self.curve().scalar_bytes()))
            .collect())
    }

    /// Outputs: the `key`, shared.
    pub(super) fn share(self, key: &[Vec<u8>]) -> Graph {
        Program::record(self.curve(), |program| {
            for (kind, value) in self.secrets()[0].iter().zip(key) {
                if let Kind::Bits(_) = kind {
                    // A back end would fold fixed bits into the circuits, and so measure less.
                    let (opened, mask) = program.constant_bits(value).open_masked();
                    program.output(&opened.bits().xor(&mask));
                } else {
                    program.output(&program.constant(BigUint::from_bytes_le(value)).to_scalar());
                }
            }
        })
    }
}

/// Values of `kinds`, which are all alike. They are big-endian, and either separated by commas or each of full width.
fn read(curve: Curve, kinds: &[Kind], text: &str) -> Result<Vec<Vec<u8>>, String> {
    let len = kinds[0].bytes(curve);
    let digits = |word: &str| {
        let bare = word.to_lowercase().replace("0x", "");
        bare.replace(|letter: char| letter.is_whitespace() || letter == ':', "")
            .into_bytes()
    };
    let mut words = text.split(',').map(digits).collect_vec();
    if words
        .iter()
        .any(|word| word.is_empty() || !word.iter().all(u8::is_ascii_hexdigit))
    {
        return Err("expected hex digits".into());
    } else if let [all] = &words[..]
        && all.len() == 2 * len * kinds.len()
    {
        words = all.chunks(2 * len).map(Vec::from).collect();
    } else if let Kind::Bits(bits) = kinds[0] {
        return Err(format!(
            "it has {bits} bits, which are {} hex digits",
            2 * len
        ));
    } else if words.len() != kinds.len() {
        return Err(format!(
            "it has {} elements, and not {}; separate them by commas",
            kinds.len(),
            words.len()
        ));
    }
    let value = |word: &Vec<u8>| {
        let value = BigUint::parse_bytes(word, 16).unwrap_or_default();
        if kinds[0] == Kind::Scalars(1) && value >= curve.order() {
            return Err(format!(
                "an element is below the modulus, {:x}",
                curve.order()
            ));
        }
        Ok(padded(&value, len))
    };
    words.iter().map(value).collect()
}

fn padded(value: &BigUint, len: usize) -> Vec<u8> {
    let mut bytes = value.to_bytes_le();
    bytes.resize(len, 0);
    bytes
}
