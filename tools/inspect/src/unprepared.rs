//! The classes of a process that was dumped as it ran, by `gcore`, the kernel or a crash.

use anyhow::{Context, Result, ensure};
use molt_dump::{Class, Shape};

use crate::dump::{CLASS_INDICES, Dump};
use crate::objects::FIRST_CLASS;

/// Indices are handed out in order and reused, so this many unused in a row is the end.
const LONGEST_GAP: u32 = 1 << 18;
const LONGEST_LIST: u64 = 1 << 17;
/// The kinds of the plugin ABI's layout, by number.
const SHAPES: [Shape; 8] = [
    Shape::Instance,
    Shape::ReferenceArray,
    Shape::PrimitiveArray,
    Shape::Continuation,
    Shape::SoftReference,
    Shape::WeakReference,
    Shape::FinalReference,
    Shape::PhantomReference,
];

pub fn classes(dump: &Dump) -> Vec<Class> {
    let (mut found, mut last) = (Vec::new(), 0);
    for index in FIRST_CLASS..CLASS_INDICES {
        let entry = dump.memory.word(dump.facts.class_table.wrapping_add(8 * u64::from(index)));
        match dump.salvage(entry.context("the class table is damaged")) {
            Some(0) if index - last < LONGEST_GAP => {}
            Some(0) | None => break,
            Some(address) => {
                found.push((address, index));
                last = index;
            }
        }
    }
    found.sort_unstable();
    let index_at =
        |address| found.binary_search_by_key(&address, |entry| entry.0).map_or(0, |place| found[place].1);
    let read = |&(address, index): &(u64, u32)| {
        let class = class_at(dump, address, index, index_at);
        dump.salvage(class.with_context(|| format!("class {index} at {address:#x} is damaged")))
    };
    found.iter().filter_map(read).collect()
}

fn class_at(dump: &Dump, address: u64, index: u32, index_at: impl Fn(u64) -> u32) -> Result<Class> {
    let (memory, offsets) = (&dump.memory, &dump.facts.class_offsets);
    let field = |offset: u64, bytes| memory.integer(address.wrapping_add(offset), bytes);
    let (name_length, reference_count) = (field(offsets.name.wrapping_add(8), 8)?, field(12, 4)?);
    ensure!(name_length.max(reference_count) < LONGEST_LIST, "it is too long");
    let references = memory.bytes(field(16, 8)?, 4 * reference_count)?;
    Ok(Class {
        index,
        name: String::from_utf8_lossy(&memory.bytes(field(offsets.name, 8)?, name_length)?).into_owned(),
        superclass: index_at(field(offsets.superclass, 8)?),
        mirror: dump.object_in_handle(field(offsets.mirror, 8)?)?,
        statics: dump.object_in_handle(field(offsets.statics, 8)?)?,
        shape: *SHAPES.get(field(0, 1)? as usize).context("it has no known kind")?,
        element_shift: field(1, 1)? as u8,
        size: field(4, 4)? as u32,
        referent_offset: field(8, 4)? as u32,
        reference_offsets: references.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect(),
        is_unloadable: field(24, 8)? != 0,
        ..Class::default()
    })
}
