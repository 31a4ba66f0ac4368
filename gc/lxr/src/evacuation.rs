//! Emptying sparse blocks. A trace chooses them and finds the slots that refer into them, increments add the
//! slots that come to, and each pause after the trace moves as many as it has time for.
//!
//! A stuck object stays where it is. So no global slot, constant or parked stack is ever updated here.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use molt_gc_api::{Header, HeapSlot, Object, RootKind, RootMode};
use molt_gc_kit::gaps::{BlockKind, Copied, Copies};
use molt_gc_kit::{Claimable, Cycle, Edge, RootWalks, Slots, updating};
use parking_lot::Mutex;

use crate::collector::Lxr;
use crate::counts::{self, PINNED, STUCK, count};
use crate::heap::Heap;

/// Each block that a trace has chosen, with the slots that may refer into it.
pub struct Candidates(Vec<(usize, Mutex<Vec<HeapSlot>>)>);

/// Candidates, from the snapshot on.
pub struct Evacuation {
    pub candidates: Arc<Candidates>,
    /// How many have been dealt with, once the trace is over.
    pub done: Option<usize>,
}

/// The `unsafe` methods are called in a pause or inside the gate.
impl Candidates {
    /// Withholds those of these blocks that can be.
    pub unsafe fn withhold(heap: &Heap, mut indices: Vec<usize>) -> Option<Arc<Self>> {
        indices.retain(|&index| heap.withhold(index));
        for (place, &index) in indices.iter().enumerate() {
            // SAFETY: see the block.
            unsafe { heap.candidates.set(heap.block(index).start, place as u32 + 1) };
        }
        (!indices.is_empty())
            .then(|| Arc::new(Self(indices.into_iter().map(|it| (it, Mutex::default())).collect())))
    }

    /// Hears of an edge to `target`, which may be null.
    #[inline(always)]
    pub unsafe fn note(&self, heap: &Heap, edge: Edge, target: Object) {
        // SAFETY: see the block. A candidate has only old objects.
        unsafe {
            let place = if target.is_null() { 0 } else { heap.candidates.get(target.address()) as usize };
            match edge {
                _ if place == 0 => {}
                Edge::Stack(_) => counts::stick(target),
                Edge::Slot(slot) => {
                    heap.remembered.swap(slot.address(), 1, Relaxed);
                    self.0[place - 1].1.lock().push(slot);
                }
            }
        }
    }

    unsafe fn give_back(heap: &Heap, blocks: &[(usize, Mutex<Vec<HeapSlot>>)]) {
        for (index, slots) in blocks {
            *slots.lock() = Vec::new();
            // SAFETY: see the block.
            unsafe {
                heap.candidates.set(heap.block(*index).start, 0);
                heap.give_back(*index);
            }
        }
    }
}

impl Lxr {
    /// Gives back the candidates that are left.
    ///
    /// # Safety
    /// This is a pause, or is inside the gate, and no trace is marking.
    pub unsafe fn abandon_evacuation(&self) {
        if let Some(Evacuation { candidates, done }) = self.evacuation.lock().take() {
            // SAFETY: the caller's promise.
            unsafe { Candidates::give_back(&self.heap, &candidates.0[done.unwrap_or(0)..]) }
        }
    }

    /// Evacuates candidates, if any are ready, for about as much work as so many `increments`. `held` has the
    /// addresses of all decrements that are owed, or will be.
    ///
    /// # Safety
    /// This is a pause, and its increments are complete.
    pub unsafe fn evacuate<S: Slots>(
        &self,
        cycle: &Cycle<'_>,
        mut increments: usize,
        held: [&mut Vec<Vec<usize>>; 2],
    ) {
        let (heap, mut evacuation) = (&self.heap, self.evacuation.lock());
        let Some(Evacuation { candidates, done: Some(done) }) = &mut *evacuation else { return };
        let is_affordable = |(index, slots): &&(usize, Mutex<Vec<HeapSlot>>)| {
            let cost = 64 + usize::from(heap.last_survey(*index).live) / 16 + slots.lock().len();
            let left = increments;
            increments = left.saturating_sub(cost);
            left > 0
        };
        let chosen = &candidates.0[*done..];
        let chosen = &chosen[..chosen.iter().take_while(is_affordable).count()];
        let [to_copy, to_mend] = [(); 2].map(|()| Claimable::new(chosen.iter().collect()));
        // SAFETY: the caller's promise. A candidate's live runs are old objects, and a slot whose bit is set is in one.
        unsafe {
            let forward = |object: Object| {
                let is_candidate = !object.is_null() && heap.candidates.get(object.address()) != 0;
                is_candidate.then(|| object.header().forwardee()).flatten().unwrap_or(object)
            };
            let mut moved = vec![Vec::new(); self.gang.size()];
            cycle.parallel("Copy", &self.gang, &mut moved, |moved, _| {
                let mut copies = Copies::new(heap, &[BlockKind::Holey, BlockKind::Roomy, BlockKind::Free]);
                while let Some((index, _)) = to_copy.claim() {
                    heap.live.runs(true, heap.block(*index)).for_each(|run| {
                        heap.each_object(run, |object, size| {
                            moved.extend(self.relocate(&mut copies, object, size))
                        });
                    });
                }
            });
            let threads = RootWalks::new(cycle.delegate(), &[RootKind::Threads], RootMode::Young);
            let held = Mutex::new(held.into_iter().flatten());
            cycle.parallel("Update", &self.gang, &mut moved, |moved, log| {
                threads.visit(&mut updating(forward), log);
                let mend = |slot| {
                    let (old, new) = (S::read(slot), forward(S::read(slot)));
                    (new != old).then(|| S::write(slot, new));
                    new
                };
                for &copy in moved.iter() {
                    let (layout, note) = (heap.classes.layout_of(copy), |slot| {
                        candidates.note(heap, Edge::Slot(slot), mend(slot))
                    });
                    layout.each_slot(copy, note);
                    layout.referent(copy).map(note);
                }
                while let Some(batch) = { held.lock().next() } {
                    batch.iter_mut().for_each(|it| *it = forward(Object::from_address(*it)).address());
                }
                while let Some((_, slots)) = to_mend.claim() {
                    let slots = std::mem::take(&mut *slots.lock());
                    log.count("Remembered Slots", "Slots", slots.len() as u64);
                    slots
                        .into_iter()
                        .filter(|slot| heap.remembered.get(slot.address(), Relaxed) != 0)
                        .for_each(|slot| _ = mend(slot));
                }
            });
            Candidates::give_back(heap, chosen);
            heap.sweep_filled(|block| self.age(block));
            cycle.count("evacuated_objects", moved.iter().map(Vec::len).sum::<usize>() as u64);
        }
        cycle.count("evacuated_blocks", chosen.len() as u64);
        *done += chosen.len();
        if *done == candidates.0.len() {
            *evacuation = None;
        }
    }

    /// Moves an old object, unless it must stay or there is no room.
    unsafe fn relocate(&self, copies: &mut Copies<'_>, object: Object, size: usize) -> Option<Object> {
        let memory = object.address()..object.address() + size;
        // SAFETY: this worker has the object's block to itself, in a pause.
        unsafe {
            (count(object.header()) != STUCK && object.header().0 & PINNED == 0).then_some(())?;
            let Copied::To(copy) = copies.copy((object, size), |_| true) else { return None };
            object.set_header(Header::forwarding_to(copy));
            self.heap.live.release_range(memory.clone(), false);
            self.heap.remembered.fill(memory, 0);
            Some(copy)
        }
    }
}
