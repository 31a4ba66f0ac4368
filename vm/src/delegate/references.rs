//! Soft, weak, final and phantom references: discovery, clearing, and the pending list.
//!
//! Discovered references are listed outside the heap. One is retired by clearing its referent or, for a
//! finalizer, by pointing `next` at itself. The retired are chained through `discovered` onto the pending
//! list, from which the class library's Reference Handler thread moves them to their queues.

use std::collections::BTreeSet;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::*;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64};

use molt_gc_api::{Budget, Cause, Fate, HeapSlot, Kind, Object, Progress, TraceSpec, Tracer};
use parking_lot::Mutex;
use serde::Serialize;

use crate::clock::now;
use crate::heap::heap;
use crate::runtime::known::{KnownClass, KnownField};
use crate::runtime::vm;

const BATCH: usize = 128;

static NEXT: KnownField = KnownField::new("java/lang/ref/Reference", "next");
static DISCOVERED: KnownField = KnownField::new("java/lang/ref/Reference", "discovered");
static SOFT_REFERENCE: KnownClass = KnownClass::new("java/lang/ref/SoftReference");
static SOFT_CLOCK: KnownField<i64> = KnownField::new("java/lang/ref/SoftReference", "clock");
static SOFT_TIMESTAMP: KnownField<i64> = KnownField::new("java/lang/ref/SoftReference", "timestamp");

/// `SoftReference.clock`, which `get` copies into a reference's timestamp.
fn soft_clock() -> Option<&'static AtomicI64> {
    // SAFETY: a boot class's primitive static is an aligned cell that is never freed.
    SOFT_REFERENCE.if_loaded().map(|_| unsafe { AtomicI64::from_ptr(SOFT_CLOCK.offset() as *mut i64) })
}

#[derive(Clone, Copy, Default, Serialize)]
pub(crate) struct ReferenceCounts {
    pub soft_cleared: u64,
    pub weak_cleared: u64,
    pub phantom_cleared: u64,
    pub finalizers_queued: u64,
    /// How long a soft reference could go unused, and still be kept.
    pub soft_age_ms: u64,
}

/// References in one list for each worker. Any worker may take from any list.
struct Lists(Box<[Mutex<Vec<Object>>]>);

impl Lists {
    fn new(workers: u32) -> Self {
        Self((0..workers.max(1)).map(|_| Mutex::default()).collect())
    }

    fn drain(&self, budget: &mut Budget, mut work: impl FnMut(Vec<Object>)) -> Progress {
        for list in &self.0 {
            loop {
                let mut list = list.lock();
                if list.is_empty() {
                    break;
                }
                if budget.is_spent() {
                    return Progress::More;
                }
                let rest = list.len().saturating_sub(BATCH);
                let batch = list.split_off(rest);
                drop(list);
                // A reference costs a few cache misses, where a slot costs one.
                budget.spend(4 * batch.len());
                work(batch);
            }
        }
        Progress::Done
    }

    fn extend(&self, references: &[Object]) {
        self.0[0].lock().extend_from_slice(references);
    }
}

pub(super) struct References {
    /// `None` when all soft references are to be cleared.
    soft_age: Option<u64>,
    /// The clock's value at the first soft reference met.
    soft_now: OnceLock<i64>,
    steps_began: AtomicBool,
    soft: Lists,
    weak: Lists,
    finalizers: Lists,
    phantom: Lists,
    /// Finalizers whose objects are dead. All are found before any is resurrected.
    dying: Lists,
    /// A tree, since a hash table would grow in one long step.
    dying_seen: Mutex<BTreeSet<Object>>,
    retired: Lists,
    /// Soft, weak, phantom and final.
    counts: [AtomicU64; 4],
}

impl References {
    pub fn new(spec: &TraceSpec) -> Self {
        let lists = || Lists::new(spec.workers);
        let age = (spec.free_bytes >> 20) as u64 * vm().options.soft_millis_per_free_mib;
        Self {
            soft_age: (spec.cause != Cause::LastResort).then_some(age),
            soft_now: OnceLock::new(),
            steps_began: AtomicBool::new(false),
            soft: lists(),
            weak: lists(),
            finalizers: lists(),
            phantom: lists(),
            dying: Lists::new(1),
            dying_seen: Mutex::default(),
            retired: Lists::new(1),
            counts: Default::default(),
        }
    }

    /// # Safety
    /// As for [`Delegate::discover`](molt_gc_api::Delegate::discover).
    pub unsafe fn discover(&self, worker: u32, reference: Object) -> bool {
        if self.steps_began.load(Relaxed) {
            return false;
        }
        let heap = heap();
        // SAFETY: the object is a live reference of its layout's kind, which has these fields.
        let lists = unsafe {
            match heap.classes.layout_of(reference).kind {
                Kind::SoftReference if self.was_used_recently(reference) => return false,
                Kind::SoftReference => &self.soft,
                Kind::WeakReference => &self.weak,
                Kind::FinalReference if reference.slot(NEXT.offset()).read(heap.encoding).is_null() => {
                    &self.finalizers
                }
                Kind::PhantomReference => &self.phantom,
                _ => return false,
            }
        };
        lists.0[worker as usize % lists.0.len()].lock().push(reference);
        true
    }

    /// # Safety
    /// The object must be a live soft reference.
    unsafe fn was_used_recently(&self, soft: Object) -> bool {
        let now = *self.soft_now.get_or_init(|| soft_clock().map_or(0, |clock| clock.load(Relaxed)));
        // SAFETY: the field is a long of this object.
        let last_use = unsafe { AtomicI64::from_ptr((soft.address() + SOFT_TIMESTAMP.offset()) as *mut i64) };
        self.soft_age.is_some_and(|age| now - last_use.load(Relaxed) <= age as i64)
    }

    pub fn clear_soft(&self, tracer: &mut dyn Tracer, budget: &mut Budget) -> Progress {
        self.steps_began.store(true, Relaxed);
        self.clear(&self.soft, &self.counts[0], tracer, budget)
    }

    pub fn clear_weak(&self, tracer: &mut dyn Tracer, budget: &mut Budget) -> Progress {
        if self.clear(&self.weak, &self.counts[1], tracer, budget) == Progress::More {
            return Progress::More;
        }
        self.finalizers.drain(budget, |mut batch| {
            // SAFETY: each is a live reference.
            batch.retain(
                |&reference| unsafe { tracer.refresh_field(reference, referent(reference)) } == Fate::Dead,
            );
            let mut seen = self.dying_seen.lock();
            batch.retain(|&reference| seen.insert(reference));
            self.dying.extend(&batch);
        })
    }

    pub fn resurrect(&self, tracer: &mut dyn Tracer, budget: &mut Budget) -> Progress {
        self.dying.drain(budget, |batch| {
            for &reference in &batch {
                // SAFETY: each is a live reference, with both fields.
                unsafe {
                    tracer.keep_field(reference, referent(reference));
                    tracer.store_field(reference, reference.slot(NEXT.offset()), reference);
                }
            }
            self.retire(&batch, &self.counts[3]);
        })
    }

    pub fn clear_phantom(&self, tracer: &mut dyn Tracer, budget: &mut Budget) -> Progress {
        self.clear(&self.phantom, &self.counts[2], tracer, budget)
    }

    fn clear(
        &self,
        lists: &Lists,
        count: &AtomicU64,
        tracer: &mut dyn Tracer,
        budget: &mut Budget,
    ) -> Progress {
        let encoding = heap().encoding;
        lists.drain(budget, |mut batch| {
            // SAFETY: each is a live reference.
            batch.retain(|&reference| unsafe {
                let slot = referent(reference);
                // Whoever clears it first retires it: the program may too, and it may be listed twice.
                tracer.refresh_field(reference, slot) == Fate::Dead && !slot.take(encoding).is_null()
            });
            self.retire(&batch, count);
        })
    }

    fn retire(&self, references: &[Object], count: &AtomicU64) {
        count.fetch_add(references.len() as u64, Relaxed);
        self.retired.extend(references);
    }

    pub fn enqueue(&self, tracer: &mut dyn Tracer, budget: &mut Budget) -> Progress {
        self.retired.drain(budget, |batch| {
            // SAFETY: each is a live reference, and so is the head of the list.
            vm().objects.pending.add(|head| unsafe {
                let rest = tracer.swap_global(head, batch[0]);
                for (&reference, next) in batch.iter().zip(batch[1..].iter().copied().chain([rest])) {
                    tracer.store_field(reference, reference.slot(DISCOVERED.offset()), next);
                }
            });
        })
    }

    /// Ends the trace, which makes every soft reference older.
    pub fn close(self) -> ReferenceCounts {
        soft_clock().inspect(|clock| clock.store((now() / 1_000_000) as i64, Relaxed));
        let [soft_cleared, weak_cleared, phantom_cleared, finalizers_queued] =
            self.counts.map(AtomicU64::into_inner);
        ReferenceCounts {
            soft_cleared,
            weak_cleared,
            phantom_cleared,
            finalizers_queued,
            soft_age_ms: self.soft_age.unwrap_or(0),
        }
    }
}

/// # Safety
/// The object must be a live reference.
unsafe fn referent(reference: Object) -> HeapSlot {
    // SAFETY: a live object has a layout.
    reference.slot(unsafe { heap().classes.layout_of(reference) }.referent_offset as usize)
}
