//! Refinement: a thread that turns dirty cards into entries of remembered sets.
//!
//! It works only on the cards that the next pause would have no time for. A card that keeps coming
//! back is *hot*. It is left dirty in a cache, so that stores to it stay plain until that pause.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use molt_gc_api::{ConfigError, GlobalSlot, Object, Options, PlainSlot, RootMode, RootVisitor};
use molt_gc_kit::Edge;
use parking_lot::Mutex;

use crate::cards::{ByCard, Card, CardState};
use crate::collector::G1;
use crate::daemon::Daemon;
use crate::options::HOT_CARD;
use crate::region::Role;

/// How many cards share one handshake, if there are that many.
const BATCH: usize = 4096;
/// How many are scanned before a pause gets its chance.
const STEP: usize = 128;
const HOT_CACHE: usize = 4096;

pub struct Refinement {
    pub daemon: Daemon<()>,
    /// How many cards may be left to the next pause.
    pub threshold: AtomicUsize,
    hot_limit: u8,
    pub held: Mutex<Held>,
}

/// The cards that have left the queue but are not refined yet. A pause takes them all.
pub struct Held {
    /// Already clean.
    pub cleaned: Vec<Card>,
    /// Still dirty, oldest first.
    pub hot: VecDeque<Card>,
    /// How many have been refined since the last pause.
    pub refined: usize,
    /// How often each card has been refined since it last left the cache.
    heat: ByCard,
}

impl Refinement {
    pub fn new(heap: &Range<usize>, options: &Options) -> Result<Self, ConfigError> {
        let held = Held { cleaned: Vec::new(), hot: VecDeque::new(), refined: 0, heat: ByCard::new(heap)? };
        let (daemon, hot_limit) = (Daemon::new("G1 Refine"), options.get(&HOT_CARD) as u8);
        Ok(Self { daemon, threshold: 0.into(), hot_limit, held: Mutex::new(held) })
    }
}

impl Held {
    /// Returns the card to refine now: this one, or the one that it pushes out of the cache.
    unsafe fn admit(&mut self, card: Card, hot_limit: u8) -> Option<Card> {
        // SAFETY: the card is in the heap, and the table is behind a lock.
        let heat = unsafe { &mut *self.heat.entry(card.start()) };
        if *heat < hot_limit {
            *heat += 1;
            return Some(card);
        }
        *heat /= 2;
        self.hot.push_back(card);
        if self.hot.len() > HOT_CACHE { self.hot.pop_front() } else { None }
    }
}

impl G1 {
    #[cold]
    pub fn refine_if_due(&self) {
        if self.is_refinement_due() {
            let this = self.clone();
            // Without the thread, pauses do all the work.
            self.refinement.daemon.start(move || this.serve_refinement());
            self.refinement.daemon.post(());
        }
    }

    fn is_refinement_due(&self) -> bool {
        self.dirty_cards.len() > self.refinement.threshold.load(Relaxed)
    }

    fn serve_refinement(&self) {
        let mut recorder = Recorder::new(self);
        while self.refinement.daemon.next().is_some() {
            while self.is_refinement_due() {
                self.clean_batch();
                // Afterwards, every store that saw one of the cards dirty is visible.
                self.delegate.handshake(None, &mut |_| {});
                while self.refine_step(&mut recorder) {}
            }
        }
    }

    fn clean_batch(&self) {
        let _inside = self.gate.enter();
        let mut held = self.refinement.held.lock();
        while held.cleaned.len() < BATCH
            && !self.gate.is_closing()
            && let Some(buffer) = self.dirty_cards.take()
        {
            // SAFETY: queued cards are in the heap.
            unsafe {
                for card in buffer {
                    if let Some(card) = held.admit(card, self.refinement.hot_limit)
                        && self.heap.cards.change(card, CardState::Dirty, CardState::Clean)
                    {
                        held.cleaned.push(card);
                    }
                }
            }
        }
    }

    /// Returns whether cards are left.
    fn refine_step(&self, recorder: &mut Recorder<'_>) -> bool {
        let _inside = self.gate.enter();
        let held = &mut *self.refinement.held.lock();
        let rest = held.cleaned.len().saturating_sub(STEP);
        held.refined += held.cleaned.len() - rest;
        for card in held.cleaned.drain(rest..) {
            // SAFETY: the card's region was claimed when the card was queued, and this is inside the gate.
            unsafe { recorder.scan(card.start()..card.end()) };
        }
        recorder.flush();
        rest > 0
    }
}

/// Adds the references that it finds in old regions to remembered sets.
pub struct Recorder<'a> {
    g1: &'a G1,
    /// The address of the slot, or of the stack's owner, that is being read.
    source: usize,
    /// The indices of target regions, with the cards that refer to them.
    found: Vec<(usize, Card)>,
}

impl<'a> Recorder<'a> {
    pub fn new(g1: &'a G1) -> Self {
        Self { g1, source: 0, found: Vec::new() }
    }

    /// Scans whatever old objects lie in `range`.
    ///
    /// # Safety
    /// The range starts on a card and lies in one region, which has been claimed at some time. The
    /// caller is inside the gate, and [flushes](Self::flush) before it leaves.
    pub unsafe fn scan(&mut self, range: Range<usize>) {
        let (heap, delegate) = (&self.g1.heap, &*self.g1.delegate);
        // SAFETY: the caller's promise.
        unsafe {
            heap.each_edge(heap.old_part(range), heap.encoding(), |edge| match edge {
                Edge::Slot(slot) => {
                    self.source = slot.address();
                    self.note(slot.read(heap.encoding()));
                }
                Edge::Stack(owner) => {
                    self.source = owner.address();
                    delegate.scan_continuation(owner, RootMode::All, self);
                }
            });
        }
    }

    #[inline(always)]
    unsafe fn note(&mut self, target: Object) {
        let (heap, target) = (&self.g1.heap, target.address());
        // SAFETY: a live slot holds null or an object.
        if unsafe { heap.roles.of(target) } != Role::Untracked
            && !heap.roles.in_one_region(self.source, target)
        {
            let entry = (heap.regions.index_of(target), Card::of(self.source));
            if self.found.last() != Some(&entry) {
                self.found.push(entry);
            }
        }
    }

    pub fn flush(&mut self) {
        self.g1.heap.remember_all(&mut self.found);
    }
}

impl RootVisitor for Recorder<'_> {
    unsafe fn visit_plain(&mut self, slots: &[PlainSlot]) {
        // SAFETY: the trait's contract.
        slots.iter().for_each(|slot| unsafe { self.note(slot.read()) });
    }

    unsafe fn visit_global(&mut self, _slots: &[GlobalSlot]) {
        unreachable!("a stack has global slots only when classes are unloading")
    }
}
