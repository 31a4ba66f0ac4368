//! MIR, the compiler's SSA form: a reducible control-flow graph of blocks with parameters.
//!
//! A [`Node`] is an operation and also the [`Value`] it produces. Nodes run in the order in which their
//! block lists them, and a load is protected only by the guards that come before it. Constants are in no
//! block: the back end makes them afresh at each use, so they are never roots.
//!
//! The rules, which [`Graph::verify`] checks:
//! - Only [`Terminator::Jump`] passes arguments. The targets of any other terminator have no parameters
//!   and no other predecessor, so there are no critical edges.
//! - A node that may throw unwinds to the caller, unless it is the last of a block that ends in
//!   [`Terminator::Catch`].
//! - A [`Type::Ref`] is null or the plain address of an object's start. There are no derived pointers, so
//!   the roots at a node that [may safepoint](Op::may_safepoint) are the references live across it.
//! - Code leaves for the interpreter only where it asks to, at a node or terminator with a [`FrameState`].
//!   No frame is deoptimised from outside: code that relies on an [`Assumption`] runs
//!   [`Op::CheckAssumptions`] first. A call therefore keeps no values alive, and has just a [`Site`].
//!
//! The entry block's parameters are the method's arguments, one per Java value. For on-stack replacement
//! there is one: the address of the interpreter's local 0. The prologue (stack check, entry barrier, any
//! poll) is the back end's, and must not fall into the entry block once the code has been invalidated.

mod cfg;
mod graph;
mod info;
mod op;
mod print;
mod state;
mod vector;
mod verify;

use molt_vm::runtime::link::Assumption;
use molt_vm::{FieldRef, Local, MethodRef};

pub use cfg::{Cfg, Dominators, reverse_postorder};
pub use graph::{Block, Graph, Node, ObjectId, SiteId, StateId, Terminator, Value};
pub use info::{Info, Range, RefInfo};
pub(crate) use molt_vm::ClassRef;
pub use op::{
    Access, Alias, AtomicOp, BinaryOp, Callee, Condition, Fault, Leaf, LeafEffect, MemoryKind, OnNull, Op,
    Order, Precedent, Runtime, Type, TypeTest, UnaryOp,
};
pub use state::{FrameState, Reason, Reasons, Resume, Site, Trap, VirtualField, VirtualObject};
pub use vector::{BYTES, Boxed, Lane, VECTOR_BYTES, VectorOp};
