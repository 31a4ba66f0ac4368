//! The report as one page, with no script and nothing to fetch.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::charts::Section;
use super::table::Table;

const STYLE: &str = "
body { font: 15px/1.4 sans-serif; color: #222; background: #fff; max-width: 1280px; margin: 2em auto; padding: 0 1em }
h2 { margin: 1.4em 0 .4em; overflow-wrap: anywhere }
p, summary { color: #555; margin: .5em 0 }
.scrolls { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25em .7em; border-bottom: 1px solid #ddd; text-align: right; white-space: nowrap }
th { white-space: normal }
tr > :first-child, td.remark { text-align: left }
td.remark { color: #b00; white-space: normal }
svg { max-width: 100%; height: auto }
";

pub fn render(tables: &[Table], sections: &[Section]) -> String {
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
                p {
                    "Figures are means over the runs, with 95% confidence intervals. MMU is the least share of any "
                    "window of that length that lies outside pauses. Charts show each collector's last run."
                }
                @for table in tables {
                    @if table.is_detail {
                        details { summary { (table.title) } (cells(table)) }
                    } @else {
                        h2 { (table.title) } (cells(table))
                    }
                }
                @for section in sections {
                    h2 { "Charts of " (section.title) }
                    // The charting library has escaped the text in them.
                    @for picture in &section.pictures { (PreEscaped(&picture.svg)) }
                }
            }
        }
    };
    page.into_string()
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
