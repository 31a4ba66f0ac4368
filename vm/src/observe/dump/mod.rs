//! Holding still to be read from outside. [`molt_dump`] is the format.

mod classes;
mod stacks;

use std::mem::offset_of;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use molt_dump::{ClassOffsets, Document, Facts, Pool, Region, Root, Snapshot, Space};
use molt_gc_api::{HeapDescription, Moves, Walk};

use super::activity;
use crate::clock;
use crate::engine::code;
use crate::heap::{Chunk, heap};
use crate::model::{CLASS_TABLE, Class};
use crate::runtime::{sync, vm};
use crate::thread::Thread;

static ROOT: Root = Root {
    magic: molt_dump::MAGIC,
    address: AtomicU64::new(0),
    version: molt_dump::VERSION,
    listens: AtomicU64::new(0),
    holder: AtomicU64::new(0),
    facts: Document::absent(),
    snapshot: Document::absent(),
};
static FACTS: OnceLock<Vec<u8>> = OnceLock::new();
static DUMPER: OnceLock<Box<dyn Dumper>> = OnceLock::new();

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion<'a> {
    OutOfMemory,
    /// A fault, a panic or a failed verification.
    Crash,
    Signal,
    /// A collector's [breakpoint](molt_gc_api::Delegate::breakpoint).
    Breakpoint(&'a str),
}

/// Whoever writes dumps. It reads this process as an inspector would.
pub trait Dumper: Send + Sync {
    fn wants(&self, occasion: Occasion<'_>) -> bool;
    fn write(&self, occasion: Occasion<'_>);
}

pub fn set_dumper(dumper: Box<dyn Dumper>) {
    DUMPER.get_or_init(|| dumper);
}

pub fn is_wanted(occasion: Occasion<'_>) -> bool {
    dumper_for(occasion).is_some()
}

fn dumper_for(occasion: Occasion<'_>) -> Option<&'static dyn Dumper> {
    DUMPER.get().map(|dumper| &**dumper).filter(|dumper| dumper.wants(occasion))
}

fn publish(document: &Document, text: &[u8]) {
    document.address.store(text.as_ptr() as u64, SeqCst);
    document.crc32.store(crc32fast::hash(text).into(), SeqCst);
    document.length.store(text.len() as u64, SeqCst);
}

pub(crate) fn publish_facts() {
    let (encoding, globals) = (heap().encoding, &heap().globals);
    let pools = [
        ("VM handles", true, &globals.strong),
        ("JNI global references", true, &globals.jni),
        ("weak handles", false, &globals.weak),
        ("handles of unloadable classes", false, &globals.class),
    ];
    let facts = Facts {
        collector: vm().collector_name.into(),
        slot_bytes: encoding.slot_bytes() as u8,
        address_shift: encoding.address_shift,
        colour_bits: encoding.colour_bits,
        class_table: CLASS_TABLE.as_ptr() as u64,
        class_offsets: ClassOffsets {
            name: offset_of!(Class, name) as u64,
            superclass: offset_of!(Class, superclass) as u64,
            mirror: offset_of!(Class, mirror) as u64,
            statics: offset_of!(Class, statics) as u64,
        },
        pools: pools
            .map(|(name, is_strong, pool)| Pool {
                name: name.into(),
                is_strong,
                directory: pool.directory() as u64,
            })
            .into(),
        handles_per_chunk: Chunk::SLOTS as u64,
    };
    publish(&ROOT.facts, FACTS.get_or_init(|| serde_json::to_vec(&facts).expect("plain data")));
    ROOT.address.store(&raw const ROOT as u64, SeqCst);
}

/// Tells inspectors whether `SIGUSR2` leads to [`answer_inspector`].
pub fn announce_listening(listens: bool) {
    ROOT.listens.store(listens.into(), SeqCst);
}

/// Holds still for the inspector that asked. False if none did.
pub fn answer_inspector(t: &mut Thread) -> bool {
    let is_held = || Path::new(&format!("/proc/{}", ROOT.holder.load(SeqCst))).exists();
    if !is_held() {
        return false;
    }
    t.blocking(|| {
        while_still("a live inspection", || {
            while is_held() {
                std::thread::sleep(Duration::from_millis(5));
            }
        })
    });
    true
}

/// Has a dump written, if one is wanted. The caller is safe or unattached, and not within the collector.
pub fn take(occasion: Occasion<'_>) {
    if let Some(dumper) = dumper_for(occasion) {
        while_still(&format!("{occasion:?}"), || dumper.write(occasion));
    }
}

/// A dump with no snapshot, for when the VM is in no state to make one.
pub fn take_after_crash() {
    dumper_for(Occasion::Crash).inspect(|dumper| dumper.write(Occasion::Crash));
}

/// The world is stopped.
pub(crate) fn take_after_failed_verification(description: &HeapDescription<'_>) {
    if let Some(dumper) = dumper_for(Occasion::Crash) {
        with_snapshot("a failed verification", description, || dumper.write(Occasion::Crash));
    }
}

/// Runs `read` with the world stopped and a snapshot published. The caller is as for [`take`].
pub fn while_still(occasion: &str, mut read: impl FnMut()) {
    vm().threads.stop_all();
    heap().collector.describe_heap(&mut |description| with_snapshot(occasion, description, &mut read));
    // SAFETY: stopped just above.
    unsafe { vm().threads.resume_all() };
}

fn with_snapshot(occasion: &str, description: &HeapDescription<'_>, mut read: impl FnMut()) {
    Moves::of(&*heap().collector, |moves| {
        let text = serde_json::to_vec(&snapshot(occasion, description, moves)).expect("plain data");
        publish(&ROOT.snapshot, &text);
        read();
        ROOT.snapshot.length.store(0, SeqCst);
    });
}

fn snapshot(occasion: &str, description: &HeapDescription<'_>, moves: &Moves<'_>) -> Snapshot {
    let regions = description.regions.iter().map(|region| Region {
        state: region.name.to_string(),
        start: region.start as u64,
        top: region.top as u64,
        end: region.end as u64,
        marked_below: region.marked_below as u64,
        cell: if let Walk::Cells(bytes) = region.walk { Some(bytes as u64) } else { None },
        lines: if let Walk::Lines(lines) = region.walk {
            Some((lines.entry(0) as u64, lines.shift()))
        } else {
            None
        },
    });
    let mut spaces = Vec::new();
    heap().collector.each_space(&mut |space| {
        let [used, committed, max] =
            [space.usage.used, space.usage.committed, space.usage.max].map(|bytes| bytes as u64);
        spaces.push(Space { name: space.name.to_string(), used, committed, max });
    });
    let mut code_constants = Vec::new();
    code::visit(0..code::capacity(), |code| code_constants.extend(stacks::constants_of(code)));
    let (classes, loaders) = classes::describe();
    Snapshot {
        occasion: occasion.into(),
        uptime_ns: clock::now(),
        activity: activity().describe(),
        spaces,
        forwarding: description.forwarding,
        moves: (moves.moves.as_ptr() as u64, moves.moves.len() as u64),
        stale_colours: moves.stale_colours,
        header_fields: heap()
            .collector
            .header_fields()
            .iter()
            .map(|it| (it.name.to_string(), it.mask))
            .collect(),
        marks: description.marks.words as u64,
        marked_from: description.marks.heap_start as u64,
        regions: regions.collect(),
        classes,
        loaders,
        stacks: stacks::describe(),
        code_constants,
        inflated_monitors: sync::inflated_monitors() as u64,
    }
}
