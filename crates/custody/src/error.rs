//! One error type, whose kind tells the user what to do and gives the exit status.

use std::fmt::Display;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// A result with this crate's error.
pub type Result<T> = std::result::Result<T, Error>;

/// What went wrong, from the least to the most grave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Fault {
    /// A party is unreachable, timed out or refused the request.
    Unavailable,
    /// Bad usage or input, or a stated limit was passed.
    Input,
    /// A check failed, a stored share is damaged, or the key is locked.
    Check,
}

/// An error that names its cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[error("{message}")]
pub struct Error {
    /// Its kind.
    pub fault: Fault,
    message: String,
    /// Whether a party only passes on what another told it.
    pub(crate) hearsay: bool,
    /// Whether it may pass, once the parties have connected again.
    pub(crate) passing: bool,
}

impl Error {
    /// An error of the kind `fault`.
    pub fn new(fault: Fault, message: impl Display) -> Self {
        Self { fault, message: message.to_string(), hearsay: false, passing: false }
    }

    /// A session of served parties ended under a request.
    pub(crate) fn interrupted(message: impl Display) -> Self {
        Self { passing: true, ..Self::new(Fault::Unavailable, message) }
    }

    /// Whether a party only passes on what another told it.
    pub fn is_hearsay(&self) -> bool {
        self.hearsay
    }

    /// Bad usage or input.
    pub fn input(message: impl Display) -> Self {
        Self::new(Fault::Input, message)
    }

    /// A file that the user named cannot be used.
    pub fn file(path: &Path, cause: impl Display) -> Self {
        Self::input(cause).within(path.display())
    }

    /// The same error, after the name of the file, flag or party that it is about.
    pub fn within(self, subject: impl Display) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }

    /// The same error, followed by what to do about it.
    pub fn advise(self, advice: impl Display) -> Self {
        Self { message: format!("{}; {advice}", self.message), ..self }
    }
}

impl From<quorate_engine::Error> for Error {
    fn from(error: quorate_engine::Error) -> Self {
        use quorate_engine::Error::{Network, Unusable};
        let fault = match error {
            _ if error.is_failed_check() => Fault::Check,
            Unusable(_) => Fault::Input,
            _ => Fault::Unavailable,
        };
        Self {
            hearsay: matches!(error, Network(quorate_net::Error::Stopped { .. })),
            passing: matches!(error, Network(_)),
            ..Self::new(fault, error)
        }
    }
}

impl From<quorate_net::Error> for Error {
    fn from(error: quorate_net::Error) -> Self {
        quorate_engine::Error::from(error).into()
    }
}

impl From<quorate_programs::eddsa::SchemeError> for Error {
    fn from(error: quorate_programs::eddsa::SchemeError) -> Self {
        Self::input(error)
    }
}

impl From<quorate_files::Error> for Error {
    fn from(error: quorate_files::Error) -> Self {
        use quorate_files::Cause::{Busy, Exposed, Storage};
        let fault = if matches!(error.cause, Storage(_) | Busy | Exposed(_)) {
            Fault::Unavailable
        } else {
            Fault::Input
        };
        Self::new(fault, error)
    }
}
