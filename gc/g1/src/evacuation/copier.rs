//! One worker of an evacuation.
//!
//! It copies depth first, from a queue of slots that refer to condemned objects. An object that has
//! no room to go to, or is in a pinned region, is *retained*: it is traced where it lies.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::Relaxed;

use hashbrown::HashMap;
use molt_gc_api::{
    ClassTable, Fate, GlobalSlot, Header, HeapSlot, Kind, Layout, Object, PlainSlot, RootMode, RootVisitor,
    Tracer,
};
use molt_gc_kit::{
    AgeTable, ArraySlice, Drain, Slots, WorkQueue, age, copy_object, older, prefetch, update_global,
    update_plain,
};

use super::Evacuation;
use super::destination::Buffer;
use crate::cards::Card;
use crate::heap::Edge;
use crate::region::{Role, Roles, Use};

/// The header bit of a retained object, above its age.
pub const RETAINED: u64 = 1 << (Header::COLLECTOR_SHIFT + 4);
/// How many entries for remembered sets a worker gathers before it takes their locks.
const REMEMBER_BATCH: usize = 256;

/// The address of a slot, or with a tag that of a full slice of elements or of a stack's owner.
#[derive(Clone, Copy, Debug)]
pub struct Task(usize);

impl Task {
    const SLICE: usize = 1;
    const STACK: usize = 2;

    pub fn address(self) -> usize {
        self.0 & !(Self::SLICE | Self::STACK)
    }
}

/// What a worker has copied, in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    /// To survivor regions, by the age that the objects had.
    pub survived: AgeTable,
    /// From eden, from survivor regions and from old regions, to old regions.
    pub promoted: [usize; 3],
}

/// The world is stopped, and every object and slot that it meets is in the heap; that is the reason
/// for each `unsafe` block that gives no other.
pub struct Copier<'a, S> {
    pub queue: WorkQueue<Task>,
    roles: Roles,
    classes: ClassTable,
    survivors: Buffer,
    old: Buffer,
    threshold: usize,
    is_shared: bool,
    pub tally: Tally,
    pub evacuation: &'a Evacuation<'a>,
    /// The cards that must be dirty after the pause.
    pub logged: Vec<Card>,
    remembered: Vec<(usize, Card)>,
    /// For each optional region, the slots and stacks that have been seen to refer into it.
    pub optional_references: HashMap<usize, Vec<Task>>,
    /// The continuation whose stack is being visited, if the visit is not of roots.
    stack_owner: Option<Object>,
    slots: PhantomData<fn() -> S>,
}

impl<'a, S: Slots> Copier<'a, S> {
    pub fn team(evacuation: &'a Evacuation<'a>, workers: usize, threshold: usize) -> Vec<Self> {
        let copier = |queue| Self {
            queue,
            roles: evacuation.heap.roles,
            classes: evacuation.heap.classes,
            survivors: Buffer::default(),
            old: Buffer::default(),
            threshold,
            is_shared: workers > 1,
            tally: Tally::default(),
            evacuation,
            logged: Vec::new(),
            remembered: Vec::new(),
            optional_references: HashMap::new(),
            stack_owner: None,
            slots: PhantomData,
        };
        WorkQueue::team(workers).into_iter().map(copier).collect()
    }

    /// Hands over the entries that this worker holds for remembered sets.
    pub fn flush(&mut self) {
        self.evacuation.heap.remember_all(&mut self.remembered);
    }

    /// Ends this worker's part, when all workers are done.
    pub fn retire(&mut self) {
        self.flush();
        self.survivors.finish(&self.evacuation.survivors);
        self.old.finish(&self.evacuation.old);
    }

    /// Keeps null or an object alive, and returns its new address.
    #[inline(always)]
    unsafe fn evacuate(&mut self, object: Object) -> Object {
        // SAFETY: see the type.
        unsafe {
            let role = self.roles.of(object.address());
            if !role.is_condemned() {
                return object;
            }
            let header = object.header();
            match settled(object, header) {
                Some(place) => place,
                None => self.copy(object, header, role),
            }
        }
    }

    #[inline(always)]
    unsafe fn copy(&mut self, object: Object, header: Header, role: Role) -> Object {
        // SAFETY: see the type. A buffer has slack for `copy_object`.
        unsafe {
            let layout = self.classes.layout(header);
            let size = layout.size_of(object);
            let stays_young = role == Role::CondemnedYoung && age(header) < self.threshold;
            let room = match role {
                Role::CondemnedPinned => None,
                _ if stays_young => self.survivors.allocate(size),
                _ => self.old.allocate(size),
            };
            let Some(address) = room else { return self.copy_afresh(object, header, role) };
            prefetch(address + 512);
            self.install(object, header, (role, stays_young), address, |size| {
                copy_object(object, Object::from_address(address), size)
            })
        }
    }

    /// Copies an object that fits no buffer as it is, or else retains it.
    #[inline(never)]
    unsafe fn copy_afresh(&mut self, object: Object, header: Header, role: Role) -> Object {
        // SAFETY: see the type.
        unsafe {
            let (evacuation, size) = (self.evacuation, self.classes.layout(header).size_of(object));
            let is_young = role == Role::CondemnedYoung && age(header) < self.threshold;
            let young =
                is_young.then(|| self.survivors.allocate_afresh(&evacuation.survivors, size)).flatten();
            if is_young && young.is_none() && evacuation.survivors.is_full() {
                self.threshold = 0;
            }
            let old = || self.old.allocate(size).or_else(|| self.old.allocate_afresh(&evacuation.old, size));
            match (role != Role::CondemnedPinned).then(|| young.or_else(old)).flatten() {
                Some(address) => self.install(object, header, (role, young.is_some()), address, |size| {
                    (object.address() as *const u8).copy_to_nonoverlapping(address as *mut u8, size);
                }),
                None => self.retain(object, header),
            }
        }
    }

    /// Makes `address` the place of `object` and moves it there, unless another worker was quicker.
    #[inline(always)]
    unsafe fn install(
        &mut self,
        object: Object,
        header: Header,
        (role, stays_young): (Role, bool),
        address: usize,
        copy_bytes: impl FnOnce(usize),
    ) -> Object {
        // SAFETY: see the type.
        unsafe {
            let (layout, copy) = (self.classes.layout(header), Object::from_address(address));
            let size = layout.size_of(object);
            if let Err(winner) = self.replace_header(object, header, Header::forwarding_to(copy)) {
                self.undo(stays_young, address..address + size);
                return winner;
            }
            copy_bytes(size);
            if stays_young {
                copy.set_header(older(header));
                self.tally.survived[age(header)] += size;
            } else {
                copy.set_header(header);
                self.evacuation.heap.starts.record(address..address + size);
                let source = if role == Role::CondemnedOld { 2 } else { usize::from(age(header) != 0) };
                self.tally.promoted[source] += size;
            }
            self.scan_object(copy, layout);
            copy
        }
    }

    /// Fails with the object's new address if another worker has settled it.
    #[inline(always)]
    unsafe fn replace_header(&self, object: Object, old: Header, new: Header) -> Result<(), Object> {
        // SAFETY: see the type. Until the pause ends, only its settler reads an object's new copy.
        unsafe {
            if !self.is_shared {
                object.set_header(new);
                return Ok(());
            }
            let exchange = object.header_word().compare_exchange(old.0, new.0, Relaxed, Relaxed);
            exchange.map(drop).map_err(|found| Header(found).forwardee().unwrap_or(object))
        }
    }

    #[cold]
    fn undo(&mut self, is_young: bool, memory: std::ops::Range<usize>) {
        match is_young {
            true => self.survivors.undo(&self.evacuation.survivors, memory),
            false => self.old.undo(&self.evacuation.old, memory),
        }
    }

    #[cold]
    unsafe fn retain(&mut self, object: Object, header: Header) -> Object {
        // SAFETY: see the type.
        unsafe {
            if let Err(winner) = self.replace_header(object, header, Header(header.0 | RETAINED)) {
                return winner;
            }
            self.evacuation.note_retained(object);
            self.scan_object(object, self.classes.layout(header));
        }
        object
    }

    #[inline(always)]
    unsafe fn scan_object(&mut self, object: Object, layout: &Layout) {
        // SAFETY: the object has this layout, and is at its final address.
        unsafe {
            match layout.kind {
                Kind::PrimitiveArray => {}
                Kind::ReferenceArray => {
                    let mut elements = ArraySlice::whole(object, S::ENCODING).elements;
                    while elements.len() > ArraySlice::STEP {
                        elements.end -= ArraySlice::STEP;
                        self.queue.push(Task(elements.end | Task::SLICE));
                    }
                    self.scan_elements(elements.start, elements.len());
                }
                kind => {
                    // Backwards, so that the first field's object is copied first, and lands next.
                    layout
                        .references()
                        .iter()
                        .rev()
                        .for_each(|&offset| self.scan_slot(object.slot(offset as usize)));
                    if kind != Kind::Instance {
                        self.scan_hidden_edges(object, layout);
                    }
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn scan_elements(&mut self, first: usize, bytes: usize) {
        for index in (0..bytes >> S::ENCODING.slot_shift).rev() {
            // SAFETY: the slots are an array's.
            unsafe { self.scan_slot(HeapSlot::from_address(first).step(index, S::ENCODING)) };
        }
    }

    /// Scans a referent or a stack.
    #[inline(never)]
    unsafe fn scan_hidden_edges(&mut self, object: Object, layout: &Layout) {
        let Some(slot) = layout.referent(object) else {
            return self.queue.push(Task(object.address() | Task::STACK));
        };
        let (delegate, worker) = (self.evacuation.delegate, self.queue.number() as u32);
        // SAFETY: the object is a live reference, at its final address.
        unsafe {
            if self.survivor_of(S::read(slot)).is_some()
                || !delegate.discover(self.evacuation.trace, worker, object)
            {
                self.scan_slot(slot);
            }
        }
    }

    /// Scans an edge of an old object. That may be dead, so it is never offered for discovery.
    #[inline(always)]
    pub unsafe fn scan_edge(&mut self, edge: Edge) {
        match edge {
            // SAFETY: see the type.
            Edge::Slot(slot) => unsafe { self.scan_slot(slot) },
            Edge::Stack(owner) => self.queue.push(Task(owner.address() | Task::STACK)),
        }
    }

    #[inline(always)]
    unsafe fn scan_slot(&mut self, slot: HeapSlot) {
        // SAFETY: see the type.
        unsafe {
            let target = S::read(slot);
            if self.roles.of(target.address()).is_condemned() {
                prefetch(target.address());
                self.queue.push(Task(slot.address()));
            } else {
                self.note(Task(slot.address()), target);
            }
        }
    }

    /// Keeps the barrier's invariant for a slot or stack that refers to `target`, which will not move
    /// in this round.
    #[inline(always)]
    unsafe fn note(&mut self, source: Task, target: Object) {
        // SAFETY: see the type.
        unsafe {
            let role = self.roles.of(target.address());
            if role != Role::Untracked && (role > Role::Young || self.roles.of(source.0) != Role::Young) {
                self.remember(source, target, role);
            }
        }
    }

    #[inline(never)]
    unsafe fn remember(&mut self, source: Task, target: Object, role: Role) {
        let (region, card) = (self.evacuation.heap.regions.index_of(target.address()), Card::of(source.0));
        if self.roles.in_one_region(source.0, target.address()) {
            return;
        }
        // SAFETY: see the type.
        unsafe {
            match role {
                Role::Reclaimable => self.roles.set(target.address(), Role::Tracked),
                Role::Optional => self.optional_references.entry(region).or_default().push(source),
                _ => {}
            }
            if self.roles.of(source.0) == Role::Young {
                return;
            }
        }
        // A card that refers to a survivor stays dirty, for the next pause must scan it anyway. One
        // that refers to a retained object does too, as that region's remembered set starts afresh.
        if role == Role::Young || role.is_condemned() {
            if self.logged.last() != Some(&card) {
                self.logged.push(card);
            }
        } else if self.remembered.last() != Some(&(region, card)) {
            self.remembered.push((region, card));
            if self.remembered.len() == REMEMBER_BATCH {
                self.flush();
            }
        }
    }

    /// Keeps what a root or a stack refers to alive, and returns its new address.
    pub unsafe fn evacuate_root(&mut self, object: Object) -> Object {
        // SAFETY: see the type.
        unsafe {
            let copy = self.evacuate(object);
            match (self.stack_owner, self.roles.of(copy.address())) {
                (Some(owner), _) => self.note(Task(owner.address() | Task::STACK), copy),
                (None, Role::Reclaimable) => self.roles.set(copy.address(), Role::Tracked),
                (None, Role::Optional) => self.evacuation.roots_reach_optional.store(true, Relaxed),
                (None, _) => {}
            }
            copy
        }
    }

    #[inline(never)]
    unsafe fn run_tagged(&mut self, task: Task) {
        // SAFETY: see the type.
        unsafe {
            if task.0 & Task::SLICE != 0 {
                return self.scan_elements(task.address(), ArraySlice::STEP);
            }
            // No slot may be skipped: the owner may have moved, and then needs remembering afresh.
            let owner = *self.stack_owner.insert(Object::from_address(task.address()));
            self.evacuation.delegate.scan_continuation(owner, RootMode::All, self);
            self.stack_owner = None;
        }
    }

    /// The address of null or an object after the pause, unless it has not been reached.
    #[inline]
    unsafe fn survivor_of(&self, object: Object) -> Option<Object> {
        // SAFETY: see the type.
        match unsafe { self.roles.of(object.address()) } {
            Role::Reclaimable => None,
            // SAFETY: see the type.
            role if role.is_condemned() => settled(object, unsafe { object.header() }),
            _ => Some(object),
        }
    }

    /// The fate of the object in a weak slot, which `update` rewrites if it is live.
    #[inline]
    unsafe fn refresh(&mut self, object: Object, update: impl FnOnce(&mut Self, Object)) -> Fate {
        // SAFETY: see the type.
        match unsafe { self.survivor_of(object) } {
            None => Fate::Dead,
            Some(Object::NULL) => Fate::Empty,
            Some(current) => {
                update(self, current);
                Fate::Live
            }
        }
    }

    #[inline(always)]
    unsafe fn write(&mut self, slot: HeapSlot, value: Object) {
        // SAFETY: see the type.
        unsafe {
            S::write(slot, value);
            self.note(Task(slot.address()), value);
        }
    }
}

/// Where a condemned object with this header has ended up, if a worker has dealt with it.
#[inline(always)]
fn settled(object: Object, header: Header) -> Option<Object> {
    header.forwardee().or((header.0 & RETAINED != 0).then_some(object))
}

impl<S: Slots> Drain for Copier<'_, S> {
    #[inline(never)]
    fn drain(&mut self) {
        while let Some(task) = self.queue.pop() {
            // SAFETY: see the type. A slot may be queued twice.
            unsafe {
                if task.0 == task.address() {
                    let slot = HeapSlot::from_address(task.0);
                    let copy = self.evacuate(S::read(slot));
                    self.write(slot, copy);
                } else {
                    self.run_tagged(task);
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

impl<S: Slots> RootVisitor for Copier<'_, S> {
    unsafe fn visit_plain(&mut self, slots: &[PlainSlot]) {
        // SAFETY: the trait's contract.
        unsafe { update_plain(slots, |object| self.evacuate_root(object)) }
    }

    unsafe fn visit_global(&mut self, slots: &[GlobalSlot]) {
        // SAFETY: the trait's contract.
        unsafe { update_global(slots, |object| self.evacuate_root(object)) }
    }

    fn is_tenured(&self, object: Object) -> bool {
        // SAFETY: the VM asks only of objects in the heap.
        unsafe { self.evacuation.heap.regions.containing(object.address()) }.purpose() == Use::Old
    }
}

impl<S: Slots> Tracer for Copier<'_, S> {
    unsafe fn survivor(&mut self, object: Object) -> Object {
        // SAFETY: the trait's contract.
        unsafe { self.survivor_of(object) }.unwrap_or(Object::NULL)
    }

    unsafe fn refresh_global(&mut self, slot: GlobalSlot) -> Fate {
        // SAFETY: the trait's contract.
        unsafe { self.refresh(slot.read(S::ENCODING), |_, current| slot.write(S::ENCODING, current)) }
    }

    unsafe fn refresh_field(&mut self, _holder: Object, slot: HeapSlot) -> Fate {
        // SAFETY: the trait's contract.
        unsafe { self.refresh(S::read(slot), |this, current| this.write(slot, current)) }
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
        unsafe { slot.replace(S::ENCODING, value) }
    }
}
