//! Classes, members, loaders and modules, as data. The runtime builds them, and nothing here runs Java or
//! touches the heap.

mod class;
mod constraint;
mod display;
mod edition;
mod field;
mod finals;
mod global;
mod layout;
mod linkage;
mod loader;
mod lookup;
mod meta;
mod method;
mod module;
mod resolution;
mod signature;
mod unit;

pub(crate) use class::CLASS_TABLE;
pub use class::{Class, ClassRef, ClassState, Dispatch, InterfaceTable, Listing, Shape, class_table_address};
pub(crate) use constraint::Agreement;
pub use display::{DISPLAY_DEPTH, Display};
pub(crate) use edition::Edition;
pub use field::{Field, FieldRef, Location};
pub(crate) use finals::STRICT_FINAL_VERSION;
pub use global::Global;
pub(crate) use layout::InstanceLayout;
pub(crate) use linkage::{InitializationFailure, Subtypes};
pub use linkage::{Linkage, WeakClass, WeakMethod};
pub(crate) use loader::LoaderRole;
pub use loader::{Loader, LoaderRef};
pub(crate) use lookup::{Accessor, Inherited, package_of};
pub use meta::Meta;
pub(crate) use method::{Annex, Route};
pub use method::{Body, Method, MethodRef, MethodTraits, Polymorphic, Unselectable};
pub(crate) use module::Defined;
pub use module::{Audience, Module};
pub use resolution::{CallTarget, Loadable};
pub(crate) use resolution::{LinkFailure, Outcome, Site};
pub use signature::Signature;
pub(crate) use signature::hash_of;
pub use unit::{Unit, UnitRef};
