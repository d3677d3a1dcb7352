//! The building blocks of the protocols, each as a program of its own, so that it can be measured. A request makes one.

use num_bigint::BigUint;
use quorate_algebra::Curve;
use quorate_dsl::{
    ArgumentError, Arguments, Bits, Description, Form, Parameter, Program, Scalar, Workload,
};

use crate::eddsa::{self, KeyType};
use crate::lakey;

const CURVE: Parameter = Parameter {
    name: "curve",
    form: Form::Text,
    help: "The curve whose order is the modulus: ed25519, ed448, secp256k1, p256, or field127 for 2^127 + 45 [default: ed25519]",
};
const LENGTH: Parameter = Parameter {
    name: "length",
    form: Form::Number,
    help: "The random bits in each component of an edaBit, up to 1024 [default: 512]",
};
const TYPE: Parameter = Parameter {
    name: "type",
    form: Form::Text,
    help: "ed25519, ed448, rescue-ed25519, rescue-ed448 or lakey [default: ed25519]",
};

/// The fields of scalars, by their names on the command line.
pub const CURVES: [(&str, Curve); 5] = [
    ("ed25519", Curve::Ed25519),
    ("ed448", Curve::Ed448),
    ("secp256k1", Curve::Secp256k1),
    ("p256", Curve::P256),
    ("field127", Curve::Field127),
];
/// `None` is a master key.
const TYPES: [(&str, Option<KeyType>); 5] = [
    ("ed25519", Some(KeyType::Ed25519)),
    ("ed448", Some(KeyType::Ed448)),
    ("rescue-ed25519", Some(KeyType::RescueEd25519)),
    ("rescue-ed448", Some(KeyType::RescueEd448)),
    ("lakey", None),
];

pub(crate) const BLOCKS: [Description; 5] = [
    Description {
        name: "dabits",
        about: "Make a random bit that is shared both as a bit and as a scalar",
        parameters: &[CURVE],
        workload: |arguments| in_both_domains(arguments, "dabits", |program| program.dabit()),
    },
    Description {
        name: "edabits",
        about: "Make a random integer that is shared both as bits and as a scalar",
        parameters: &[CURVE, LENGTH],
        workload: |arguments| {
            let len = arguments.get_within(LENGTH, 512, 1..=1024)?;
            in_both_domains(arguments, "edabits", |program| program.edabit(len))
        },
    },
    Description {
        name: "random-bits",
        about: "Make a shared random bit, as a scalar",
        parameters: &[CURVE],
        workload: random_bit,
    },
    Description {
        name: "triples",
        about: "Make two shared random scalars and their verified product",
        parameters: &[CURVE],
        workload: triple,
    },
    Description {
        name: "keygen",
        about: "Make a shared key, as `keygen` does",
        parameters: &[TYPE],
        workload: |arguments| {
            Ok(choose(arguments, TYPE, &TYPES)?.map_or_else(lakey::generation, eddsa::generation))
        },
    },
];

/// The one of `choices` that the argument names, or else the first.
pub(crate) fn choose<T: Copy>(
    arguments: &mut Arguments,
    parameter: Parameter,
    choices: &[(&str, T)],
) -> Result<T, ArgumentError> {
    let given: Option<String> = arguments.get(parameter)?;
    let is_given = |name: &str| {
        given
            .as_ref()
            .is_none_or(|given| given.eq_ignore_ascii_case(name))
    };
    let &(name, choice) = choices
        .iter()
        .find(|(name, _)| is_given(name))
        .ok_or_else(|| {
            let names = Vec::from_iter(choices.iter().map(|&(name, _)| name));
            parameter.refuse(format!("it is one of {}", names.join(", ")))
        })?;
    arguments.set(parameter.name, name);
    Ok(choice)
}

/// The secret outputs that `make` records, which are right if they satisfy the `relation` as integers, given the modulus.
fn correlation(
    arguments: &mut Arguments,
    span: &'static str,
    make: impl FnOnce(&Program),
    relation: fn(&[BigUint], &BigUint) -> bool,
) -> Result<Workload, ArgumentError> {
    let curve = choose(arguments, CURVE, &CURVES)?;
    let order = curve.order();
    let graph = Program::record(curve, |program| program.span(span, || make(program)));
    Ok(Workload {
        show: Box::new(crate::show_integer),
        ..Workload::randomized(graph, move |_, outputs| {
            let integers = outputs.iter().map(|output| BigUint::from_bytes_le(output));
            relation(&Vec::from_iter(integers), &order)
        })
    })
}

fn in_both_domains(
    arguments: &mut Arguments,
    span: &'static str,
    draw: impl for<'p> FnOnce(&'p Program) -> (Bits<'p>, Scalar<'p>),
) -> Result<Workload, ArgumentError> {
    let make = |program: &Program| {
        let (bits, scalar) = draw(program);
        program.output(&bits);
        program.output(&scalar);
    };
    correlation(arguments, span, make, |pair, order| {
        &pair[0] % order == pair[1]
    })
}

fn random_bit(arguments: &mut Arguments) -> Result<Workload, ArgumentError> {
    let make = |program: &Program| program.output(&program.random_bit());
    correlation(arguments, "random bits", make, |bit, _| bit[0].bits() <= 1)
}

fn triple(arguments: &mut Arguments) -> Result<Workload, ArgumentError> {
    let make = |program: &Program| {
        let a = program.random_scalar();
        let b = program.random_scalar();
        for value in [a, b, a * b] {
            program.output(&value);
        }
    };
    correlation(arguments, "products", make, |triple, order| {
        &triple[0] * &triple[1] % order == triple[2]
    })
}
