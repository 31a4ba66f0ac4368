//! The module graph, as far as access checks need it: who reads and who exports.

use std::fmt;
use std::sync::{Arc, OnceLock, Weak};

use hashbrown::HashMap;
use molt_classfile::Utf8;
use parking_lot::Mutex;

use super::Global;

/// The default is an unnamed module.
#[derive(Default)]
pub struct Module {
    name: Option<String>,
    /// Whether it is `java.base`, which every module reads.
    is_base: bool,
    pub(crate) defined: OnceLock<Defined>,
    reads: Mutex<ModuleSet>,
    exports: Mutex<HashMap<Box<Utf8>, ModuleSet>>,
}

pub(crate) struct Defined {
    pub object: Global,
    pub is_open: bool,
    pub version: Option<String>,
    pub location: Option<String>,
}

/// The modules that an edge of the graph leads to.
#[derive(Clone)]
pub enum Audience {
    Everyone,
    AllUnnamed,
    Only(Arc<Module>),
}

/// Does not keep its members alive, since a lasting module may name many short-lived ones.
#[derive(Default)]
struct ModuleSet {
    everyone: bool,
    all_unnamed: bool,
    /// By address, which the weak pointer keeps from being reused.
    members: HashMap<usize, Weak<Module>>,
}

impl ModuleSet {
    fn add(&mut self, audience: Audience) {
        match audience {
            Audience::Everyone => self.everyone = true,
            Audience::AllUnnamed => self.all_unnamed = true,
            Audience::Only(module) => {
                if self.members.len() == self.members.capacity() {
                    self.members.retain(|_, member| member.strong_count() > 0);
                    self.members.reserve(self.members.len());
                }
                self.members.insert(module.key(), Arc::downgrade(&module));
            }
        }
    }

    fn contains(&self, module: &Module) -> bool {
        self.everyone || self.all_unnamed && !module.is_named() || self.members.contains_key(&module.key())
    }
}

impl Module {
    pub(crate) fn named(name: String, is_base: bool) -> Arc<Self> {
        Arc::new(Self { name: Some(name), is_base, ..Self::default() })
    }

    fn key(&self) -> usize {
        std::ptr::from_ref(self) as usize
    }

    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    pub fn is_named(&self) -> bool {
        self.name.is_some()
    }

    pub fn version(&self) -> Option<&str> {
        self.defined.get()?.version.as_deref()
    }

    pub fn location(&self) -> Option<&str> {
        self.defined.get()?.location.as_deref()
    }

    pub fn add_reads(&self, audience: Audience) {
        self.reads.lock().add(audience);
    }

    pub fn add_exports(&self, package: &Utf8, audience: Audience) {
        self.exports.lock().entry(package.into()).or_default().add(audience);
    }

    pub(crate) fn reads(&self, other: &Module) -> bool {
        !self.is_named() || other.is_base || self.reads.lock().contains(other)
    }

    pub(crate) fn exports(&self, package: &Utf8, to: &Module) -> bool {
        !self.is_named()
            || self.defined.get().is_some_and(|defined| defined.is_open)
            || self.exports.lock().get(package).is_some_and(|audience| audience.contains(to))
    }
}

impl fmt::Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            Some(name) => write!(f, "module {name}"),
            None => f.write_str("unnamed module"),
        }
    }
}
