//! The table of interned strings. It is weak: the collector clears a dead string's slot, and a sweep then
//! drops its entry, one shard at a time.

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

pub const INTERN_SHARDS: usize = 256;
/// Dead entries take memory outside the heap, so a table this large asks for a collection as it doubles.
const LOWEST_THRESHOLD: usize = 1 << 20;

struct Entry {
    hash: u64,
    string: Global,
}

static SHARDS: [Mutex<HashTable<Entry>>; INTERN_SHARDS] =
    [const { Mutex::new(HashTable::new()) }; INTERN_SHARDS];
static ENTRIES: AtomicUsize = AtomicUsize::new(0);
static THRESHOLD: AtomicUsize = AtomicUsize::new(LOWEST_THRESHOLD);

/// Chosen by bits that the shard's own table does not use.
fn shard(hash: u64) -> &'static Mutex<HashTable<Entry>> {
    &SHARDS[(hash >> 32) as usize % INTERN_SHARDS]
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

/// Drops the entries of one shard whose slots the collector has cleared, and counts them.
pub fn sweep_interned(shard: usize) -> usize {
    let mut table = SHARDS[shard].lock();
    let dead = table.extract_if(|entry| entry.string.is_cleared());
    let dropped = dead.map(|entry| vm().globals.weak.release(entry.string)).count();
    if dropped > 0 {
        let room = table.len() * 4;
        table.shrink_to(room, |entry| entry.hash);
        let left = ENTRIES.fetch_sub(dropped, Relaxed).saturating_sub(dropped);
        THRESHOLD.fetch_min(LOWEST_THRESHOLD.max(left * 2), Relaxed);
    }
    dropped
}
