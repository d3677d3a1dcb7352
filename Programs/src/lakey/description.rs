//! `run lakey`, and `run keygen` for a master key.

use quorate_algebra::Curve;
use quorate_dsl::graph::Kind;
use quorate_dsl::{
    ArgumentError, Arguments, Description, Form, Named, Parameter, Program, Value, Workload, clear,
};

use super::reference::derive_from;
use super::{CHECK_CURVE, Instance, derive_in_clear, digest, master_key, random_entry};
use crate::Protocol;
use crate::ecdsa::{self, Signature};
use crate::eddsa::SAMPLE_MESSAGE;
use crate::wallet::read_message;

const CURVE: Curve = Curve::Secp256k1;
const MOST_DIMENSION: usize = 4096;

const INSTANCE: Parameter = Parameter {
    name: "instance",
    form: Form::Text,
    help: "reg12, reg32, opt12, opt32, asec12, asec32, fsec12, fsec32, or reg32-1280 [default: reg12]",
};
const DIMENSION: Parameter = Parameter {
    name: "dimension",
    form: Form::Number,
    help: "The entries in a row of the key, up to 4096 [default: the instance's]",
};
const SIGN: Parameter = Parameter {
    name: "sign",
    form: Form::Switch,
    help: "Then sign with the derived key, in ECDSA on secp256k1",
};
const FILE: Parameter = Parameter {
    name: "file",
    form: Form::File,
    help: "With --sign, the file to sign, of up to 1 MiB [default: the seven bytes \"Quorate\"]",
};

/// `run lakey`: the PRF up to verified shares, as the paper measures it, or on to a signature.
pub const LAKEY: Description = Description {
    name: "lakey",
    about: "Derive a key from a LaKey master key",
    parameters: &[INSTANCE, DIMENSION, Protocol::PARAMETER, SIGN, FILE],
    workload,
};

fn workload(arguments: &mut Arguments) -> Result<Workload, ArgumentError> {
    let instance = arguments.get_or(INSTANCE, Instance::REG12)?;
    let instance = instance.with_dimension(arguments.get_within(
        DIMENSION,
        instance.dimension,
        1..=MOST_DIMENSION,
    )?);
    let protocol = Protocol::read(arguments)?;
    let message = message(arguments)?;

    let graph = Program::record(CURVE, |program| {
        let identity = program.field().named("identity");
        let key = match protocol {
            Protocol::Best => instance.scalar(identity),
            Protocol::Paper => program.span("derivation", || instance.scalar_by_paper(identity)),
        };
        if message.is_none() {
            return program.output(&key.named("secret"));
        }
        let public_key = program.span("public key", || key.reveal_times_generator());
        program.output(&public_key.named("public key"));
        program.output(
            &ecdsa::sign(key, public_key, program.field().named("message")).named("signature"),
        );
    });
    let entries = instance.key_rows() * instance.dimension;
    let (keygen, kinds) = match protocol {
        Protocol::Best => (master_key(instance), instance.secrets()),
        Protocol::Paper => (
            vec![(random_entry(instance), entries)],
            vec![Kind::Scalars(entries)],
        ),
    };
    let derived = move |inputs: &Named| {
        derive_from(
            instance,
            CURVE,
            &kinds,
            &inputs.all("master key"),
            &inputs["identity"],
        )
    };

    let judged = match message {
        None => Workload {
            show: Box::new(crate::show_integer),
            ..Workload::new(graph, move |inputs| vec![derived(inputs)])
        },
        Some(_) => Workload::randomized(graph, move |inputs, outputs| {
            let verify = |signature: Signature| {
                signature
                    .verify_file(CURVE, &outputs[0], &inputs["message"][..])
                    .ok()
            };
            CURVE.generator_times(&derived(inputs)).as_ref() == Some(&outputs[0])
                && Signature::from_bytes(&outputs[1]).and_then(verify) == Some(true)
        }),
    };
    Ok(Workload {
        keygen,
        fields: Box::new(move |number| {
            let identity = ("identity", format!("user-{number}").into_bytes());
            [identity]
                .into_iter()
                .chain(message.clone().map(|message| ("message", message)))
                .collect()
        }),
        warning: instance
            .weakness()
            .map(|weakness| format!("{instance} is for measurement only, because {weakness}")),
        ..judged
    })
}

/// What to sign, if anything.
fn message(arguments: &mut Arguments) -> Result<Option<Vec<u8>>, ArgumentError> {
    let signs = arguments.get_or(SIGN, false)?;
    match read_message(arguments)? {
        Some(_) if !signs => Err(arguments.refuse_file("a file is only for --sign")),
        file => Ok(signs.then(|| file.unwrap_or(SAMPLE_MESSAGE.into()))),
    }
}

/// The making of a master key, with the two parts of its check value.
pub(crate) fn generation() -> Workload {
    let instance = Instance::REG12;
    let graph = Program::record(CHECK_CURVE, |program| {
        let key = program.random_words(instance.dimension);
        program.span("check value", || {
            let scalar = instance.rounded_rows(key, program.literal(b"")).to_scalar();
            program.output(&scalar.reveal_times_generator());
            program.output(&instance.digest(key).reveal());
        });
        program.output(&key);
    });
    let digest = digest(instance);
    Workload::randomized(graph, move |_, outputs| {
        let key = &outputs[2..];
        CHECK_CURVE
            .generator_times(&derive_in_clear(instance, CHECK_CURVE, key, b""))
            .as_ref()
            == Some(&outputs[0])
            && clear::run(&digest, key, &[b""; 0]).is_ok_and(|digest| digest == outputs[1..2])
    })
}
