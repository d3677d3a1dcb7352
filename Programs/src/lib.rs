//! The protocols. Each is a function in the DSL that every back end runs, beside a plain reference that computes the
//! same result from a whole key. A [`Description`] offers a protocol on the command line.

pub mod bip340;
mod blocks;
pub mod circuit;
pub mod ecdsa;
pub mod eddsa;
mod hash;
pub mod hd;
pub mod lakey;
pub mod prf;
mod protocol;
pub mod rescue;
pub mod wallet;

use quorate_dsl::Description;

pub use blocks::CURVES;
pub use hash::sha512;
pub use protocol::Protocol;

/// The programs that a command line offers. A sweep that names none runs the first.
#[derive(Clone, Default, derive_more::Deref)]
pub struct Registry(Vec<Description>);

impl Registry {
    /// Quorate's own programs.
    pub fn standard() -> Self {
        let mut programs = vec![
            eddsa::EDDSA,
            eddsa::RESCUE_EDDSA,
            lakey::LAKEY,
            circuit::CIRCUIT,
        ];
        programs.extend([wallet::ECDSA, wallet::BIP340, hd::HD]);
        programs.extend(prf::PRFS);
        programs.extend(blocks::BLOCKS);
        Self(programs)
    }

    /// The same with one more program, which replaces any of its name.
    pub fn with(mut self, program: Description) -> Self {
        self.0.retain(|other| other.name != program.name);
        self.0.push(program);
        self
    }
}

/// Shows a little-endian output as an integer in hex.
fn show_integer(_place: usize, value: &[u8]) -> String {
    quorate_circuits::bits::to_hex(value, 8 * value.len())
}

/// From big-endian to little-endian, or back.
fn reversed(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().rev().copied().collect()
}
