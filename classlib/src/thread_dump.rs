//! The thread dump that `SIGQUIT` prints, laid out as HotSpot's so that the usual tools can read it.

use std::fmt::{self, Write};
use std::io::{self, Write as _};

use molt_vm::heap::heap;
use molt_vm::java_thread::{self, Report, Reports};
use molt_vm::runtime::JavaString;
use molt_vm::runtime::known::KnownField;
use molt_vm::runtime::sync::Status;
use molt_vm::{Local, MethodRef, Thread, vm};

const HOLDER_CLASS: &str = "java/lang/Thread$FieldHolder";

pub static NAME: KnownField = KnownField::new("java/lang/Thread", "name");
pub static ID: KnownField<i64> = KnownField::new("java/lang/Thread", "tid");
static HOLDER: KnownField = KnownField::new("java/lang/Thread", "holder");
static PRIORITY: KnownField<i32> = KnownField::new(HOLDER_CLASS, "priority");
static DAEMON: KnownField<bool> = KnownField::new(HOLDER_CLASS, "daemon");

pub fn print(t: &mut Thread) {
    let text = format!("{}Heap\n{}", thread_dump(t), heap_summary());
    // A closed pipe loses the dump, as it does Java's own output.
    let _ = t.blocking(|| writeln!(io::stdout(), "{text}"));
}

/// A line for each space.
pub fn heap_summary() -> String {
    let mut text = String::new();
    heap().collector.each_space(&mut |space| {
        let (name, usage) = (space.name.as_str(), space.usage);
        text += &format!(" {name:<16} total {}K, used {}K\n", usage.committed >> 10, usage.used >> 10);
    });
    text
}

pub fn thread_dump(t: &mut Thread) -> String {
    let mut text = String::new();
    t.scope(|t| write_dump(&mut text, t)).expect("a string takes any text");
    text
}

fn write_dump(out: &mut String, t: &mut Thread) -> fmt::Result {
    let mut reports = Reports::take(t);
    reports.0.sort_by_key(|report| report.thread.get(t).get::<i64>(&ID));
    writeln!(
        out,
        "Full thread dump Molt ({}, {} collector):\n",
        env!("CARGO_PKG_VERSION"),
        vm().collector_name
    )?;
    for report in &reports.0 {
        write_thread(out, t, report)?;
    }
    let deadlocks = reports.deadlocks(t, true);
    for cycle in &deadlocks {
        writeln!(out, "Found one Java-level deadlock:\n=============================")?;
        for (report, owner) in cycle.iter().zip(cycle.iter().cycle().skip(1)) {
            let sort = if report.is_parked() { "for ownable synchronizer" } else { "to lock monitor" };
            let lock = report.awaited.map(|lock| lock_name(t, lock)).unwrap_or_default();
            let (name, owner) = (name(t, report), name(t, owner));
            writeln!(out, "\"{name}\":\n  waiting {sort} {lock},\n  which is held by \"{owner}\"\n")?;
        }
    }
    match deadlocks.len() {
        0 => {}
        1 => writeln!(out, "Found 1 deadlock.\n")?,
        count => writeln!(out, "Found {count} deadlocks.\n")?,
    }
    Ok(())
}

fn write_thread(out: &mut String, t: &Thread, report: &Report) -> fmt::Result {
    let (activity, state, wish) = match report.status {
        Status::New | Status::Runnable => ("runnable", "RUNNABLE", ""),
        Status::Terminated => ("terminated", "TERMINATED", ""),
        Status::Sleeping => ("waiting on condition", "TIMED_WAITING (sleeping)", ""),
        Status::Waiting => ("in Object.wait()", "WAITING (on object monitor)", "waiting on"),
        Status::WaitingTimed => ("in Object.wait()", "TIMED_WAITING (on object monitor)", "waiting on"),
        Status::Parked => ("waiting on condition", "WAITING (parking)", "parking to wait for "),
        Status::ParkedTimed => ("waiting on condition", "TIMED_WAITING (parking)", "parking to wait for "),
        Status::Blocked => ("waiting for monitor entry", "BLOCKED (on object monitor)", "waiting to lock"),
    };
    let thread = report.thread.get(t);
    let holder = thread.get_ref(&HOLDER).expect("a live platform thread has a holder");
    writeln!(
        out,
        "\"{}\" #{}{} prio={} cpu={:.2}ms nid={} {activity}\n   java.lang.Thread.State: {state}",
        name(t, report),
        thread.get::<i64>(&ID),
        if holder.get(&DAEMON) { " daemon" } else { "" },
        holder.get::<i32>(&PRIORITY),
        java_thread::cpu_time(thread, false).unwrap_or_default().as_secs_f64() * 1e3,
        java_thread::os_id(thread).unwrap_or_default(),
    )?;
    let write_monitors = |out: &mut String, depth| {
        let mut held = report.monitors.iter().filter(|monitor| monitor.depth == depth);
        held.try_for_each(|monitor| writeln!(out, "\t- locked {}", lock_name(t, monitor.object)))
    };
    let mut awaited = report.awaited;
    for (depth, &(method, bci)) in report.frames.iter().enumerate() {
        writeln!(out, "\tat {}.{}({})", method.class, method.name(), place(method, bci))?;
        if let Some(lock) = awaited.take() {
            writeln!(out, "\t- {wish} {}", lock_name(t, lock))?;
        }
        write_monitors(out, Some(depth))?;
    }
    write_monitors(out, None)?;
    let synchronizers = report.synchronizers(t);
    if !synchronizers.is_empty() {
        writeln!(out, "\n   Locked ownable synchronizers:")?;
    }
    for lock in synchronizers {
        writeln!(out, "\t- {}", lock_name(t, lock))?;
    }
    writeln!(out)
}

fn name(t: &Thread, report: &Report) -> String {
    report.thread.get(t).get_ref(&NAME).map(|name| name.to_rust_string()).unwrap_or_default()
}

/// By identity hash, since an object may move while the dump is taken.
fn lock_name(t: &Thread, lock: Local) -> String {
    format!("<{:#018x}> (a {})", lock.get(t).identity_hash(), lock.get(t).class())
}

fn place(method: MethodRef, bci: u16) -> String {
    let file = method.class.file().and_then(|file| file.source_file());
    match (file, method.code().map(|code| code.line_at(bci.into()))) {
        (_, None) => "Native Method".into(),
        (None, _) => "Unknown Source".into(),
        (Some(file), Some(None)) => file.to_string(),
        (Some(file), Some(Some(line))) => format!("{file}:{line}"),
    }
}
