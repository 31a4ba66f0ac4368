//! Loader constraints (JVMS 5.3.4): loaders that pass values to each other must agree on their types.
//!
//! The loaders that must agree on a name form a set, kept as a union-find forest. Loaders point to sets
//! and sets point to nothing that they keep alive, so a dead loader leaves no trace to clean up.

use std::sync::Arc;

use hashbrown::HashMap;
use molt_classfile::{MethodDescriptor, Utf8};
use parking_lot::Mutex;

use super::{Loader, LoaderRef, class_by_index};
use crate::model::ClassRef;
use crate::thread::Thread;

/// Makes checking a set and binding a name one step.
static LOCK: Mutex<()> = Mutex::new(());

/// One loader's sets, by class name.
#[derive(Default)]
pub(super) struct Constraints(Mutex<HashMap<Box<Utf8>, Set>>);

type Set = Arc<Mutex<Agreement>>;

#[derive(Clone)]
enum Agreement {
    Open,
    /// A class that may since have been unloaded.
    On {
        index: u32,
        serial: u64,
    },
    MergedInto(Set),
}

impl Agreement {
    fn on(class: ClassRef) -> Self {
        Self::On { index: class.index, serial: class.linkage.serial }
    }

    fn class(&self, t: &Thread) -> Option<ClassRef> {
        let &Self::On { index, serial } = self else { return None };
        class_by_index(t, index).filter(|class| class.linkage.serial == serial)
    }
}

impl Constraints {
    /// The root of the loader's set for `name`.
    fn root(&self, name: &Utf8) -> Option<Set> {
        let mut sets = self.0.lock();
        let set = sets.get_mut(name)?;
        while let Agreement::MergedInto(parent) = { set.lock().clone() } {
            *set = parent;
        }
        Some(set.clone())
    }

    fn root_or_new(&self, name: &Utf8) -> Set {
        self.root(name).unwrap_or_else(|| {
            let set = Arc::new(Mutex::new(Agreement::Open));
            self.0.lock().insert(name.into(), set.clone());
            set
        })
    }
}

/// Only the JDK's own loaders define these, so there is nothing to disagree about.
fn is_reserved(name: &Utf8) -> bool {
    name.starts_with("java/")
}

/// Gives `class`'s name its meaning in `loader`, and returns the meaning, which an earlier class may
/// have given. The error is the class that a constraint demands instead.
pub(super) fn bind_name(t: &Thread, loader: &Loader, class: ClassRef) -> Result<ClassRef, ClassRef> {
    if is_reserved(&class.name) {
        return Ok(loader.bind_name(class));
    }
    let _atomically = LOCK.lock();
    if let Some(earlier) = loader.find_loaded(&class.name) {
        return Ok(earlier);
    }
    if let Some(set) = loader.constraints.root(&class.name) {
        let mut agreement = set.lock();
        if let Some(demanded) = agreement.class(t).filter(|&demanded| demanded != class) {
            return Err(demanded);
        }
        *agreement = Agreement::on(class);
    }
    Ok(loader.bind_name(class))
}

/// Binds two loaders to agree on each class in a field or method descriptor. The error is the name of
/// one on which they cannot.
pub(super) fn impose<'d>(t: &Thread, loaders: [LoaderRef; 2], descriptor: &'d Utf8) -> Result<(), &'d Utf8> {
    if loaders[0] == loaders[1] {
        return Ok(());
    }
    let impose_on = |descriptor: &'d Utf8| match class_named_in(descriptor) {
        Some(name) if !is_reserved(name) && !agree(t, loaders, name) => Err(name),
        _ => Ok(()),
    };
    if !descriptor.starts_with("(") {
        return impose_on(descriptor);
    }
    let method = MethodDescriptor::new(descriptor);
    method.parameters().chain([method.result()]).try_for_each(impose_on)
}

fn class_named_in(descriptor: &Utf8) -> Option<&Utf8> {
    let bytes = descriptor.as_bytes().strip_suffix(b";")?;
    Some(Utf8::from_bytes(&bytes[bytes.iter().position(|&byte| byte == b'L')? + 1..]))
}

fn agree(t: &Thread, loaders: [LoaderRef; 2], name: &Utf8) -> bool {
    let _atomically = LOCK.lock();
    let loaded = loaders.map(|loader| loader.find_loaded(name));
    if let [Some(first), Some(second)] = loaded {
        return first == second;
    }
    let [mut first, mut second] = loaders.map(|loader| loader.constraints.root_or_new(name));
    // The more widely held set stays the root, so a lasting loader's does not grow a chain of dead ones.
    if Arc::strong_count(&first) <= Arc::strong_count(&second) {
        std::mem::swap(&mut first, &mut second);
    }
    let demanded = [&first, &second].map(|set| set.lock().class(t));
    let mut meanings = loaded.into_iter().chain(demanded).flatten();
    let meaning = meanings.next();
    if meanings.any(|other| Some(other) != meaning) {
        return false;
    }
    *first.lock() = meaning.map_or(Agreement::Open, Agreement::on);
    if !Arc::ptr_eq(&first, &second) {
        *second.lock() = Agreement::MergedInto(first);
    }
    true
}
