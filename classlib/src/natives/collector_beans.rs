//! `GarbageCollectorMXBean` and its `GcInfo`.

use molt_gc_api::{BeanName, BeanRole};
use molt_vm::observe::{CycleRecord, Spaces, Tallies, activity};
use molt_vm::runtime::known::{KnownField, KnownMethod, OBJECT_ARRAY};
use molt_vm::runtime::{JavaString, new_array};
use molt_vm::{Local, Result, Thread, Value};

use super::memory_beans::{USAGE, new_usage};
use super::runtime_beans::millis;
use super::zero;
use crate::arrays::object_array;
use crate::watch::memory;

natives! {
    "sun/management/GarbageCollectorImpl" {
        "getCollectionCount" => |t: &mut Thread, this: Local| collections(t, this).0 as i64,
        "getCollectionTime" => |t: &mut Thread, this: Local| millis(collections(t, this).1),
    }
    "com/sun/management/internal/GcInfoBuilder" {
        "getLastGcInfo0" => last_gc_info,
        // There are no attributes beyond the standard ones.
        "*" => zero,
    }
}

static NAME: KnownField = KnownField::new("sun/management/MemoryManagerImpl", "name");
static NEW_GC_INFO: KnownMethod = KnownMethod::new(
    "com/sun/management/GcInfo",
    "<init>",
    "(Lcom/sun/management/internal/GcInfoBuilder;JJJ[Ljava/lang/management/MemoryUsage;\
     [Ljava/lang/management/MemoryUsage;[Ljava/lang/Object;)V",
);

/// `None` for a manager that is not the collector's.
pub(super) fn declaration(t: &Thread, manager: Local) -> Option<BeanName> {
    let name = manager.get(t).get_ref(&NAME)?.to_rust_string();
    memory::beans().into_iter().find(|bean| *bean.name == *name)
}

fn collections(t: &Thread, collector: Local) -> (u64, u64) {
    declaration(t, collector)
        .map_or((0, 0), |bean| memory::collections(&bean, &activity().statistics().tallies))
}

fn last_gc_info(t: &mut Thread, builder: Local, collector: Local) -> Result<Option<Local>> {
    let (Some(bean), statistics) = (declaration(t, collector), activity().statistics()) else {
        return Ok(None);
    };
    let last = statistics.latest.iter().rfind(|cycle| memory::covers(&bean, cycle));
    last.map(|cycle| new_gc_info(t, builder, &bean, cycle, &statistics.tallies)).transpose()
}

/// A bean that counts pauses tells of all those of one cycle as if they were one, at its end.
pub(super) fn new_gc_info(
    t: &mut Thread,
    builder: Local,
    bean: &BeanName,
    cycle: &CycleRecord,
    tallies: &Tallies,
) -> Result<Local> {
    let mut usages = |heap: &Spaces| {
        object_array(t, &USAGE, memory::pools(heap), |t, (_, usage)| new_usage(t, usage).map(Some))
    };
    let (before, after) = (usages(&cycle.before)?, usages(&cycle.after)?);
    let objects = OBJECT_ARRAY.load(t)?;
    let objects = [before, after, new_array(t, objects, 0)?].map(Value::from);
    let start = if bean.role == BeanRole::ConcurrentPauses {
        cycle.end.saturating_sub(cycle.paused)
    } else {
        cycle.start
    };
    let numbers =
        [memory::collections(bean, tallies).0 as i64, millis(start), millis(cycle.end)].map(Value::Long);
    NEW_GC_INFO.construct(t, &[&[builder.into()], &numbers[..], &objects].concat())
}
