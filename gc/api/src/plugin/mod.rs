//! The whole interface as a C ABI, so that a collector can be a shared library.
//!
//! A Rust collector needs only [`export_plugin!`](crate::export_plugin). One in C includes
//! `include/molt_gc.h`, which is generated from this crate, and defines `molt_plugin`.
//!
//! Each trait crosses as a table of functions. A table starts with its size, so a later release can
//! add entries at the end and still load an earlier plugin. Nothing owned crosses: each side frees
//! what it allocated.

#[macro_use]
mod bridge;
mod collector;
mod delegate;
mod export;
mod import;
mod tables;
mod tracer;

pub use bridge::Callback;
pub use export::describe;
pub use import::adopt;
pub use tables::{
    CollectorTable, DelegateTable, FastPathLists, Host, Plugin, PluginOption, Settings, TracerTable,
    VisitorTable,
};

/// Changes only when an earlier plugin could no longer work.
pub const ABI_VERSION: u32 = 1;

/// The name of the one symbol that a plugin exports.
pub const ENTRY_POINT: &str = "molt_plugin";

/// That symbol's type. Its result lasts for as long as the library is loaded.
pub type EntryPoint = unsafe extern "C" fn(host: &'static Host) -> *const Plugin;

/// Makes a `cdylib` crate a plugin, given its [`CollectorFactory`](crate::CollectorFactory).
#[macro_export]
macro_rules! export_plugin {
    ($factory:expr) => {
        /// The entry point of a Molt collector plugin.
        #[unsafe(no_mangle)]
        pub extern "C" fn molt_plugin(host: &'static $crate::plugin::Host) -> *const $crate::plugin::Plugin {
            $crate::plugin::describe($factory, host)
        }
    };
}
