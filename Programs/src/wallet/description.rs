//! `run ecdsa` and `run bip340`.

use std::io::Read;

use quorate_algebra::Curve;
use quorate_dsl::{ArgumentError, Arguments, Description, Form, Parameter, Workload};

use super::{Scheme, keygen, sign};
use crate::blocks::choose;
use crate::eddsa::{MAX_PURE_MESSAGE, SAMPLE_MESSAGE, varied};
use crate::{bip340, ecdsa};

const FILE: Parameter = Parameter {
    name: "file",
    form: Form::File,
    help: "The file to sign, of up to 1 MiB [default: the seven bytes \"Quorate\"]",
};
const CURVE: Parameter = Parameter {
    name: "curve",
    form: Form::Text,
    help: "secp256k1 or p256 [default: secp256k1]",
};
const SCHEME: Parameter = Parameter {
    name: "scheme",
    form: Form::Text,
    help: "bip340, or taproot for the key that BIP-86 tweaks [default: bip340]",
};

/// `run ecdsa`.
pub const ECDSA: Description = Description {
    name: "ecdsa",
    about: "Sign with ECDSA over SHA-256",
    parameters: &[FILE, CURVE],
    workload: |arguments| {
        let curve = choose(
            arguments,
            CURVE,
            &[("secp256k1", Curve::Secp256k1), ("p256", Curve::P256)],
        )?;
        workload(arguments, curve, Scheme::Ecdsa)
    },
};

/// `run bip340`.
pub const BIP340: Description = Description {
    name: "bip340",
    about: "Sign with BIP-340's Schnorr signatures",
    parameters: &[FILE, SCHEME],
    workload: |arguments| {
        let scheme = choose(
            arguments,
            SCHEME,
            &[("bip340", Scheme::Bip340), ("taproot", Scheme::Taproot)],
        )?;
        workload(arguments, Curve::Secp256k1, scheme)
    },
};

fn workload(
    arguments: &mut Arguments,
    curve: Curve,
    scheme: Scheme,
) -> Result<Workload, ArgumentError> {
    let message = read_message(arguments)?.unwrap_or(SAMPLE_MESSAGE.into());
    let judged = Workload::randomized(sign(curve, scheme), move |inputs, outputs| {
        let is_valid = || {
            let public_key = curve.generator_times(&inputs["key"])?;
            let message = &inputs["message"][..];
            match scheme {
                Scheme::Bip340 => Some(bip340::verify(&public_key[1..], message, &outputs[0])),
                Scheme::Taproot => Some(bip340::verify(
                    &bip340::output_key(&public_key)?[1..],
                    message,
                    &outputs[0],
                )),
                _ => ecdsa::Signature::from_bytes(&outputs[0])?
                    .verify_file(curve, &public_key, message)
                    .ok(),
            }
        };
        is_valid() == Some(true)
    });
    Ok(Workload {
        keygen: vec![(keygen(curve, false), 1)],
        fields: Box::new(move |number| {
            [("tweak", vec![0]), ("message", varied(&message, number))].into()
        }),
        ..judged
    })
}

/// The FILE that a measurement signs, if one is given.
pub(crate) fn read_message(arguments: &mut Arguments) -> Result<Option<Vec<u8>>, ArgumentError> {
    let file = arguments.file(|file| {
        let mut bytes = Vec::new();
        file.take(MAX_PURE_MESSAGE as u64 + 1)
            .read_to_end(&mut bytes)
            .map(|_| bytes)
    })?;
    match file.map(Vec::from) {
        Some(bytes) if bytes.len() > MAX_PURE_MESSAGE => {
            Err(arguments.refuse_file("a measurement signs at most 1 MiB"))
        }
        file => Ok(file),
    }
}
