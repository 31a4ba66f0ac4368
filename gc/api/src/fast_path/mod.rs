//! Fast paths as data: small loop-free programs that stand in for a call to the [`Collector`].
//!
//! A program does a whole access, or gives up with [`Op::Slow`]. The JIT lowers any valid program
//! inline. The interpreter and the runtime have special code for the commonest *shapes*, and run any other
//! program as machine code that the VM assembles when it starts.
//!
//! Registers are 64 bits wide. A program finds its inputs in the first ones:
//!
//! | Path | Inputs | Result | [`Op::Slow`] calls |
//! |---|---|---|---|
//! | allocate | [`HEADER`], [`SIZE`] | a zeroed object with its header; the VM adds an array's length | `allocate` |
//! | load | [`HOLDER`], [`SLOT`] | the object | `load`, strong |
//! | load_weak | [`HOLDER`], [`SLOT`] | the referent, kept alive | `load`, weak |
//! | store | [`HOLDER`], [`SLOT`], [`VALUE`] | ignored | `store` |
//! | [initialise](crate::Collector::initialising_path) | [`HOLDER`], [`SLOT`], [`VALUE`] | ignored | `initialise` |
//! | compare_exchange | [`HOLDER`], [`SLOT`], [`VALUE`], [`EXPECTED`] | the object found | `compare_exchange` |
//!
//! Objects are plain addresses, and [`SLOT`] is the slot's address.
//!
//! [`Collector`]: crate::Collector

mod builder;
mod evaluate;
mod program;
mod shape;

pub use builder::{Builder, Label, SideEntry, SideField};
pub use evaluate::Outcome;
pub use program::{AtomicOp, BinaryOp, Condition, InvalidProgram, Op, Order, Program, Register, Width};
pub use shape::{AllocationShape, Bump, CardMark, Guard, LoadShape, Shapes, SizeClasses, StoreShape};

use crate::Encoding;

/// The header of the object to allocate.
pub const HEADER: Register = Register(0);
/// Its aligned size in bytes, below 2^35.
pub const SIZE: Register = Register(1);
/// The object that is accessed.
pub const HOLDER: Register = Register(0);
/// The address of the slot that is accessed.
pub const SLOT: Register = Register(1);
/// The object to store.
pub const VALUE: Register = Register(2);
/// The object that the slot must refer to.
pub const EXPECTED: Register = Register(3);

/// A collector's fast paths.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FastPaths {
    /// Allocation. Only this path's slow call may reach a safepoint, or fail.
    pub allocate: Program,
    /// A strong load.
    pub load: Program,
    /// `Reference.get`.
    pub load_weak: Program,
    /// A store.
    pub store: Program,
    /// A compare-and-exchange.
    pub compare_exchange: Program,
}

impl FastPaths {
    /// Every access calls the collector. This is correct for any collector.
    pub fn calls() -> Self {
        Self::from_shapes(Shapes::CALLS, Encoding::WIDE)
    }

    /// Checks every program.
    ///
    /// # Errors
    /// Names the first program that is malformed, and its fault.
    pub fn validate(&self) -> Result<(), InvalidProgram> {
        self.allocate.validate("allocate", 2)?;
        self.load.validate("load", 2)?;
        self.load_weak.validate("load_weak", 2)?;
        self.store.validate("store", 3)?;
        self.compare_exchange.validate("compare_exchange", 4)
    }
}
