//! `run` for each PRF.

use quorate_dsl::{ArgumentError, Arguments, Description, Form, Named, Parameter, Workload};

use super::Prf;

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
    fixed("lowmc", "Evaluate LowMC; the variants are m4r and plain"),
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
    fixed(
        "rescue",
        "Evaluate the block cipher Rescue; the only variant is secp256k1",
    ),
];

const fn fixed(name: &'static str, about: &'static str) -> Description {
    Description {
        name,
        about,
        parameters: &[VARIANT],
        workload,
    }
}

const fn extensible(name: &'static str, about: &'static str) -> Description {
    Description {
        parameters: &[VARIANT, LENGTH],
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
    Ok(prf.workload())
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
