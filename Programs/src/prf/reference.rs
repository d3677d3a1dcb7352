//! Each PRF on a whole key, as its definition has it. Nothing here takes constant time.

use aes::cipher::{BlockCipherEncrypt, KeyInit};
use quorate_algebra::{Field, Field127, P256, Point, scalars};
use quorate_circuits::lowmc::LowMc;
use sha2::{Digest, Sha256};

use super::{Design, Prf, mimc};

pub(super) fn elements<F: Field>(secrets: &[impl AsRef<[u8]>]) -> Vec<F> {
    secrets
        .iter()
        .map(|secret| F::reduce(secret.as_ref()))
        .collect()
}

impl Prf {
    /// The outputs of [`Prf::graph`].
    pub fn evaluate_in_clear(
        self,
        key: &[impl AsRef<[u8]>],
        input: &[impl AsRef<[u8]>],
    ) -> Vec<Vec<u8>> {
        vec![match self.design {
            Design::Cipher(cipher) => {
                let outputs =
                    cipher.evaluate::<scalars::Secp256k1>(&elements(key), &elements(input));
                return outputs.into_iter().map(Field::to_integer).collect();
            }
            Design::Aes => aes(key[0].as_ref(), input[0].as_ref()),
            Design::LowMc(_) => LowMc::measured().in_clear(key[0].as_ref())(input[0].as_ref()),
            Design::NaorReingold { .. } => {
                naor_reingold(&elements(key), &elements(input)).to_integer()
            }
            _ => self
                .chain_in_clear::<Field127>(&elements(key), &elements(input))
                .to_integer(),
        }]
    }

    fn chain_in_clear<F: Field>(self, key: &[F], input: &[F]) -> F {
        let block = |x: &[F]| {
            if matches!(self.design, Design::Mimc { .. }) {
                mimc(key[0], x[0])
            } else {
                legendre(key, x)
            }
        };
        let Some(length) = self.length else {
            return block(input);
        };
        let mut chain = F::small(length as u64);
        if self.design == Design::Legendre(2) {
            for &x in input {
                chain = block(&[chain, x]);
            }
            return chain;
        }
        for &x in input {
            chain = x + block(&[chain]);
        }
        block(&[chain])
    }
}

fn mimc<F: Field>(key: F, x: F) -> F {
    mimc::CONSTANTS.iter().fold(x, |state, constant| {
        let sum = state + key + F::reduce(&constant.to_bytes_le());
        sum * sum * sum
    }) + key
}

/// By Euler's criterion.
fn legendre<F: Field>(key: &[F], x: &[F]) -> F {
    let padded = [&x[1..], &[F::small(x.len() as u64)]].concat();
    let exponent = F::modulus() >> 1;
    let doubled = key.chunks(x.len()).rfold(F::ZERO, |sum, row| {
        let argument = row
            .iter()
            .zip(&padded)
            .fold(x[0], |sum, (&k, &x)| sum + k * x);
        sum + sum + argument.pow(&exponent) + F::ONE
    });
    doubled * F::reduce(&(exponent + 1u8).to_bytes_le())
}

pub(super) fn naor_reingold(key: &[scalars::P256], bits: &[scalars::P256]) -> scalars::P256 {
    let chosen = key[1..]
        .iter()
        .zip(bits)
        .filter(|&(_, &bit)| bit == Field::ONE);
    Field::reduce(&Sha256::digest(
        P256::generator_times(chosen.fold(key[0], |product, (&k, _)| product * k)).encode(),
    ))
}

/// The circuit's wires spell each block backwards.
fn aes(key: &[u8], block: &[u8]) -> Vec<u8> {
    let [key, mut block] = [key, block].map(|bytes| aes::Block::from_fn(|place| bytes[15 - place]));
    aes::Aes128::new(&key).encrypt_block(&mut block);
    block.into_iter().rev().collect()
}
