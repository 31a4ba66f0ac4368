//! Where one worker of an evacuation puts objects, and which references it remembers.
//!
//! An object that has no room to go to, or is in a pinned region, is *retained*: it is traced where it lies.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::Relaxed;

use hashbrown::HashMap;
use molt_gc_api::{ClassTable, Header, Object, RootMode};
use molt_gc_kit::remembered::Card;
use molt_gc_kit::{
    AgeTable, Edge, Evacuated, Evacuator, Placement, RegionTable, Slots, Tenurer, Uncopied, age,
};

use super::Evacuation;
use crate::region::{Role, Use};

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
    roles: RegionTable<Role>,
    classes: ClassTable,
    tenurer: Tenurer<'a>,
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
        let Evacuation { heap, survivors, old, .. } = evacuation;
        let copier = |_| Self {
            roles: heap.roles.clone(),
            classes: heap.classes,
            // SAFETY: the destinations are of this heap.
            tenurer: unsafe { Tenurer::new(survivors, (old, &heap.starts), threshold, workers) },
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
        self.tenurer.retire();
    }

    #[inline(always)]
    unsafe fn copy<'l>(&mut self, object: Object, header: Header, role: Role) -> Evacuated<'l> {
        // SAFETY: see the type.
        unsafe {
            let layout = self.classes.layout(header);
            let size = layout.size_of(object);
            let copied = match role {
                Role::CondemnedPinned => Err(Uncopied::NoRoom),
                _ => self.tenurer.copy((object, header), size, role == Role::CondemnedYoung),
            };
            let (copy, stays_young) = match copied {
                Ok(copied) => copied,
                Err(Uncopied::Lost(found)) => return (found.forwardee().unwrap_or(object), None),
                Err(Uncopied::NoRoom) => return self.retain(object, header),
            };
            if stays_young {
                self.tally.survived[age(header)] += size;
            } else {
                let source = if role == Role::CondemnedOld { 2 } else { usize::from(age(header) != 0) };
                self.tally.promoted[source] += size;
            }
            (copy, Some(layout))
        }
    }

    #[cold]
    unsafe fn retain<'l>(&mut self, object: Object, header: Header) -> Evacuated<'l> {
        let Evacuation { heap, retained, has_retained, .. } = self.evacuation;
        // SAFETY: see the type.
        unsafe {
            if let Err(found) =
                object.header_word().compare_exchange(header.0, header.0 | RETAINED, Relaxed, Relaxed)
            {
                return (Header(found).forwardee().unwrap_or(object), None);
            }
            retained.claim(object.address());
            has_retained[heap.regions.index_of(object.address())].store(true, Relaxed);
            (object, Some(self.classes.layout(header)))
        }
    }

    #[inline(never)]
    fn remember(&mut self, source: Edge, target: Object, role: Role) {
        let (region, card) =
            (self.evacuation.heap.regions.index_of(target.address()), Card::of(source.address()));
        if self.roles.in_one_region(source.address(), target.address()) {
            return;
        }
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
        if self.roles.get(source.address()) == Role::Young {
            return;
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
        unsafe { self.roles.get_unchecked(object.address()) }.is_condemned()
    }

    #[inline]
    unsafe fn survivor(&self, object: Object) -> Option<Object> {
        match self.roles.get(object.address()) {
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
            let role = self.roles.get_unchecked(object.address());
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
            let role = self.roles.get_unchecked(target.address());
            if role != Role::Untracked
                && (role > Role::Young || self.roles.get_unchecked(source.address()) != Role::Young)
            {
                self.remember(source, target, role);
            }
        }
    }

    unsafe fn note_root(&mut self, target: Object) {
        match self.roles.get(target.address()) {
            Role::Reclaimable => self.roles.set(target.address(), Role::Tracked),
            Role::Optional => self.evacuation.roots_reach_optional.store(true, Relaxed),
            _ => {}
        }
    }

    fn is_tenured(&self, object: Object) -> bool {
        self.evacuation.heap.region_at(object.address()).purpose() == Use::Old
    }
}
