//! Why a class file was refused.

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

impl FormatError {
    /// The internal name of the Java error to throw.
    pub fn java_class(&self) -> &'static str {
        match self {
            Self::ClassFormat(_) => "java/lang/ClassFormatError",
            Self::UnsupportedVersion(_) => "java/lang/UnsupportedClassVersionError",
            Self::NoClassDefFound(_) => "java/lang/NoClassDefFoundError",
        }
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
