//! `run hd`.

use quorate_algebra::Curve;
use quorate_dsl::{ArgumentError, Arguments, Description, Form, Named, Parameter, Workload};

use super::path::HARDENED;
use super::{Path, SEED_BYTES, Shape, derive, derive_in_clear};
use crate::blocks::choose;
use crate::eddsa::{KeyType, public_key_of_seed};
use crate::reversed;

const PATH: Parameter = Parameter {
    name: "path",
    form: Form::Text,
    help: "The account, in hardened steps alone [default: m/44'/60'/0']",
};
const CURVE: Parameter = Parameter {
    name: "curve",
    form: Form::Text,
    help: "secp256k1, p256 or ed25519 [default: secp256k1]",
};

/// `run hd`: the joint part of a derivation.
pub const HD: Description = Description {
    name: "hd",
    about: "Derive a wallet's account from a shared seed, as BIP-32 and SLIP-10 do",
    parameters: &[PATH, CURVE],
    workload,
};

fn workload(arguments: &mut Arguments) -> Result<Workload, ArgumentError> {
    let curves = [
        ("secp256k1", Curve::Secp256k1),
        ("p256", Curve::P256),
        ("ed25519", Curve::Ed25519),
    ];
    let curve = choose(arguments, CURVE, &curves)?;
    let path = arguments.get_or(PATH, Path([44, 60, 0].map(|index| index + HARDENED).into()))?;
    if !path.is_hardened() {
        return Err(PATH.refuse(
            "a step that is not hardened takes no joint work, so give hardened steps alone",
        ));
    }
    let graph = derive(Shape::new(curve, *SEED_BYTES.end(), &path.account(false)));
    let judge = move |inputs: &Named, outputs: &[Vec<u8>]| {
        let index = |bytes: &Vec<u8>| u32::from_be_bytes(bytes.as_chunks().0[0]);
        let path = Path(inputs.all("index").into_iter().map(index).collect());
        let [key, _] = derive_in_clear(curve, &inputs["seed"], &path);
        match curve {
            Curve::Ed25519 => {
                outputs[0] == public_key_of_seed(KeyType::Ed25519, &key)
                    && outputs.last() == Some(&key)
            }
            _ => {
                curve.generator_times(&outputs[1]).as_ref() == Some(&outputs[0])
                    && outputs[1] == reversed(&key)
            }
        }
    };
    let fields = move |number: usize| {
        let mut path = path.clone();
        path.0
            .last_mut()
            .into_iter()
            .for_each(|index| *index = index.wrapping_add(number as u32) | HARDENED);
        path.account(false)
            .fields(|_| unreachable!("no step is public"))
    };
    Ok(Workload {
        fields: Box::new(fields),
        is_randomized: false,
        ..Workload::randomized(graph, judge)
    })
}
