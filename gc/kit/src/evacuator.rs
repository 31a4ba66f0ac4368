//! Tracing in a pause, by one worker or many, in which each object may be copied or marked where it lies.
//!
//! It copies depth first, from a queue of slots that still refer to condemned objects: an object's
//! fields are examined while its copy is in the cache, their targets are prefetched, and children
//! land beside their parents.

use molt_gc_api::{
    ARRAY_BASE, Delegate, Fate, GlobalSlot, HeapSlot, Kind, Layout, Object, PlainSlot, RootMode, RootVisitor,
    Trace, Tracer,
};

use crate::machine::CACHE_LINE;
use crate::{Drain, Edge, Slots, WorkQueue, prefetch, update_global, update_plain};

/// How many elements are scanned at once, so that a huge array does not flood the queue.
const ELEMENT_BATCH: usize = 128;
/// How many objects are on their way into the cache while one is marked, so that several lists are followed at once.
const LOOKAHEAD: usize = 16;

/// An object's address after the pause. The one call that settles a condemned object adds its layout,
/// and so has it scanned.
pub type Evacuated<'l> = (Object, Option<&'l Layout>);

/// One worker's knowledge of what is condemned, where it goes, and what must be remembered.
///
/// # Safety of the `unsafe` methods
/// The world is stopped, objects are null or in the heap, and edges exist.
#[expect(clippy::missing_safety_doc, reason = "one contract, stated above, covers them all")]
pub trait Placement {
    /// How slots are encoded.
    type Slots: Slots;
    /// The mode in which parked stacks are scanned.
    const STACK_MODE: RootMode;
    /// Whether many objects stay where they are, so that a slot is better not written unless it changes.
    const MOSTLY_MARKS: bool = false;

    /// The trace's mode, if that is not always [`STACK_MODE`](Self::STACK_MODE). Where it is
    /// [`RootMode::Unloading`], each object keeps its class alive.
    #[inline(always)]
    fn mode(&self) -> RootMode {
        Self::STACK_MODE
    }

    /// Whether `object` may be condemned. It is asked of every reference, and must be quick.
    unsafe fn may_move(&self, object: Object) -> bool;

    /// The address of `object` after the pause, unless it is condemned and has not been reached.
    unsafe fn survivor(&self, object: Object) -> Option<Object>;

    /// Keeps `object` alive, by copying it or by marking it.
    unsafe fn evacuate<'l>(&mut self, object: Object) -> Evacuated<'l>;

    /// Keeps the barrier's invariant for an edge whose `target` will not move any more.
    unsafe fn note(&mut self, edge: Edge, target: Object);

    /// Hears of a root whose `target` will not move any more.
    unsafe fn note_root(&mut self, target: Object) {
        let _ = target;
    }

    /// Hears that a step has put `new` in a strong root, in place of `old`. Either may be null.
    unsafe fn note_swap(&mut self, old: Object, new: Object) {
        let _ = (old, new);
    }

    /// Serves [`RootVisitor::is_tenured`].
    fn is_tenured(&self, object: Object) -> bool;
}

/// The address of a slot. With `KEEPER` it is a class's keeper, with `STACK` that of a stack's owner, and with a count that of so many
/// elements, which are yet to be scanned.
#[derive(Clone, Copy)]
struct Task(usize);

impl Task {
    const COUNT_SHIFT: u32 = 47;
    const MOST_ELEMENTS: usize = 1 << 14;
    const KEEPER: usize = 1 << 62;
    const STACK: usize = 1 << 63;
}

/// One worker of an evacuation. It follows fields, elements, class keepers and parked stacks, and offers references
/// for discovery. A slot may be queued twice, even by two workers, who then write the same address to it.
///
/// The world is stopped, and all that is queued is at its final address; that is the reason for each
/// `unsafe` block that gives no other.
pub struct Evacuator<'a, P> {
    /// The collector's side.
    pub placement: P,
    queue: WorkQueue<Task>,
    delegate: &'a dyn Delegate,
    trace: Trace,
    /// The continuation whose stack is being visited, if the visit is not of roots.
    stack_owner: Option<Object>,
}

impl<'a, P: Placement> Evacuator<'a, P> {
    /// A worker for each of `placements`. They steal from one another.
    pub fn team(delegate: &'a dyn Delegate, trace: Trace, placements: Vec<P>) -> Vec<Self> {
        let workers = WorkQueue::team(placements.len()).into_iter().zip(placements);
        workers
            .map(|(queue, placement)| Self { placement, queue, delegate, trace, stack_owner: None })
            .collect()
    }

    /// How much is queued. A card scan lets some gather before it drains, so that prefetches overlap.
    #[inline(always)]
    pub fn backlog(&self) -> usize {
        self.queue.backlog()
    }

    /// Keeps alive what an edge refers to. Its holder may be dead, so a referent counts as strong.
    ///
    /// # Safety
    /// The holder stays where it is, and only one worker is given a stack.
    #[inline(always)]
    pub unsafe fn scan_edge(&mut self, edge: Edge) {
        match edge {
            // SAFETY: the caller's promise.
            Edge::Slot(slot) => unsafe { self.scan_slot(slot) },
            Edge::Stack(owner) => self.queue.push(Task(owner.address() | Task::STACK)),
        }
    }

    /// Keeps what a root refers to alive, and returns its new address.
    ///
    /// # Safety
    /// The object is in the heap.
    pub unsafe fn evacuate_root(&mut self, object: Object) -> Object {
        // SAFETY: the caller's promise.
        unsafe {
            let copy = self.evacuate(object);
            match self.stack_owner {
                Some(owner) => self.placement.note(Edge::Stack(owner), copy),
                None => self.placement.note_root(copy),
            }
            copy
        }
    }

    #[inline(always)]
    unsafe fn evacuate(&mut self, object: Object) -> Object {
        // SAFETY: see the type. A copy that comes with its layout is whole.
        unsafe {
            let (copy, layout) = self.placement.evacuate(object);
            let Some(layout) = layout else { return copy };
            if self.placement.mode() == RootMode::Unloading
                && let Some(keeper) = layout.keeper()
                && self.placement.may_move(keeper.read(P::Slots::ENCODING))
            {
                self.queue.push(Task(keeper.address() | Task::KEEPER));
            }
            match layout.kind {
                Kind::Instance => self.scan_fields(copy, layout),
                Kind::PrimitiveArray => {}
                Kind::ReferenceArray => {
                    self.scan_elements(copy.slot(ARRAY_BASE), copy.array_length() as usize)
                }
                _ => self.scan_special(copy, layout),
            }
            copy
        }
    }

    #[inline(always)]
    unsafe fn scan_slot(&mut self, slot: HeapSlot) {
        // SAFETY: see the type.
        unsafe {
            let target = P::Slots::read(slot);
            if self.placement.may_move(target) {
                prefetch(target.address());
                if !P::MOSTLY_MARKS {
                    prefetch(target.address() + CACHE_LINE);
                }
                self.queue.push(Task(slot.address()));
            } else {
                self.placement.note(Edge::Slot(slot), target);
            }
        }
    }

    /// Queues backwards, so that the first field's object is copied first.
    #[inline(always)]
    unsafe fn scan_fields(&mut self, object: Object, layout: &Layout) {
        for &offset in layout.references().iter().rev() {
            // SAFETY: the object has this layout.
            unsafe { self.scan_slot(object.slot(offset as usize)) };
        }
    }

    /// Scans the first few of `count` elements, and queues the rest.
    #[inline(always)]
    unsafe fn scan_elements(&mut self, first: HeapSlot, mut count: usize) {
        let element = |index| first.step(index, P::Slots::ENCODING);
        while count > ELEMENT_BATCH {
            let rest = (count - ELEMENT_BATCH).min(Task::MOST_ELEMENTS);
            count -= rest;
            self.queue.push(Task(element(count).address() | rest << Task::COUNT_SHIFT));
        }
        for index in (0..count).rev() {
            // SAFETY: the slots are an array's.
            unsafe { self.scan_slot(element(index)) };
        }
    }

    /// Scans a reference object or a continuation.
    #[inline(never)]
    unsafe fn scan_special(&mut self, object: Object, layout: &Layout) {
        // SAFETY: the object is live, has this layout, and is at its final address.
        unsafe {
            self.scan_fields(object, layout);
            let Some(slot) = layout.referent(object) else { return self.scan_edge(Edge::Stack(object)) };
            let may_die = self.placement.survivor(P::Slots::read(slot)).is_none();
            if !(may_die && self.delegate.discover(self.trace, self.queue.number() as u32, object)) {
                self.scan_slot(slot);
            }
        }
    }

    /// Scans a keeper, a stack or some elements.
    #[inline(never)]
    unsafe fn scan_many(&mut self, Task(bits): Task) {
        let address = bits % (1 << Task::COUNT_SHIFT);
        // SAFETY: see the type.
        unsafe {
            if bits & Task::KEEPER != 0 {
                return self.visit_global(&[GlobalSlot::from_address(address)]);
            }
            if bits & Task::STACK == 0 {
                return self.scan_elements(HeapSlot::from_address(address), bits >> Task::COUNT_SHIFT);
            }
            let owner = *self.stack_owner.insert(Object::from_address(address));
            self.delegate.scan_continuation(owner, self.placement.mode(), self);
            self.stack_owner = None;
        }
    }

    fn drain_looking_ahead(&mut self) {
        let (mut ahead, mut fetched, mut done) = ([HeapSlot::from_address(0); LOOKAHEAD], 0, 0);
        // SAFETY: see the type.
        unsafe {
            loop {
                while fetched - done < LOOKAHEAD
                    && let Some(task) = self.queue.pop()
                {
                    if task.0 >> Task::COUNT_SHIFT != 0 {
                        self.scan_many(task);
                        continue;
                    }
                    ahead[fetched % LOOKAHEAD] = HeapSlot::from_address(task.0);
                    prefetch(P::Slots::read(ahead[fetched % LOOKAHEAD]).address());
                    fetched += 1;
                }
                if fetched == done {
                    return;
                }
                let slot = ahead[done % LOOKAHEAD];
                let object = P::Slots::read(slot);
                done += 1;
                match self.evacuate(object) {
                    current if current == object => self.placement.note(Edge::Slot(slot), current),
                    copy => self.write(slot, copy),
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn write(&mut self, slot: HeapSlot, value: Object) {
        // SAFETY: see the type.
        unsafe {
            P::Slots::write(slot, value);
            self.placement.note(Edge::Slot(slot), value);
        }
    }
}

/// The fate of the object in a weak slot, given its [`survivor`](Placement::survivor), which
/// `update` writes if there is one.
fn refresh(survivor: Option<Object>, update: impl FnOnce(Object)) -> Fate {
    match survivor {
        None => Fate::Dead,
        Some(Object::NULL) => Fate::Empty,
        Some(current) => {
            update(current);
            Fate::Live
        }
    }
}

impl<P: Placement> Drain for Evacuator<'_, P> {
    #[inline(never)]
    fn drain(&mut self) {
        if P::MOSTLY_MARKS {
            return self.drain_looking_ahead();
        }
        while let Some(task) = self.queue.pop() {
            // SAFETY: see the type.
            unsafe {
                if task.0 >> Task::COUNT_SHIFT == 0 {
                    let slot = HeapSlot::from_address(task.0);
                    let copy = self.evacuate(P::Slots::read(slot));
                    self.write(slot, copy);
                } else {
                    self.scan_many(task);
                }
            }
        }
    }

    fn enlist(&mut self) {
        self.queue.enlist();
    }

    fn steal(&mut self) -> bool {
        self.queue.steal(|| false)
    }
}

impl<P: Placement> RootVisitor for Evacuator<'_, P> {
    unsafe fn visit_plain(&mut self, slots: &[PlainSlot]) {
        // SAFETY: the trait's contract.
        unsafe { update_plain(slots, |object| self.evacuate_root(object)) }
    }

    unsafe fn visit_global(&mut self, slots: &[GlobalSlot]) {
        // SAFETY: the trait's contract.
        unsafe { update_global(slots, |object| self.evacuate_root(object)) }
    }

    fn is_tenured(&self, object: Object) -> bool {
        self.placement.is_tenured(object)
    }
}

impl<P: Placement> Tracer for Evacuator<'_, P> {
    unsafe fn survivor(&mut self, object: Object) -> Object {
        // SAFETY: the trait's contract.
        unsafe { self.placement.survivor(object) }.unwrap_or(Object::NULL)
    }

    unsafe fn refresh_global(&mut self, slot: GlobalSlot) -> Fate {
        let encoding = P::Slots::ENCODING;
        // SAFETY: the trait's contract.
        unsafe {
            refresh(self.placement.survivor(slot.read(encoding)), |current| slot.write(encoding, current))
        }
    }

    unsafe fn refresh_field(&mut self, _holder: Object, slot: HeapSlot) -> Fate {
        // SAFETY: the trait's contract.
        unsafe { refresh(self.placement.survivor(P::Slots::read(slot)), |current| self.write(slot, current)) }
    }

    unsafe fn keep_field(&mut self, _holder: Object, slot: HeapSlot) {
        // SAFETY: the trait's contract.
        unsafe { self.scan_slot(slot) }
    }

    unsafe fn store_field(&mut self, _holder: Object, slot: HeapSlot, value: Object) {
        // SAFETY: the trait's contract.
        unsafe { self.write(slot, value) }
    }

    unsafe fn swap_global(&mut self, slot: GlobalSlot, value: Object) -> Object {
        // SAFETY: the trait's contract.
        unsafe {
            let old = slot.replace(P::Slots::ENCODING, value);
            self.placement.note_swap(old, value);
            old
        }
    }
}
