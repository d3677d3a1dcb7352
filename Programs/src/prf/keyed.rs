//! The PRFs of Grassi and others in the clear, with the key prepared once, to time them as that paper's Table 3 does.

use aes::cipher::{BlockCipherEncrypt, KeyInit};
use itertools::Itertools;
use quorate_algebra::{Field, Field127, scalars};
use quorate_circuits::lowmc::LowMc;

use super::reference::{elements, naor_reingold};
use super::{Design, Prf, mimc};

/// From 128 bits of input to the output, filled with zeros.
pub type Keyed = Box<dyn Fn(u128) -> [u8; 32]>;

impl Prf {
    /// The PRF under `key`, if it is one of that table. It does not take constant time.
    pub fn keyed_in_clear(self, key: &[Vec<u8>]) -> Option<Keyed> {
        let element = |input: u128| Field127::reduce(&input.to_le_bytes());
        Some(match self.design {
            _ if self.length.is_some() => return None,
            Design::Aes => {
                let cipher = aes::Aes128::new(&aes::Block::from_fn(|place| key[0][15 - place]));
                Box::new(move |input| {
                    let mut block = input.to_be_bytes().into();
                    cipher.encrypt_block(&mut block);
                    filled(&u128::from_be_bytes(block.into()).to_le_bytes())
                })
            }
            Design::LowMc(_) => {
                let encrypt = LowMc::measured().in_clear(&key[0]);
                Box::new(move |input| filled(&encrypt(&input.to_le_bytes())))
            }
            Design::NaorReingold { .. } => {
                let key = elements::<scalars::P256>(key);
                Box::new(move |input| {
                    let bits = (0..128)
                        .map(|place| [Field::ZERO, Field::ONE][(input >> place) as usize & 1]);
                    filled(&naor_reingold(&key, &bits.collect_vec()).to_integer())
                })
            }
            Design::Mimc { .. } => {
                let key = Field127::reduce(&key[0]);
                let round_keys = mimc::CONSTANTS
                    .iter()
                    .map(|constant| key + Field127::reduce(&constant.to_bytes_le()))
                    .collect_vec();
                Box::new(move |input| {
                    let last = round_keys.iter().fold(element(input), |state, &key| {
                        let sum = state + key;
                        sum * sum * sum
                    });
                    filled(&(last + key).to_integer())
                })
            }
            Design::LegendreBit | Design::Legendre(1) => {
                let keys = elements::<Field127>(key);
                let half = Field::invert(Field127::small(2));
                Box::new(move |input| {
                    let x = element(input);
                    let doubled = keys.iter().rfold(Field127::ZERO, |sum, &key| {
                        sum + sum + (x + key).symbol() + Field127::ONE
                    });
                    filled(&(doubled * half).to_integer())
                })
            }
            Design::Legendre(_) | Design::Cipher(_) => return None,
        })
    }

    /// Whether `output` is what the reference gives for the `key` and the `input` of a [`Keyed`].
    pub fn is_keyed_output(self, key: &[Vec<u8>], input: u128, output: [u8; 32]) -> bool {
        let input: Vec<Vec<u8>> = match self.design {
            Design::NaorReingold { .. } => (0..128)
                .map(|place| vec![(input >> place) as u8 & 1])
                .collect(),
            _ => vec![input.to_le_bytes().into()],
        };
        filled(&self.evaluate_in_clear(key, &input)[0]) == output
    }
}

fn filled(bytes: &[u8]) -> [u8; 32] {
    let mut output = [0; 32];
    output[..bytes.len()].copy_from_slice(bytes);
    output
}
