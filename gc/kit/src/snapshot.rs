//! The deletion barrier of snapshot-at-the-beginning marking.
//!
//! While marking runs, each store first records the reference that it overwrites, so no object that
//! was reachable when marking began can hide from the marker. A thread records in a buffer of its
//! own. When that is full, what is still unmarked moves to a shared list, which markers take from.

use molt_gc_api::fast_path::{Builder, Condition, Guard, Op, Program, Register, SLOT, Width};
use molt_gc_api::{Encoding, HeapSlot, Mutator, Object};
use parking_lot::Mutex;

use crate::thread_log::Cursor;

/// How many objects a [gatherer](Snapshot::gatherer) hands over at once.
const BATCH: usize = 1024;

/// The overwritten references that markers have yet to see.
///
/// # Safety of the `unsafe` methods
/// The mutator is the calling thread's or is stopped, and only this type writes its cursor word.
#[derive(Debug)]
pub struct Snapshot {
    state_word: u8,
    cursor: Cursor,
    batches: Mutex<Vec<Vec<Object>>>,
}

#[expect(clippy::missing_safety_doc, reason = "one contract, stated on the type, covers them all")]
impl Snapshot {
    /// The state of a thread whose stores are plain.
    pub const OFF: usize = 0;
    /// The state of a thread whose stores record inline. In any higher state they call the collector.
    pub const RECORDING: usize = 1;

    /// A barrier that uses these two thread words. The collector sets each thread's state.
    pub fn new(state_word: u8, cursor_word: u8) -> Self {
        Self { state_word, cursor: Cursor(cursor_word), batches: Mutex::default() }
    }

    /// The test that sends an access to the collector in any state but [`OFF`](Self::OFF).
    pub fn guard(&self) -> Guard {
        Guard::Flag(self.state_word)
    }

    /// The fast path of a store that needs no other barrier.
    pub fn store_program(&self, encoding: Encoding) -> Program {
        self.program_around(encoding, |code| code.write_slot(encoding, false))
    }

    /// Puts the barrier before `write`, which gives the program's result. It is emitted twice, so that
    /// the path outside marking runs straight through.
    pub fn program_around(&self, encoding: Encoding, write: impl Fn(&mut Builder) -> Register) -> Program {
        let mut code = Builder::default();
        let (state, zero) = (code.word(self.state_word), code.constant(0));
        let marking = code.branch(Condition::NotEqual, state, zero);
        let value = write(&mut code);
        code.emit(Op::Return { value });

        code.bind(marking);
        let recording = code.constant(Self::RECORDING as u64);
        let special = code.branch(Condition::NotEqual, state, recording);
        let old = code.load(Width::of_slot(encoding), SLOT);
        let was_null = code.branch(Condition::Equal, old, zero);
        let full = self.cursor.emit_push(&mut code, |code| code.decode(encoding, old));
        code.bind(was_null);
        let value = write(&mut code);
        code.finish(value, [special, full])
    }

    /// Keeps `object` alive, unless it is null or `is_marked`. The test may err towards `false`.
    #[inline]
    pub unsafe fn record(&self, mutator: &Mutator, object: Object, is_marked: impl Fn(Object) -> bool) {
        // SAFETY: the cursor is then inside the thread's buffer.
        unsafe {
            // Even if the object is marked, or else every later store would miss its fast path.
            if self.cursor.is_full(mutator) {
                self.publish_unmarked(self.cursor.make_room(mutator), &is_marked);
            }
            if !object.is_null() && !is_marked(object) {
                self.cursor.push(mutator, object.address());
            }
        }
    }

    /// Records what `count` slots from `first` refer to, before a bulk copy overwrites them.
    pub unsafe fn record_range(
        &self,
        mutator: &Mutator,
        (first, count): (HeapSlot, usize),
        encoding: Encoding,
        is_marked: impl Fn(Object) -> bool,
    ) {
        for index in 0..count {
            // SAFETY: the caller passes slots of one array.
            unsafe { self.record(mutator, first.step(index, encoding).read(encoding), &is_marked) }
        }
    }

    /// Hands objects straight to the markers, as a thread must that has no mutator.
    pub fn publish(&self, batch: Vec<Object>) {
        if !batch.is_empty() {
            self.batches.lock().push(batch);
        }
    }

    /// A function that [publishes](Self::publish) the objects that it is shown, unless they are null or
    /// `is_marked`. The last of them go when it is dropped.
    pub fn gatherer(&self, is_marked: impl Fn(Object) -> bool) -> impl FnMut(Object) {
        let mut batch = Batch(self, Vec::new());
        move |object| {
            let Batch(snapshot, found) = &mut batch;
            if !object.is_null() && !is_marked(object) && found.last() != Some(&object) {
                found.push(object);
                if found.len() == BATCH {
                    snapshot.publish(std::mem::take(found));
                }
            }
        }
    }

    /// Hands the thread's records to the markers.
    pub unsafe fn flush(&self, mutator: &Mutator, is_marked: impl Fn(Object) -> bool) {
        // SAFETY: the type's contract.
        self.publish_unmarked(unsafe { self.cursor.drain(mutator) }, is_marked);
    }

    /// Flushes and frees the buffer of a thread that is leaving.
    pub unsafe fn detach(&self, mutator: &Mutator) {
        // SAFETY: the type's contract.
        unsafe {
            self.flush(mutator, |_| false);
            self.cursor.free(mutator);
        }
    }

    /// Takes some flushed records. Marking is complete when, with the world stopped and every thread
    /// flushed, there are none and no other work is left.
    pub fn take(&self) -> Option<Vec<Object>> {
        self.batches.lock().pop()
    }

    /// Whether [`take`](Self::take) would find nothing.
    pub fn is_empty(&self) -> bool {
        self.batches.lock().is_empty()
    }

    fn publish_unmarked(&self, records: &[usize], is_marked: impl Fn(Object) -> bool) {
        let objects = records.iter().copied().map(Object::from_address);
        self.publish(objects.filter(|&object| !is_marked(object)).collect());
    }
}

struct Batch<'a>(&'a Snapshot, Vec<Object>);

impl Drop for Batch<'_> {
    fn drop(&mut self) {
        self.0.publish(std::mem::take(&mut self.1));
    }
}
