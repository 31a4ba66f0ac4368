//! Following the references that metadata and threads hold.

use molt_gc_api::Access;
use molt_gc_api::fast_path::LoadShape;

use super::pool::store;
use super::{Obj, heap};
use crate::model::{Class, Global, LoaderRef};
use crate::thread::{PlainSlot, Thread};

/// A slot outside the heap: a strong one, or one of a class that is known to be reachable.
pub trait Root {
    fn get<'t>(&self, t: &'t Thread) -> Option<Obj<'t>>;
    fn set(&self, t: &Thread, value: Option<Obj<'_>>);
}

/// A slot whose object may die.
pub trait WeakRoot {
    /// Keeps the object alive. `None` once it is known to be dead.
    fn get_weak<'t>(&self, t: &'t Thread) -> Option<Obj<'t>>;
    /// For comparison only: the object must not be stored or returned.
    fn peek<'t>(&self, t: &'t Thread) -> Option<Obj<'t>>;
}

pub trait Mirrored {
    /// The `java.lang.Class`.
    fn mirror<'t>(&self, t: &'t Thread) -> Obj<'t>;
}

impl Root for Global {
    #[inline]
    fn get<'t>(&self, t: &'t Thread) -> Option<Obj<'t>> {
        if heap().shapes.load != LoadShape::Plain {
            return load(t, *self, Access::STRONG);
        }
        // SAFETY: a collector with no load barrier keeps the slot current.
        unsafe { Obj::adopt(t, self.slot().read(heap().encoding)) }
    }

    fn set(&self, t: &Thread, value: Option<Obj<'_>>) {
        store(t, *self, value, Access::STRONG);
    }
}

impl WeakRoot for Global {
    fn get_weak<'t>(&self, t: &'t Thread) -> Option<Obj<'t>> {
        load(t, *self, Access::PHANTOM)
    }

    fn peek<'t>(&self, t: &'t Thread) -> Option<Obj<'t>> {
        load(t, *self, Access::PHANTOM | Access::PEEK)
    }
}

fn load(t: &Thread, global: Global, access: Access) -> Option<Obj<'_>> {
    // SAFETY: the slot is a pool's, and the collector returns a current address.
    unsafe { Obj::adopt(t, heap().collector.load_global(t.mutator(), global.slot(), access)) }
}

impl Root for PlainSlot {
    #[inline]
    fn get<'t>(&self, t: &'t Thread) -> Option<Obj<'t>> {
        // SAFETY: the collector keeps the slot current.
        unsafe { Obj::adopt(t, self.0.get()) }
    }

    #[inline]
    fn set(&self, _: &Thread, value: Option<Obj<'_>>) {
        self.0.set(Obj::raw_or_null(value));
    }
}

impl Mirrored for Class {
    fn mirror<'t>(&self, t: &'t Thread) -> Obj<'t> {
        self.mirror.get(t).expect("a reachable class has a mirror")
    }
}

/// The `ClassLoader`; `None` for the boot loader.
pub fn loader_object(t: &Thread, loader: LoaderRef) -> Option<Obj<'_>> {
    loader.object?.get(t)
}

/// `Thread.currentThread()`; `None` early in boot and on the VM's own threads.
pub fn current_thread(t: &Thread) -> Option<Obj<'_>> {
    t.current_thread.get(t)
}
