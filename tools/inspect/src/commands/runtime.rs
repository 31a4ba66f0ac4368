//! The commands about classes, loaders, threads and roots.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use hashbrown::HashMap;

use super::report::{Report, hex, row};
use crate::dump::{Dump, java_name, type_name};
use crate::graph::{Edge, Graph, Held};

const MOST_INSTANCES_SHOWN: usize = 10;

/// Several loaders may each have a class of this name, so every table starts with the class's index.
pub fn class(dump: &Dump, name: &str) -> Result<Report> {
    let classes: Vec<_> = dump.classes_named(name).collect();
    ensure!(!classes.is_empty(), "no class is named {name}; histogram lists those that have objects");
    let about = classes.iter().map(|class| {
        let superclass = dump.class(class.superclass).map(java_name);
        row![
            class.index,
            dump.is_prepared.then_some(class.loader),
            hex(dump.current(class.mirror)),
            class.size,
            format!("{:?}", class.shape),
            superclass,
            class.reference_offsets
        ]
    });
    let fields = classes.iter().flat_map(|class| {
        let mut fields: Vec<_> = dump.instance_fields(class).collect();
        fields.sort_by_key(|field| field.offset);
        fields.into_iter().map(|field| row![class.index, field.offset, type_name(field.letter), field.name])
    });
    let statics = classes.iter().flat_map(|class| {
        class.fields.iter().filter(|field| field.is_static).map(|field| {
            let bits = dump.salvage(dump.field_value(dump.current(class.statics), field));
            row![class.index, field.name, bits.map(|bits| dump.show_value(field.letter, bits))]
        })
    });
    let vtable = classes.iter().flat_map(|class| {
        class
            .vtable
            .iter()
            .enumerate()
            .map(|(entry, &method)| row![class.index, entry, dump.method_name(method)])
    });
    let mut instances = Vec::new();
    dump.each_object(|object| {
        if instances.len() < MOST_INSTANCES_SHOWN && object.class.name == classes[0].name {
            instances.push(row![object.class.index, hex(object.address)]);
        }
    });
    Ok(Report::default()
        .table(
            "classes",
            ["index", "loader", "mirror", "bytes", "kind", "superclass", "references_at"],
            about,
        )
        .table("fields", ["index", "offset", "type", "name"], fields)
        .table("statics", ["index", "name", "value"], statics)
        .table("vtable", ["index", "entry", "method"], vtable)
        .table("instances", ["index", "address"], instances))
}

pub fn loaders(dump: &Dump) -> Result<Report> {
    dump.require_snapshot("loaders")?;
    let loaders = &dump.snapshot.loaders;
    let ids: HashMap<_, _> =
        loaders.iter().enumerate().rev().map(|(id, loader)| (dump.current(loader.object), id)).collect();
    let mut classes = HashMap::<_, u64>::new();
    dump.snapshot.classes.iter().for_each(|class| *classes.entry(class.loader).or_default() += 1);
    let rows = loaders.iter().enumerate().map(|(id, loader)| {
        let object = dump.current(loader.object);
        let parent = dump.named_field(object, "parent").and_then(|parent| ids.get(&parent));
        let name = match (id, object) {
            (0, _) => "the boot loader".into(),
            (_, 0) => "dead, and about to be unloaded".into(),
            _ => dump.describe(object),
        };
        row![id, parent, classes.get(&id), loader.metadata_bytes, loader.code_bytes, hex(object), name]
    });
    Ok(Report::default().table(
        "loaders",
        ["id", "parent", "classes", "metadata_bytes", "code_bytes", "address", "loader"],
        rows,
    ))
}

pub fn threads(dump: &Dump) -> Result<Report> {
    dump.require_snapshot("threads")?;
    let stacks = || dump.snapshot.stacks.iter().enumerate();
    let about = stacks().map(|(id, stack)| {
        row![id, hex(dump.current(stack.thread | stack.owner)), stack.frames.len(), dump.stack_name(stack)]
    });
    let frames = stacks().flat_map(|(id, stack)| {
        stack.frames.iter().map(move |frame| {
            row![id, if frame.is_compiled { "compiled" } else { "interpreted" }, dump.frame_name(frame)]
        })
    });
    Ok(Report::default().table("stacks", ["id", "object", "frames", "name"], about).table(
        "frames",
        ["stack", "tier", "frame"],
        frames,
    ))
}

pub fn roots(dump: &Dump) -> Result<Report> {
    let mut kinds = BTreeMap::<_, usize>::new();
    Graph::new(dump).each_root(&mut |edge, _| {
        let kind = match edge {
            Edge::Pool(pool) => pool.name.as_str(),
            Edge::Stack(_, Some(_), Held::Reference) => "frames",
            Edge::Stack(_, None, Held::Reference) => "local handles and held monitors",
            Edge::Stack(_, _, Held::RunningClass) => "classes of running methods",
            Edge::Stack(_, _, Held::CodeConstant) => "constants of running code",
            _ => "threads",
        };
        *kinds.entry(kind).or_default() += 1;
    });
    let mut pools = Vec::new();
    for pool in &dump.facts.pools {
        let mut used = 0u64;
        let capacity = dump.each_in_pool(pool, |_| used += 1);
        pools.push(row![pool.name, pool.is_strong, used, capacity]);
    }
    if dump.is_prepared {
        pools.push(row!["constants of compiled code", false, dump.snapshot.code_constants.len(), ()]);
        pools.push(row!["inflated monitors", false, dump.snapshot.inflated_monitors, ()]);
    }
    let report = Report::default().table(
        "roots",
        ["kind", "count"],
        kinds.into_iter().map(|(kind, count)| row![kind, count]),
    );
    Ok(report.table("pools", ["pool", "strong", "used", "capacity"], pools))
}
