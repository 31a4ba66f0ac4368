//! The heap in HPROF 1.0.2, the format of HotSpot's heap dumps. An object's id is its address.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::time::SystemTime;

use anyhow::Result;
use hashbrown::{HashMap, HashSet};
use molt_dump::{Class, Field, Frame, Shape, Stack};

use crate::dump::{Dump, hprof_type, type_bytes};
use crate::graph::{Edge, Graph};
use crate::objects::{ARRAY_BASE, Object};

const UTF8: u8 = 0x01;
const LOAD_CLASS: u8 = 0x02;
const STACK_FRAME: u8 = 0x04;
const STACK_TRACE: u8 = 0x05;
const HEAP_SEGMENT: u8 = 0x1c;
const HEAP_END: u8 = 0x2c;

const ROOT_JNI_GLOBAL: u8 = 0x01;
const ROOT_JAVA_FRAME: u8 = 0x03;
const ROOT_STICKY_CLASS: u8 = 0x05;
const ROOT_THREAD: u8 = 0x08;
const ROOT_UNKNOWN: u8 = 0xff;
const CLASS: u8 = 0x20;
const INSTANCE: u8 = 0x21;
const OBJECT_ARRAY: u8 = 0x22;
const PRIMITIVE_ARRAY: u8 = 0x23;

/// The serial number of the empty stack trace, at which everything is said to have been allocated.
const NO_TRACE: u32 = 1;
const SEGMENT_BYTES: usize = 1 << 20;
/// A record's length has 32 bits, so a longer array is cut short, as HotSpot's are.
const LONGEST_ARRAY_BYTES: u64 = (1 << 31) - (1 << 22);

/// Appends big-endian values of the given types.
macro_rules! put {
    ($bytes:expr; $($value:expr),*) => {{ $($bytes.extend_from_slice(&$value.to_be_bytes());)* }};
}

struct Writer<'a> {
    dump: &'a Dump,
    out: BufWriter<File>,
    strings: HashMap<&'a str, u64>,
    frames: u64,
    /// The heap records that have not been written yet.
    segment: Vec<u8>,
}

pub fn write(dump: &Dump, file: File) -> Result<()> {
    dump.require_snapshot("field names for HPROF")?;
    let mut writer =
        Writer { dump, out: BufWriter::new(file), strings: HashMap::new(), frames: 0, segment: Vec::new() };
    let mut header = b"JAVA PROFILE 1.0.2\0".to_vec();
    put!(header; 8u32, (SystemTime::UNIX_EPOCH.elapsed()?.as_millis() as u64));
    writer.out.write_all(&header)?;

    // A primitive type has a mirror, which is dumped as an instance, but it is no class to HPROF.
    let is_class = |class: &&Class| class.mirror != 0 && (class.superclass != 0 || !class.methods.is_empty());
    let classes: Vec<_> = dump.snapshot.classes.iter().filter(is_class).collect();
    classes.iter().try_for_each(|class| writer.load_class(class))?;
    let threads: Vec<_> = dump.snapshot.stacks.iter().filter(|stack| stack.thread != 0).collect();
    writer.stack_trace(0, &[])?;
    threads.iter().zip(1..).try_for_each(|(thread, serial)| writer.stack_trace(serial, &thread.frames))?;

    classes.iter().try_for_each(|class| writer.class(class))?;
    let mirrors: HashSet<_> = classes.iter().map(|class| dump.current(class.mirror)).collect();
    let mut written = Ok(());
    dump.each_object(|object| {
        if written.is_ok() && !mirrors.contains(&object.address) {
            written = writer.object(object);
        }
    });
    written?;
    writer.roots(&threads, &mirrors);
    writer.flush_segment(0)?;
    writer.record(HEAP_END, &[])?;
    Ok(writer.out.flush()?)
}

impl<'a> Writer<'a> {
    fn record(&mut self, tag: u8, body: &[u8]) -> Result<()> {
        let mut head = Vec::new();
        put!(head; tag, 0u32, u32::try_from(body.len())?);
        self.out.write_all(&head)?;
        Ok(self.out.write_all(body)?)
    }

    fn flush_segment(&mut self, if_over: usize) -> Result<()> {
        if self.segment.len() <= if_over {
            return Ok(());
        }
        let segment = std::mem::take(&mut self.segment);
        self.record(HEAP_SEGMENT, &segment)
    }

    fn string(&mut self, text: &'a str) -> Result<u64> {
        if let Some(&id) = self.strings.get(text) {
            return Ok(id);
        }
        let id = self.strings.len() as u64 + 1;
        self.strings.insert(text, id);
        self.record(UTF8, &[&id.to_be_bytes(), text.as_bytes()].concat()).map(|()| id)
    }

    /// Also writes the names of its fields, which readers expect before the heap.
    fn load_class(&mut self, class: &'a Class) -> Result<()> {
        class.fields.iter().try_for_each(|field| self.string(&field.name).map(drop))?;
        let mut body = Vec::new();
        put!(body; class.index, self.dump.current(class.mirror), NO_TRACE, self.string(&class.name)?);
        self.record(LOAD_CLASS, &body)
    }

    fn stack_trace(&mut self, thread: u32, frames: &[Frame]) -> Result<()> {
        let mut trace = Vec::new();
        put!(trace; (NO_TRACE + thread), thread, (frames.len() as u32));
        for frame in frames {
            let class = self.dump.class(frame.method.0);
            let method =
                class.zip(frame.method.1).and_then(|(class, place)| class.methods.get(usize::from(place)));
            let (name, descriptor) =
                method.and_then(|method| method.split_at_checked(method.find('(')?)).unwrap_or(("?", "()V"));
            let file = class.and_then(|class| class.source_file.as_deref()).unwrap_or("Unknown Source");
            self.frames += 1;
            let mut body = Vec::new();
            put!(body; self.frames, self.string(name)?, self.string(descriptor)?, self.string(file)?);
            put!(body; frame.method.0, frame.line.map_or(-1, i32::from));
            self.record(STACK_FRAME, &body)?;
            put!(trace; self.frames);
        }
        self.record(STACK_TRACE, &trace)
    }

    fn value(&mut self, base: u64, field: &Field) {
        let bits = self.dump.salvage(self.dump.field_value(base, field)).unwrap_or(0);
        self.segment.extend(&bits.to_be_bytes()[8 - type_bytes(field.letter) as usize..]);
    }

    fn mirror_of(&self, index: u32) -> u64 {
        self.dump.class(index).map_or(0, |class| self.dump.current(class.mirror))
    }

    fn instance_bytes(&self, class: &Class) -> u32 {
        self.dump.instance_fields(class).map(|field| type_bytes(field.letter)).sum::<u64>() as u32
    }

    fn class(&mut self, class: &'a Class) -> Result<()> {
        let dump = self.dump;
        let loader = dump.snapshot.loaders.get(class.loader).map_or(0, |loader| dump.current(loader.object));
        let (statics, fields): (Vec<_>, Vec<_>) = class.fields.iter().partition(|field| field.is_static);
        let (mirror, superclass, bytes) =
            (self.mirror_of(class.index), self.mirror_of(class.superclass), self.instance_bytes(class));
        let domain = dump.named_field(mirror, "protectionDomain").unwrap_or(0);
        put!(self.segment; CLASS, mirror, NO_TRACE, superclass, loader, 0u64, domain, 0u64, 0u64, bytes, 0u16, (statics.len() as u16));
        for field in statics {
            put!(self.segment; self.strings[field.name.as_str()], hprof_type(field.letter));
            self.value(dump.current(class.statics), field);
        }
        put!(self.segment; (fields.len() as u16));
        fields.iter().for_each(
            |field| put!(self.segment; self.strings[field.name.as_str()], hprof_type(field.letter)),
        );
        self.flush_segment(SEGMENT_BYTES)
    }

    fn object(&mut self, Object { address, class, length, .. }: Object<'a>) -> Result<()> {
        let (dump, mirror) = (self.dump, self.mirror_of(class.index));
        match class.shape {
            Shape::ReferenceArray => {
                let length = length.min(LONGEST_ARRAY_BYTES / 8);
                put!(self.segment; OBJECT_ARRAY, address, NO_TRACE, (length as u32), mirror);
                for slot in
                    (0..length).map(|index| address + ARRAY_BASE + index * u64::from(dump.facts.slot_bytes))
                {
                    put!(self.segment; dump.salvage(dump.object_in_slot(slot)).unwrap_or(0));
                }
            }
            Shape::PrimitiveArray => {
                let letter = class.name.chars().last().unwrap_or('B');
                let (width, wanted) =
                    (type_bytes(letter), (length << class.element_shift).min(LONGEST_ARRAY_BYTES));
                let mut bytes = dump
                    .salvage(dump.memory.bytes(address + ARRAY_BASE, wanted / width * width))
                    .unwrap_or_default();
                bytes.chunks_mut(width as usize).for_each(<[u8]>::reverse);
                put!(self.segment; PRIMITIVE_ARRAY, address, NO_TRACE, ((bytes.len() as u64 / width) as u32), hprof_type(letter));
                self.segment.extend(bytes);
            }
            _ => {
                let bytes = self.instance_bytes(class);
                put!(self.segment; INSTANCE, address, NO_TRACE, mirror, bytes);
                dump.instance_fields(class).for_each(|field| self.value(address, field));
            }
        }
        self.flush_segment(SEGMENT_BYTES)
    }

    /// HPROF has no edge from an object to a stack, so what parked stacks hold become roots.
    fn roots(&mut self, threads: &[&'a Stack], mirrors: &HashSet<u64>) {
        let (graph, segment) = (Graph::new(self.dump), &mut self.segment);
        for (thread, serial) in threads.iter().zip(1u32..) {
            put!(segment; ROOT_THREAD, self.dump.current(thread.thread), serial, (NO_TRACE + serial));
            graph.each_held_by(thread, &mut |edge, object| {
                let Edge::Stack(_, frame, _) = edge else { return };
                let depth = frame.and_then(|frame| thread.frames.element_offset(frame));
                put!(segment; ROOT_JAVA_FRAME, object, serial, depth.map_or(u32::MAX, |depth| depth as u32));
            });
        }
        for parked in self.dump.snapshot.stacks.iter().filter(|stack| stack.owner != 0) {
            graph.each_held_by(parked, &mut |_, object| put!(segment; ROOT_UNKNOWN, object));
        }
        // A class's statics are its own in HPROF, and the array that holds them would hide that.
        let statics: HashSet<_> =
            self.dump.snapshot.classes.iter().map(|class| self.dump.current(class.statics)).collect();
        graph.each_root(&mut |edge, object| match edge {
            Edge::Pool(_) if statics.contains(&object) => {}
            Edge::Pool(_) if mirrors.contains(&object) => put!(segment; ROOT_STICKY_CLASS, object),
            Edge::Pool(pool) if pool.name.starts_with("JNI") => put!(segment; ROOT_JNI_GLOBAL, object, 0u64),
            Edge::Pool(_) => put!(segment; ROOT_UNKNOWN, object),
            _ => {}
        });
    }
}
