//! Words that each thread appends to a buffer of its own, in a fast path or in Rust.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use molt_gc_api::Mutator;
use molt_gc_api::fast_path::{BinaryOp, Builder, Label, Op, Register, Width};
use parking_lot::Mutex;

const BUFFER_BYTES: usize = 4096;
/// Where the first entry is. Pairs of entries fill the rest exactly.
const FIRST: usize = 16;

/// Aligned to its size and not filled from its start, so that one word is enough: a cursor whose
/// low bits are zero belongs to a full buffer, or to a thread that has none yet.
#[repr(align(4096))]
struct Buffer(#[expect(dead_code, reason = "reached through the cursor")] [usize; BUFFER_BYTES / 8]);

/// The thread word that points into the buffer. Its `unsafe` methods have the contract of [`ThreadLog`]'s.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cursor(pub u8);

impl Cursor {
    /// Gives the cursor, and branches if the buffer is full.
    fn emit_test(self, code: &mut Builder) -> (Register, Label) {
        let cursor = code.word(self.0);
        let offset = code.binary_constant(BinaryOp::And, cursor, BUFFER_BYTES as u64 - 1);
        (cursor, code.if_zero(offset))
    }

    pub fn emit_push(self, code: &mut Builder, entry: impl FnOnce(&mut Builder) -> Register) -> Label {
        let (cursor, full) = self.emit_test(code);
        let entry = entry(code);
        code.store(Width::U64, cursor, entry);
        let next = code.binary_constant(BinaryOp::Add, cursor, 8);
        code.emit(Op::WriteWord { word: self.0, value: next });
        full
    }

    #[inline]
    pub fn is_full(self, mutator: &Mutator) -> bool {
        mutator.word(self.0).is_multiple_of(BUFFER_BYTES)
    }

    /// The buffer is not full.
    #[inline]
    pub unsafe fn push(self, mutator: &Mutator, entry: usize) {
        let cursor = mutator.word(self.0);
        // SAFETY: the cursor is inside the thread's buffer.
        unsafe { (cursor as *mut usize).write(entry) };
        mutator.set_word(self.0, cursor + 8);
    }

    /// Empties the buffer. The entries last until the next push.
    pub unsafe fn drain<'a>(self, mutator: &Mutator) -> &'a [usize] {
        let Some(buffer) = self.buffer(mutator) else { return &[] };
        let first = buffer as usize + FIRST;
        let count = (mutator.word(self.0) - first) / 8;
        mutator.set_word(self.0, first);
        // SAFETY: the entries below the cursor have been written.
        unsafe { std::slice::from_raw_parts(first as *const usize, count) }
    }

    /// As [`drain`](Self::drain), and gives the thread a buffer if it has none.
    #[cold]
    pub unsafe fn make_room<'a>(self, mutator: &Mutator) -> &'a [usize] {
        if self.buffer(mutator).is_none() {
            mutator.set_word(self.0, Box::into_raw(Box::new(Buffer([0; _]))) as usize + FIRST);
        }
        // SAFETY: the type's contract.
        unsafe { self.drain(mutator) }
    }

    pub unsafe fn free(self, mutator: &Mutator) {
        // SAFETY: the buffer came from a box.
        drop(self.buffer(mutator).map(|buffer| unsafe { Box::from_raw(buffer) }));
        mutator.set_word(self.0, 0);
    }

    fn buffer(self, mutator: &Mutator) -> Option<*mut Buffer> {
        let last = mutator.word(self.0).checked_sub(1)?;
        Some((last & !(BUFFER_BYTES - 1)) as *mut Buffer)
    }
}

/// A log for each thread, such as one of the slots that it has written.
///
/// # Safety of the `unsafe` methods
/// The mutator is the calling thread's or is stopped, and only this type writes its word.
#[derive(Debug)]
pub struct ThreadLog {
    cursor: Cursor,
    batches: Mutex<Vec<Vec<usize>>>,
    published: AtomicUsize,
}

#[expect(clippy::missing_safety_doc, reason = "one contract, stated on the type, covers them all")]
impl ThreadLog {
    /// A log that uses this thread word.
    pub fn new(word: u8) -> Self {
        Self { cursor: Cursor(word), batches: Mutex::default(), published: 0.into() }
    }

    /// Appends `entry` in a fast path. If there is no room it does nothing, and branches to the label.
    pub fn emit_push(&self, code: &mut Builder, entry: Register) -> Label {
        self.cursor.emit_push(code, |_| entry)
    }

    /// Appends `entry`.
    #[inline]
    pub unsafe fn push(&self, mutator: &Mutator, entry: usize) {
        // SAFETY: the type's contract.
        unsafe {
            if self.cursor.is_full(mutator) {
                self.publish(self.cursor.make_room(mutator));
            }
            self.cursor.push(mutator, entry);
        }
    }

    /// Hands the thread's entries over, for [`take`](Self::take).
    pub unsafe fn flush(&self, mutator: &Mutator) {
        // SAFETY: the type's contract.
        self.publish(unsafe { self.cursor.drain(mutator) });
    }

    /// Flushes and frees the buffer of a thread that is leaving.
    pub unsafe fn detach(&self, mutator: &Mutator) {
        // SAFETY: the type's contract.
        unsafe {
            self.flush(mutator);
            self.cursor.free(mutator);
        }
    }

    /// Takes all that has been flushed, or has filled a buffer, in batches that workers can share.
    pub fn take(&self) -> Vec<Vec<usize>> {
        self.published.store(0, Relaxed);
        std::mem::take(&mut self.batches.lock())
    }

    /// About how many entries that would give.
    #[inline]
    pub fn published(&self) -> usize {
        self.published.load(Relaxed)
    }

    fn publish(&self, entries: &[usize]) {
        if !entries.is_empty() {
            let batch = entries.to_vec();
            self.published.fetch_add(batch.len(), Relaxed);
            self.batches.lock().push(batch);
        }
    }
}

/// Pairs of words that a fast path puts aside, for their own thread to deal with many at a time.
///
/// # Safety of the `unsafe` methods
/// As for [`ThreadLog`].
#[derive(Clone, Copy, Debug)]
pub struct PairLog(Cursor);

#[expect(clippy::missing_safety_doc, reason = "one contract, stated on the type, covers them all")]
impl PairLog {
    /// A log that uses this thread word.
    pub const fn new(word: u8) -> Self {
        Self(Cursor(word))
    }

    /// Appends a pair in a fast path. If there is no room it does nothing, and branches to the label.
    pub fn emit_push(self, code: &mut Builder, [first, second]: [Register; 2]) -> Label {
        let (cursor, full) = self.0.emit_test(code);
        code.store(Width::U64, cursor, first);
        let place = code.binary_constant(BinaryOp::Add, cursor, 8);
        code.store(Width::U64, place, second);
        let next = code.binary_constant(BinaryOp::Add, cursor, 16);
        code.emit(Op::WriteWord { word: self.0.0, value: next });
        full
    }

    /// Whether the next push would find no room.
    #[inline]
    pub fn is_full(self, mutator: &Mutator) -> bool {
        self.0.is_full(mutator)
    }

    /// Shows `visit` the thread's pairs, and makes room for more.
    pub unsafe fn drain(self, mutator: &Mutator, visit: impl FnOnce(&[[usize; 2]])) {
        // SAFETY: the type's contract.
        visit(unsafe { self.0.make_room(mutator) }.as_chunks().0);
    }

    /// Frees the drained buffer of a thread that is leaving.
    pub unsafe fn detach(self, mutator: &Mutator) {
        // SAFETY: the type's contract.
        unsafe { self.0.free(mutator) }
    }
}
