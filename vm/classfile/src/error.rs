//! Why a class file was refused.

use crate::Bci;
use crate::reader::Truncated;

/// A refusal to load a class, with the message of the Java error that reports it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    #[error("{0}")]
    ClassFormat(String),
    #[error("{0}")]
    UnsupportedVersion(String),
    /// The file is well formed, but describes a module and not a class.
    #[error("{0}")]
    NoClassDefFound(String),
}

impl From<Truncated> for FormatError {
    fn from(_: Truncated) -> Self {
        FormatError::ClassFormat("Truncated class file".into())
    }
}

/// Returns a `ClassFormatError` with the formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::FormatError::ClassFormat(format!($($message)+)));
        }
    };
}
pub(crate) use require;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum VerifyFailure {
    /// The message of a `VerifyError`.
    #[error("{0}")]
    Rejected(String),
    /// The message of a `ClassFormatError`, for the tables that only the verifier reads.
    #[error("{0}")]
    Malformed(String),
    #[error("a class could not be loaded")]
    AlreadyThrown,
}

impl VerifyFailure {
    pub(crate) fn at(self, bci: Bci) -> Self {
        self.followed_by(format_args!(" at bci {bci}"))
    }

    pub(crate) fn followed_by(self, place: std::fmt::Arguments) -> Self {
        match self {
            Self::Rejected(message) => Self::Rejected(format!("{message}{place}")),
            Self::Malformed(message) => Self::Malformed(format!("{message}{place}")),
            Self::AlreadyThrown => Self::AlreadyThrown,
        }
    }
}

pub(crate) type Verdict<T = ()> = Result<T, VerifyFailure>;

/// Returns a `VerifyError` with the formatted message.
macro_rules! reject {
    ($($message:tt)+) => { return Err($crate::VerifyFailure::Rejected(format!($($message)+))) };
}

/// Rejects the code unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            $crate::error::reject!($($message)+)
        }
    };
}
pub(crate) use {ensure, reject};
