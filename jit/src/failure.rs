//! Why a compilation fails. A fault inside the compiler costs one method its compiled code, and never ends
//! the program. That is sound because a compilation changes nothing that running code can see until it is
//! installed.

use std::any::Any;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

use crate::build::Bailout;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Bailout(#[from] Bailout),
    #[error("its frame or its code is too large")]
    TooLarge,
    /// The compiler panicked, or Cranelift refused its input.
    #[error("{0}")]
    Fault(String),
    #[error("the code cache is full")]
    CacheFull,
    /// A class was unloaded, or an assumption broke.
    #[error("its classes changed meanwhile")]
    Cancelled,
}

thread_local! {
    static IS_CONTAINED: Cell<bool> = const { Cell::new(false) };
}

/// Whether a panic on this thread will be caught, so that a panic hook should let it unwind.
pub fn contains_panics() -> bool {
    IS_CONTAINED.get()
}

/// Runs a step of a compilation, and turns a panic into its failure.
pub fn contain<T>(step: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    let was_contained = IS_CONTAINED.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(step));
    IS_CONTAINED.set(was_contained);
    outcome.unwrap_or_else(|payload| Err(Failure::Fault(message(&*payload).into())))
}

fn message(payload: &dyn Any) -> &str {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    formatted.or_else(|| payload.downcast_ref::<&str>().copied()).unwrap_or("a panic")
}
