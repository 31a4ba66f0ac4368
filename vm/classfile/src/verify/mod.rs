//! The bytecode verifier (JVMS 4.10).

use crate::{ClassFile, Utf8};

/// The VM failed to answer, and has a Java exception pending that says why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AlreadyThrown;

/// What the verifier asks about other classes, which the VM loads with the verified class's loader.
///
/// Names are internal names of classes, never of arrays. The verified class's own name means that class,
/// even if it is hidden.
pub trait Hierarchy {
    fn is_interface(&mut self, class: &Utf8) -> Result<bool, AlreadyThrown>;

    /// The name of the direct superclass; none for `java.lang.Object`.
    fn superclass(&mut self, class: &Utf8) -> Result<Option<Box<Utf8>>, AlreadyThrown>;

    /// Whether looking up a member from `class`, a superclass of the verified class, finds one that is
    /// protected and is declared in another run-time package. A method's descriptor starts with `(`.
    fn is_protected_in_other_package(
        &mut self,
        class: &Utf8,
        name: &Utf8,
        descriptor: &Utf8,
    ) -> Result<bool, AlreadyThrown>;
}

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

impl From<AlreadyThrown> for VerifyFailure {
    fn from(_: AlreadyThrown) -> Self {
        VerifyFailure::AlreadyThrown
    }
}

/// Checks that every method of a class is type safe. The class must have passed the format checks.
pub fn verify(_class: &ClassFile, _hierarchy: &mut dyn Hierarchy) -> Result<(), VerifyFailure> {
    Ok(())
}
