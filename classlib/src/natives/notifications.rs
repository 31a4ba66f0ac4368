//! The thread that tells listeners of finished collections, and of pools that have passed their thresholds.
//!
//! It starts with the first listener or threshold. It looks at the pools after each cycle and at short
//! intervals, so allocation does nothing for it.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use molt_gc_api::{BeanRole, Nanos, Usage};
use molt_vm::observe::{CycleRecord, Tallies, activity};
use molt_vm::runtime::known::{KnownField, KnownMethod};
use molt_vm::runtime::{catch, new_string, require};
use molt_vm::{Local, Obj, Result, Thread, Value, clock, java_thread, vm};

use super::collector_beans::{declaration, new_gc_info};
use super::memory_beans::{
    ALL_MANAGERS, ALL_POOLS, EXTENDED_COLLECTOR, POOL_IMPL, beans, new_usage, pool_name,
};
use super::zero;
use crate::library::library;
use crate::watch::memory::{self, usage_in};

natives! {
    "com/sun/management/internal/GarbageCollectorExtImpl" {
        "setNotificationEnabled" => start,
    }
    "sun/management/MemoryPoolImpl" {
        "setPoolUsageSensor" => start,
        "setPoolCollectionSensor" => start,
        // The thread reads these from the pool's fields.
        "setUsageThreshold0" => zero,
        "setCollectionThreshold0" => zero,
    }
}

const INTERVAL: Duration = Duration::from_millis(50);
const SENSOR: &str = "sun/management/Sensor";

static IS_ON: KnownField<bool> = KnownField::new(SENSOR, "on");
static TRIGGER: KnownMethod = KnownMethod::new(SENSOR, "trigger", "(ILjava/lang/management/MemoryUsage;)V");
static CLEAR: KnownMethod = KnownMethod::new(SENSOR, "clear", "()V");
static HAS_LISTENERS: KnownMethod =
    KnownMethod::new("sun/management/NotificationEmitterSupport", "hasListeners", "()Z");
static INFO_BUILDER: KnownMethod =
    KnownMethod::new(EXTENDED_COLLECTOR, "getGcInfoBuilder", "()Lcom/sun/management/internal/GcInfoBuilder;");
static NOTIFY: KnownMethod = KnownMethod::new(
    EXTENDED_COLLECTOR,
    "createGCNotification",
    "(JLjava/lang/String;Ljava/lang/String;Ljava/lang/String;Lcom/sun/management/GcInfo;)V",
);

/// One of a pool's two thresholds.
struct Alarm {
    threshold: KnownField<i64>,
    sensor: KnownField,
    /// Whether it goes off each time that it finds the threshold passed, or only the first.
    repeats: bool,
}

static USAGE: Alarm = Alarm {
    threshold: KnownField::new(POOL_IMPL, "usageThreshold"),
    sensor: KnownField::new(POOL_IMPL, "usageSensor"),
    repeats: false,
};
static COLLECTION: Alarm = Alarm {
    threshold: KnownField::new(POOL_IMPL, "collectionThreshold"),
    sensor: KnownField::new(POOL_IMPL, "gcSensor"),
    repeats: true,
};

impl Alarm {
    /// Returns whether it cleared the sensor.
    fn check(&self, t: &mut Thread, pool: Local, usage: Usage) -> Result<bool> {
        let threshold = pool.get(t).get_volatile(&self.threshold);
        let sensor = require(t, pool.get(t).get_ref(&self.sensor).map(Obj::local))?;
        let (is_passed, is_on) = (threshold > 0 && usage.used as i64 >= threshold, sensor.get(t).get(&IS_ON));
        if is_passed && (self.repeats || !is_on) {
            let usage = new_usage(t, usage)?;
            TRIGGER.call(t, &[sensor.into(), Value::Int(1), usage.into()])?;
        } else if !is_passed && is_on {
            CLEAR.call(t, &[sensor.into()])?;
        }
        Ok(!is_passed && is_on)
    }
}

fn start(t: &mut Thread) -> Result<()> {
    let has_thread = &library().state.has_notification_thread;
    if has_thread.swap(true, Relaxed) {
        return Ok(());
    }
    activity().announce_cycles();
    java_thread::spawn_daemon(t, library().system_group(t), "Notification Thread", notify_for_ever)
        .inspect_err(|_| has_thread.store(false, Relaxed))
}

fn notify_for_ever(t: &mut Thread) -> Result<()> {
    let mut last_clearing = 0;
    loop {
        let finished = t.blocking(|| activity().next_finished_cycle(INTERVAL));
        let cycle = finished.as_ref().map(|(cycle, _)| cycle);
        attempt(t, |t| check_thresholds(t, cycle, &mut last_clearing));
        attempt(t, |t| finished.iter().try_for_each(|(cycle, tallies)| announce(t, cycle, tallies)));
    }
}

/// A full heap or a listener that throws costs one notification, not all that follow.
fn attempt(t: &mut Thread, notify: impl FnOnce(&mut Thread) -> Result<()>) {
    t.scope(|t| {
        if let Err(thrown) = notify(t) {
            molt_vm::say!("molt: a notification about memory failed: {}", catch(t, thrown).get(t).class());
        }
    })
}

fn check_thresholds(t: &mut Thread, cycle: Option<&CycleRecord>, last_clearing: &mut Nanos) -> Result<()> {
    let now = memory::pools(&memory::heap_spaces());
    for pool in beans(t, &ALL_POOLS)? {
        let name = pool_name(t, pool);
        let current = usage_in(&now, &name);
        if let Some(cycle) = cycle {
            // The pool may have been over its threshold only between two looks. But a cycle that began before
            // the sensor was cleared shows a crossing that has been counted.
            let before = usage_in(&memory::heap_pools(&cycle.before), &name);
            if before.used > current.used && cycle.start > *last_clearing {
                USAGE.check(t, pool, before)?;
            }
            if memory::collects(cycle, &name) {
                COLLECTION.check(t, pool, usage_in(&memory::heap_pools(&cycle.after), &name))?;
            }
        }
        if USAGE.check(t, pool, current)? {
            *last_clearing = clock::now();
        }
    }
    Ok(())
}

fn announce(t: &mut Thread, cycle: &CycleRecord, tallies: &Tallies) -> Result<()> {
    for collector in beans(t, &ALL_MANAGERS)? {
        let Some(bean) = declaration(t, collector).filter(|bean| memory::covers(bean, cycle)) else {
            continue;
        };
        if HAS_LISTENERS.call(t, &[collector.into()])?.int() == 0 {
            continue;
        }
        let action = match bean.role {
            _ if bean.name.as_str() == vm().collector_name => &format!("end of {} GC", cycle.name),
            BeanRole::Young => "end of minor GC",
            BeanRole::Full => "end of major GC",
            BeanRole::ConcurrentCycles => "end of GC cycle",
            BeanRole::ConcurrentPauses => "end of GC pause",
        };
        let builder = INFO_BUILDER.call(t, &[collector.into()])?.reference();
        let builder = require(t, builder)?;
        let arguments = [
            collector.into(),
            super::system::current_millis(t).into(),
            new_string(t, &bean.name)?.into(),
            new_string(t, action)?.into(),
            new_string(t, cycle.cause.name())?.into(),
            new_gc_info(t, builder, &bean, cycle, tallies)?.into(),
        ];
        NOTIFY.call(t, &arguments)?;
    }
    Ok(())
}
