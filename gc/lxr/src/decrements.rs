//! The decrements that follow a pause, and the freeing that follows from them, while threads run.
//!
//! Workers are inside the gate. An object with a decrement pending has not been freed, and one whose count is
//! gone is out of every thread's reach. That is the reason for each `unsafe` block.

use std::marker::PhantomData;

use molt_gc_api::{Kind, Layout, Object, RootMode};
use molt_gc_kit::gaps::BlockSet;
use molt_gc_kit::{ScanTask, Slots, poison, prefetch, reading};
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::barrier::Stage;
use crate::collector::Lxr;
use crate::counts;

/// How many objects are on their way into the cache while one is decremented.
const LOOKAHEAD: usize = 16;
/// How many objects or blocks are dealt with before a pause gets its chance.
const STRIDE: usize = 256;

/// The decrements that are owed. Workers keep none to themselves outside the gate.
#[derive(Default)]
pub struct Pending {
    /// The addresses of objects.
    pub batches: Vec<Vec<usize>>,
    /// Long arrays that are dead, each with the first of its elements that is yet to be decremented.
    pub arrays: Vec<ScanTask>,
    /// Those that wait for a later stage of the trace.
    pub postponed: Vec<Vec<usize>>,
    /// Whether any is left but those, or some freed memory is not listed yet.
    pub is_busy: bool,
}

#[derive(Default)]
pub struct Backlog {
    pending: Mutex<Pending>,
    done: Condvar,
}

impl Backlog {
    pub fn lock(&self) -> MutexGuard<'_, Pending> {
        self.pending.lock()
    }

    pub fn add(&self, mut batches: Vec<Vec<usize>>, stage: Stage) {
        batches.retain(|batch| !batch.is_empty());
        let pending = &mut *self.lock();
        if stage == Stage::Starting { &mut pending.postponed } else { &mut pending.batches }.extend(batches);
        pending.is_busy |= !pending.batches.is_empty();
    }

    pub fn resume_postponed(&self) {
        let postponed = std::mem::take(&mut self.lock().postponed);
        self.add(postponed, Stage::Idle);
    }

    pub fn note_done(&self) {
        self.lock().is_busy = false;
        self.done.notify_all();
    }

    pub fn wait_until_done(&self) {
        self.done.wait_while(&mut self.lock(), |pending| pending.is_busy);
    }
}

/// One worker.
pub struct Reaper<'a, S> {
    lxr: &'a Lxr,
    stage: Stage,
    is_shared: bool,
    has_candidates: bool,
    stack: Vec<usize>,
    /// Objects whose last decrement has come, and whose slots and bits are on their way into the cache.
    dying: Vec<Object>,
    postponed: Vec<usize>,
    shaded: Vec<Object>,
    /// The blocks in which it has freed something since it last surveyed them.
    touched: BlockSet,
    pub decrements: usize,
    pub freed_bytes: usize,
    slots: PhantomData<fn() -> S>,
}

impl<'a, S: Slots> Reaper<'a, S> {
    pub fn new(lxr: &'a Lxr) -> Self {
        let (stack, dying, postponed, shaded, touched, slots) = Default::default();
        let (stage, is_shared, has_candidates) = (Stage::Idle, false, false);
        Self {
            lxr,
            stage,
            is_shared,
            has_candidates,
            stack,
            dying,
            postponed,
            shaded,
            touched,
            decrements: 0,
            freed_bytes: 0,
            slots,
        }
    }

    /// Applies decrements until it finds no more, or `is_interrupted`.
    pub fn decrement(&mut self, is_shared: bool, is_interrupted: impl Fn() -> bool) {
        let lxr = self.lxr;
        (self.stage, self.is_shared, self.has_candidates) =
            (lxr.barrier.stage(), is_shared, lxr.evacuation.lock().is_some());
        let (mut ahead, mut fetched, mut done) = ([0; LOOKAHEAD], 0, 0);
        while done % STRIDE != 0 || !is_interrupted() {
            while fetched - done < LOOKAHEAD
                && let Some(address) =
                    self.stack.pop().or_else(|| (fetched - done < LOOKAHEAD / 2).then(|| self.refill())?)
            {
                prefetch(address);
                ahead[fetched % LOOKAHEAD] = address;
                fetched += 1;
            }
            if fetched == done {
                if self.dying.is_empty() && lxr.backlog.lock().arrays.is_empty() || is_interrupted() {
                    break;
                }
                self.kill_dying();
                continue;
            }
            let object = Object::from_address(ahead[done % LOOKAHEAD]);
            done += 1;
            // SAFETY: see the module.
            if unsafe { counts::decrement_unless_last(object) } {
                [object.address() + 64, object.address() + 128, lxr.heap.live.location(object.address())]
                    .into_iter()
                    .for_each(prefetch);
                self.dying.push(object);
                (self.dying.len() == LOOKAHEAD).then(|| self.kill_dying());
            }
        }
        self.kill_dying();
        self.decrements += done;
        self.stack.extend((done..fetched).map(|index| ahead[index % LOOKAHEAD]));
        lxr.barrier.snapshot.publish(std::mem::take(&mut self.shaded));
        let pending = &mut *lxr.backlog.lock();
        pending.batches.extend((!self.stack.is_empty()).then(|| std::mem::take(&mut self.stack)));
        pending.postponed.extend((!self.postponed.is_empty()).then(|| std::mem::take(&mut self.postponed)));
    }

    /// Lists the room that it has made, and returns whether it got to the end of that.
    pub fn sweep(&mut self, is_interrupted: impl Fn() -> bool) -> bool {
        while !is_interrupted() {
            let indices: Vec<_> = std::iter::from_fn(|| self.touched.pop()).take(STRIDE / 4).collect();
            if indices.is_empty() {
                return true;
            }
            // SAFETY: see the module.
            unsafe { self.lxr.heap.resurvey(&indices) };
        }
        false
    }

    #[cold]
    fn refill(&mut self) -> Option<usize> {
        let mut pending = self.lxr.backlog.lock();
        if let Some(batch) = pending.batches.pop() {
            drop(pending);
            self.stack.extend(batch);
        } else if let Some(task) = pending.arrays.pop() {
            drop(pending);
            let (heap, array) = (&self.lxr.heap, task.object());
            // SAFETY: see the module.
            unsafe {
                let (indices, rest) = task.split(array.array_length());
                let elements =
                    heap.classes.layout_of(array).elements(array, indices).map(|slot| S::read(slot));
                self.stack.extend(elements.filter(|it| !it.is_null()).map(Object::address));
                match rest {
                    Some(rest) => self.lxr.backlog.lock().arrays.push(rest),
                    None => heap.large.free(array.address()),
                }
            }
        }
        self.stack.pop()
    }

    fn kill_dying(&mut self) {
        while let Some(object) = self.dying.pop() {
            // SAFETY: see the module.
            unsafe { self.kill(object) }
        }
    }

    #[inline(always)]
    unsafe fn kill(&mut self, object: Object) {
        let heap = &self.lxr.heap;
        // SAFETY: see the module.
        unsafe {
            let layout = heap.classes.layout_of(object);
            let size = layout.size_of(object);
            let is_long =
                layout.kind == Kind::ReferenceArray && object.array_length() as usize > ScanTask::SLICE;
            if self.stage != Stage::Idle && !self.release_from_trace(object, layout, is_long) {
                return self.postponed.push(object.address());
            }
            if self.has_candidates && layout.kind != Kind::PrimitiveArray {
                heap.remembered.fill(object.address()..object.address() + size, 0);
            }
            heap.live.release_range(heap.footprint(object, size), self.is_shared);
            self.freed_bytes += size;
            if is_long && heap.is_large(object) {
                return self.lxr.backlog.lock().arrays.push(ScanTask::new(object));
            }
            self.lxr
                .each_reference::<S>(object, layout, RootMode::All, |child| self.stack.push(child.address()));
            if heap.is_large(object) {
                return heap.large.free(object.address());
            }
            self.touched.insert(heap.index_of(object.address()));
            heap.poisons.then(|| poison(heap.footprint(object, size)));
        }
    }

    /// Does for the running trace what it would have done with the object, unless the trace may have to come back to it.
    #[inline(never)]
    unsafe fn release_from_trace(&mut self, object: Object, layout: &Layout, is_long: bool) -> bool {
        let heap = &self.lxr.heap;
        let is_marking = (Stage::Marking..Stage::Sweeping).contains(&self.stage);
        if is_marking && (is_long || layout.kind.has_referent()) {
            return false;
        }
        // SAFETY: see the module.
        unsafe {
            if heap.is_white(object) {
                heap.white.release_range(heap.footprint(object, layout.size_of(object)), self.is_shared);
                if is_marking {
                    self.shaded.extend(layout.keeper().map(|keeper| keeper.read(S::ENCODING)));
                    self.lxr.each_reference::<S>(object, layout, RootMode::Unloading, |child| {
                        self.shaded.push(child)
                    });
                }
            }
        }
        true
    }
}

impl Lxr {
    /// Visits what `object` refers to, by its referent and its stack too. In [`RootMode::All`] those are the
    /// references that are counted.
    ///
    /// # Safety
    /// The object has this layout.
    #[inline(always)]
    pub unsafe fn each_reference<S: Slots>(
        &self,
        object: Object,
        layout: &Layout,
        mode: RootMode,
        mut visit: impl FnMut(Object),
    ) {
        let mut visit = |target: Object| _ = (!target.is_null()).then(|| visit(target));
        // SAFETY: the caller's promise.
        unsafe {
            layout.each_slot(object, |slot| visit(S::read(slot)));
            match layout.referent(object) {
                Some(slot) => visit(S::read(slot)),
                None if layout.kind == Kind::Continuation => {
                    self.delegate.scan_continuation(object, mode, &mut reading(S::ENCODING, visit));
                }
                None => {}
            }
        }
    }
}
