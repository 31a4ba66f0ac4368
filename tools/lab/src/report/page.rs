//! The report as one page, with no script and nothing to fetch. The answer comes first, and the rest is folded.

use anyhow::Result;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::charts::{self, Picture};
use super::measurement::{Comparison, grouped};
use super::summary::Summary;
use super::table::Table;

const STYLE: &str = "
body { font: 15px/1.4 sans-serif; color: #222; background: #fff; max-width: 1240px; margin: 1.5em auto; padding: 0 1em }
h1, h2, h3, summary, td, th { overflow-wrap: break-word }
h2 { margin: 1.2em 0 .4em; font-size: 1.15em }
h3 { font-size: 1em; margin-bottom: .3em }
p { margin: .4em 0 }
.method { color: #555; font-size: .9em }
summary { cursor: pointer; padding: .25em 0 }
details details { margin-left: 1.2em }
.scrolls { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; width: 100% }
th, td { padding: .25em .5em; border-bottom: 1px solid #ddd; text-align: right }
tr > :first-child, td.remark, .setting td { text-align: left }
td.remark { color: #b00 }
td.remark, .setting td { overflow-wrap: anywhere }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(320px, 1fr)); align-items: start; margin-top: .8em }
svg { width: 100%; height: auto }
";

pub struct Page {
    pub html: String,
    pub pictures: Vec<Picture>,
}

impl Page {
    pub fn of(comparison: &Comparison, summary: &Summary) -> Result<Self> {
        let mut pictures = Vec::new();
        let mut show = |more: Vec<Picture>| {
            // The charting library has escaped the text in them.
            let markup = html! { .charts { @for picture in &more { (PreEscaped(&picture.svg)) } } };
            pictures.extend(more);
            markup
        };
        let (programs, means) =
            (grouped(&comparison.measurements, |it| &it.program), Table::of_summary(summary));
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { "Collectors compared" }
                    style { (PreEscaped(STYLE)) }
                }
                body {
                    h1 { "Collectors compared" }
                    @for finding in &summary.findings { p { (finding) } }
                    (show(charts::opening(summary)?))
                    h2 { (means.title) } (cells(&means))
                    p.method {
                        "Less is better. Time and CPU are those of the scored iteration, where there is one. Intervals are "
                        "at 95%, and take more than one run. LBO is the lower-bound overhead: the cost over the least "
                        "that the same VM took outside its collector. A stall holds up one thread, and a pause all."
                    }
                    h2 { "Details" }
                    details { summary { "Lower-bound overheads" } (show(charts::overheads(summary)?)) }
                    @for program in &programs {
                        @let settings = grouped(program.iter().copied(), |it| it.heap);
                        details {
                            summary { (program[0].program) }
                            (show(charts::of_program(comparison, program)?))
                            @for group in &settings {
                                details open[settings.len() == 1] {
                                    summary { (group[0].setting()) }
                                    @for table in Table::of_setting(comparison, group) { h3 { (table.title) } (cells(&table)) }
                                    (show(charts::of_setting(comparison, group)?))
                                    @if let Some(table) = Table::of_counters(comparison, group) {
                                        details { summary { (table.title) } (cells(&table)) }
                                    }
                                }
                            }
                        }
                    }
                    @if comparison.sweeps().next().is_some() {
                        details { summary { "Machine, versions and flags" } (setting(comparison)) }
                    }
                }
            }
        };
        Ok(Self { html: page.into_string(), pictures })
    }
}

/// Parts that ran on different machines each get a line.
fn setting(comparison: &Comparison) -> Markup {
    let mut lines = Vec::new();
    for plan in comparison.sweeps() {
        lines.extend(plan.setting.clone());
        lines.push(("runs".into(), format!("{}, after {} to warm up", plan.runs, plan.warm_up)));
        lines.extend(plan.score.clone().map(|pattern| ("score".into(), pattern)));
        lines.extend(plan.programs.iter().map(|it| (it.name.clone(), it.arguments.join(" "))));
    }
    lines.extend(
        comparison.labels.iter().cloned().zip(comparison.collectors.iter().map(|it| it.flags.join(" "))),
    );
    html! { table.setting { @for same in grouped(&lines, |line| line) { tr { th { (same[0].0) } td { (same[0].1) } } } } }
}

fn cells(table: &Table) -> Markup {
    html! {
        .scrolls { table {
            tr { @for heading in &table.headings { th { (heading) } } }
            @for row in &table.rows {
                tr {
                    th scope="row" { (row[0]) }
                    @if row.len() < table.headings.len() {
                        td.remark colspan=(table.headings.len() - 1) { (row[1]) }
                    } @else {
                        @for cell in &row[1..] { td { (cell) } }
                    }
                }
            }
        } }
    }
}
