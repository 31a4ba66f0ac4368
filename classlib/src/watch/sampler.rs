//! The thread that keeps the VM's counters up to date, and copies all counters to their file.
//!
//! It waits one period first, so neither start-up nor a short run pays for the file. No other thread writes to
//! the file, so a slow disk holds up nothing else.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::time::{Duration, SystemTime};

use molt_gc_api::{BeanRole, Cause, PoolRole, Usage};
use molt_vm::engine::code;
use molt_vm::observe::{CollectorStatistics, activity};
use molt_vm::runtime::load;
use molt_vm::{clock, java_thread, vm};

use super::{counter_file, java_command, memory, vm_arguments};
use crate::counters::{Counters, Nature, store_bytes};
use crate::library::library;

const PERIOD: Duration = Duration::from_millis(100);
const STACK: usize = 256 << 10;
const LONGEST_TEXT: usize = 8 << 10;
const CAUSE_BYTES: u32 = 40;

/// If the thread or the file cannot be made, tools do not list the process. That is no fault of the program.
pub(super) fn start() {
    let _ = std::thread::Builder::new().name("Counters".into()).stack_size(STACK).spawn(|| {
        std::thread::sleep(PERIOD);
        let counters = &library().state.counters;
        counter_file::create(counters.all().len()).map(|file| sample_for_ever(counters, file))
    });
}

fn sample_for_ever(counters: &Counters, file: &[AtomicU64]) {
    describe_vm(counters);
    let causes = ["sun.gc.lastCause", "sun.gc.cause"];
    let causes = causes.map(|name| counters.add_bytes(name, Nature::TEXT, CAUSE_BYTES, &[]));
    let mut cells = Vec::new();
    while !vm().is_exiting() {
        let statistics = activity().statistics();
        let mut next = 0;
        measure(&statistics, &mut |name, value| {
            if next == cells.len() {
                cells.push(counters.add_number(&name.to_string(), Nature::NUMBER, 0));
            }
            cells[next].store(value, Relaxed);
            next += 1;
        });
        let now = [statistics.latest.last().map(|cycle| cycle.cause), statistics.current_cause];
        for (words, cause) in causes.iter().zip(now) {
            store_bytes(words, cause.map_or("No GC", Cause::name).as_bytes());
        }
        // From the end, so that the prologue never promises more than there is.
        for (word, copy) in counters.in_use().iter().zip(file).rev() {
            copy.store(word.load(Relaxed), Release);
        }
        std::thread::sleep(PERIOD);
    }
}

fn describe_vm(counters: &Counters) {
    let may_attach = if library().options.watching.refuses_attach { "0" } else { "1" };
    for (name, text) in [
        ("sun.rt.javaCommand", java_command()),
        ("java.rt.vmArgs", &vm_arguments()),
        ("java.rt.vmFlags", ""),
        ("sun.rt.jvmCapabilities", &format!("{may_attach:0<64}")),
        ("java.property.java.vm.name", "Molt"),
        ("java.property.java.vm.version", env!("CARGO_PKG_VERSION")),
    ] {
        let text = &text[..text.floor_char_boundary(LONGEST_TEXT)];
        counters.add_bytes(name, Nature::TEXT, text.len() as u32 + 1, text.as_bytes());
    }
    let began = SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .saturating_sub(Duration::from_nanos(clock::now()));
    counters.add_number("sun.rt.createVmBeginTime", Nature::NUMBER, began.as_millis() as i64);
    counters.add_number("sun.os.hrt.frequency", Nature::NUMBER, 1_000_000_000);
}

type Report<'a> = &'a mut dyn FnMut(std::fmt::Arguments, u64);

/// Reports the same counters in the same order each time. `jstat` shows a dash for those that are left out.
fn measure(statistics: &CollectorStatistics, report: Report) {
    let (classes, threads) = (load::statistics(), java_thread::census());
    for (name, value) in [
        ("sun.os.hrt.ticks", clock::now()),
        ("java.ci.totalTime", code::compile_time()),
        ("java.cls.loadedClasses", classes.loaded as u64),
        ("java.cls.unloadedClasses", classes.unloaded as u64),
        ("java.cls.sharedLoadedClasses", 0),
        ("java.cls.sharedUnloadedClasses", 0),
        ("java.threads.started", threads.started as u64),
        ("java.threads.live", threads.live as u64),
        ("java.threads.livePeak", threads.peak as u64),
        ("java.threads.daemon", threads.daemons as u64),
    ] {
        report(format_args!("{name}"), value);
    }
    let beans = memory::declared_beans();
    for (column, role) in
        [BeanRole::Young, BeanRole::Full, BeanRole::ConcurrentPauses].into_iter().enumerate()
    {
        let each = beans.iter().filter(|bean| bean.role == role);
        let each = each.map(|bean| memory::collections(bean, &statistics.tallies));
        if let Some((count, time)) = each.reduce(|sum, more| (sum.0 + more.0, sum.1 + more.1)) {
            report(format_args!("sun.gc.collector.{column}.invocations"), count);
            report(format_args!("sun.gc.collector.{column}.time"), time);
        }
    }
    measure_memory(report);
}

fn measure_memory(report: Report) {
    let spaces = memory::heap_spaces();
    let with =
        |role| spaces.iter().filter(move |(name, _)| memory::role_of(name) == role).map(|&(_, usage)| usage);
    let sum = |role| with(role).reduce(|sum, usage| sum + usage);
    let (eden, old) = (sum(PoolRole::Eden), sum(PoolRole::Old));
    let young = eden.map(|eden| eden + sum(PoolRole::Survivor).unwrap_or_default());
    // One survivor space alone goes in the second column, as in HotSpot's G1.
    let mut survivors = with(PoolRole::Survivor).rev().chain(young.map(|_| Usage::default()));
    let (second, first) = (survivors.next(), survivors.next());
    for (name, usage) in [
        ("generation.0", young),
        ("generation.0.space.0", eden),
        ("generation.0.space.1", first),
        ("generation.0.space.2", second),
        ("generation.1", old),
        ("generation.1.space.0", old),
        ("metaspace", Some(memory::usage_in(&memory::native_pools(), "Metaspace"))),
    ] {
        let Some(Usage { used, committed, max }) = usage else { continue };
        for (figure, bytes) in [("used", used), ("capacity", committed), ("maxCapacity", max.max(committed))]
        {
            report(format_args!("sun.gc.{name}.{figure}"), bytes as u64);
        }
    }
}
