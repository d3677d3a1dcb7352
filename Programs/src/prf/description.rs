//! `run` for each PRF.

use quorate_dsl::{ArgumentError, Arguments, Description, Form, Named, Parameter, Workload};

use super::{Cipher, Design, Prf};
use crate::Protocol;
use crate::rescue::{MOST_ROUNDS, MOST_WIDTH, ROUNDS, WIDTH};

const VARIANT: Parameter = Parameter {
    name: "variant",
    form: Form::Text,
    help: "The variant [default: the first]",
};
const LENGTH: Parameter = Parameter {
    name: "length",
    form: Form::Number,
    help: "Extend it to inputs of so many elements",
};
const KEY: Parameter = Parameter {
    name: "key",
    form: Form::Text,
    help: "A published key in hex, with commas between any elements. It is no secret [default: a uniform one]",
};
const INPUT: Parameter = Parameter {
    name: "input",
    form: Form::Private,
    help: "The input of every request, in the same form [default: another for each]",
};

/// The PRFs.
pub const PRFS: [Description; 10] = [
    extensible(
        "mimc",
        "Evaluate MiMC; the variants are cube, basic and secp256k1",
    ),
    extensible(
        "legendre",
        "Evaluate the Legendre PRF; the variants are bit, field and pair",
    ),
    fixed(
        "naor-reingold",
        "Evaluate Naor and Reingold's PRF; the variants are log and const",
    ),
    fixed("aes", "Evaluate AES; the only variant is 128"),
    fixed(
        "lowmc",
        "Evaluate LowMC; the variants are m4r and plain, which with --protocol paper is the vector form",
    ),
    fixed(
        "ciminion",
        "Evaluate Ciminion; the only variant is secp256k1",
    ),
    fixed("gmimc", "Evaluate GMiMC; the only variant is secp256k1"),
    fixed(
        "hades-mimc",
        "Evaluate HadesMiMC; the only variant is secp256k1",
    ),
    fixed("hydra", "Evaluate Hydra; the only variant is secp256k1"),
    Description {
        parameters: &[VARIANT, Protocol::PARAMETER, KEY, INPUT, WIDTH, ROUNDS],
        ..fixed(
            "rescue",
            "Evaluate the block cipher Rescue; the only variant is secp256k1",
        )
    },
];

const fn fixed(name: &'static str, about: &'static str) -> Description {
    Description {
        name,
        about,
        parameters: &[VARIANT, Protocol::PARAMETER, KEY, INPUT],
        workload,
    }
}

const fn extensible(name: &'static str, about: &'static str) -> Description {
    Description {
        parameters: &[VARIANT, LENGTH, Protocol::PARAMETER, KEY, INPUT],
        ..fixed(name, about)
    }
}

fn workload(arguments: &mut Arguments) -> Result<Workload, ArgumentError> {
    let variant: Option<String> = arguments.get(VARIANT)?;
    let mut prf = Prf::named(&arguments.program, variant.as_deref())
        .map_err(|error| VARIANT.refuse(error))?;
    arguments.set(VARIANT.name, prf.variant);
    if let Some(length) = arguments.get(LENGTH)? {
        prf = prf.extended(length).map_err(|error| LENGTH.refuse(error))?;
    }
    if let Design::Cipher(Cipher::Rescue { width, rounds }) = &mut prf.design {
        *width = arguments.get_within(WIDTH, *width, 2..=MOST_WIDTH)?;
        *rounds = arguments.get_within(ROUNDS, *rounds, 1..=MOST_ROUNDS)?;
    }
    prf = prf
        .by(Protocol::read(arguments)?)
        .map_err(|error| Protocol::PARAMETER.refuse(error))?;

    let mut workload = prf.workload();
    if let Some(text) = arguments.get::<String>(KEY)? {
        let key = prf.read_key(&text).map_err(|error| KEY.refuse(error))?;
        workload.keygen = vec![(prf.share(&key), 1)];
    }
    if !arguments.private.is_empty() {
        let input = prf
            .read_input(&arguments.private.join(","))
            .map_err(|error| INPUT.refuse(error))?;
        workload.inputs = Box::new(move |_| {
            input
                .iter()
                .map(|element| ("input", element.clone()))
                .collect()
        });
        workload.same_inputs = true;
    }
    Ok(workload)
}

impl Prf {
    /// The PRF on a uniform key, and on another input for each request.
    pub fn workload(self) -> Workload {
        let reference =
            move |inputs: &Named| self.evaluate_in_clear(&inputs.all("key"), &inputs.all("input"));
        Workload {
            inputs: Box::new(move |number| {
                self.sample_input(number)
                    .into_iter()
                    .map(|input| ("input", input))
                    .collect()
            }),
            show: Box::new(crate::show_integer),
            ..Workload::new(self.graph(), reference)
        }
    }
}
