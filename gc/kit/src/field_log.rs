//! A barrier that logs the first write to each slot of an old object since the last collection.

use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use molt_gc_api::fast_path::{BinaryOp, Builder, Op, Program, SLOT, Width};
use molt_gc_api::{ConfigError, Encoding, HeapSlot, Mutator, Object};

use crate::{Edge, SideBits, ThreadLog};

/// Added to the address of a continuation, which is logged for its whole stack.
const STACK: usize = 1;

/// A bit for each slot, and a log for each thread.
///
/// # Safety of the `unsafe` methods
/// Addresses lie in the heap, and a mutator is the calling thread's.
#[derive(Debug)]
pub struct FieldLog {
    /// Set for each slot that needs no logging: it is young, or is in the log.
    exempt: SideBits<1, 2>,
    /// The collector flushes it at each pause, and when a thread detaches.
    pub log: ThreadLog,
}

#[expect(clippy::missing_safety_doc, reason = "one contract, stated on the type, covers them all")]
impl FieldLog {
    /// A barrier for `heap` that uses this thread word. At first every slot counts as old.
    ///
    /// # Errors
    /// If the process is out of address space.
    pub fn new(heap: &Range<usize>, word: u8) -> Result<Self, ConfigError> {
        Ok(Self { exempt: SideBits::new(heap)?, log: ThreadLog::new(word) })
    }

    /// Asks for huge pages for the bits, which every store reads.
    pub fn prefer_huge_pages(&self) {
        self.exempt.prefer_huge_pages();
    }

    /// The fast path of a store or, if it `exchanges`, of a compare-and-exchange.
    /// Threads that race for one byte may lose a bit. That slot is logged again, which does no harm.
    pub fn program(&self, encoding: Encoding, exchanges: bool) -> Program {
        let mut code = Builder::default();
        let entry = code.side_entry(self.exempt.field(), SLOT);
        let is_news = code.if_zero(entry.value);
        let value = code.write_slot(encoding, exchanges);
        code.emit(Op::Return { value });

        code.bind(is_news);
        let log_is_full = self.log.emit_push(&mut code, SLOT);
        let one = code.constant(1);
        let bit = code.binary(BinaryOp::ShiftLeft, one, entry.position);
        let byte = code.binary(BinaryOp::Or, entry.byte, bit);
        code.store(Width::U8, entry.address, byte);
        let value = code.write_slot(encoding, exchanges);
        code.finish(value, [log_is_full])
    }

    /// As [`program`](Self::program), but it leaves logging to the slow path, where only one thread wins a slot.
    pub fn testing_program(&self, encoding: Encoding, exchanges: bool) -> Program {
        let mut code = Builder::default();
        let entry = code.side_entry(self.exempt.field(), SLOT);
        let is_news = code.if_zero(entry.value);
        let value = code.write_slot(encoding, exchanges);
        code.finish(value, [is_news])
    }

    /// Whether a write at `address` needs no logging.
    #[inline(always)]
    pub unsafe fn is_exempt(&self, address: usize) -> bool {
        // SAFETY: see the type.
        unsafe { self.exempt.get(address, Acquire) != 0 }
    }

    /// The slow path: logs an edge that is being written, and returns whether this call was the first to.
    /// What that caller read from the edge beforehand is what it held at the last collection.
    #[inline]
    pub unsafe fn note(&self, mutator: &Mutator, edge: Edge) -> bool {
        // SAFETY: see the type.
        unsafe {
            let is_first = self.exempt.swap(edge.address(), 1, AcqRel) == 0;
            if is_first {
                self.log.push(mutator, edge.address() + if let Edge::Stack(_) = edge { STACK } else { 0 });
            }
            is_first
        }
    }

    /// Declares that `memory` holds only young objects, or only old ones with nothing logged.
    pub unsafe fn set_young(&self, memory: Range<usize>, is_young: bool) {
        // SAFETY: see the type.
        unsafe { self.exempt.fill(memory, is_young.into()) }
    }

    /// All that has been logged, with each stack only once, since two workers must not scan the same one.
    pub fn take(&self) -> Vec<Vec<usize>> {
        let mut batches = self.log.take();
        let mut stacks = Vec::new();
        batches.iter_mut().for_each(|batch| stacks.extend(batch.extract_if(.., |entry| *entry & STACK != 0)));
        stacks.sort_unstable();
        stacks.dedup();
        batches.extend(stacks.chunks(64).map(Vec::from));
        batches
    }

    /// Makes the next write log an entry's edge again. The world is stopped, and the whole log is being rearmed.
    #[inline]
    pub unsafe fn rearm(&self, entry: usize) -> Edge {
        // SAFETY: see the type. The slots that share the byte are in the same old line.
        unsafe { self.exempt.set_with_neighbours(entry, 0) };
        match entry & STACK {
            0 => Edge::Slot(HeapSlot::from_address(entry)),
            _ => Edge::Stack(Object::from_address(entry - STACK)),
        }
    }
}
