//! The table of interned strings. It is weak: the collector clears a dead string's slot, and a sweep then
//! drops its entry, a piece at a time.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use hashbrown::HashTable;
use molt_classfile::Utf8;
use molt_gc_api::Cause;
use parking_lot::Mutex;

use super::{JavaString, Result, collect, new_string_from, vm};
use crate::heap::{Local, WeakRoot, heap};
use crate::model::{Global, hash_of};
use crate::thread::Thread;

const SHARD_COUNT: usize = 256;
/// About how many entries are swept at once.
const PIECE: usize = 512;
/// Dead entries take memory outside the heap, so a table this large asks for a collection as it doubles.
const LOWEST_THRESHOLD: usize = 1 << 20;

struct Entry {
    hash: u64,
    string: Global,
}

pub(crate) struct Interned {
    shards: [Mutex<HashTable<Entry>>; SHARD_COUNT],
    entries: AtomicUsize,
    threshold: AtomicUsize,
}

impl Default for Interned {
    fn default() -> Self {
        Self {
            shards: [const { Mutex::new(HashTable::new()) }; _],
            entries: 0.into(),
            threshold: LOWEST_THRESHOLD.into(),
        }
    }
}

/// Chosen by bits that the shard's own table does not use.
fn shard(hash: u64) -> &'static Mutex<HashTable<Entry>> {
    &vm().objects.interned.shards[(hash >> 32) as usize % SHARD_COUNT]
}

/// `text` is as [`JavaString::string_bytes`] gives it.
fn find(t: &Thread, table: &HashTable<Entry>, hash: u64, text: (&[u8], bool)) -> Option<Local> {
    let matches = |entry: &Entry| {
        entry.hash == hash && entry.string.peek(t).is_some_and(|it| it.string_bytes() == text)
    };
    Some(table.find(hash, matches)?.string.get_weak(t)?.local())
}

pub fn intern(t: &mut Thread, string: Local) -> Result<Local> {
    let text = string.get(t).string_bytes();
    let hash = hash_of(text);
    let mut table = shard(hash).lock();
    if let Some(interned) = find(t, &table, hash, text) {
        return Ok(interned);
    }
    let entry = Entry { hash, string: heap().globals.weak.insert(string.get(t)) };
    table.insert_unique(hash, entry, |entry| entry.hash);
    drop(table);
    let Interned { entries, threshold, .. } = &vm().objects.interned;
    let entries = entries.fetch_add(1, Relaxed);
    if threshold.fetch_update(Relaxed, Relaxed, |limit| (entries > limit).then_some(entries * 2)).is_ok() {
        collect(t, Cause::TableGrowth);
    }
    Ok(string)
}

pub fn intern_utf8(t: &mut Thread, text: &Utf8) -> Result<Local> {
    if text.as_bytes().is_ascii() {
        let latin1 = (text.as_bytes(), false);
        let hash = hash_of(latin1);
        if let Some(interned) = find(t, &shard(hash).lock(), hash, latin1) {
            return Ok(interned);
        }
    }
    let string = new_string_from(t, text)?;
    intern(t, string)
}

/// Into how many pieces to cut a sweep of the table.
pub fn intern_pieces() -> usize {
    SHARD_COUNT * vm().objects.interned.entries.load(Relaxed).div_ceil(SHARD_COUNT * PIECE).max(1)
}

/// Drops the entries in one piece of a shard whose slots the collector has cleared. An entry that the
/// shard's growth moves to a piece already swept stays for the next sweep.
pub fn sweep_interned(piece: usize, pieces: usize) {
    let (part, parts) = (piece / SHARD_COUNT, pieces / SHARD_COUNT);
    let mut table = vm().objects.interned.shards[piece % SHARD_COUNT].lock();
    let (buckets, before) = (table.num_buckets(), table.len());
    for index in buckets * part / parts..buckets * (part + 1) / parts {
        if let Ok(entry) = table.get_bucket_entry(index)
            && entry.get().string.is_cleared()
        {
            heap().globals.weak.release(entry.remove().0.string);
        }
    }
    let dropped = before - table.len();
    let left = vm().objects.interned.entries.fetch_sub(dropped, Relaxed).saturating_sub(dropped);
    vm().objects.interned.threshold.fetch_min(LOWEST_THRESHOLD.max(left * 2), Relaxed);
    if part + 1 == parts && table.len() < PIECE {
        let room = table.len() * 4;
        table.shrink_to(room, |entry| entry.hash);
    }
}
