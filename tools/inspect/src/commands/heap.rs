//! The commands about the heap and its objects.

use std::ops::Range;

use anyhow::{Result, anyhow};
use molt_dump::Shape;
use serde_json::json;

use super::report::{Report, hex, row};
use crate::dump::{Dump, java_name, type_name};
use crate::graph::{Edge, Graph};
use crate::objects::ARRAY_BASE;

const MOST_ELEMENTS_SHOWN: u64 = 100;

pub fn summary(dump: &Dump) -> Result<Report> {
    let (facts, snapshot) = (&dump.facts, &dump.snapshot);
    let known = |value| if dump.is_prepared { value } else { json!(null) };
    let sizes = snapshot.regions.iter().map(|region| region.end.saturating_sub(region.start));
    let vm = [
        ("collector", json!(facts.collector)),
        ("activity", known(json!(snapshot.activity))),
        ("occasion", known(json!(snapshot.occasion))),
        ("uptime_ms", known(json!(snapshot.uptime_ns / 1_000_000))),
        ("slot_bytes", json!(facts.slot_bytes)),
        ("address_shift", json!(facts.address_shift)),
        ("colour_bits", json!(facts.colour_bits)),
        ("classes", json!(snapshot.classes.len())),
        ("regions", known(json!(snapshot.regions.len()))),
        ("smallest_region", json!(sizes.clone().min())),
        ("largest_region", json!(sizes.max())),
    ];
    let spaces = snapshot.spaces.iter().map(|space| row![space.name, space.used, space.committed, space.max]);
    Ok(Report::default().record("vm", vm).table("spaces", ["name", "used", "committed", "capacity"], spaces))
}

pub fn regions(dump: &Dump) -> Result<Report> {
    dump.require_snapshot("regions")?;
    let rows = dump
        .snapshot
        .regions
        .iter()
        .map(|it| row![hex(it.start), hex(it.end), it.top.saturating_sub(it.start), it.cell, it.state]);
    Ok(Report::default().table("regions", ["start", "end", "used", "cell", "state"], rows))
}

pub fn object(dump: &Dump, address: u64) -> Result<Report> {
    let object = dump.object(dump.current(address))?;
    let (address, class, mut slots) = (object.address, object.class, Vec::new());
    let mut show = |offset: u64, name: String, letter, bits: Result<u64>| {
        slots.push((
            offset,
            row![
                offset,
                name,
                type_name(letter),
                dump.salvage(bits).map(|bits| dump.show_value(letter, bits))
            ],
        ));
    };
    let shown = (0..object.length.min(MOST_ELEMENTS_SHOWN))
        .map(|index| (index, ARRAY_BASE + (index << class.element_shift)));
    let referent = Some(class.referent_offset).filter(|&offset| offset != 0);
    let fields = class.reference_offsets.iter().copied().chain(referent).map(u64::from);
    for offset in
        fields.chain(shown.clone().map(|(_, offset)| offset).filter(|_| class.shape == Shape::ReferenceArray))
    {
        show(offset, dump.slot_name(object, offset), 'L', dump.object_in_slot(address + offset));
    }
    for field in dump.instance_fields(class).filter(|field| field.letter != 'L') {
        show(field.offset, format!("field {}", field.name), field.letter, dump.field_value(address, field));
    }
    for (index, offset) in shown.filter(|_| class.shape == Shape::PrimitiveArray) {
        let letter = class.name.chars().last().unwrap_or('B');
        show(
            offset,
            format!("element {index}"),
            letter,
            dump.memory.integer(address + offset, 1 << class.element_shift),
        );
    }
    slots.sort_by_key(|slot| slot.0);
    let about = [
        ("address", json!(hex(address))),
        ("is", json!(dump.describe(address))),
        ("bytes", json!(object.size)),
        ("length", json!(class.name.starts_with('[').then_some(object.length))),
        ("header", json!(hex(object.header))),
        ("region", json!(dump.region_of(address).map(|region| &region.state))),
    ];
    let field = |(name, mask): &(String, u64)| {
        row![name, (object.header & mask).unbounded_shr(mask.trailing_zeros())]
    };
    let mut report = Report::default().record("object", about);
    if !dump.snapshot.header_fields.is_empty() {
        report =
            report.table("header_fields", ["name", "value"], dump.snapshot.header_fields.iter().map(field));
    }
    Ok(report.table("slots", ["offset", "slot", "type", "value"], slots.into_iter().map(|slot| slot.1)))
}

pub fn marks(dump: &Dump, range: Range<u64>) -> Result<Report> {
    dump.require_snapshot("marks")?;
    let mut rows = Vec::new();
    for region in
        dump.snapshot.regions.iter().filter(|region| region.start < range.end && range.start < region.top)
    {
        dump.walk_region(region, |address, object| {
            let moved_to = (address != object.address).then(|| hex(object.address));
            if range.contains(&address)
                && (moved_to.is_some() || dump.salvage(dump.is_marked(address)) == Some(true))
            {
                rows.push(row![hex(address), object.size, moved_to, java_name(object.class)]);
            }
        });
    }
    let report = Report::default().table("marked", ["address", "bytes", "moved_to", "class"], rows);
    Ok(if dump.snapshot.marks == 0 {
        report.note("The collector has no marks at this point.")
    } else {
        report
    })
}

pub fn verify(dump: &Dump) -> Result<Report> {
    let (starts, objects) = (dump.starts(), dump.starts().addresses.len());
    let (graph, mut references) = (Graph::new(dump), 0u64);
    let mut check = |target: u64, holder: &dyn Fn() -> String| {
        references += 1;
        if starts.number(target).is_none() {
            dump.salvage::<()>(Err(anyhow!(
                "{} holds {target:#x}, which is not the start of an object",
                holder()
            )));
        }
    };
    graph.each_root(&mut |edge, target| check(target, &|| dump.edge_name(None, edge)));
    dump.each_object(|object| {
        graph.each_edge(object, &mut |edge: Edge<'_>, target| {
            check(target, &|| {
                format!(
                    "the {} at {:#x} ({})",
                    java_name(object.class),
                    object.address,
                    dump.edge_name(Some(object), edge)
                )
            });
        });
    });
    Ok(Report::default().record("verified", [("objects", json!(objects)), ("references", json!(references))]))
}
