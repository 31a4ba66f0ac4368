//! What the VM keeps in its memory for an inspector, and so what a core file carries.
//!
//! A [`Root`] is found by its magic bytes. It leads to two JSON documents: the [`Facts`], which never change,
//! and a [`Snapshot`], which exists only while the VM holds still to be read. Objects are not in either:
//! they are read from the heap.
//!
//! Within a [`VERSION`] fields may be added, with defaults, but none is removed or changes its meaning.

use std::sync::atomic::AtomicU64;

use serde::{Deserialize, Serialize};

pub const VERSION: u64 = 1;
pub const MAGIC: [u8; 8] = *b"MoltRoot";

#[repr(C)]
pub struct Root {
    pub magic: [u8; 8],
    /// Its own address, which tells it from a stray copy of the magic.
    pub address: AtomicU64,
    pub version: u64,
    /// Not zero once `SIGUSR2` is handled.
    pub listens: AtomicU64,
    /// A process that wants the VM to hold still. It writes its id, sends `SIGUSR2`, and later writes zero.
    pub holder: AtomicU64,
    pub facts: Document,
    pub snapshot: Document,
}

/// JSON text, which is absent while its length is zero.
#[repr(C)]
pub struct Document {
    pub address: AtomicU64,
    pub length: AtomicU64,
    pub crc32: AtomicU64,
}

impl Document {
    pub const fn absent() -> Self {
        Self { address: AtomicU64::new(0), length: AtomicU64::new(0), crc32: AtomicU64::new(0) }
    }
}

/// Enough to find classes and handles in a core that the VM did not prepare for.
#[derive(Deserialize, Serialize)]
pub struct Facts {
    pub collector: String,
    pub slot_bytes: u8,
    /// A heap slot holds `address >> address_shift << colour_bits`, and a handle `address << colour_bits`.
    pub address_shift: u8,
    pub colour_bits: u8,
    /// The address of an array of pointers to classes, by index. A class starts with the plugin ABI's layout.
    pub class_table: u64,
    pub class_offsets: ClassOffsets,
    pub pools: Vec<Pool>,
    pub handles_per_chunk: u64,
}

#[derive(Deserialize, Serialize)]
pub struct ClassOffsets {
    /// An address and a length.
    pub name: u64,
    pub superclass: u64,
    /// The addresses of two handles.
    pub mirror: u64,
    pub statics: u64,
}

#[derive(Deserialize, Serialize)]
pub struct Pool {
    pub name: String,
    pub is_strong: bool,
    /// Where to read the address and the length of its array of pointers to chunks.
    pub directory: u64,
}

/// An object is its address, with zero for null. A class is its index.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Snapshot {
    pub occasion: String,
    pub uptime_ns: u64,
    /// What the collector was doing, in words.
    pub activity: String,
    pub spaces: Vec<Space>,
    /// Whether a slot may refer to an abandoned copy, whose header leads to the current one.
    pub forwarding: bool,
    /// The address and the length of a list of objects that have moved, each as its old address and its new one,
    /// ascending. Only slots with one of the `stale_colours` lag behind it or, with none, every reference may.
    pub moves: (u64, u64),
    pub stale_colours: u64,
    /// The name and the mask of each number that the collector keeps in a header.
    pub header_fields: Vec<(String, u64)>,
    /// A bit for each 8 bytes from `marked_from`, set where a marked object starts; or zero.
    pub marks: u64,
    pub marked_from: u64,
    pub regions: Vec<Region>,
    pub classes: Vec<Class>,
    /// The first is the boot loader.
    pub loaders: Vec<Loader>,
    pub stacks: Vec<Stack>,
    pub code_constants: Vec<u64>,
    pub inflated_monitors: u64,
}

#[derive(Deserialize, Serialize)]
pub struct Space {
    pub name: String,
    pub used: u64,
    pub committed: u64,
    pub max: u64,
}

#[derive(Deserialize, Serialize)]
pub struct Region {
    pub state: String,
    pub start: u64,
    pub top: u64,
    pub end: u64,
    /// Below this only marked objects count.
    pub marked_below: u64,
    /// The size of its cells, or `None` if objects lie end to end.
    pub cell: Option<u64>,
    /// The address of a byte for each of its lines, and log2 of their size. Where the byte is even, only
    /// marked objects count.
    #[serde(default)]
    pub lines: Option<(u64, u8)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize)]
pub enum Shape {
    #[default]
    Instance,
    ReferenceArray,
    PrimitiveArray,
    Continuation,
    SoftReference,
    WeakReference,
    FinalReference,
    PhantomReference,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Class {
    pub index: u32,
    /// As in a class file: `java/lang/String`, `[I`.
    pub name: String,
    pub superclass: u32,
    /// A place in [`Snapshot::loaders`].
    pub loader: usize,
    pub source_file: Option<String>,
    pub mirror: u64,
    /// The array that holds its static references.
    pub statics: u64,
    pub is_unloadable: bool,
    pub shape: Shape,
    pub size: u32,
    pub element_shift: u8,
    pub reference_offsets: Vec<u32>,
    pub referent_offset: u32,
    /// Its own, not those that it inherits.
    pub fields: Vec<Field>,
    /// Each with its descriptor.
    pub methods: Vec<String>,
    pub vtable: Vec<MethodId>,
}

#[derive(Deserialize, Serialize)]
pub struct Field {
    pub name: String,
    /// The first letter of its descriptor, with `L` for every reference.
    pub letter: char,
    pub is_static: bool,
    /// Into the instance or the array of statics. For a primitive static it is an address.
    pub offset: u64,
}

/// A class, and a place in its methods. There is none for a method that the VM made up.
pub type MethodId = (u32, Option<u16>);

#[derive(Deserialize, Serialize)]
pub struct Loader {
    pub object: u64,
    pub metadata_bytes: u64,
    pub code_bytes: u64,
}

/// A platform thread with all that it has mounted, or a parked continuation.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Stack {
    pub thread: u64,
    /// The object that keeps a parked stack alive.
    pub owner: u64,
    /// Newest first.
    pub frames: Vec<Frame>,
    /// What it holds outside those frames.
    pub rest: Holdings,
}

#[derive(Deserialize, Serialize)]
pub struct Frame {
    pub method: MethodId,
    pub bci: u16,
    pub line: Option<u16>,
    pub is_compiled: bool,
    /// A compiled frame's are with the outermost of its inlined methods.
    pub holds: Holdings,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Holdings {
    pub references: Vec<u64>,
    /// Those that have a running method, and can be unloaded.
    pub classes: Vec<u32>,
    pub code_constants: Vec<u64>,
}
