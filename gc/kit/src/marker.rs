//! Marking, by one worker or many, in a pause or beside the mutators.
//!
//! An object is queued when it is found unmarked, and marked when it leaves the queue.
//! By then its size is known, so one atomic update can record all that a collector needs.

use std::ops::Range;

use molt_gc_api::{
    Budget, ClassTable, Delegate, Encoding, Fate, GlobalSlot, HeapSlot, Kind, Layout, Object, PlainSlot,
    Progress, RootMode, RootVisitor, Trace, Tracer,
};

use crate::{Cycle, Drain, Snapshot, WorkQueue, prefetch};

/// How many objects are on their way into the cache while one is scanned. This lets a worker follow
/// several lists at once, where each step along one would be a wait for memory.
const LOOKAHEAD: usize = 32;
/// What scanning a parked stack, and offering a reference, are reckoned to cost in slots.
const STACK_COST: usize = 256;
const REFERENCE_COST: usize = 16;

/// One worker's access to a collector's marks, and to its slots.
///
/// # Safety of the `unsafe` methods
/// Objects are in the heap and not null, and slots exist.
#[expect(clippy::missing_safety_doc, reason = "one contract, stated above, covers them all")]
#[expect(unused_variables, reason = "the defaults document their parameters by name")]
pub trait Marks {
    /// How slots are encoded. Marking is fastest if this is a constant.
    fn encoding(&self) -> Encoding;

    /// Whether `object` needs no marking: it is marked, newer than the snapshot, or not collected.
    unsafe fn is_live(&self, object: Object) -> bool;

    /// Where the mark of `object` is, if any object may wait in a queue, even a live one. The marker
    /// then fetches the mark ahead, and tests it when the object leaves the queue.
    #[inline(always)]
    fn mark_address(&self, object: Object) -> Option<usize> {
        None
    }

    /// Marks an object of `size` bytes. Returns `true` to exactly one worker, which scans it.
    unsafe fn mark(&mut self, object: Object, size: usize) -> bool;

    /// The object or null that a slot of `holder` refers to. A collector may repair the slot here.
    #[inline(always)]
    unsafe fn read(&mut self, holder: Object, slot: HeapSlot) -> Object {
        // SAFETY: the trait's contract.
        unsafe { slot.read(self.encoding()) }
    }

    /// As [`read`](Self::read), for a global slot.
    #[inline(always)]
    unsafe fn read_global(&mut self, slot: GlobalSlot) -> Object {
        // SAFETY: the trait's contract.
        unsafe { slot.read(self.encoding()) }
    }

    /// As [`read`](Self::read), for a plain slot.
    #[inline(always)]
    unsafe fn read_plain(&mut self, slot: PlainSlot) -> Object {
        // SAFETY: the trait's contract.
        unsafe { slot.read() }
    }

    /// Serves [`Tracer::store_field`], with any barrier that the collector needs.
    unsafe fn write(&mut self, holder: Object, slot: HeapSlot, value: Object) {
        // SAFETY: the trait's contract.
        unsafe { slot.write(self.encoding(), value) }
    }

    /// Serves [`Tracer::swap_global`].
    unsafe fn swap_global(&mut self, slot: GlobalSlot, value: Object) -> Object {
        // SAFETY: the trait's contract.
        unsafe { slot.replace(self.encoding(), value) }
    }

    /// Whether the collector scans the parked stack of `owner` itself, so that the marker must not.
    #[inline(always)]
    unsafe fn takes_stack(&mut self, owner: Object) -> bool {
        false
    }

    /// Whether references are offered for discovery. If not, they keep their referents alive.
    #[inline(always)]
    fn discovers(&self) -> bool {
        true
    }

    /// Hears the highest address that some scanned slots of `holder` refer to: `usize::MAX` for a
    /// referent or a stack.
    #[inline(always)]
    unsafe fn note_reach(&mut self, holder: Object, highest: usize) {}

    /// Hears that a stretch of [marking from a snapshot](Marker::advance_from) has ended.
    fn note_progress(&mut self) {}

    /// Hears that the referent or the stack of `holder` is about to be scanned.
    #[inline(always)]
    unsafe fn note_hidden_edges(&mut self, holder: Object) {
        // SAFETY: the trait's contract.
        unsafe { self.note_reach(holder, usize::MAX) }
    }
}

/// An object to scan, or a later slice of a reference array, in one word.
#[derive(Clone, Copy, Debug)]
pub struct ScanTask(u64);

impl ScanTask {
    /// The elements in a slice. With this many, a slice's number fits beside an aligned 47-bit address.
    pub const SLICE: usize = 1 << 11;
    const SLICE_BITS: u32 = 20;

    /// The task of scanning `object`, or the first slice of it.
    #[inline(always)]
    pub fn new(object: Object) -> Self {
        Self((object.address() as u64) << (Self::SLICE_BITS - 3))
    }

    /// The object.
    #[inline(always)]
    pub fn object(self) -> Object {
        Object::from_address((self.0 >> Self::SLICE_BITS << 3) as usize)
    }

    /// The number of the slice.
    #[inline(always)]
    pub fn slice(self) -> usize {
        (self.0 % (1 << Self::SLICE_BITS)) as usize
    }

    /// The indices of this slice of an array of `length` elements, and the task for the rest.
    #[inline(always)]
    pub fn split(self, length: u32) -> (Range<usize>, Option<Self>) {
        let (start, length) = (self.slice() * Self::SLICE, length as usize);
        (start..length.min(start + Self::SLICE), (start + Self::SLICE < length).then_some(Self(self.0 + 1)))
    }
}

/// The tasks that a marker's stack starts with room for. Growing it can set the C library tidying its
/// free lists, for milliseconds.
const MARK_STACK: usize = 1 << 16;

/// What the markers of one trace have in common.
#[derive(Clone, Copy)]
pub struct MarkContext<'a> {
    /// The VM.
    pub delegate: &'a dyn Delegate,
    /// The trace that discovers references.
    pub trace: Trace,
    /// The trace's mode.
    pub mode: RootMode,
    /// The layouts of the objects.
    pub classes: ClassTable,
}

/// One worker of a marking trace. It follows fields, elements, class keepers and parked stacks, and
/// offers references for discovery.
///
/// Whatever it has queued must stay in place, with its class loaded; that is the reason for each
/// `unsafe` block that gives no other.
pub struct Marker<'a, M> {
    /// The collector's side.
    pub marks: M,
    /// What is yet to be scanned.
    pub queue: WorkQueue<ScanTask>,
    /// How many arrays it has found too long to scan at once.
    pub arrays_split: u64,
    context: MarkContext<'a>,
}

impl<'a, M: Marks> Marker<'a, M> {
    /// Markers for `workers` that steal from one another.
    pub fn team(context: MarkContext<'a>, workers: usize, mut marks: impl FnMut() -> M) -> Vec<Self> {
        WorkQueue::team(workers)
            .into_iter()
            .map(|mut queue| {
                queue.reserve(MARK_STACK);
                Self { marks: marks(), queue, arrays_split: 0, context }
            })
            .collect()
    }

    /// How often its stack has been full, and has doubled.
    pub fn overflows(&self) -> u64 {
        (self.queue.capacity() / MARK_STACK).ilog2().into()
    }

    /// Reports the overflows of a trace's markers as a figure of its cycle.
    pub fn count_overflows(cycle: &Cycle<'_>, markers: &[Self]) {
        cycle.count("mark_stack_overflows", markers.iter().map(Self::overflows).sum());
    }

    /// Queues `object`, unless it is null or live.
    ///
    /// # Safety
    /// It is in the heap, and stays at this address until the queues are empty.
    #[inline(always)]
    pub unsafe fn reach(&mut self, object: Object) {
        // SAFETY: the caller's promise.
        if unsafe { self.fate(object) } == Fate::Dead {
            self.queue.push(ScanTask::new(object));
        }
    }

    /// Scans until this worker's queue is empty or the budget is spent. A unit is a slot or an object.
    pub fn advance(&mut self, budget: &mut Budget) -> Progress {
        let mut ahead = [ScanTask(0); LOOKAHEAD];
        let (mut fetched, mut scanned, mut spent) = (0, 0, 0);
        while (spent as u64) < budget.0 {
            while fetched - scanned < LOOKAHEAD
                && let Some(task) = self.queue.pop()
            {
                prefetch(task.object().address());
                self.marks.mark_address(task.object()).into_iter().for_each(prefetch);
                ahead[fetched % LOOKAHEAD] = task;
                fetched += 1;
            }
            if fetched == scanned {
                budget.spend(spent);
                return Progress::Done;
            }
            // SAFETY: see the type.
            spent += 1 + unsafe { self.scan(ahead[scanned % LOOKAHEAD]) };
            scanned += 1;
        }
        (scanned..fetched).rev().for_each(|index| self.queue.push(ahead[index % LOOKAHEAD]));
        budget.spend(spent);
        Progress::More
    }

    /// As [`advance`](Self::advance), but it is done only when `snapshot` has no records left either.
    ///
    /// # Safety
    /// Each record is as [`reach`](Self::reach) needs it.
    pub unsafe fn advance_from(&mut self, snapshot: &Snapshot, mut budget: Budget) -> Progress {
        let progress = loop {
            if self.advance(&mut budget) == Progress::More {
                break Progress::More;
            }
            let Some(batch) = snapshot.take() else { break Progress::Done };
            budget.spend(batch.len());
            // SAFETY: the caller's promise.
            batch.into_iter().for_each(|object| unsafe { self.reach(object) });
        };
        self.marks.note_progress();
        progress
    }

    /// Marks from its queue, from `snapshot` and from other workers, until no work is left or it
    /// `is_interrupted`, which it asks after each `stride`. What it leaves undone, others can steal.
    ///
    /// # Safety
    /// As for [`advance_from`](Self::advance_from).
    pub unsafe fn mark_until(
        &mut self,
        snapshot: &Snapshot,
        stride: Budget,
        is_interrupted: impl Fn() -> bool,
    ) -> Progress {
        self.queue.enlist();
        // SAFETY: the caller's promise.
        while (unsafe { self.advance_from(snapshot, stride) } == Progress::More
            || self.queue.steal(&is_interrupted))
            && !is_interrupted()
        {}
        self.queue.withdraw();
        if is_interrupted() { Progress::More } else { Progress::Done }
    }

    /// Returns what it cost, in slots.
    #[inline(always)]
    unsafe fn scan(&mut self, task: ScanTask) -> usize {
        let object = task.object();
        // SAFETY: see the type.
        unsafe {
            if self.tests_late(object) && task.slice() == 0 && self.marks.is_live(object) {
                return 0;
            }
            let layout = self.context.classes.layout_of(object);
            if task.slice() == 0 {
                if !self.marks.mark(object, layout.size_of(object)) {
                    return 0;
                }
                if let Some(keeper) = layout.keeper() {
                    let mirror = self.marks.read_global(keeper);
                    self.reach(mirror);
                }
            }
            if layout.kind == Kind::ReferenceArray {
                let (indices, rest) = task.split(object.array_length());
                if let Some(rest) = rest {
                    self.arrays_split += u64::from(task.slice() == 0);
                    self.queue.push(rest);
                }
                self.scan_slots(object, layout.elements(object, indices.clone()));
                return indices.len();
            }
            // Backwards, so that the first field is scanned first, as it was when the objects were copied.
            self.scan_slots(
                object,
                layout.references().iter().rev().map(|&offset| object.slot(offset as usize)),
            );
            if !matches!(layout.kind, Kind::Instance | Kind::PrimitiveArray) {
                self.scan_hidden_edges(object, layout);
                return if layout.kind == Kind::Continuation { STACK_COST } else { REFERENCE_COST };
            }
            layout.references().len()
        }
    }

    #[inline(always)]
    unsafe fn scan_slots(&mut self, holder: Object, slots: impl Iterator<Item = HeapSlot>) {
        let mut highest = 0;
        // SAFETY: the slots are the holder's.
        unsafe {
            for slot in slots {
                let target = self.marks.read(holder, slot);
                highest = target.address().max(highest);
                if !self.tests_late(target) {
                    self.reach(target);
                } else if !target.is_null() {
                    self.queue.push(ScanTask::new(target));
                }
            }
            self.marks.note_reach(holder, highest);
        }
    }

    #[inline(always)]
    fn tests_late(&self, object: Object) -> bool {
        self.marks.mark_address(object).is_some()
    }

    /// Scans a referent or a stack.
    #[inline(never)]
    unsafe fn scan_hidden_edges(&mut self, object: Object, layout: &Layout) {
        let MarkContext { delegate, trace, mode, .. } = self.context;
        // SAFETY: the object is live and has this layout.
        unsafe {
            self.marks.note_hidden_edges(object);
            let Some(slot) = layout.referent(object) else {
                if !self.marks.takes_stack(object) {
                    delegate.scan_continuation(object, mode, self);
                }
                return;
            };
            let referent = self.marks.read(object, slot);
            if self.fate(referent) == Fate::Dead
                && !(self.marks.discovers() && delegate.discover(trace, self.queue.number() as u32, object))
            {
                self.reach(referent);
            }
        }
    }

    #[inline(always)]
    unsafe fn fate(&self, object: Object) -> Fate {
        if object.is_null() {
            return Fate::Empty;
        }
        // SAFETY: see the type.
        if unsafe { self.marks.is_live(object) } { Fate::Live } else { Fate::Dead }
    }
}

impl<M: Marks> Drain for Marker<'_, M> {
    fn drain(&mut self) {
        while self.advance(&mut { Budget::UNLIMITED }) == Progress::More {}
    }

    fn enlist(&mut self) {
        self.queue.enlist();
    }

    fn steal(&mut self) -> bool {
        self.queue.steal(|| false)
    }
}

impl<M: Marks> RootVisitor for Marker<'_, M> {
    unsafe fn visit_plain(&mut self, slots: &[PlainSlot]) {
        for &slot in slots {
            // SAFETY: the trait's contract.
            unsafe {
                let object = self.marks.read_plain(slot);
                self.reach(object);
            }
        }
    }

    unsafe fn visit_global(&mut self, slots: &[GlobalSlot]) {
        for &slot in slots {
            // SAFETY: the trait's contract.
            unsafe {
                let object = self.marks.read_global(slot);
                self.reach(object);
            }
        }
    }
}

impl<M: Marks> Tracer for Marker<'_, M> {
    unsafe fn survivor(&mut self, object: Object) -> Object {
        // SAFETY: the trait's contract.
        if unsafe { self.fate(object) } == Fate::Live { object } else { Object::NULL }
    }

    unsafe fn refresh_global(&mut self, slot: GlobalSlot) -> Fate {
        // SAFETY: the trait's contract.
        unsafe {
            let object = self.marks.read_global(slot);
            self.fate(object)
        }
    }

    unsafe fn refresh_field(&mut self, holder: Object, slot: HeapSlot) -> Fate {
        // SAFETY: the trait's contract.
        unsafe {
            let object = self.marks.read(holder, slot);
            self.fate(object)
        }
    }

    unsafe fn keep_field(&mut self, holder: Object, slot: HeapSlot) {
        // SAFETY: the trait's contract.
        unsafe { self.scan_slots(holder, std::iter::once(slot)) }
    }

    unsafe fn store_field(&mut self, holder: Object, slot: HeapSlot, value: Object) {
        // SAFETY: the trait's contract.
        unsafe {
            self.marks.write(holder, slot, value);
            self.marks.note_reach(holder, value.address());
        }
    }

    unsafe fn swap_global(&mut self, slot: GlobalSlot, value: Object) -> Object {
        // SAFETY: the trait's contract.
        unsafe { self.marks.swap_global(slot, value) }
    }
}
