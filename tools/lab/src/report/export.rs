//! The figures as CSV and JSON, for programs.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::json;

use super::measurement::Comparison;
use super::summary::Summary;

const COLUMNS: [&str; 9] =
    ["program", "collector", "heap_mb", "figure", "mean", "interval_95", "runs", "failure", "heap_multiple"];

pub fn csv(comparison: &Comparison) -> Result<String> {
    // A spreadsheet would run a cell that starts like a formula.
    let inert = |text: &str| {
        if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{text}") } else { text.into() }
    };
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(COLUMNS)?;
    for it in &comparison.measurements {
        let collector = inert(&comparison.collectors[it.collector].name);
        let setting = (inert(&it.program), collector, it.heap.map(|heap| heap.megabytes));
        if let Some(failure) = &it.failure {
            let cause = if failure.is_out_of_memory { "out of memory: " } else { "" };
            writer.serialize((
                &setting,
                "",
                "",
                "",
                "",
                inert(&format!("{cause}{}", failure.ending)),
                it.multiple(),
            ))?;
        }
        for (name, estimate) in it.counters().into_iter().chain(it.figures()) {
            let figure = (inert(name), estimate.mean, estimate.interval, estimate.samples.len());
            writer.serialize((&setting, figure, "", it.multiple()))?;
        }
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

pub fn json(comparison: &Comparison, summary: &Summary) -> Result<String> {
    let entries = comparison.measurements.iter().map(|it| {
        json!({
            "program": it.program, "collector": comparison.collectors[it.collector].name,
            "label": comparison.label(it), "heap": it.heap,
            "failure": it.failure.as_ref().map(|failure| &failure.ending),
            "out_of_memory": it.failure.as_ref().is_some_and(|failure| failure.is_out_of_memory),
            "figures": it.figures().collect::<BTreeMap<_, _>>(), "counters": it.counters(),
        })
    });
    let (entries, plans): (Vec<_>, Vec<_>) = (entries.collect(), comparison.sweeps().collect());
    Ok(serde_json::to_string_pretty(
        &json!({ "version": 1, "measurements": entries, "summary": summary, "plans": plans }),
    )?)
}
