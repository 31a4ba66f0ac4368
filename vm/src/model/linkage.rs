//! What loading, linking and initialising have recorded of a class.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};

use super::resolution::Resolutions;
use super::{Class, ClassRef, Edition, InstanceLayout, Method, Module, UnitRef};

pub struct Linkage {
    pub(crate) unit: UnitRef,
    pub(crate) module: Arc<Module>,
    /// Unlike its index and its address, this is never another class's.
    pub(crate) serial: u64,
    /// Whether the class is the JDK's own, and so goes unverified.
    pub(crate) trusted: bool,
    pub(crate) instance: InstanceLayout,
    /// What each `Location::StaticPrimitive` points to.
    pub(crate) _static_cells: Box<[AtomicU64]>,
    pub(crate) array: OnceLock<ClassRef>,
    pub(crate) nest_host: OnceLock<ClassRef>,
    /// The indices of the final fields that bytecode outside the initialisers writes.
    pub(crate) rewritten_finals: OnceLock<Box<[u16]>>,
    pub(crate) subtypes: Subtypes,
    /// Identifies the thread that runs the initialiser.
    pub(crate) initializer: AtomicUsize,
    pub(crate) initialization_failure: OnceLock<Box<InitializationFailure>>,
    pub(crate) resolved: Resolutions,
    pub(crate) edition: Edition,
}

/// A type's linked subtypes that can have instances, itself included.
#[derive(Default)]
pub(crate) struct Subtypes {
    /// The only one's index; zero if there is none, and for good `u32::MAX` once there were several.
    pub(crate) sole: AtomicU32,
    pub(crate) watched: AtomicBool,
}

/// How an initialiser failed. It is not the exception itself, whose trace would keep other classes loaded.
pub(crate) struct InitializationFailure {
    pub(crate) words: Box<str>,
    pub(crate) frames: Box<[(WeakMethod, u16)]>,
}

/// Names a class without keeping it loaded.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct WeakClass {
    pub(crate) index: u32,
    pub(crate) serial: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct WeakMethod {
    pub(crate) class: WeakClass,
    pub(crate) index: Option<u16>,
}

impl Method {
    pub fn downgrade(&self) -> WeakMethod {
        WeakMethod { class: self.class.downgrade(), index: self.index }
    }
}

impl Class {
    pub fn downgrade(&self) -> WeakClass {
        WeakClass { index: self.index, serial: self.linkage.serial }
    }

    pub fn unit(&self) -> UnitRef {
        self.linkage.unit
    }

    pub fn module(&self) -> &Module {
        &self.linkage.module
    }

    /// The class of arrays of this one, if it has been made.
    pub fn array_class(&self) -> Option<ClassRef> {
        self.linkage.array.get().copied()
    }
}
