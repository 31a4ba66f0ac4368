//! The table of interned strings. It is weak: the collector clears a dead string's slot, and a sweep then
//! drops its entry, a piece at a time.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use hashbrown::HashTable;
use molt_classfile::Utf8;
use molt_gc_api::Cause;
use parking_lot::Mutex;

use crate::exception::Result;
use crate::heap::{Global, Local};
use crate::model::hash_of;
use crate::thread::Thread;
use crate::{delegate, vm};

const SHARD_COUNT: usize = 256;
/// About how many entries are swept at once.
const PIECE: usize = 512;
/// Dead entries take memory outside the heap, so a table this large asks for a collection as it doubles.
const LOWEST_THRESHOLD: usize = 1 << 20;

struct Entry {
    hash: u64,
    string: Global,
}

static SHARDS: [Mutex<HashTable<Entry>>; SHARD_COUNT] = [const { Mutex::new(HashTable::new()) }; SHARD_COUNT];
static ENTRIES: AtomicUsize = AtomicUsize::new(0);
static THRESHOLD: AtomicUsize = AtomicUsize::new(LOWEST_THRESHOLD);

/// Chosen by bits that the shard's own table does not use.
fn shard(hash: u64) -> &'static Mutex<HashTable<Entry>> {
    &SHARDS[(hash >> 32) as usize % SHARD_COUNT]
}

/// `text` is as [`Obj::string_bytes`](crate::Obj::string_bytes) gives it.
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
    table.insert_unique(hash, Entry { hash, string: vm().globals.weak.insert(string.get(t)) }, |entry| {
        entry.hash
    });
    drop(table);
    let entries = ENTRIES.fetch_add(1, Relaxed);
    if THRESHOLD.fetch_update(Relaxed, Relaxed, |limit| (entries > limit).then_some(entries * 2)).is_ok() {
        delegate::collect(t, Cause::TableGrowth);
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
    let string = t.new_string_from(text)?;
    intern(t, string)
}

/// Into how many pieces to cut a sweep of the table.
pub fn intern_pieces() -> usize {
    SHARD_COUNT * ENTRIES.load(Relaxed).div_ceil(SHARD_COUNT * PIECE).max(1)
}

/// Drops the entries in one piece of a shard whose slots the collector has cleared. An entry that the
/// shard's growth moves to a piece already swept stays for the next sweep.
pub fn sweep_interned(piece: usize, pieces: usize) {
    let (part, parts) = (piece / SHARD_COUNT, pieces / SHARD_COUNT);
    let mut table = SHARDS[piece % SHARD_COUNT].lock();
    let (buckets, before) = (table.num_buckets(), table.len());
    for index in buckets * part / parts..buckets * (part + 1) / parts {
        if let Ok(entry) = table.get_bucket_entry(index)
            && entry.get().string.is_cleared()
        {
            vm().globals.weak.release(entry.remove().0.string);
        }
    }
    let dropped = before - table.len();
    let left = ENTRIES.fetch_sub(dropped, Relaxed).saturating_sub(dropped);
    THRESHOLD.fetch_min(LOWEST_THRESHOLD.max(left * 2), Relaxed);
    if part + 1 == parts && table.len() < PIECE {
        let room = table.len() * 4;
        table.shrink_to(room, |entry| entry.hash);
    }
}
