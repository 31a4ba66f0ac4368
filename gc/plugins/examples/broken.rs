//! A sound collector with one fault patched into its tables, for testing `molt-lab check`. The variable
//! `MOLT_FAULT` names the fault.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::{LazyLock, Mutex, OnceLock};

use molt_gc_api::fast_path::{Op, Program, StoreShape};
use molt_gc_api::plugin::{
    Callback, CollectorTable, DelegateTable, Host, Plugin, Settings, TracerTable, VisitorTable, describe,
};
use molt_gc_api::{
    Allocation, Budget, Capabilities, Cause, ClassTable, Encoding, FastPaths, Fate, GlobalSlot, HeapSlot,
    List, Mutator, Object, Progress, RootKind, RootMode, RootWalk, Step, Text, Trace, TraceSpec,
};

static FAULT: LazyLock<String> = LazyLock::new(|| std::env::var("MOLT_FAULT").expect("MOLT_FAULT is set"));
static SOUND: OnceLock<&Plugin> = OnceLock::new();
static VM: OnceLock<Shared<DelegateTable>> = OnceLock::new();
static COLLECTOR: OnceLock<Shared<CollectorTable>> = OnceLock::new();
/// The latest heap's.
static CLASSES: Mutex<Option<ClassTable>> = Mutex::new(None);
static ENCODING: Mutex<Option<Encoding>> = Mutex::new(None);
/// Those of the classes that have had an instance allocated.
static KEEPERS: Mutex<Vec<usize>> = Mutex::new(Vec::new());

thread_local! {
    /// The unpatched entry of the step's tracer.
    static REFRESH: Cell<Option<unsafe extern "C" fn(*mut c_void, GlobalSlot) -> Fate>> = const { Cell::new(None) };
}

/// An unpatched table. Only its entries are used, and they are the same for every heap.
struct Shared<T>(T);

// SAFETY: entries are plain functions.
unsafe impl<T> Send for Shared<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Shared<T> {}

/// Calls an unpatched entry.
macro_rules! sound {
    ($table:ident.$entry:ident $arguments:tt) => {
        // SAFETY: the arguments are those that the patched entry was given, or others of the same type.
        unsafe { $table.get().unwrap().0.$entry.unwrap() $arguments }
    };
}

fn has(fault: &str) -> bool {
    *FAULT == fault
}

#[unsafe(no_mangle)]
extern "C" fn molt_plugin(host: &'static Host) -> *const Plugin {
    let factory = match FAULT.as_str() {
        "no-snapshot-barrier" => molt_gc_metronome::FACTORY,
        "copy-without-barrier"
        | "exchange-without-barrier"
        | "fast-path-without-barrier"
        | "repeats-wrongly-excused" => molt_gc_immix::FACTORY,
        _ => molt_gc_serial::FACTORY,
    };
    let sound = *SOUND.get_or_init(|| describe(factory, host));
    let version = sound.version + u32::from(has("later-version"));
    Box::into_raw(Box::new(Plugin { create: Some(create), version, ..*sound }))
}

unsafe extern "C" fn create(
    settings: &Settings<'_>,
    classes: ClassTable,
    delegate: *const DelegateTable,
    refuse: Callback<Text<'_>>,
) -> *const CollectorTable {
    // SAFETY: both tables are whole, and their copies are never freed.
    unsafe {
        *CLASSES.lock().unwrap() = Some(classes);
        VM.get_or_init(|| Shared(delegate.read()));
        let delegate = Box::into_raw(Box::new(patch_delegate(delegate.read())));
        let collector = SOUND.get().unwrap().create.unwrap()(settings, classes, delegate, refuse);
        *ENCODING.lock().unwrap() = Some((*collector).encoding);
        COLLECTOR.get_or_init(|| Shared(collector.read()));
        Box::into_raw(Box::new(patch_collector(collector.read())))
    }
}

fn patch_delegate(mut table: DelegateTable) -> DelegateTable {
    table.begin_roots = Some(begin_roots);
    table.begin_trace = Some(begin_trace);
    table.run_step = Some(run_step);
    match FAULT.as_str() {
        "unscanned-continuation" => table.scan_continuation = Some(scan_nothing),
        "references-are-strong" => table.discover = Some(discover_nothing),
        _ => {}
    }
    table
}

fn patch_collector(mut table: CollectorTable) -> CollectorTable {
    const ENDLESS: &[Op] = &[Op::Fence];
    match FAULT.as_str() {
        "no-card-mark" | "no-snapshot-barrier" => {
            (table.store, table.initialise, table.compare_exchange, table.swap) = (None, None, None, None);
            (table.fast_paths.store, table.fast_paths.compare_exchange) = Default::default();
        }
        "copy-without-barrier" => table.copy_elements = Some(copy_plainly),
        "exchange-without-barrier" => {
            (table.compare_exchange, table.fast_paths.compare_exchange) = Default::default()
        }
        "fast-path-without-barrier" => {
            table.fast_paths.store = leak(StoreShape::Plain.program(table.encoding))
        }
        "fast-path-does-not-encode" => {
            let paths = FastPaths { store: Program(table.fast_paths.store.to_vec()), ..FastPaths::calls() };
            let unshifted = Encoding { address_shift: 0, ..table.encoding };
            table.fast_paths.store = leak(paths.shapes(table.encoding).store.program(unshifted));
        }
        "repeats-wrongly-excused" => table.capabilities |= Capabilities::PLAIN_STORES_TO_SAME_HOLDER,
        "unmount-ignored" => table.unmount_continuation = None,
        "live-loader-unloaded" => table.allocate = Some(allocate_and_note_keeper),
        "memory-not-zeroed" => table.allocate = Some(allocate_dirty),
        "request-ignored" | "panic" => table.collect = Some(collect_nothing),
        "malformed-fast-path" => table.fast_paths.load = List::new(ENDLESS),
        _ => {}
    }
    table
}

fn leak(program: Program) -> List<'static, Op> {
    List::new(program.0.leak())
}

unsafe extern "C" fn copy_plainly(
    _: *mut c_void,
    _: &Mutator,
    _: Object,
    from: HeapSlot,
    _: Object,
    to: HeapSlot,
    count: usize,
) {
    // SAFETY: the entry's contract.
    unsafe { from.copy_to(to, count, ENCODING.lock().unwrap().unwrap()) }
}

unsafe extern "C" fn begin_roots(state: *mut c_void, kind: RootKind, mode: RootMode) -> RootWalk {
    // In this mode the class roots are empty.
    let is_skipped = has("jni-roots-skipped") && kind == RootKind::JniHandles
        || has("stacks-skipped") && kind == RootKind::Threads;
    let (kind, mode) = if is_skipped { (RootKind::Classes, RootMode::Unloading) } else { (kind, mode) };
    sound!(VM.begin_roots(state, kind, mode))
}

unsafe extern "C" fn begin_trace(state: *mut c_void, spec: &TraceSpec) -> Trace {
    let cause = if has("soft-references-kept") { Cause::Explicit } else { spec.cause };
    sound!(VM.begin_trace(state, &TraceSpec { cause, ..*spec }))
}

unsafe extern "C" fn run_step(
    state: *mut c_void,
    trace: Trace,
    step: Step,
    tracer: *const TracerTable,
    budget: &mut Budget,
) -> Progress {
    let step = match step {
        Step::WeakReferences if has("weak-after-finalization") => Step::FinalReferences,
        Step::FinalReferences if has("weak-after-finalization") => Step::WeakReferences,
        step => step,
    };
    // SAFETY: the table is whole, and the copy is used only during this call.
    let mut tracer = unsafe { tracer.read() };
    if has("live-loader-unloaded") && step == Step::WeakTables {
        REFRESH.set(tracer.refresh_global);
        tracer.refresh_global = Some(call_keepers_dead);
    }
    sound!(VM.run_step(state, trace, step, &tracer, budget))
}

extern "C" fn scan_nothing(_: *mut c_void, _: Object, _: RootMode, _: *const VisitorTable) {}

extern "C" fn discover_nothing(_: *mut c_void, _: Trace, _: u32, _: Object) -> bool {
    false
}

unsafe extern "C" fn call_keepers_dead(state: *mut c_void, slot: GlobalSlot) -> Fate {
    let is_keeper = KEEPERS.lock().unwrap().contains(&slot.address());
    // SAFETY: the arguments are those that the patched entry was given.
    if is_keeper { Fate::Dead } else { unsafe { REFRESH.get().unwrap()(state, slot) } }
}

unsafe extern "C" fn allocate_and_note_keeper(
    state: *mut c_void,
    mutator: &Mutator,
    request: Allocation,
) -> Object {
    // SAFETY: the class of a request is loaded.
    let keeper = unsafe { CLASSES.lock().unwrap().unwrap().layout(request.header) }.keeper();
    KEEPERS.lock().unwrap().extend(keeper.map(GlobalSlot::address));
    sound!(COLLECTOR.allocate(state, mutator, request))
}

extern "C" fn collect_nothing(_: *mut c_void, _: &Mutator, cause: Cause) {
    assert!(!has("panic"), "no plan for {}", cause.name());
}

unsafe extern "C" fn allocate_dirty(state: *mut c_void, mutator: &Mutator, request: Allocation) -> Object {
    let object = sound!(COLLECTOR.allocate(state, mutator, request));
    if request.length > 0 && !object.is_null() {
        // SAFETY: the last byte of an array's elements or padding is the new object's own.
        unsafe { ((object.address() + request.size - 1) as *mut u8).write(0xff) };
    }
    object
}
