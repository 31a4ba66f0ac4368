//! Turning symbolic references into metadata and constants (JVMS 5.4.3), with the access checks and the words
//! of their errors.

pub(crate) mod access;
mod cache;
pub(crate) mod constant;
mod describe;
mod invoke;
pub mod member_name;
mod members;

pub use access::{are_nestmates, nest_host, nest_members};
pub use constant::{resolve_constant, resolved_constant};
pub(crate) use describe::{
    describe_disagreement, describe_loader, joint_whereabouts, whereabouts, whereabouts_with_parent,
};
pub use describe::{describe_failed_cast, describe_failed_selection, describe_method, describe_signature};
pub(crate) use invoke::PolymorphicMethods;
pub use invoke::{resolve_call_site, resolved_call_site};
pub use members::{
    resolve_call, resolve_class, resolve_field, resolved_call, resolved_class, resolved_field,
};
