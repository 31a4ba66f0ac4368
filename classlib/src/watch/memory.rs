//! The memory pools and the collector's beans, by Molt's names or by HotSpot's.

use molt_gc_api::{BeanName, BeanRole, Nanos, PoolRole, Usage};
use molt_vm::engine::code;
use molt_vm::heap::heap;
use molt_vm::observe::{CycleRecord, Spaces, Tallies, hotspot_pools};
use molt_vm::runtime::load;
use molt_vm::vm;

use crate::library::library;

pub fn heap_spaces() -> Spaces {
    let mut spaces = Vec::new();
    heap().collector.each_space(&mut |space| spaces.push((space.name.as_str().into(), space.usage)));
    spaces
}

/// Metaspace, then the code cache. A maximum of zero stands for no limit.
pub fn native_pools() -> Spaces {
    let (metadata, code) = (load::statistics().metadata_bytes, code::cache_usage().used);
    let pool = |name: &str, used, max| (name.into(), Usage { used, committed: used, max });
    vec![pool("Metaspace", metadata, vm().options.max_metaspace.unwrap_or(0)), pool("CodeCache", code, 0)]
}

/// The pools that the heap's spaces appear as.
pub fn heap_pools(spaces: &Spaces) -> Spaces {
    if library().options.watching.hotspot_names { hotspot_pools(spaces) } else { spaces.clone() }
}

/// All pools, with the heap as `spaces` has it.
pub fn pools(spaces: &Spaces) -> Spaces {
    [heap_pools(spaces), native_pools()].concat()
}

/// The fullest of the figures that `pools` has under the name.
pub fn usage_in(pools: &Spaces, name: &str) -> Usage {
    let figures = pools.iter().filter(|(other, _)| other == name).map(|&(_, usage)| usage);
    figures.max_by_key(|usage| usage.used).unwrap_or_default()
}

/// Of a space or a pool of the heap.
pub fn role_of(name: &str) -> PoolRole {
    let declared = heap().collector.hotspot_names().pools;
    declared
        .iter()
        .find(|pool| *pool.space == *name || *pool.name == *name)
        .map_or(PoolRole::Old, |pool| pool.role)
}

/// The pool whose growth shows that memory is running out, and so the heap's one to take a usage threshold.
pub fn tenured_pool() -> Option<String> {
    let mut old = heap_pools(&heap_spaces()).into_iter().filter(|(name, _)| role_of(name) == PoolRole::Old);
    let is_declared = !heap().collector.hotspot_names().pools.is_empty();
    if is_declared { old.next() } else { old.next_back() }.map(|(name, _)| name)
}

/// Whether the cycle looks for garbage in this pool of the heap.
pub fn collects(cycle: &CycleRecord, pool: &str) -> bool {
    let is_young = |bean: &BeanName| bean.role == BeanRole::Young && covers(bean, cycle);
    role_of(pool) != PoolRole::Old || !declared_beans().iter().any(is_young)
}

fn only_bean() -> Vec<BeanName> {
    vec![BeanName::new("", vm().collector_name, BeanRole::Full)]
}

pub fn declared_beans() -> Vec<BeanName> {
    let declared = heap().collector.hotspot_names().beans;
    if declared.is_empty() { only_bean() } else { declared.to_vec() }
}

pub fn beans() -> Vec<BeanName> {
    if library().options.watching.hotspot_names { declared_beans() } else { only_bean() }
}

pub fn covers(bean: &BeanName, cycle: &CycleRecord) -> bool {
    cycle.name.starts_with(bean.cycles.as_str())
}

/// The bean's count of collections, and their time.
pub fn collections(bean: &BeanName, tallies: &Tallies) -> (u64, Nanos) {
    let tally = tallies.sum(&bean.cycles);
    match bean.role {
        BeanRole::Young | BeanRole::Full => (tally.cycles, tally.paused),
        BeanRole::ConcurrentCycles => (tally.cycles, tally.elapsed),
        BeanRole::ConcurrentPauses => (tally.pauses, tally.paused),
    }
}
