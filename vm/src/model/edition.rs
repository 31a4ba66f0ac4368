//! The editions of a class: the one that was loaded, and those that redefinition gave it.
//!
//! A later edition is a [`Class`] of its own, with its own file, resolutions and methods, in a unit of its own.
//! So whatever keeps a running class loaded keeps an edition, and it is freed as a hidden class is. It has no
//! instances and no name in its loader, and Java never sees its mirror: its *principal* stands for it.
//!
//! Tables, call sites, handles and reflection only ever name the principal's methods, each of which forwards
//! to its [successor](super::Method::current). An edition's methods occur only where they run: in frames, in
//! compiled code and in stack traces.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::{Class, ClassRef};

#[derive(Default)]
pub(crate) struct Edition {
    /// `None` in the principal itself.
    pub principal: Option<ClassRef>,
    /// In a principal, the address of its newest edition, or zero. It changes only while the world is stopped.
    pub newest: AtomicUsize,
    /// What a retransformation starts from, if that is not the edition's own file.
    pub untransformed: Option<Box<[u8]>>,
}

impl Class {
    /// The class as Java knows it. Take it wherever the class of a running method has a meaning in Java.
    #[inline]
    pub fn principal(&self) -> ClassRef {
        self.linkage.edition.principal.unwrap_or(self.this())
    }

    pub fn is_later_edition(&self) -> bool {
        self.linkage.edition.principal.is_some()
    }

    /// The edition that calls reach now. It stays loaded until the thread's next safepoint.
    pub fn current_edition(&self) -> ClassRef {
        let principal = self.principal();
        match principal.linkage.edition.newest.load(Relaxed) {
            0 => principal,
            // SAFETY: a principal keeps its newest edition loaded.
            address => unsafe { ClassRef::from_address(address) },
        }
    }

    /// The class file that a retransformation starts from. Arrays and primitive types have none.
    pub fn untransformed_bytes(&self) -> Option<Vec<u8>> {
        let current = self.current_edition();
        Some(current.linkage.edition.untransformed.as_deref().unwrap_or(current.file()?.bytes()).to_vec())
    }

    /// Whether it is a class or interface that can be given another edition.
    pub fn is_redefinable(&self) -> bool {
        let switches_stacks = self.loader.is_boot() && &*self.name == "jdk/internal/vm/Continuation";
        self.file().is_some() && !self.hidden && !switches_stacks
    }
}
