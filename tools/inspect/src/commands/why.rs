//! `why`: the paths from the roots that a person would mend.

use std::cmp::Reverse;

use anyhow::{Context, Result, bail};
use hashbrown::{HashMap, HashSet};
use molt_dump::Class;
use serde_json::{Value, json};

use super::report::{Report, hex, row};
use crate::dump::{Dump, java_name};
use crate::retention::{Grip, Links, Node, Paths, ROOT};

type Path = Vec<(Node, Node)>;

pub fn explain(dump: &Dump, target: &str, most: Option<usize>) -> Result<Report> {
    let classes: Vec<_> = dump.classes_named(target).collect();
    let address = match resolve(dump, target)? {
        Some(address) => address,
        None if classes.is_empty() => {
            bail!(
                "no loader has the id or name '{target}', no class has that name, and an address starts with 0x"
            )
        }
        None => return of_class(&Links::read(dump)?, &classes, most.unwrap_or(3)),
    };
    let address = dump.object(dump.current(address))?.address;
    of_object(&Links::read(dump)?, address, most.unwrap_or(1))
}

/// An address, or a loader's object.
fn resolve(dump: &Dump, target: &str) -> Result<Option<u64>> {
    if target.to_ascii_lowercase().starts_with("0x") {
        return super::address(target).map(Some);
    }
    if dump.classes_named(target).next().is_none() {
        dump.require_snapshot("loaders")?;
    }
    let loaders = &dump.snapshot.loaders;
    let by_name =
        || loaders.iter().find(|loader| dump.name_of(loader.object).is_some_and(|name| name == target));
    match target.parse().ok().and_then(|id: usize| loaders.get(id)).or_else(by_name) {
        Some(loader) if loader.object == 0 => {
            bail!("that loader has no object: it is the boot loader, or dead")
        }
        loader => Ok(loader.map(|loader| loader.object)),
    }
}

/// Each further path is what would still hold the object if those before it were mended.
fn of_object(links: &Links<'_>, address: u64, most: usize) -> Result<Report> {
    let target = links.dump.starts().number(address).map(|number| number as Node);
    let (mut found, mut cut, mut grip) = (Vec::<Path>::new(), Vec::new(), Grip::None);
    while let Some(target) = target
        && found.len() < most
        && let paths = links.paths(&cut)
        && paths.is_live(target)
    {
        let path = paths.to(target);
        grip = grip.min(paths.grips[target as usize]);
        cut.push(path[links.last_static(&path).unwrap_or(1.min(path.len() - 1))]);
        found.push(path);
    }
    Ok(tables(links, &found).note(match grip {
        Grip::Lasting | Grip::Frame | Grip::Code => "It is strongly reachable.",
        Grip::Soft => "It has no strong path, and goes when soft references are cleared.",
        Grip::Finalizer => "It has no strong path, and waits for a finalizer.",
        Grip::None => "No root reaches it: it is garbage.",
    }))
}

/// A path to one instance for each of the static fields or roots that hold the most.
fn of_class(links: &Links<'_>, classes: &[&Class], most: usize) -> Result<Report> {
    let (paths, indices) =
        (links.paths(&[]), classes.iter().map(|class| class.index).collect::<HashSet<_>>());
    let (anchors, mut groups) = (anchors(links, &paths), HashMap::<Node, (u64, Node)>::new());
    for node in (0..links.addresses.len() as Node).filter(|&node| paths.is_live(node)) {
        if indices.contains(&links.dump.object(links.address(node))?.class.index) {
            groups.entry(anchors[node as usize]).or_insert((0, node)).0 += 1;
        }
    }
    if groups.is_empty() {
        let mirrors = classes.iter().map(|class| links.dump.current(class.mirror));
        let grip =
            |&mirror: &u64| links.dump.starts().number(mirror).map_or(Grip::None, |it| paths.grips[it]);
        let report = of_object(links, mirrors.min_by_key(grip).context("there is no such class")?, most)?;
        return Ok(report
            .note(format!("{} has no live instance, so this is about the class.", java_name(classes[0]))));
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    let total: u64 = groups.iter().map(|&(count, _)| count).sum();
    groups.sort_by_key(|&(count, sample)| (Reverse(count), sample));
    groups.truncate(most);
    let found: Vec<_> = groups.iter().map(|&(_, sample)| paths.to(sample)).collect();
    let rows = groups.iter().zip(&found).zip(1..).map(|(((count, _), path), number)| {
        let first = links.last_static(path).unwrap_or(0);
        row![number, count, links.holding(&path[..=first])]
    });
    let report = tables(links, &found).table("holders", ["path", "instances", "held_by"], rows);
    Ok(report.record("total", [("instances", json!(total))]))
}

/// For each live object, the one on its path that the last static field holds, or else the root.
fn anchors(links: &Links<'_>, paths: &Paths) -> Vec<Node> {
    let mut anchors = vec![ROOT; links.addresses.len()];
    for &node in &paths.order {
        let holder = paths.holders[node as usize];
        let is_anchor = holder == ROOT || links.statics.contains_key(&holder);
        anchors[node as usize] = if is_anchor { node } else { anchors[holder as usize] };
    }
    anchors
}

fn tables(links: &Links<'_>, found: &[Path]) -> Report {
    let first = found.first().map(|path| rows(links, path)).unwrap_or_default();
    let others = found.iter().zip(1..).skip(1).flat_map(|(path, number)| {
        rows(links, path)
            .into_iter()
            .map(move |[through, address, object]| [json!(number), through, address, object])
    });
    let report = Report::default().table("path", ["through", "address", "object"], first);
    report.table("other_paths", ["path", "through", "address", "object"], others)
}

fn rows(links: &Links<'_>, path: &Path) -> Vec<[Value; 3]> {
    let row = |&(holder, held): &(Node, Node)| {
        let address = links.address(held);
        row![links.step_name(holder, held), hex(address), links.dump.describe(address)]
    };
    path.iter().map(row).collect()
}
