//! Quorate's whole command line with one more program: HMAC-SHA-512 (RFC 2104) under a key that no party sees.
//!
//!     cargo run --release -p hmac-example -- run hmac --length 100

use std::process::ExitCode;

use hmac::{Hmac, KeyInit, Mac};
use quorate::dsl::{
    ArgumentError, Arguments, Description, Form, Graph, Named, Parameter, Program, Value, Workload,
};
use quorate::programs::sha512;
use quorate::{Curve, Registry};
use sha2::Sha512;

const KEY_BYTES: usize = 64;
const BLOCK_BYTES: usize = 128;

/// This makes the flag `--length`, an axis for sweeps, and a field in reports.
const LENGTH: Parameter = Parameter {
    name: "length",
    form: Form::Number,
    help: "The bytes in a message, up to 255 [default: 32]",
};

const HMAC: Description = Description {
    name: "hmac",
    about: "Compute HMAC-SHA-512 under a shared key",
    parameters: &[LENGTH],
    workload,
};

/// The tag of a public message of `length` bytes.
fn hmac(length: usize) -> Graph {
    Program::record(Curve::Ed25519, |program| {
        let key = program.key_bits(8 * KEY_BYTES).named("key");
        let message = program.field().named("message").sized(length);

        let block = key.then(&program.zeros(8 * (BLOCK_BYTES - KEY_BYTES)));
        let padded = |byte| block.xor(&program.constant_bits(&[byte; BLOCK_BYTES]));
        let inner = program.span("inner hash", || sha512(&padded(0x36).then(&message.bits())));
        let outer = program.span("outer hash", || sha512(&padded(0x5c).then(&inner)));
        program.output(&outer.reveal().named("tag"));
    })
}

/// The same from the whole key. `run` compares every result with this.
fn reference(inputs: &Named) -> Vec<Vec<u8>> {
    let mac = Hmac::<Sha512>::new_from_slice(&inputs["key"]).expect("HMAC takes any key");
    let tag = mac.chain_update(&inputs["message"]).finalize();
    vec![tag.into_bytes().to_vec()]
}

fn workload(arguments: &mut Arguments) -> Result<Workload, ArgumentError> {
    let length = usize::from(arguments.get_or(LENGTH, 32u8)?);
    let message = move |request: usize| {
        request
            .to_le_bytes()
            .into_iter()
            .cycle()
            .take(length)
            .collect()
    };
    Ok(Workload {
        fields: Box::new(move |request| [("message", message(request))].into()),
        ..Workload::new(hmac(length), reference)
    })
}

fn main() -> ExitCode {
    quorate::main(Registry::standard().with(HMAC))
}
