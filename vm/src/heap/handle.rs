//! References that a thread holds across safepoints.

use std::cell::Cell;
use std::num::NonZeroU32;

use molt_gc_api::Object;

use super::Obj;
use crate::exception::Result;
use crate::thread::Thread;

/// A non-null reference held by one thread, until the end of the enclosing [`Thread::scope`] or native method.
#[derive(Clone, Copy, Debug)]
pub struct Local(NonZeroU32);

impl Local {
    #[inline]
    pub fn get(self, t: &Thread) -> Obj<'_> {
        // SAFETY: the collector keeps the thread's handles current.
        unsafe { t.adopt(t.with_handles(|handles| handles[self.0.get() as usize - 1])) }
            .expect("a released handle")
    }

    pub fn get_unless_released(self, t: &Thread) -> Option<Obj<'_>> {
        // SAFETY: as above.
        unsafe { t.adopt(t.with_handles(|handles| handles.get(self.0.get() as usize - 1).copied())?) }
    }

    /// A number that JNI can put in a `jobject`.
    pub fn to_index(self) -> u32 {
        self.0.get()
    }

    pub fn from_index(index: u32) -> Option<Self> {
        NonZeroU32::new(index).map(Self)
    }
}

impl Thread {
    #[inline(always)]
    fn with_handles<R>(&self, work: impl FnOnce(&mut Vec<Object>) -> R) -> R {
        // SAFETY: only the running thread comes here, and `work` is never code that comes here again.
        work(unsafe { &mut *self.handles.get() })
    }

    #[inline]
    pub(super) fn push_handle(&self, object: Object) -> Local {
        let count = self.with_handles(|handles| {
            handles.push(object);
            handles.len()
        });
        Local(NonZeroU32::new(count as u32).expect("fewer than four billion handles"))
    }

    /// How many handles there are: a mark for [`Thread::release_handles`].
    #[inline]
    pub fn handle_mark(&self) -> usize {
        self.with_handles(|handles| handles.len())
    }

    #[inline]
    pub fn release_handles(&self, mark: usize) {
        self.with_handles(|handles| handles.truncate(mark));
    }

    /// Lets go of one handle early. Its place is reused if it is above `mark` and no later one is in use.
    pub fn release_handle(&self, local: Local, mark: usize) {
        self.with_handles(|handles| {
            if let Some(slot) = handles.get_mut(local.0.get() as usize - 1) {
                *slot = Object::NULL;
            }
            while handles.len() > mark && handles.pop_if(|last| last.is_null()).is_some() {}
        });
    }

    /// A handle that takes the place of a recently released one above `mark`, if there is such a place.
    pub fn reuse_handle(&self, object: Obj<'_>, mark: usize) -> Local {
        const LOOK_BACK: usize = 16;
        let reused = self.with_handles(|handles| {
            let index =
                (mark..handles.len()).rev().take(LOOK_BACK).find(|&index| handles[index].is_null())?;
            handles[index] = object.raw();
            Local::from_index(index as u32 + 1)
        });
        reused.unwrap_or_else(|| object.local())
    }

    /// Releases the handles that `work` makes.
    #[inline(always)]
    pub fn scope<R>(&mut self, work: impl FnOnce(&mut Thread) -> R) -> R {
        let mark = self.handle_mark();
        let result = work(self);
        self.release_handles(mark);
        result
    }

    /// Releases the handles that `work` makes, but for its result.
    pub fn scope_keeping(
        &mut self,
        work: impl FnOnce(&mut Thread) -> Result<Option<Local>>,
    ) -> Result<Option<Local>> {
        let kept = self.scope(|t| Ok(work(t)?.map(|local| local.get(t).raw())))?;
        Ok(kept.map(|object| self.push_handle(object)))
    }
}

/// A root in a thread's own record, which holds a plain address.
#[derive(Default)]
#[repr(transparent)]
pub struct PlainSlot(Cell<Object>);

impl PlainSlot {
    #[inline]
    pub fn get<'t>(&self, t: &'t Thread) -> Option<Obj<'t>> {
        // SAFETY: the collector keeps the slot current.
        unsafe { t.adopt(self.0.get()) }
    }

    #[inline]
    pub fn set(&self, value: Option<Obj<'_>>) {
        self.0.set(Obj::raw_or_null(value));
    }

    pub fn as_ptr(&self) -> *mut Object {
        self.0.as_ptr()
    }
}
