//! Loader constraints (JVMS 5.3.4): loaders that pass values to each other must agree on their types.
//!
//! The loaders that must agree on a name form a set, kept as a union-find forest. Loaders point to sets
//! and sets point to nothing that they keep alive, so a dead loader leaves no trace to clean up.

use std::sync::Arc;

use hashbrown::HashMap;
use molt_classfile::Utf8;
use parking_lot::Mutex;

use super::WeakClass;

/// One loader's sets, by class name.
#[derive(Default)]
pub(crate) struct Constraints(Mutex<HashMap<Box<Utf8>, Set>>);

type Set = Arc<Mutex<Agreement>>;

#[derive(Clone)]
pub(crate) enum Agreement {
    Open,
    On(WeakClass),
    MergedInto(Set),
}

impl Constraints {
    /// The root of the loader's set for `name`.
    pub(crate) fn root(&self, name: &Utf8) -> Option<Set> {
        let mut sets = self.0.lock();
        let set = sets.get_mut(name)?;
        while let Agreement::MergedInto(parent) = { set.lock().clone() } {
            *set = parent;
        }
        Some(set.clone())
    }

    pub(crate) fn root_or_new(&self, name: &Utf8) -> Set {
        self.root(name).unwrap_or_else(|| {
            let set = Arc::new(Mutex::new(Agreement::Open));
            self.0.lock().insert(name.into(), set.clone());
            set
        })
    }
}
