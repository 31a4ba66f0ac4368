//! Parked stacks. Each has a *stamp* in its owner's header, which says up to when it is repaired.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use molt_gc_api::{Header, Mutator, Object};

use super::repair::Repairer;
use super::{Core, Mover, Repairs};

const STAMP_MASK: u64 = 0xff << Header::COLLECTOR_SHIFT;
/// The one bit of a header that the frame leaves to the collector.
pub const HEADER_BIT: u64 = 0x100 << Header::COLLECTOR_SHIFT;
/// A stamp keeps its flip modulo this. Each marking stamps the live stacks that it concerns, so none falls
/// far behind.
const PERIOD: u64 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stamp {
    /// The stack is new or mounted, and so is its thread's to repair.
    Running,
    /// It was up to date at this flip.
    Parked(u64),
    /// It holds only old objects, and was up to date at this [old flip](Repairs::old_flips). Young collections
    /// pass it by.
    Tenured(u64),
}

/// The owner is at its current address.
pub(super) unsafe fn stamp(owner: Object, stamp: Stamp) {
    let bits = match stamp {
        Stamp::Running => 0,
        Stamp::Parked(flip) => PERIOD + flip % PERIOD,
        Stamp::Tenured(old_flip) => 2 * PERIOD + old_flip % PERIOD,
    };
    // SAFETY: the caller's promise.
    let header = unsafe { owner.header_word() };
    header.update(AcqRel, Acquire, |header| header & !STAMP_MASK | bits << Header::COLLECTOR_SHIFT);
}

unsafe fn stamp_of<M: Mover>(mover: &M, owner: Object) -> Stamp {
    // SAFETY: the caller passes a current address.
    let bits = (unsafe { owner.header_word() }.load(Acquire) & STAMP_MASK) >> Header::COLLECTOR_SHIFT;
    let latest_before = |now: u64| now - now.wrapping_sub(bits) % PERIOD;
    match bits / PERIOD {
        0 => Stamp::Running,
        1 => Stamp::Parked(latest_before(mover.core().arena.flips())),
        _ => Stamp::Tenured(latest_before(mover.core().repairs.old_flips())),
    }
}

/// # Safety of the `unsafe` methods
/// The owner is a live continuation at its current address, and no other thread is using `copier`.
#[expect(clippy::missing_safety_doc, reason = "one contract, stated on the block, covers them all")]
impl Repairs {
    /// Catches up with the flips, for the stack of `owner`.
    pub unsafe fn heal_stack<M: Mover>(mover: &M, copier: &Mutator, owner: Object) {
        // SAFETY: see the block.
        unsafe { Self::heal(mover, copier, owner, true) }
    }

    /// As [`heal_stack`](Self::heal_stack), but it shows a tenured stack to no marking, so it keeps nothing alive.
    pub unsafe fn forward_stack<M: Mover>(mover: &M, copier: &Mutator, owner: Object) {
        // SAFETY: see the block.
        unsafe { Self::heal(mover, copier, owner, false) }
    }

    /// Heals the stack if it may hold young objects, and returns whether it still may.
    pub unsafe fn heal_young_stack<M: Mover>(mover: &M, copier: &Mutator, owner: Object) -> bool {
        // SAFETY: see the block.
        unsafe {
            let may_be_young = || matches!(stamp_of(mover, owner), Stamp::Parked(_));
            may_be_young().then(|| Self::heal_stack(mover, copier, owner));
            may_be_young()
        }
    }

    unsafe fn heal<M: Mover>(mover: &M, copier: &Mutator, owner: Object, marks: bool) {
        let core @ Core { repairs, arena, delegate, .. } = mover.core();
        // The repairer, with the old flip that it brings the stack up to.
        let due = || {
            // SAFETY: see the block.
            let (repairer, old_flip) = match unsafe { stamp_of(mover, owner) } {
                Stamp::Running => return None,
                Stamp::Parked(flip) => (Repairer::new(mover, copier, flip), repairs.old_flips()),
                Stamp::Tenured(since) => {
                    let reached =
                        if marks { repairs.old_flips() } else { repairs.old_moved_at.load(Relaxed) };
                    (Repairer::tenured(mover, copier, since, marks), reached.max(since))
                }
            };
            repairer.has_work().then_some((repairer, old_flip))
        };
        if due().is_none() {
            return;
        }
        let _alone = repairs.stack_locks[(owner.address() >> 6) % repairs.stack_locks.len()].lock();
        if let Some((repairer, old_flip)) = due() {
            // SAFETY: see the block.
            unsafe {
                let has_young =
                    repairer.run(|mode, visitor| delegate.scan_continuation(owner, mode, visitor));
                let is_tenured = core.has_generations() && !has_young;
                stamp(
                    owner,
                    if is_tenured { Stamp::Tenured(old_flip) } else { Stamp::Parked(arena.flips()) },
                );
            }
        }
    }
}
