//! The tables. Each entry has the contract of the trait method that it is named after, and takes the
//! table's `state` first.
#![expect(missing_docs, reason = "the traits document the entries")]

use std::ffi::c_void;

use super::Callback;
use crate::fast_path::Op;
use crate::{
    Access, Allocation, Budget, Capabilities, Cause, ClassTable, Encoding, Event, Fate, GlobalSlot,
    HeaderField, HeapDescription, HeapSlot, HotSpotNames, Layout, List, Moves, Mutator, Nanos, Object,
    OptionKind, PlainSlot, Progress, RootKind, RootMode, RootWalk, SpaceUsage, Stall, Step, Text, Trace,
    TraceSpec,
};

/// What the program that loads a plugin offers before there is a heap.
#[repr(C)]
pub struct Host {
    /// The size of this struct.
    pub size: usize,
    /// The host's `ABI_VERSION`.
    pub version: u32,
    /// Reports a fault that the plugin cannot survive, and ends the process.
    pub fail: extern "C" fn(message: Text<'_>),
}

/// A plugin's introduction.
#[repr(C)]
pub struct Plugin {
    /// The size of this struct.
    pub size: usize,
    /// The `ABI_VERSION` that the plugin was built with.
    pub version: u32,
    /// The collector's name in logs.
    pub name: Text<'static>,
    /// One line for `--list-gcs`.
    pub summary: Text<'static>,
    pub options: List<'static, PluginOption>,
    /// Reserves the heap, and returns a table that lasts until its `destroy`. Or it tells `refuse` why
    /// not, in one line, and returns null. The delegate's table lasts as long as the collector.
    pub create: Option<
        unsafe extern "C" fn(
            settings: &Settings<'_>,
            classes: ClassTable,
            delegate: *const DelegateTable,
            refuse: Callback<Text<'_>>,
        ) -> *const CollectorTable,
    >,
}

/// An option that `--gc-opt` takes.
#[repr(C)]
pub struct PluginOption {
    pub name: Text<'static>,
    pub kind: OptionKind,
    /// As a user would write it.
    pub default_value: Text<'static>,
    pub help: Text<'static>,
    /// Other JVMs' flags for it.
    pub spellings: List<'static, Text<'static>>,
}

/// What the command line says about the heap. Zero leaves a choice to the collector.
#[repr(C)]
pub struct Settings<'a> {
    /// The size of this struct.
    pub size: usize,
    pub max_bytes: usize,
    pub initial_bytes: usize,
    pub young_bytes: usize,
    pub workers: u32,
    pub wide_slots: bool,
    pub verify: bool,
    /// The value of each declared option, in order.
    pub options: List<'a, u64>,
}

/// The fast paths. An empty program always calls the collector.
#[repr(C)]
#[derive(Default)]
pub struct FastPathLists {
    pub allocate: List<'static, Op>,
    pub load: List<'static, Op>,
    pub load_weak: List<'static, Op>,
    pub store: List<'static, Op>,
    pub compare_exchange: List<'static, Op>,
}

/// A collector. It must have `allocate`, `collect`, `each_space` and `describe_heap`. Any other entry may
/// be null, which suits a collector without barriers.
#[repr(C)]
#[derive(Default)]
pub struct CollectorTable {
    /// The size of this struct.
    pub size: usize,
    pub state: *mut c_void,
    pub encoding: Encoding,
    pub capabilities: Capabilities,
    pub fast_paths: FastPathLists,
    /// Frees the collector and its heap.
    pub destroy: Option<unsafe extern "C" fn(state: *mut c_void)>,
    pub start: Option<unsafe extern "C" fn(state: *mut c_void)>,
    pub shut_down: Option<unsafe extern "C" fn(state: *mut c_void)>,
    pub attach: Option<unsafe extern "C" fn(state: *mut c_void, mutator: &Mutator)>,
    pub detach: Option<unsafe extern "C" fn(state: *mut c_void, mutator: &Mutator)>,
    pub allocate:
        Option<unsafe extern "C" fn(state: *mut c_void, mutator: &Mutator, request: Allocation) -> Object>,
    pub collect: Option<unsafe extern "C" fn(state: *mut c_void, mutator: &Mutator, cause: Cause)>,
    pub load: Option<
        unsafe extern "C" fn(
            state: *mut c_void,
            mutator: &Mutator,
            holder: Object,
            slot: HeapSlot,
            access: Access,
        ) -> Object,
    >,
    pub store: Option<
        unsafe extern "C" fn(
            state: *mut c_void,
            mutator: &Mutator,
            holder: Object,
            slot: HeapSlot,
            value: Object,
        ),
    >,
    pub initialise: Option<
        unsafe extern "C" fn(
            state: *mut c_void,
            mutator: &Mutator,
            holder: Object,
            slot: HeapSlot,
            value: Object,
        ),
    >,
    pub clear_referent:
        Option<unsafe extern "C" fn(state: *mut c_void, mutator: &Mutator, holder: Object, slot: HeapSlot)>,
    pub compare_exchange: Option<
        unsafe extern "C" fn(
            state: *mut c_void,
            mutator: &Mutator,
            holder: Object,
            slot: HeapSlot,
            expected: Object,
            value: Object,
        ) -> Object,
    >,
    pub swap: Option<
        unsafe extern "C" fn(
            state: *mut c_void,
            mutator: &Mutator,
            holder: Object,
            slot: HeapSlot,
            value: Object,
        ) -> Object,
    >,
    pub copy_elements: Option<
        unsafe extern "C" fn(
            state: *mut c_void,
            mutator: &Mutator,
            source: Object,
            from: HeapSlot,
            target: Object,
            to: HeapSlot,
            count: usize,
        ),
    >,
    pub clone_fields: Option<
        unsafe extern "C" fn(
            state: *mut c_void,
            mutator: &Mutator,
            layout: &Layout,
            source: Object,
            target: Object,
        ),
    >,
    pub load_global: Option<
        unsafe extern "C" fn(
            state: *mut c_void,
            mutator: &Mutator,
            slot: GlobalSlot,
            access: Access,
        ) -> Object,
    >,
    pub store_global: Option<
        unsafe extern "C" fn(
            state: *mut c_void,
            mutator: &Mutator,
            slot: GlobalSlot,
            value: Object,
            access: Access,
        ),
    >,
    pub release_global: Option<unsafe extern "C" fn(state: *mut c_void, slot: GlobalSlot, access: Access)>,
    pub barrier_call: Option<
        unsafe extern "C" fn(
            state: *mut c_void,
            mutator: &Mutator,
            routine: u8,
            first: u64,
            second: u64,
        ) -> u64,
    >,
    pub pin: Option<unsafe extern "C" fn(state: *mut c_void, mutator: &Mutator, object: Object) -> bool>,
    pub unpin: Option<unsafe extern "C" fn(state: *mut c_void, mutator: &Mutator, object: Object)>,
    pub mount_continuation:
        Option<unsafe extern "C" fn(state: *mut c_void, mutator: &Mutator, owner: Object)>,
    pub unmount_continuation:
        Option<unsafe extern "C" fn(state: *mut c_void, mutator: &Mutator, owner: Object)>,
    pub repair_thread: Option<unsafe extern "C" fn(state: *mut c_void, mutator: &Mutator)>,
    pub register_code:
        Option<unsafe extern "C" fn(state: *mut c_void, mutator: &Mutator, constants: List<'_, PlainSlot>)>,
    pub unregister_code: Option<unsafe extern "C" fn(state: *mut c_void, constants: List<'_, PlainSlot>)>,
    pub repair_code: Option<
        unsafe extern "C" fn(state: *mut c_void, mutator: &Mutator, constants: List<'_, PlainSlot>) -> bool,
    >,
    /// The spaces' names last as long as the collector.
    pub each_space: Option<unsafe extern "C" fn(state: *mut c_void, visit: Callback<SpaceUsage<'_>>)>,
    pub describe_heap: Option<unsafe extern "C" fn(state: *mut c_void, visit: Callback<HeapDescription<'_>>)>,
    /// Its lists may be empty, and last as long as the collector.
    pub hotspot_names: HotSpotNames,
    /// If it is empty, there is none.
    pub initialising_path: List<'static, Op>,
    pub describe_moves: Option<unsafe extern "C" fn(state: *mut c_void, visit: Callback<Moves<'_>>)>,
    /// It may be empty, and lasts as long as the collector.
    pub header_fields: List<'static, HeaderField>,
    pub repair_frames:
        Option<unsafe extern "C" fn(state: *mut c_void, mutator: &Mutator, scan: Callback<VisitorTable>)>,
}

/// The VM. No entry within its size is null.
#[repr(C)]
#[derive(Default)]
pub struct DelegateTable {
    /// The size of this struct.
    pub size: usize,
    pub state: *mut c_void,
    pub stop_world: Option<unsafe extern "C" fn(state: *mut c_void, requester: Option<&Mutator>)>,
    pub resume_world: Option<unsafe extern "C" fn(state: *mut c_void, requester: Option<&Mutator>)>,
    pub block: Option<unsafe extern "C" fn(state: *mut c_void, mutator: &Mutator, wait: Callback<Mutator>)>,
    pub each_mutator: Option<unsafe extern "C" fn(state: *mut c_void, visit: Callback<Mutator>)>,
    pub handshake: Option<
        unsafe extern "C" fn(state: *mut c_void, requester: Option<&Mutator>, visit: Callback<Mutator>),
    >,
    pub arm_thread_repair: Option<unsafe extern "C" fn(state: *mut c_void)>,
    pub arm_code_barriers: Option<unsafe extern "C" fn(state: *mut c_void)>,
    pub begin_roots:
        Option<unsafe extern "C" fn(state: *mut c_void, kind: RootKind, mode: RootMode) -> RootWalk>,
    pub walk_roots: Option<
        unsafe extern "C" fn(
            state: *mut c_void,
            walk: RootWalk,
            visitor: *const VisitorTable,
            budget: &mut Budget,
        ) -> Progress,
    >,
    pub end_roots: Option<unsafe extern "C" fn(state: *mut c_void, walk: RootWalk)>,
    pub scan_mutator: Option<
        unsafe extern "C" fn(
            state: *mut c_void,
            mutator: &Mutator,
            mode: RootMode,
            visitor: *const VisitorTable,
        ),
    >,
    pub scan_continuation: Option<
        unsafe extern "C" fn(state: *mut c_void, owner: Object, mode: RootMode, visitor: *const VisitorTable),
    >,
    pub wants_unloading: Option<unsafe extern "C" fn(state: *mut c_void, cause: Cause) -> bool>,
    pub begin_trace: Option<unsafe extern "C" fn(state: *mut c_void, spec: &TraceSpec) -> Trace>,
    pub discover: Option<
        unsafe extern "C" fn(state: *mut c_void, trace: Trace, worker: u32, reference: Object) -> bool,
    >,
    pub run_step: Option<
        unsafe extern "C" fn(
            state: *mut c_void,
            trace: Trace,
            step: Step,
            tracer: *const TracerTable,
            budget: &mut Budget,
        ) -> Progress,
    >,
    pub end_trace: Option<unsafe extern "C" fn(state: *mut c_void, trace: Trace)>,
    pub verify: Option<unsafe extern "C" fn(state: *mut c_void, phase: Text<'_>, heap: &HeapDescription<'_>)>,
    pub now: Option<unsafe extern "C" fn(state: *mut c_void) -> Nanos>,
    pub report: Option<unsafe extern "C" fn(state: *mut c_void, event: &Event<'_>)>,
    pub breakpoint: Option<unsafe extern "C" fn(state: *mut c_void, name: Text<'_>)>,
    pub wants_breakpoint: Option<unsafe extern "C" fn(state: *mut c_void, name: Text<'_>) -> bool>,
    pub try_stop_world: Option<unsafe extern "C" fn(state: *mut c_void, patience: Nanos) -> Nanos>,
    pub report_stall: Option<unsafe extern "C" fn(state: *mut c_void, stall: Stall, start: Nanos)>,
    pub scan_newest_frames: Option<
        unsafe extern "C" fn(
            state: *mut c_void,
            mutator: &Mutator,
            mode: RootMode,
            visitor: *const VisitorTable,
        ),
    >,
    pub scan_older_frames: Option<
        unsafe extern "C" fn(
            state: *mut c_void,
            visitor: *const VisitorTable,
            budget: &mut Budget,
        ) -> Progress,
    >,
}

/// Receives roots. Only `is_tenured` may be null.
#[repr(C)]
#[derive(Default)]
pub struct VisitorTable {
    /// The size of this struct.
    pub size: usize,
    pub state: *mut c_void,
    pub visit_plain: Option<unsafe extern "C" fn(state: *mut c_void, slots: List<'_, PlainSlot>)>,
    pub visit_global: Option<unsafe extern "C" fn(state: *mut c_void, slots: List<'_, GlobalSlot>)>,
    pub is_tenured: Option<unsafe extern "C" fn(state: *mut c_void, object: Object) -> bool>,
    /// If null, constants go to `visit_plain`.
    pub visit_constants: Option<unsafe extern "C" fn(state: *mut c_void, slots: List<'_, PlainSlot>)>,
}

/// One worker's view of a finished marking. No entry may be null.
#[repr(C)]
#[derive(Default)]
pub struct TracerTable {
    /// The size of this struct.
    pub size: usize,
    pub state: *mut c_void,
    /// Keeps alive what it visits.
    pub visitor: *const VisitorTable,
    pub survivor: Option<unsafe extern "C" fn(state: *mut c_void, object: Object) -> Object>,
    pub refresh_global: Option<unsafe extern "C" fn(state: *mut c_void, slot: GlobalSlot) -> Fate>,
    pub refresh_field:
        Option<unsafe extern "C" fn(state: *mut c_void, holder: Object, slot: HeapSlot) -> Fate>,
    pub keep_field: Option<unsafe extern "C" fn(state: *mut c_void, holder: Object, slot: HeapSlot)>,
    pub store_field:
        Option<unsafe extern "C" fn(state: *mut c_void, holder: Object, slot: HeapSlot, value: Object)>,
    pub swap_global:
        Option<unsafe extern "C" fn(state: *mut c_void, slot: GlobalSlot, value: Object) -> Object>,
}
