//! Where one worker of an evacuation puts objects, and which references it remembers.
//!
//! An object that has no room to go to, or is in a pinned region, is *retained*: it is traced where it lies.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::Relaxed;

use hashbrown::HashMap;
use molt_gc_api::{ClassTable, Header, Object, RootMode};
use molt_gc_kit::{
    AgeTable, Edge, Evacuated, Evacuator, Placement, Slots, age, copy_object, older, prefetch,
};

use super::Evacuation;
use super::destination::Buffer;
use crate::cards::Card;
use crate::region::{Role, Roles, Use};

/// The header bit of a retained object, above its age.
pub const RETAINED: u64 = 1 << (Header::COLLECTOR_SHIFT + 4);
/// How many entries for remembered sets a worker gathers before it takes their locks.
const REMEMBER_BATCH: usize = 256;

pub type Worker<'a, S> = Evacuator<'a, Copier<'a, S>>;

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
    pub optional_references: HashMap<usize, Vec<Edge>>,
    slots: PhantomData<fn() -> S>,
}

impl<'a, S: Slots> Copier<'a, S> {
    pub fn team(evacuation: &'a Evacuation<'a>, workers: usize, threshold: usize) -> Vec<Worker<'a, S>> {
        let copier = |_| Self {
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
            slots: PhantomData,
        };
        Evacuator::team(evacuation.delegate, evacuation.trace, (0..workers).map(copier).collect())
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

    #[inline(always)]
    unsafe fn copy<'l>(&mut self, object: Object, header: Header, role: Role) -> Evacuated<'l> {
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
    unsafe fn copy_afresh<'l>(&mut self, object: Object, header: Header, role: Role) -> Evacuated<'l> {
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
    unsafe fn install<'l>(
        &mut self,
        object: Object,
        header: Header,
        (role, stays_young): (Role, bool),
        address: usize,
        copy_bytes: impl FnOnce(usize),
    ) -> Evacuated<'l> {
        // SAFETY: see the type.
        unsafe {
            let (layout, copy) = (self.classes.layout(header), Object::from_address(address));
            let size = layout.size_of(object);
            if let Err(winner) = self.replace_header(object, header, Header::forwarding_to(copy)) {
                self.undo(stays_young, address..address + size);
                return (winner, None);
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
            (copy, Some(layout))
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
    unsafe fn retain<'l>(&mut self, object: Object, header: Header) -> Evacuated<'l> {
        // SAFETY: see the type.
        unsafe {
            if let Err(winner) = self.replace_header(object, header, Header(header.0 | RETAINED)) {
                return (winner, None);
            }
            self.evacuation.note_retained(object);
            (object, Some(self.classes.layout(header)))
        }
    }

    #[inline(never)]
    unsafe fn remember(&mut self, source: Edge, target: Object, role: Role) {
        let (region, card) =
            (self.evacuation.heap.regions.index_of(target.address()), Card::of(source.address()));
        if self.roles.in_one_region(source.address(), target.address()) {
            return;
        }
        // SAFETY: see the type.
        unsafe {
            match role {
                Role::Reclaimable => self.roles.set(target.address(), Role::Tracked),
                Role::Optional => {
                    let saved = self.optional_references.entry(region).or_default();
                    // A stack comes once for each of its references.
                    if saved.last().is_none_or(|last| last.address() != source.address()) {
                        saved.push(source);
                    }
                }
                _ => {}
            }
            if self.roles.of(source.address()) == Role::Young {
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
}

/// Where a condemned object with this header has ended up, if a worker has dealt with it.
#[inline(always)]
fn settled(object: Object, header: Header) -> Option<Object> {
    header.forwardee().or((header.0 & RETAINED != 0).then_some(object))
}

impl<S: Slots> Placement for Copier<'_, S> {
    type Slots = S;
    /// No slot may be skipped: the owner may have moved, and then needs remembering afresh.
    const STACK_MODE: RootMode = RootMode::All;

    #[inline(always)]
    unsafe fn may_move(&self, object: Object) -> bool {
        // SAFETY: see the type.
        unsafe { self.roles.of(object.address()) }.is_condemned()
    }

    #[inline]
    unsafe fn survivor(&self, object: Object) -> Option<Object> {
        // SAFETY: see the type.
        match unsafe { self.roles.of(object.address()) } {
            Role::Reclaimable => None,
            // SAFETY: see the type.
            role if role.is_condemned() => settled(object, unsafe { object.header() }),
            _ => Some(object),
        }
    }

    #[inline(always)]
    unsafe fn evacuate<'l>(&mut self, object: Object) -> Evacuated<'l> {
        // SAFETY: see the type.
        unsafe {
            let role = self.roles.of(object.address());
            if !role.is_condemned() {
                return (object, None);
            }
            let header = object.header();
            match settled(object, header) {
                Some(place) => (place, None),
                None => self.copy(object, header, role),
            }
        }
    }

    #[inline(always)]
    unsafe fn note(&mut self, source: Edge, target: Object) {
        // SAFETY: see the type.
        unsafe {
            let role = self.roles.of(target.address());
            if role != Role::Untracked
                && (role > Role::Young || self.roles.of(source.address()) != Role::Young)
            {
                self.remember(source, target, role);
            }
        }
    }

    unsafe fn note_root(&mut self, target: Object) {
        // SAFETY: see the type.
        unsafe {
            match self.roles.of(target.address()) {
                Role::Reclaimable => self.roles.set(target.address(), Role::Tracked),
                Role::Optional => self.evacuation.roots_reach_optional.store(true, Relaxed),
                _ => {}
            }
        }
    }

    fn is_tenured(&self, object: Object) -> bool {
        // SAFETY: the VM asks only of objects in the heap.
        unsafe { self.evacuation.heap.regions.containing(object.address()) }.purpose() == Use::Old
    }
}
