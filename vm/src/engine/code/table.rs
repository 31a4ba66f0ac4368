//! The list of all code, which a collector's workers go through in pieces.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::*;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use molt_gc_api::Nanos;
use parking_lot::RwLock;

use super::{Code, Loss};
use crate::engine::engines;
use crate::runtime::vm;
use crate::thread::Thread;

#[derive(Default)]
pub(crate) struct CodeTable {
    list: RwLock<Table>,
    /// Counts the traces of the whole heap.
    cycles: AtomicU32,
    compile_time: AtomicU64,
}

#[derive(Default)]
struct Table {
    entries: Vec<Option<Entry>>,
    vacant: Vec<usize>,
}

struct Entry {
    code: Arc<Code>,
    /// Whether a young collection must visit its constants.
    may_be_young: AtomicBool,
}

impl Table {
    fn within(&self, range: Range<usize>) -> impl Iterator<Item = &Entry> {
        self.entries.iter().take(range.end).skip(range.start).flatten()
    }
}

pub(super) fn insert(code: Arc<Code>) {
    let entry = Some(Entry { may_be_young: AtomicBool::new(!code.constants().is_empty()), code });
    let mut table = engines().code.list.write();
    match table.vacant.pop() {
        Some(index) => table.entries[index] = entry,
        None => table.entries.push(entry),
    }
}

/// How long the compiler's threads have worked, in all.
pub fn compile_time() -> Nanos {
    engines().code.compile_time.load(Relaxed)
}

pub fn add_compile_time(time: Nanos) {
    engines().code.compile_time.fetch_add(time, Relaxed);
}

/// The number of places in the list.
pub fn capacity() -> usize {
    engines().code.list.read().entries.len()
}

pub fn visit(places: Range<usize>, mut visit: impl FnMut(&Code)) {
    engines().code.list.read_recursive().within(places).for_each(|entry| visit(&entry.code));
}

/// Visits the code that may have a young constant. `visit` says whether it still has one.
pub fn visit_young(places: Range<usize>, mut visit: impl FnMut(&Code) -> bool) {
    let table = engines().code.list.read_recursive();
    for entry in table.within(places).filter(|entry| entry.may_be_young.load(Relaxed)) {
        entry.may_be_young.store(visit(&entry.code), Relaxed);
    }
}

/// A trace of the whole heap begins, which will call [`Code::note_active`] for each frame.
pub fn begin_cycle() {
    engines().code.cycles.fetch_add(1, SeqCst);
}

#[inline]
pub(super) fn cycle() -> u32 {
    engines().code.cycles.load(Relaxed).wrapping_add(1)
}

/// Frees the code that can never run again, and returns its size.
///
/// # Safety
/// The cycle must have seen every live stack, and every thread must have stopped since code was condemned.
pub unsafe fn sweep(places: Range<usize>) -> usize {
    let mut garbage = Vec::new();
    let mut table = engines().code.list.write();
    for index in places.start..places.end.min(table.entries.len()) {
        if let Some(entry) = table.entries[index].take_if(|entry| entry.code.is_garbage()) {
            table.vacant.push(index);
            garbage.push(entry.code);
        }
    }
    drop(table);
    garbage.iter().for_each(|code| code.condemn());
    garbage.iter().filter_map(|code| code.body.get()).map(|body| body.block.range().len()).sum()
}

/// As [`assumptions_broken`], while the world is stopped. The code guessed nothing, so it is charged no loss.
pub(crate) fn outdate(subjects: &[usize]) {
    visit(0..usize::MAX, |code| {
        if code.rests_on(subjects) {
            code.invalid.store(1, SeqCst);
            code.discard();
        }
    });
}

/// Invalidates the code that rests on assumptions about these subjects. When this returns, no thread is
/// still relying on one of them.
pub fn assumptions_broken(t: &mut Thread, subjects: &[usize]) {
    let mut may_have_frames = false;
    visit(0..usize::MAX, |code| {
        if code.rests_on(subjects) {
            code.invalid.store(1, SeqCst);
            code.retire(Loss::Assumption);
            may_have_frames |= code.body.get().is_some();
        }
    });
    if may_have_frames {
        let threads = &vm().threads;
        t.blocking(|| threads.carriers().iter().for_each(|carrier| _ = threads.handshake(carrier, |_| ())));
    }
}
