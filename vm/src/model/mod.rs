//! Class metadata: what the linker builds and everything else reads.

mod class;
mod display;
mod field;
mod meta;
mod method;
mod signature;

pub use class::{Class, ClassRef, ClassState, Dispatch, InterfaceTable, Listing, Shape};
pub use display::{DISPLAY_DEPTH, Display};
pub use field::{Field, FieldRef, Location};
pub use meta::Meta;
pub use method::{Body, Method, MethodRef, MethodTraits, Polymorphic};
pub use signature::Signature;
pub(crate) use signature::hash_of;
