//! `histogram` and `diff`: objects counted by class.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use molt_dump::Class;
use serde_json::json;

use super::report::{Report, row};
use crate::dump::{CLASS_INDICES, Dump, java_name};
use crate::objects::Object;
use crate::retention::{Links, Node};

/// Each class that has objects, with their bytes and their count, largest first.
fn census(dump: &Dump, only_live: bool) -> Result<Vec<([u64; 2], &Class)>> {
    let mut totals = vec![[0u64; 2]; CLASS_INDICES as usize];
    let mut count = |object: Object<'_>| {
        let [bytes, count] = &mut totals[object.class.index as usize];
        (*bytes, *count) = (bytes.saturating_add(object.size), *count + 1);
    };
    if only_live {
        let links = Links::read(dump)?;
        let paths = links.paths(&[]);
        for node in (0..links.addresses.len() as Node).filter(|&node| paths.is_live(node)) {
            count(dump.object(links.address(node))?);
        }
    } else {
        dump.each_object(count);
    }
    let counted =
        dump.snapshot.classes.iter().filter_map(|class| Some((*totals.get(class.index as usize)?, class)));
    let mut counted: Vec<_> = counted.filter(|([_, count], _)| *count > 0).collect();
    counted.sort_by_key(|&(total, _)| Reverse(total));
    Ok(counted)
}

pub fn histogram(dump: &Dump, only_live: bool) -> Result<Report> {
    let counted = census(dump, only_live)?;
    let total = |part: usize| counted.iter().fold(0u64, |sum, (total, _)| sum.saturating_add(total[part]));
    let rows = counted.iter().map(|([bytes, count], class)| {
        row![count, bytes, dump.is_prepared.then_some(class.loader), java_name(class)]
    });
    let report = Report::default().table("classes", ["objects", "bytes", "loader", "class"], rows);
    Ok(report.record("total", [("objects", json!(total(1))), ("bytes", json!(total(0)))]))
}

/// The live bytes and objects of each class name. Loaders have no identity from one dump to the next.
pub type Population = BTreeMap<String, [i64; 2]>;

pub fn population(dump: &Dump) -> Result<Population> {
    let mut population = Population::new();
    for (totals, class) in census(dump, true)? {
        let sums = population.entry(java_name(class)).or_default();
        *sums = [0, 1].map(|part| sums[part].saturating_add_unsigned(totals[part]));
    }
    Ok(population)
}

pub fn diff(before: &Population, mut after: Population) -> Report {
    before.keys().for_each(|name| _ = after.entry(name.clone()).or_default());
    let changes = after.iter().map(|(name, now)| {
        let then = before.get(name).copied().unwrap_or_default();
        ([now[0] - then[0], now[1] - then[1]], now, name)
    });
    let mut changes: Vec<_> = changes.filter(|(growth, ..)| *growth != [0, 0]).collect();
    changes.sort_by_key(|&(growth, ..)| Reverse(growth));
    let total = |part: usize| changes.iter().fold(0i64, |sum, (growth, ..)| sum.saturating_add(growth[part]));
    let rows = changes.iter().map(|(growth, now, name)| row![growth[1], growth[0], now[1], now[0], name]);
    Report::default()
        .table("classes", ["more_objects", "more_bytes", "objects", "bytes", "class"], rows)
        .record("total", [("more_objects", json!(total(1))), ("more_bytes", json!(total(0)))])
}
