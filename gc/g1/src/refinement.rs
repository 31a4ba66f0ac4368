//! Refinement: a thread that turns dirty cards into entries of remembered sets.
//!
//! It works only on the cards that the next pause would have no time for.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use molt_gc_api::{ConfigError, Object, Options, RootMode};
use molt_gc_kit::remembered::{Card, CardState, HotCards};
use molt_gc_kit::{Daemon, Edge, reading};
use parking_lot::Mutex;

use crate::collector::G1;
use crate::options::HOT_CARD;
use crate::region::Role;

/// How many cards share one handshake, if there are that many.
const BATCH: usize = 4096;
/// How many are scanned before a pause gets its chance.
const STEP: usize = 128;

pub struct Refinement {
    pub daemon: Daemon<()>,
    /// How many cards may be left to the next pause.
    pub threshold: AtomicUsize,
    pub held: Mutex<Held>,
}

/// The cards that have left the queue but are not refined yet. A pause takes them all.
pub struct Held {
    /// Already clean.
    pub cleaned: Vec<Card>,
    /// Still dirty.
    pub hot: HotCards,
    /// How many have been refined since the last pause.
    pub refined: usize,
}

impl Refinement {
    pub fn new(heap: &Range<usize>, options: &Options) -> Result<Self, ConfigError> {
        let hot = HotCards::new(heap, options.get(&HOT_CARD) as u8)?;
        let held = Mutex::new(Held { cleaned: Vec::new(), hot, refined: 0 });
        Ok(Self { daemon: Daemon::new("G1 Refine"), threshold: 0.into(), held })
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
        self.dirty_cards.listed() > self.refinement.threshold.load(Relaxed)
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
            for card in buffer {
                // SAFETY: queued cards are in the heap.
                if let Some(card) = unsafe { held.hot.admit(card) }
                    && self.heap.cards.change(card, CardState::Dirty, CardState::Clean)
                {
                    held.cleaned.push(card);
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
            unsafe { recorder.scan(card.range()) };
        }
        recorder.flush();
        rest > 0
    }
}

/// Adds the references that it finds in old regions to remembered sets.
pub struct Recorder<'a> {
    g1: &'a G1,
    /// The indices of target regions, with the cards that refer to them.
    found: Vec<(usize, Card)>,
}

impl<'a> Recorder<'a> {
    pub fn new(g1: &'a G1) -> Self {
        Self { g1, found: Vec::new() }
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
                Edge::Slot(slot) => self.note(slot.address(), slot.read(heap.encoding())),
                Edge::Stack(owner) => {
                    let note = &mut reading(heap.encoding(), |target| self.note(owner.address(), target));
                    delegate.scan_continuation(owner, RootMode::All, note);
                }
            });
        }
    }

    #[inline(always)]
    fn note(&mut self, source: usize, target: Object) {
        let (heap, target) = (&self.g1.heap, target.address());
        if heap.roles.get(target) != Role::Untracked && !heap.roles.in_one_region(source, target) {
            let entry = (heap.regions.index_of(target), Card::of(source));
            if self.found.last() != Some(&entry) {
                self.found.push(entry);
            }
        }
    }

    pub fn flush(&mut self) {
        self.g1.heap.remember_all(&mut self.found);
    }
}
