//! What a method remembers for the compiler.

use std::sync::Arc;
use std::sync::atomic::Ordering::*;
use std::sync::atomic::{AtomicI32, AtomicU32};

use hashbrown::HashSet;
use parking_lot::Mutex;

use super::x64::forwarding_entry;
use super::{Code, interpreter_entry};
use crate::model::{Annex, Method, MethodRef, Route};

const POSTPONEMENT: i32 = 256;

/// Why installed code was given up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// A guess failed, for one of the compiler's reasons.
    Trap(u8),
    /// Linking broke an assumption about the class hierarchy.
    Assumption,
    /// One of its constants died.
    Unloading,
}

/// Threads race on the counts, which are only hints.
#[derive(Default)]
pub struct Compilations {
    /// The interpreter's reports since the method last lost its code.
    heat: AtomicI32,
    /// The count of calls at the last report from a loop, above the number of such reports since it changed.
    long_call: AtomicU32,
    /// For a draft to count its calls and iterations in.
    pub countdown: AtomicI32,
    compile_count: AtomicU32,
    graph_size: AtomicU32,
    lists: Mutex<Lists>,
}

#[derive(Default)]
struct Lists {
    installed: Vec<Arc<Code>>,
    /// Bytecode index and reason.
    traps: HashSet<(u16, u8)>,
    /// The entries at which the compiler has given up.
    refused: Vec<Option<u16>>,
    is_refused_everywhere: bool,
    /// Each with the entry that lost its code.
    losses: Vec<(Option<u16>, Loss)>,
}

// SAFETY: the interpreter's two annexes have the other places.
unsafe impl Annex for Compilations {
    const PLACE: usize = 2;
}

pub fn compilations(method: &Method) -> &Compilations {
    method.annex().unwrap_or_else(|| method.add_annex(Compilations::default))
}

/// Sends later calls to compiled code, or with `None` back to the interpreter. The method's lists are locked.
fn set_entry(method: MethodRef, entry: Option<usize>) {
    match entry {
        _ if method.route() == Route::Forwarded => {}
        Some(entry) => method.set_route(Route::Compiled, entry),
        None => method.set_route(Route::Plain, interpreter_entry()),
    }
}

/// Sends every later call of `method` to `successor`. The world is stopped, but a collector may be at work.
pub(crate) fn forward(method: MethodRef, successor: MethodRef) {
    let lists = compilations(&method).lists.lock();
    method.successor.store(successor.address(), Relaxed);
    method.set_route(Route::Forwarded, forwarding_entry());
    drop(lists);
    compilations(&method).installed(None).inspect(|code| code.discard());
}

impl Compilations {
    /// Counts a report, and returns the heat.
    pub fn warm(&self) -> i32 {
        let heat = self.heat.load(Relaxed).saturating_add(1);
        self.heat.store(heat, Relaxed);
        heat
    }

    /// Takes heat away, the more the more often the method has been compiled.
    pub fn postpone(&self) {
        self.heat.store(-(POSTPONEMENT << self.compile_count.load(Relaxed).min(16)), Relaxed);
    }

    /// Counts a report from a loop. Returns how many there have been since the method was last called.
    pub fn count_loop_report(&self, calls: u32) -> u16 {
        let last = self.long_call.load(Relaxed);
        let reports = if last >> 16 == calls & 0xffff { (last as u16).saturating_add(1) } else { 1 };
        self.long_call.store(calls << 16 | u32::from(reports), Relaxed);
        reports
    }

    /// The number of nodes that the method's last compilation had, or zero.
    pub fn graph_size(&self) -> u32 {
        self.graph_size.load(Relaxed)
    }

    pub fn record_compilation(&self, graph_size: u32) {
        self.compile_count.fetch_add(1, Relaxed);
        self.graph_size.store(graph_size, Relaxed);
    }

    pub fn has_trapped(&self, bci: u16, reason: u8) -> bool {
        self.lists.lock().traps.contains(&(bci, reason))
    }

    pub fn record_trap(&self, bci: u16, reason: u8) {
        self.lists.lock().traps.insert((bci, reason));
    }

    /// How the entry at a loop header, or else at the method's start, has lost its code so far.
    pub fn losses(&self, osr_bci: Option<u16>) -> Vec<Loss> {
        self.lists.lock().losses.iter().filter(|entry| entry.0 == osr_bci).map(|entry| entry.1).collect()
    }

    /// Leaves an entry, which is a loop header or else the method's start, to the interpreter for good.
    pub fn refuse(&self, osr_bci: Option<u16>) {
        self.lists.lock().refused.push(osr_bci);
    }

    pub fn refuse_everywhere(&self) {
        self.lists.lock().is_refused_everywhere = true;
    }

    pub fn is_refused(&self, osr_bci: Option<u16>) -> bool {
        let lists = self.lists.lock();
        lists.is_refused_everywhere || lists.refused.contains(&osr_bci)
    }

    /// The code that is entered at a loop header, or else at the method's start.
    pub fn installed(&self, osr_bci: Option<u16>) -> Option<Arc<Code>> {
        self.lists.lock().installed.iter().find(|code| code.osr_bci == osr_bci).cloned()
    }

    pub fn has_draft(&self) -> bool {
        self.installed(None).is_some_and(|code| code.is_draft)
    }

    /// Returns the code that it supersedes.
    pub(super) fn add(&self, code: Arc<Code>) -> Option<Arc<Code>> {
        let installed = &mut self.lists.lock().installed;
        if code.osr_bci.is_none() {
            set_entry(code.method, Some(code.body().entry));
        }
        match installed.iter_mut().find(|other| other.osr_bci == code.osr_bci) {
            Some(other) => return Some(std::mem::replace(other, code)),
            None => installed.push(code),
        }
        None
    }

    pub(super) fn remove(&self, code: &Code, loss: Option<Loss>) {
        let Lists { installed, losses, .. } = &mut *self.lists.lock();
        if let Some(position) = installed.iter().position(|other| std::ptr::eq(&**other, code)) {
            installed.swap_remove(position);
            losses.extend(loss.map(|loss| (code.osr_bci, loss)));
            if code.osr_bci.is_none() {
                set_entry(code.method, None);
            }
            self.heat.store(0, Relaxed);
        }
    }
}
