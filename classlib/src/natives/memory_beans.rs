//! The management beans of memory. Each space that the collector describes is a pool, and the collector
//! is one bean, whose notifications name the sort of each cycle.

use std::sync::atomic::Ordering::Relaxed;

use molt_classfile::Utf8;
use molt_gc_api::Usage;
use molt_vm::engine::code;
use molt_vm::heap::heap;
use molt_vm::observe::{CycleRecord, Spaces, activity};
use molt_vm::runtime::known::{KnownClass, KnownField, KnownMethod, OBJECT_ARRAY};
use molt_vm::runtime::{JavaString, catch, load, new_array, new_string, require};
use molt_vm::{Local, Obj, Result, Thread, Value, java_thread, vm};

use super::runtime_beans::millis;
use super::{Unused, zero};
use crate::arrays::object_array;
use crate::library::library;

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
        "getUsage0" => |t: &mut Thread, this: Local| pool_usage(t, this, all_spaces()),
        "getPeakUsage0" => peak_usage,
        "getCollectionUsage0" => usage_after_collection,
        "resetPeakUsage0" => |t: &mut Thread, this: Local| activity().reset_peak(&pool_name(t, this)),
        // The pools say that they have no thresholds.
        "*" => zero,
    }
    "sun/management/GarbageCollectorImpl" {
        "getCollectionCount" => |_: &mut Thread| {
            activity().statistics().last.map_or(0, |last| last.number as i64)
        },
        "getCollectionTime" => |_: &mut Thread| millis(activity().statistics().paused),
    }
    "com/sun/management/internal/GarbageCollectorExtImpl" {
        "setNotificationEnabled" => set_notifying,
    }
    "com/sun/management/internal/GcInfoBuilder" {
        "getLastGcInfo0" => |t: &mut Thread, this: Local| {
            activity().statistics().last.map(|last| new_gc_info(t, this, &last)).transpose()
        },
        // There are no attributes beyond the standard ones.
        "*" => zero,
    }
}

const POOL_IMPL: &str = "sun/management/MemoryPoolImpl";
const MEMORY_IMPL: &str = "sun/management/MemoryImpl";
const USAGE_CLASS: &str = "java/lang/management/MemoryUsage";
const EXTENDED_COLLECTOR: &str = "com/sun/management/internal/GarbageCollectorExtImpl";
const UNDEFINED: i64 = -1;

static POOL: KnownClass = KnownClass::new("java/lang/management/MemoryPoolMXBean");
static MANAGER: KnownClass = KnownClass::new("java/lang/management/MemoryManagerMXBean");
static COLLECTOR: KnownClass = KnownClass::new("sun/management/GarbageCollectorImpl");
static USAGE: KnownClass = KnownClass::new(USAGE_CLASS);
static POOL_NAME: KnownField = KnownField::new(POOL_IMPL, "name");
static POOL_IS_HEAP: KnownField<bool> = KnownField::new(POOL_IMPL, "isHeap");

static NEW_USAGE: KnownMethod = KnownMethod::new(USAGE_CLASS, "<init>", "(JJJJ)V");
static NEW_POOL: KnownMethod = KnownMethod::new(POOL_IMPL, "<init>", "(Ljava/lang/String;ZJJ)V");
static ALL_POOLS: KnownMethod =
    KnownMethod::new(MEMORY_IMPL, "getMemoryPools", "()[Ljava/lang/management/MemoryPoolMXBean;");
static ALL_MANAGERS: KnownMethod =
    KnownMethod::new(MEMORY_IMPL, "getMemoryManagers", "()[Ljava/lang/management/MemoryManagerMXBean;");
static NEW_GC_INFO: KnownMethod = KnownMethod::new(
    "com/sun/management/GcInfo",
    "<init>",
    "(Lcom/sun/management/internal/GcInfoBuilder;JJJ[Ljava/lang/management/MemoryUsage;\
     [Ljava/lang/management/MemoryUsage;[Ljava/lang/Object;)V",
);
static INFO_BUILDER: KnownMethod =
    KnownMethod::new(EXTENDED_COLLECTOR, "getGcInfoBuilder", "()Lcom/sun/management/internal/GcInfoBuilder;");
static NOTIFY: KnownMethod = KnownMethod::new(
    EXTENDED_COLLECTOR,
    "createGCNotification",
    "(JLjava/lang/String;Ljava/lang/String;Ljava/lang/String;Lcom/sun/management/GcInfo;)V",
);

fn heap_spaces() -> Spaces {
    let mut spaces = Vec::new();
    heap().collector.each_space(&mut |space| spaces.push((space.name.as_str().into(), space.usage)));
    spaces
}

/// A maximum of zero stands for no limit.
fn native_spaces() -> Spaces {
    let (metadata, code) = (load::statistics().metadata_bytes, code::cache_usage().used);
    let space = |name: &str, used, max| (name.into(), Usage { used, committed: used, max });
    vec![space("Metaspace", metadata, vm().options.max_metaspace.unwrap_or(0)), space("CodeCache", code, 0)]
}

fn all_spaces() -> Spaces {
    [heap_spaces(), native_spaces()].concat()
}

/// Figures that were read a moment apart are put in the order that `MemoryUsage` demands.
fn new_usage(t: &mut Thread, usage: Usage) -> Result<Local> {
    let committed = usage.committed.max(usage.used);
    let max = if usage.max == 0 { UNDEFINED } else { usage.max.max(committed) as i64 };
    NEW_USAGE.construct(t, &[UNDEFINED, usage.used as i64, committed as i64, max].map(Value::Long))
}

fn total_usage(t: &mut Thread, _: Unused, of_heap: bool) -> Result<Local> {
    let native = || native_spaces().into_iter().fold(Usage::default(), |sum, (_, usage)| sum + usage);
    new_usage(t, if of_heap { heap().collector.usage() } else { Usage { max: 0, ..native() } })
}

fn new_pools(t: &mut Thread) -> Result<Local> {
    let in_heap = heap_spaces().len();
    object_array(t, &POOL, all_spaces().into_iter().enumerate(), |t, (position, (name, _))| {
        let (name, no_threshold) = (new_string(t, &name)?, UNDEFINED.into());
        NEW_POOL
            .construct(t, &[name.into(), (position < in_heap).into(), no_threshold, no_threshold])
            .map(Some)
    })
}

fn new_managers(t: &mut Thread) -> Result<Local> {
    // The module `jdk.management` may have been left out.
    let extended = load::find_boot_class(t, Utf8::from_ascii(EXTENDED_COLLECTOR))?;
    let collector = extended.map_or("sun/management/GarbageCollectorImpl", |_| EXTENDED_COLLECTOR);
    let managers = [(collector, vm().collector_name), ("sun/management/MemoryManagerImpl", "Native Memory")];
    object_array(t, &MANAGER, managers, |t, (class, name)| {
        let name = new_string(t, name)?;
        KnownMethod::new(class, "<init>", "(Ljava/lang/String;)V").construct(t, &[name.into()]).map(Some)
    })
}

/// Whether a pool is part of the heap, or a manager is the collector.
fn is_of_heap(bean: Obj<'_>) -> bool {
    match POOL.if_loaded() {
        Some(pool) if bean.is_instance_of(pool) => bean.get(&POOL_IS_HEAP),
        _ => COLLECTOR.if_loaded().is_some_and(|collector| bean.is_instance_of(collector)),
    }
}

fn beans(t: &mut Thread, list: &KnownMethod, of_heap: bool) -> Result<Vec<Local>> {
    let all = list.call(t, &[])?.reference();
    let all = require(t, all)?.get(t);
    let all = (0..all.length()).filter_map(|index| all.element(index));
    Ok(all.filter(|&bean| is_of_heap(bean) == of_heap).map(Obj::local).collect())
}

/// A manager's pools, or a pool's managers.
fn related(t: &mut Thread, bean: Local, list: &KnownMethod, sort: &KnownClass) -> Result<Local> {
    let related = beans(t, list, is_of_heap(bean.get(t)))?;
    object_array(t, sort, related, |_, bean| Ok(Some(bean)))
}

fn pool_name(t: &Thread, pool: Local) -> String {
    pool.get(t).get_ref(&POOL_NAME).map(|name| name.to_rust_string()).unwrap_or_default()
}

/// The fullest of the figures that `spaces` has for the pool.
fn pool_usage(t: &mut Thread, pool: Local, spaces: Spaces) -> Result<Local> {
    let name = pool_name(t, pool);
    let figures = spaces.into_iter().filter(|(other, _)| *other == name).map(|(_, usage)| usage);
    new_usage(t, figures.max_by_key(|usage| usage.used).unwrap_or_default())
}

fn peak_usage(t: &mut Thread, pool: Local) -> Result<Local> {
    pool_usage(t, pool, [activity().statistics().peaks, all_spaces()].concat())
}

fn usage_after_collection(t: &mut Thread, pool: Local) -> Result<Option<Local>> {
    let after = activity().statistics().last.map(|last| last.after).unwrap_or_default();
    is_of_heap(pool.get(t)).then(|| pool_usage(t, pool, after)).transpose()
}

fn new_gc_info(t: &mut Thread, builder: Local, cycle: &CycleRecord) -> Result<Local> {
    let mut usages = |heap: &Spaces| {
        let spaces = [heap.clone(), native_spaces()].concat();
        object_array(t, &USAGE, spaces, |t, (_, usage)| new_usage(t, usage).map(Some))
    };
    let (before, after) = (usages(&cycle.before)?, usages(&cycle.after)?);
    let objects = OBJECT_ARRAY.load(t)?;
    let objects = [before, after, new_array(t, objects, 0)?].map(Value::from);
    let numbers = [cycle.number as i64, millis(cycle.start), millis(cycle.end)].map(Value::Long);
    NEW_GC_INFO.construct(t, &[&[builder.into()], &numbers[..], &objects].concat())
}

fn set_notifying(t: &mut Thread, _: Unused, _: Unused, enabled: bool) -> Result<()> {
    activity().announce_cycles(enabled);
    if enabled && !library().state.has_notification_thread.swap(true, Relaxed) {
        java_thread::spawn_daemon(t, library().system_group(t), "Notification Thread", notify_for_ever)?;
    }
    Ok(())
}

fn notify_for_ever(t: &mut Thread) -> Result<()> {
    loop {
        let cycle = t.blocking(|| activity().next_finished_cycle());
        // A full heap or a listener that throws costs one notification, not all that follow.
        if let Err(thrown) = t.scope(|t| notify(t, &cycle)) {
            t.scope(|t| {
                molt_vm::say!("molt: a collection's notification failed: {}", catch(t, thrown).get(t).class())
            });
        }
    }
}

fn notify(t: &mut Thread, cycle: &CycleRecord) -> Result<()> {
    let collector = beans(t, &ALL_MANAGERS, true)?[0];
    let builder = INFO_BUILDER.call(t, &[collector.into()])?.reference();
    let builder = require(t, builder)?;
    let arguments = [
        collector.into(),
        super::system::current_millis(t).into(),
        new_string(t, vm().collector_name)?.into(),
        new_string(t, &format!("end of {} GC", cycle.name))?.into(),
        new_string(t, cycle.cause.name())?.into(),
        new_gc_info(t, builder, cycle)?.into(),
    ];
    NOTIFY.call(t, &arguments).map(drop)
}
