//! The management beans of memory, its pools and their managers.

use molt_classfile::Utf8;
use molt_gc_api::Usage;
use molt_vm::heap::heap;
use molt_vm::observe::activity;
use molt_vm::runtime::known::{KnownClass, KnownField, KnownMethod};
use molt_vm::runtime::{JavaString, load, new_string, require};
use molt_vm::{Local, Obj, Result, Thread, Value};

use super::Unused;
use crate::arrays::object_array;
use crate::watch::memory::{self, heap_spaces, usage_in};

natives! {
    "sun/management/MemoryImpl" {
        "getMemoryPools0" => new_pools,
        "getMemoryManagers0" => new_managers,
        "getMemoryUsage0" => total_usage,
    }
    "sun/management/MemoryManagerImpl" {
        "getMemoryPools0" => |t: &mut Thread, this: Local| related(t, this, &ALL_POOLS, &POOL),
    }
    "sun/management/MemoryPoolImpl" {
        "getMemoryManagers0" => |t: &mut Thread, this: Local| related(t, this, &ALL_MANAGERS, &MANAGER),
        "getUsage0" => usage,
        "getPeakUsage0" => peak_usage,
        "getCollectionUsage0" => usage_after_collection,
        "resetPeakUsage0" => |t: &mut Thread, this: Local| activity().reset_peak(&pool_name(t, this)),
    }
}

pub(super) const POOL_IMPL: &str = "sun/management/MemoryPoolImpl";
pub(super) const EXTENDED_COLLECTOR: &str = "com/sun/management/internal/GarbageCollectorExtImpl";
const MEMORY_IMPL: &str = "sun/management/MemoryImpl";
const USAGE_CLASS: &str = "java/lang/management/MemoryUsage";
const UNDEFINED: i64 = -1;

static POOL: KnownClass = KnownClass::new("java/lang/management/MemoryPoolMXBean");
static MANAGER: KnownClass = KnownClass::new("java/lang/management/MemoryManagerMXBean");
static COLLECTOR: KnownClass = KnownClass::new("sun/management/GarbageCollectorImpl");
pub(super) static USAGE: KnownClass = KnownClass::new(USAGE_CLASS);
static POOL_NAME: KnownField = KnownField::new(POOL_IMPL, "name");
static POOL_IS_HEAP: KnownField<bool> = KnownField::new(POOL_IMPL, "isHeap");

static NEW_USAGE: KnownMethod = KnownMethod::new(USAGE_CLASS, "<init>", "(JJJJ)V");
static NEW_POOL: KnownMethod = KnownMethod::new(POOL_IMPL, "<init>", "(Ljava/lang/String;ZJJ)V");
pub(super) static ALL_POOLS: KnownMethod =
    KnownMethod::new(MEMORY_IMPL, "getMemoryPools", "()[Ljava/lang/management/MemoryPoolMXBean;");
pub(super) static ALL_MANAGERS: KnownMethod =
    KnownMethod::new(MEMORY_IMPL, "getMemoryManagers", "()[Ljava/lang/management/MemoryManagerMXBean;");

/// Figures that were read a moment apart are put in the order that `MemoryUsage` demands.
pub(super) fn new_usage(t: &mut Thread, usage: Usage) -> Result<Local> {
    let committed = usage.committed.max(usage.used);
    let max = if usage.max == 0 { UNDEFINED } else { usage.max.max(committed) as i64 };
    NEW_USAGE.construct(t, &[UNDEFINED, usage.used as i64, committed as i64, max].map(Value::Long))
}

fn total_usage(t: &mut Thread, _: Unused, of_heap: bool) -> Result<Local> {
    let native = || memory::native_pools().into_iter().fold(Usage::default(), |sum, (_, usage)| sum + usage);
    new_usage(t, if of_heap { heap().collector.usage() } else { Usage { max: 0, ..native() } })
}

fn new_pools(t: &mut Thread) -> Result<Local> {
    let (spaces, tenured) = (heap_spaces(), memory::tenured_pool());
    let in_heap = memory::heap_pools(&spaces).len();
    object_array(t, &POOL, memory::pools(&spaces).into_iter().enumerate(), |t, (position, (name, _))| {
        let is_heap = position < in_heap;
        let [usage, collection] = [!is_heap || tenured.as_ref() == Some(&name), is_heap]
            .map(|takes_threshold| Value::Long(if takes_threshold { 0 } else { UNDEFINED }));
        let name = new_string(t, &name)?;
        NEW_POOL.construct(t, &[name.into(), is_heap.into(), usage, collection]).map(Some)
    })
}

fn new_managers(t: &mut Thread) -> Result<Local> {
    // The module `jdk.management` may have been left out.
    let extended = load::find_boot_class(t, Utf8::from_ascii(EXTENDED_COLLECTOR))?;
    let collector = extended.map_or("sun/management/GarbageCollectorImpl", |_| EXTENDED_COLLECTOR);
    let mut managers: Vec<_> = memory::beans().iter().map(|bean| (collector, bean.name.as_str())).collect();
    managers.push(("sun/management/MemoryManagerImpl", "Native Memory"));
    object_array(t, &MANAGER, managers, |t, (class, name)| {
        let name = new_string(t, name)?;
        KnownMethod::new(class, "<init>", "(Ljava/lang/String;)V").construct(t, &[name.into()]).map(Some)
    })
}

/// Whether a pool is part of the heap, or a manager is the collector's.
fn is_of_heap(bean: Obj<'_>) -> bool {
    match POOL.if_loaded() {
        Some(pool) if bean.is_instance_of(pool) => bean.get(&POOL_IS_HEAP),
        _ => COLLECTOR.if_loaded().is_some_and(|collector| bean.is_instance_of(collector)),
    }
}

/// `list` is [`ALL_POOLS`] or [`ALL_MANAGERS`].
pub(super) fn beans(t: &mut Thread, list: &KnownMethod) -> Result<Vec<Local>> {
    let all = list.call(t, &[])?.reference();
    let all = require(t, all)?.get(t);
    Ok((0..all.length()).filter_map(|index| all.element(index)).map(Obj::local).collect())
}

/// A manager's pools, or a pool's managers.
fn related(t: &mut Thread, bean: Local, list: &KnownMethod, sort: &KnownClass) -> Result<Local> {
    let mut related = beans(t, list)?;
    related.retain(|other| is_of_heap(other.get(t)) == is_of_heap(bean.get(t)));
    object_array(t, sort, related, |_, bean| Ok(Some(bean)))
}

pub(super) fn pool_name(t: &Thread, pool: Local) -> String {
    pool.get(t).get_ref(&POOL_NAME).map(|name| name.to_rust_string()).unwrap_or_default()
}

fn usage(t: &mut Thread, pool: Local) -> Result<Local> {
    new_usage(t, usage_in(&memory::pools(&heap_spaces()), &pool_name(t, pool)))
}

fn peak_usage(t: &mut Thread, pool: Local) -> Result<Local> {
    let figures = [activity().statistics().peaks, memory::pools(&heap_spaces())].concat();
    new_usage(t, usage_in(&figures, &pool_name(t, pool)))
}

fn usage_after_collection(t: &mut Thread, pool: Local) -> Result<Option<Local>> {
    let name = pool_name(t, pool);
    let last = activity().statistics().latest.into_iter().rfind(|cycle| memory::collects(cycle, &name));
    let after = last.map(|cycle| memory::heap_pools(&cycle.after)).unwrap_or_default();
    is_of_heap(pool.get(t)).then(|| new_usage(t, usage_in(&after, &name))).transpose()
}
