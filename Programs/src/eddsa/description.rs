//! `run eddsa` and `run rescue-eddsa`, and the parameters that give a context wherever one signs or verifies.

use quorate_dsl::{
    ArgumentError, Arguments, BlockCount, Description, Form, Named, Parameter, Program, Workload,
    clear,
};

use super::reference::sign_in_clear_with;
use super::{KeyType, MAX_PURE_MESSAGE, Seed, generate, keygen, public_key_of_seed, sign_with};
use crate::Protocol;
use crate::rescue::{self, Rescue};

/// What is signed where no file is given.
pub const SAMPLE_MESSAGE: &[u8] = b"Quorate";

const FILE: Parameter = Parameter {
    name: "file",
    form: Form::File,
    help: "The file to sign [default: the seven bytes \"Quorate\"]",
};
const SCHEME: Parameter = Parameter {
    name: "scheme",
    form: Form::Text,
    help: "The scheme: ed25519, ed25519ctx, ed25519ph, ed25519-paper, ed448, ed448ph, ed448-paper, or rescue- and one of \
           ed25519, ed25519ph, ed448, ed448ph [default: the key's pure one]",
};
const CONTEXT: Parameter = Parameter {
    name: "context",
    form: Form::Text,
    help: "The context, as text of up to 255 bytes",
};
const CONTEXT_HEX: Parameter = Parameter {
    name: "context-hex",
    form: Form::Text,
    help: "The context, in hex",
};
const CONTEXT_LENGTH: Parameter = Parameter {
    name: "context-length",
    form: Form::Number,
    help: "A context of so many bytes, each the letter c, for measurements",
};

const MESSAGE_LENGTH: Parameter = Parameter {
    name: "message-length",
    form: Form::Number,
    help: "In place of FILE, a message of so many bytes, each the letter m",
};

/// The parameters that [`read_context`] reads.
pub const CONTEXT_PARAMETERS: &[Parameter] = &[CONTEXT, CONTEXT_HEX, CONTEXT_LENGTH];

/// `run eddsa`.
pub const EDDSA: Description = Description {
    name: "eddsa",
    about: "Sign with EdDSA, byte for byte as RFC 8032",
    parameters: &[
        FILE,
        SCHEME,
        CONTEXT,
        CONTEXT_HEX,
        CONTEXT_LENGTH,
        MESSAGE_LENGTH,
        Protocol::PARAMETER,
    ],
    workload: |arguments| workload(arguments, KeyType::Ed25519),
};

/// `run rescue-eddsa`.
pub const RESCUE_EDDSA: Description = Description {
    name: "rescue-eddsa",
    about: "Sign with EdDSA, with the nonce from Rescue",
    parameters: &[
        FILE,
        SCHEME,
        CONTEXT,
        CONTEXT_HEX,
        CONTEXT_LENGTH,
        MESSAGE_LENGTH,
        Protocol::PARAMETER,
        rescue::WIDTH,
        rescue::ROUNDS,
    ],
    workload: |arguments| workload(arguments, KeyType::RescueEd25519),
};

/// The context that `arguments` give, if any.
pub fn read_context(arguments: &Arguments) -> Result<Option<Vec<u8>>, ArgumentError> {
    let from_hex = |text: String| {
        let digits = text
            .trim()
            .to_lowercase()
            .replace(|letter: char| letter.is_whitespace() || letter == ':', "");
        hex::decode(digits.strip_prefix("0x").unwrap_or(&digits))
            .map_err(|_| CONTEXT_HEX.refuse("expected pairs of hex digits"))
    };
    let text = arguments.bytes(CONTEXT).map(Vec::from);
    let hex = arguments.get(CONTEXT_HEX)?.map(from_hex).transpose()?;
    let len = arguments.get::<u8>(CONTEXT_LENGTH)?.map(usize::from);
    if text.is_some() && hex.is_some() {
        return Err(CONTEXT_HEX.refuse("it cannot be used with --context"));
    }
    let context = text.or(hex).or(len.map(|len| vec![b'c'; len]));
    if len.is_some() && len != context.as_ref().map(Vec::len) {
        return Err(CONTEXT_LENGTH.refuse("the context that is given has another length"));
    }
    Ok(context)
}

fn workload(arguments: &mut Arguments, default: KeyType) -> Result<Workload, ArgumentError> {
    let context = read_context(arguments)?.unwrap_or_default();
    let scheme = arguments.get_or(SCHEME, default.pure_scheme())?;
    if scheme.key_type().is_rescue() != default.is_rescue() {
        let other = if default.is_rescue() {
            EDDSA.name
        } else {
            RESCUE_EDDSA.name
        };
        return Err(SCHEME.refuse(format!("{scheme} belongs to the program {other}")));
    }
    scheme
        .check_context(&context)
        .map_err(|error| CONTEXT.refuse(error))?;
    arguments.set(CONTEXT_LENGTH.name, context.len().to_string());
    let len = arguments.get::<usize>(MESSAGE_LENGTH)?;
    let message = match (arguments.file(|file| scheme.read_message(file))?, len) {
        (Some(message), None) => Ok(message.to_vec()),
        (None, None) => scheme.read_message(SAMPLE_MESSAGE),
        (None, Some(len @ ..=MAX_PURE_MESSAGE)) => scheme.read_message(&vec![b'm'; len][..]),
        _ => {
            return Err(
                MESSAGE_LENGTH.refuse("it is at most 1 MiB, and cannot be used with a file")
            );
        }
    };
    let message = message.expect("bytes can be read");
    let mut shape = scheme
        .shape(&context, &message)
        .map_err(|error| arguments.refuse_file(error))?;

    let key_type = scheme.key_type();
    let curve = key_type.curve();
    let protocol = Protocol::read(arguments)?;
    let rescue = key_type
        .is_rescue()
        .then(|| Rescue::read(curve, protocol, arguments));
    let (rescue, warning) = rescue.transpose()?.unzip();
    if let Some(rescue) = &rescue {
        shape.blocks =
            BlockCount::exactly(rescue::blocks(curve, rescue.width(), &context, &message));
    }
    let keygen = Program::record(curve, |program| {
        generate(program, key_type, rescue.clone(), false);
    });
    let graph = Program::record(curve, |program| {
        if protocol == Protocol::Paper {
            program.prefer_dabits();
        }
        sign_with(program, shape, rescue.clone());
    });
    let reference = move |inputs: &Named| {
        vec![sign_in_clear_with(
            scheme,
            rescue.as_ref(),
            &inputs.all("key"),
            &inputs["context"],
            &inputs["message"],
        )]
    };
    Ok(Workload {
        keygen: vec![(keygen, 1)],
        warning: warning.flatten(),
        hint: scheme.hint(&message),
        fields: Box::new(move |number| {
            [
                ("context", context.clone()),
                ("message", varied(&message, number)),
            ]
            .into()
        }),
        ..Workload::new(graph, reference)
    })
}

/// Key generation itself. The seed is one more secret output, from which the others are computed again in the clear.
pub(crate) fn generation(key_type: KeyType) -> Workload {
    let graph = Program::record(key_type.curve(), |program| {
        match generate(program, key_type, key_type.rescue(), false) {
            Seed::Bits(bits) => program.output(&bits),
            Seed::Scalar(scalar) => program.output(&scalar),
        }
    });
    let import = keygen(key_type, true);
    Workload::randomized(graph, move |_, outputs| {
        let (key, seed) = outputs.split_at(outputs.len() - 1);
        let mut seed = seed.concat();
        seed.resize(key_type.seed_len(), 0);
        (key_type.is_rescue() || key[0] == public_key_of_seed(key_type, &seed))
            && clear::run(&import, &[seed], &[b""; 0]).is_ok_and(|expected| expected == key)
    })
}

/// `message`, with the `number` of a request added to its first bytes by XOR.
pub fn varied(message: &[u8], number: usize) -> Vec<u8> {
    let mut message = message.to_vec();
    for (byte, change) in message.iter_mut().zip(number.to_le_bytes()) {
        *byte ^= change;
    }
    message
}
