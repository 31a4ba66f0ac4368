//! The mock's classes.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering::Release};

use molt_gc_api::{Access, ClassTable, Encoding, GlobalSlot, Kind, Layout};

use crate::realm::{Realm, UNLOADABLE_CLASSES};

/// A word of data in every instance but [`Class::Empty`]: a pattern, a stack's number, or whether a
/// final reference is retired.
pub const PAYLOAD: usize = 8;
/// The field through which references are chained on the pending list.
pub const DISCOVERED: usize = 32;
const REFERENT: u32 = 16;

/// A class that a [`MockThread`](crate::MockThread) can allocate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// A header and nothing else.
    Empty,
    /// An instance with two references.
    Pair,
    /// An instance that spans several cards, with a reference on each.
    Wide,
    /// An array of references.
    References,
    /// An array of bytes.
    Bytes,
    /// The owner of a stack.
    Continuation,
    /// A soft reference. The mock keeps its referent until the last resort.
    Soft,
    /// A weak reference.
    Weak,
    /// The record of an object with a finalizer.
    Final,
    /// A phantom reference.
    Phantom,
    /// Like a pair, but of the class that has this number among those that can unload.
    Unloadable(usize),
}

impl Class {
    const PERMANENT: [Self; 10] = [
        Self::Empty,
        Self::Pair,
        Self::Wide,
        Self::References,
        Self::Bytes,
        Self::Continuation,
        Self::Soft,
        Self::Weak,
        Self::Final,
        Self::Phantom,
    ];

    fn position(self) -> usize {
        match self {
            Self::Unloadable(number) => Self::PERMANENT.len() + number,
            _ => {
                Self::PERMANENT.iter().position(|&class| class == self).expect("every other class is listed")
            }
        }
    }

    pub(crate) fn index(self) -> u32 {
        ClassTable::FIRST_CLASS + self.position() as u32
    }

    /// The offsets of the fields that a history reads and writes.
    pub(crate) fn fields(self) -> &'static [u32] {
        match self {
            Self::Empty | Self::References | Self::Bytes | Self::Continuation | Self::Final => &[],
            Self::Pair | Self::Unloadable(_) => &[16, 24],
            Self::Wide => &[16, 504, 520, 1200],
            Self::Soft | Self::Weak | Self::Phantom => &[24],
        }
    }

    /// How the referent of such a reference is loaded.
    pub(crate) fn strength(self) -> Access {
        if matches!(self, Self::Soft | Self::Weak) { Access::WEAK } else { Access::PHANTOM }
    }

    fn layout(self, encoding: Encoding) -> Layout {
        // SAFETY: the offsets are static.
        let instance = |size, references: &'static [u32]| unsafe { Layout::instance(size, references) };
        let reference =
            |kind| Layout { kind, referent_offset: REFERENT, ..instance(40, &[24, DISCOVERED as u32]) };
        match self {
            Self::Empty => instance(8, &[]),
            Self::Pair | Self::Unloadable(_) => instance(32, self.fields()),
            Self::Wide => instance(1208, self.fields()),
            Self::References => Layout::reference_array(encoding),
            Self::Bytes => Layout::primitive_array(0),
            Self::Continuation => Layout { kind: Kind::Continuation, ..instance(16, &[]) },
            Self::Soft => reference(Kind::SoftReference),
            Self::Weak => reference(Kind::WeakReference),
            Self::Final => reference(Kind::FinalReference),
            Self::Phantom => reference(Kind::PhantomReference),
        }
    }
}

pub struct Classes {
    pub table: ClassTable,
    entries: Box<[AtomicPtr<Layout>]>,
    laid_out: OnceLock<(Encoding, Box<[Layout]>)>,
}

impl Classes {
    pub fn new(realms: usize) -> Self {
        let count = Class::Unloadable(realms * UNLOADABLE_CLASSES).index();
        let entries: Box<[_]> = (0..count).map(|_| AtomicPtr::default()).collect();
        // SAFETY: the entries are kept beside the table, by the delegate, which the collector holds.
        Self { table: unsafe { ClassTable::new(entries.as_ptr()) }, entries, laid_out: OnceLock::new() }
    }

    /// Lays out every class, once the collector has chosen its encoding.
    pub fn lay_out(&self, encoding: Encoding, realms: &[Realm]) {
        let permanent = Class::PERMANENT.iter().map(|class| class.layout(encoding));
        let keepers = realms.iter().flat_map(|realm| &realm.keepers);
        let unloadable = keepers.map(|keeper| Layout {
            keeper: GlobalSlot::new(keeper).address(),
            ..Class::Pair.layout(encoding)
        });
        self.laid_out.get_or_init(|| (encoding, permanent.chain(unloadable).collect()));
        Class::PERMANENT.into_iter().for_each(|class| self.load(class));
    }

    pub fn layout(&self, class: Class) -> &Layout {
        &self.laid_out.wait().1[class.position()]
    }

    pub fn encoding(&self) -> Encoding {
        self.laid_out.wait().0
    }

    pub fn load(&self, class: Class) {
        self.entries[class.index() as usize]
            .store(std::ptr::from_ref(self.layout(class)).cast_mut(), Release);
    }

    pub fn free(&self, class: Class) {
        self.entries[class.index() as usize].store(std::ptr::null_mut(), Release);
    }

    pub fn is_loaded(&self, class: Class) -> bool {
        // SAFETY: the table covers every class.
        unsafe { self.table.get(class.index()) }.is_some()
    }
}
