//! What the compiler may assume about the classes linked so far.
//!
//! There are no lists of subclasses. A method knows whether anything overrides it, and a type knows its
//! only instantiable subtype. Linking updates both before the new class can have an instance.

use std::sync::atomic::Ordering::SeqCst;

use crate::model::{Body, ClassRef, ClassState, MethodRef, Subtypes};
use crate::runtime::load::class_by_index;
use crate::runtime::vm;
use crate::thread::Thread;

const NONE: u32 = 0;
const MANY: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Assumption {
    NotOverridden(MethodRef),
    /// Every instance of `of` has exactly the class `is`.
    SoleSubtype {
        of: ClassRef,
        is: ClassRef,
    },
    /// This edition of a class has no later one.
    Current(ClassRef),
    /// No agent that can redefine classes has been loaded.
    NoRedefinition,
}

impl Assumption {
    pub fn holds(self) -> bool {
        match self {
            Self::NotOverridden(method) => !method.is_overridden(),
            Self::SoleSubtype { of, is } => of.linkage.subtypes.sole.load(SeqCst) == is.index,
            Self::Current(edition) => edition.current_edition() == edition,
            Self::NoRedefinition => !vm().classes.expects_redefinition.load(SeqCst),
        }
    }

    /// Asks that the compiler be told when the assumption breaks. False if it already has.
    pub fn watch(self) -> bool {
        match self {
            Self::NotOverridden(method) => method.watched.store(true, SeqCst),
            Self::SoleSubtype { of, .. } => of.linkage.subtypes.watched.store(true, SeqCst),
            Self::Current(_) | Self::NoRedefinition => {}
        }
        self.holds()
    }

    /// The number by which the compiler is told.
    pub fn subject(self) -> usize {
        match self {
            Self::NotOverridden(method) => method.address(),
            Self::SoleSubtype { of, .. } => of.address(),
            Self::Current(edition) => std::ptr::from_ref(&edition.linkage.edition) as usize,
            Self::NoRedefinition => 0,
        }
    }
}

/// The class of every instance of `class` so far, if they all have the same.
pub fn sole_subtype(t: &Thread, class: ClassRef) -> Option<(ClassRef, Assumption)> {
    let is = class_by_index(t, class.linkage.subtypes.sole.load(SeqCst))?;
    let usable = !class.is_array() && is.is_subtype_of(class) && is.state() >= ClassState::Linked;
    usable.then_some((is, Assumption::SoleSubtype { of: class, is }))
}

/// The one method that a call of `declared` can run on an instance of `receiver`, and what that rests on.
pub fn unique_target(
    t: &Thread,
    receiver: ClassRef,
    declared: MethodRef,
) -> Option<(MethodRef, Option<Assumption>)> {
    if declared.class.state() < ClassState::Linked {
        return None;
    }
    if declared.dispatch_index().is_none() {
        return Some((declared, None));
    }
    let is_subtype = receiver.state() >= ClassState::Linked && receiver.is_subtype_of(declared.class);
    let receiver = if is_subtype { receiver } else { declared.class };
    if receiver.flags.is_final() {
        return Some((receiver.select(declared)?, None));
    }
    let selected = receiver.select(declared).unwrap_or(declared);
    // A default method that `receiver` inherits may lose to one that a subclass inherits.
    let is_tracked = selected == declared || !selected.class.is_interface();
    if is_tracked && !matches!(selected.body, Body::Throws(_)) && !selected.is_overridden() {
        return Some((selected, selected.dispatch_index().map(|_| Assumption::NotOverridden(selected))));
    }
    let (class, assumption) = sole_subtype(t, receiver)?;
    Some((class.select(declared)?, Some(assumption)))
}

fn supertypes_and_self(class: &ClassRef) -> impl Iterator<Item = ClassRef> {
    class.ancestry().chain(class.all_interfaces.iter().copied())
}

/// Adds to `broken` the subjects of the watched assumptions that no longer hold.
pub(crate) fn note_instantiable(class: ClassRef, broken: &mut Vec<usize>) {
    for supertype in supertypes_and_self(&class) {
        let Subtypes { sole, watched } = &supertype.linkage.subtypes;
        let one_more = |sole| (sole != MANY).then_some(if sole == NONE { class.index } else { MANY });
        if sole.fetch_update(SeqCst, SeqCst, one_more).is_ok() && watched.swap(false, SeqCst) {
            broken.push(supertype.address());
        }
    }
}

/// Adds to `broken` as [`note_instantiable`] does.
pub(super) fn note_overridden(method: MethodRef, broken: &mut Vec<usize>) {
    method.overridden.store(true, SeqCst);
    if method.watched.swap(false, SeqCst) {
        broken.push(method.address());
    }
}

/// Takes a dead class out of its supertypes' records.
pub(crate) fn forget(class: ClassRef) {
    for supertype in supertypes_and_self(&class) {
        let _was_sole = supertype.linkage.subtypes.sole.compare_exchange(class.index, NONE, SeqCst, SeqCst);
    }
}
