//! The error that crosses from a party to its client. Its kind is for programs, and its message for people.
//!
//! The libraries below have an enum for each thing that can go wrong, and each becomes one of these kinds here.

use std::fmt::Display;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// A result with this crate's error.
pub type Result<T> = std::result::Result<T, Error>;

/// What went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Bad usage or input, or a stated limit was passed.
    Input,
    /// The same, where all the parties find it at one step of their session, which therefore goes on.
    Declined,
    /// No key has that name.
    NoSuchKey,
    /// A key has that name already.
    KeyExists,
    /// A party is unreachable or timed out, or cannot take part as it is.
    Unavailable,
    /// A party's policy does not allow the request.
    Refused,
    /// The client is past its rate, and may try again later.
    RateLimited,
    /// The parties' session ended under the request, which may pass once they have connected again.
    Interrupted,
    /// The caller cancelled the request.
    Cancelled,
    /// A party only passes on that another has stopped.
    PeerStopped,
    /// A check failed, so some party has cheated or has a wrong share.
    CheckFailed,
    /// A party only passes on that a check has failed at another.
    PeerCheckFailed,
    /// A stored file is damaged.
    Damaged,
    /// The key has been locked since a check failed.
    Locked,
    /// The parties that were chosen have been barred from the key since a check failed among them.
    Barred,
}

/// The three classes of error, from the least to the most grave. Each has an exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    /// A party is unreachable, timed out or refused the request.
    Unavailable,
    /// Bad usage or input, or a stated limit was passed.
    Input,
    /// A check failed, a stored share is damaged, or the key is locked.
    Check,
}

/// An error whose text names its cause, and the party or file at fault.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[error("{message}")]
pub struct Error {
    /// Its kind.
    pub kind: ErrorKind,
    message: String,
}

impl Error {
    /// An error of this `kind`.
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self {
            kind,
            message: message.to_string(),
        }
    }

    /// Bad usage or input.
    pub fn input(message: impl Display) -> Self {
        Self::new(ErrorKind::Input, message)
    }

    /// A file that the user named cannot be used.
    pub fn file(path: &Path, cause: impl Display) -> Self {
        Self::input(cause).within(path.display())
    }

    /// A party cannot take part.
    pub fn unavailable(message: impl Display) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    /// The check that this `message` describes has failed.
    pub fn failed_check(message: impl Display) -> Self {
        Self::new(ErrorKind::CheckFailed, message).within("a check failed")
    }

    /// The same error, after the name of the file, flag or party that it is about.
    pub fn within(self, subject: impl Display) -> Self {
        Self::new(self.kind, format!("{subject}: {self}"))
    }

    /// The same error, followed by what to do about it.
    pub fn advise(self, advice: impl Display) -> Self {
        Self::new(self.kind, format!("{self}; {advice}"))
    }

    /// Its class.
    pub fn fault(&self) -> Fault {
        use ErrorKind::*;
        match self.kind {
            Input | Declined | NoSuchKey | KeyExists => Fault::Input,
            Unavailable | Refused | RateLimited | Interrupted | Cancelled | PeerStopped => {
                Fault::Unavailable
            }
            CheckFailed | PeerCheckFailed | Damaged | Locked | Barred => Fault::Check,
        }
    }

    /// Whether a party is unreachable, timed out or refused the request.
    pub fn is_unavailable(&self) -> bool {
        self.fault() == Fault::Unavailable
    }

    /// Whether a check failed, a share is damaged or the key is locked, which the operators must look into.
    pub fn is_failed_check(&self) -> bool {
        self.fault() == Fault::Check
    }

    /// Whether a party only passes on what another told it.
    pub fn is_hearsay(&self) -> bool {
        matches!(
            self.kind,
            ErrorKind::PeerStopped | ErrorKind::PeerCheckFailed
        )
    }
}

/// Returns an error whose message is formatted from the arguments. It is of bad input, unless an [`ErrorKind`]
/// comes first: `refuse!(Damaged: "its checksum is wrong")`.
#[macro_export]
macro_rules! refuse {
    ($kind:ident: $($message:tt)*) => {
        return Err($crate::Error::new($crate::ErrorKind::$kind, format!($($message)*)))
    };
    ($($message:tt)*) => {
        return Err($crate::Error::input(format!($($message)*)))
    };
}

/// Says what the error of a result is about.
pub trait About<T, E>: Into<std::result::Result<T, E>> {
    /// [`Error::within`] the `subject`.
    fn within(self, subject: impl Display) -> Result<T>
    where
        Error: From<E>,
    {
        self.into()
            .map_err(|error| Error::from(error).within(subject))
    }

    /// Bad input, in the file or flag of this name.
    fn about(self, path: impl AsRef<Path>) -> Result<T>
    where
        E: Display,
    {
        self.into()
            .map_err(|error| Error::file(path.as_ref(), error))
    }
}

impl<T, E> About<T, E> for std::result::Result<T, E> {}

impl From<quorate_engine::Error> for Error {
    fn from(error: quorate_engine::Error) -> Self {
        use quorate_engine::Error::{Check, Disagreement, Network, Unusable};
        let kind = match error {
            Check(_) => ErrorKind::CheckFailed,
            Disagreement(_) => ErrorKind::Unavailable,
            Unusable(_) => ErrorKind::Input,
            Network(_) if error.is_failed_check() => ErrorKind::PeerCheckFailed,
            Network(quorate_net::Error::Stopped { .. }) => ErrorKind::PeerStopped,
            Network(_) => ErrorKind::Interrupted,
        };
        Self::new(kind, error)
    }
}

impl From<quorate_net::Error> for Error {
    fn from(error: quorate_net::Error) -> Self {
        quorate_engine::Error::from(error).into()
    }
}

impl From<quorate_files::Error> for Error {
    fn from(error: quorate_files::Error) -> Self {
        use quorate_files::Cause::{Busy, Exposed, Storage};
        if matches!(error.cause, Storage(_) | Busy | Exposed(_)) {
            Self::unavailable(error)
        } else {
            Self::input(error)
        }
    }
}

macro_rules! bad_input {
    ($($error:ty),*) => {$(
        impl From<$error> for Error {
            fn from(error: $error) -> Self {
                Self::input(error)
            }
        }
    )*};
}

bad_input!(
    std::io::Error,
    quorate_algebra::AccessError,
    quorate_algebra::ReplicationError,
    quorate_dsl::ArgumentError,
    quorate_dsl::graph::NoSuchParty,
    quorate_engine::Unusable,
    quorate_net::NoSuchParty,
    quorate_files::keys::Error
);
