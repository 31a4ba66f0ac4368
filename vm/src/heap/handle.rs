//! References that a thread holds across safepoints.

use std::num::NonZeroU32;

use molt_gc_api::Object;

use super::Obj;
use crate::thread::Thread;

/// A non-null reference held by one thread, until the end of the enclosing [`Thread::scope`] or native method.
#[derive(Clone, Copy, Debug)]
pub struct Local(NonZeroU32);

impl Local {
    #[inline]
    pub fn get(self, t: &Thread) -> Obj<'_> {
        // SAFETY: the collector keeps the thread's handles current.
        unsafe { Obj::adopt(t, t.with_handles(|handles| handles[self.0.get() as usize - 1])) }
            .expect("a released handle")
    }

    pub fn get_unless_released(self, t: &Thread) -> Option<Obj<'_>> {
        // SAFETY: as above.
        unsafe { Obj::adopt(t, t.with_handles(|handles| handles.get(self.0.get() as usize - 1).copied())?) }
    }

    #[inline]
    pub(super) fn new(t: &Thread, object: Object) -> Self {
        let count = t.with_handles(|handles| {
            handles.push(object);
            handles.len()
        });
        Self(NonZeroU32::new(count as u32).expect("fewer than four billion handles"))
    }

    /// A number that JNI can put in a `jobject`.
    pub fn to_index(self) -> u32 {
        self.0.get()
    }

    pub fn from_index(index: u32) -> Option<Self> {
        NonZeroU32::new(index).map(Self)
    }
}

/// Lets go of one handle early. Its place is reused if it is above `mark` and no later one is in use.
pub fn release_handle(t: &Thread, local: Local, mark: usize) {
    t.with_handles(|handles| {
        if let Some(slot) = handles.get_mut(local.0.get() as usize - 1) {
            *slot = Object::NULL;
        }
        while handles.len() > mark && handles.pop_if(|last| last.is_null()).is_some() {}
    });
}

/// A handle that takes the place of a recently released one above `mark`, if there is such a place.
pub fn reuse_handle(t: &Thread, object: Obj<'_>, mark: usize) -> Local {
    const LOOK_BACK: usize = 16;
    let reused = t.with_handles(|handles| {
        let index = (mark..handles.len()).rev().take(LOOK_BACK).find(|&index| handles[index].is_null())?;
        handles[index] = object.raw();
        Local::from_index(index as u32 + 1)
    });
    reused.unwrap_or_else(|| object.local())
}
