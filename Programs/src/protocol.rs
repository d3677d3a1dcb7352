//! The choice between our protocol for a program and the one in its paper. Both give the same outputs.

use quorate_dsl::{ArgumentError, Arguments, Form, Parameter};

/// Only a measurement can choose. No graph for a stored key takes a protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
pub enum Protocol {
    /// Ours.
    #[display("best")]
    Best,
    /// The paper's, with the repairs that its security needs.
    #[display("paper")]
    Paper,
}

impl Protocol {
    /// `--protocol`.
    pub const PARAMETER: Parameter = Parameter {
        name: "protocol",
        form: Form::Text,
        help: "best for our protocol, or paper for that of the program's paper [default: best]",
    };

    pub(crate) fn read(arguments: &mut Arguments) -> Result<Self, ArgumentError> {
        arguments.get_or(Self::PARAMETER, Self::Best)
    }
}

impl std::str::FromStr for Protocol {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        [Self::Best, Self::Paper]
            .into_iter()
            .find(|protocol| protocol.to_string().eq_ignore_ascii_case(name))
            .ok_or("the protocols are best and paper")
    }
}
