//! A command's answer, which is printed as text or as JSON.

use std::fmt::Write;

use serde_json::{Map, Value, json};

#[derive(Default)]
pub struct Report {
    tables: Vec<Table>,
    pub notes: Vec<String>,
    pub damage: Vec<String>,
}

struct Table {
    name: &'static str,
    columns: Vec<&'static str>,
    rows: Vec<Vec<Value>>,
    /// One row, shown as a line for each column.
    is_record: bool,
}

/// A row of cells, each made from anything that JSON can hold.
macro_rules! row {
    ($($cell:expr),* $(,)?) => { [$(serde_json::json!($cell)),*] };
}
pub(super) use row;

/// JSON's numbers cannot hold every address.
pub fn hex(address: u64) -> String {
    format!("{address:#x}")
}

impl Report {
    pub fn table<const N: usize>(
        mut self,
        name: &'static str,
        columns: [&'static str; N],
        rows: impl IntoIterator<Item = [Value; N]>,
    ) -> Self {
        self.tables.push(Table {
            name,
            columns: columns.into(),
            rows: rows.into_iter().map(Vec::from).collect(),
            is_record: false,
        });
        self
    }

    pub fn record<const N: usize>(mut self, name: &'static str, entries: [(&'static str, Value); N]) -> Self {
        let (columns, row) = entries.into_iter().unzip();
        self.tables.push(Table { name, columns, rows: vec![row], is_record: true });
        self
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    pub fn and(mut self, more: Self) -> Self {
        self.tables.extend(more.tables);
        self.notes.extend(more.notes);
        self.damage.extend(more.damage);
        self
    }

    pub fn json(&self) -> String {
        let mut all = json!({ "notes": self.notes, "damage": self.damage });
        for table in &self.tables {
            let object = |row: &Vec<Value>| {
                table.columns.iter().map(|&name| name.into()).zip(row.iter().cloned()).collect::<Map<_, _>>()
            };
            all[table.name] = if table.is_record {
                json!(object(&table.rows[0]))
            } else {
                table.rows.iter().map(object).collect()
            };
        }
        format!("{all:#}\n")
    }

    pub fn text(&self) -> String {
        let tables = self.tables.iter().filter(|table| !table.rows.is_empty()).map(Table::text);
        let damage = self.damage.iter().map(|damage| format!("DAMAGE: {}\n", plain(damage)));
        let remarks: String = self.notes.iter().map(|note| plain(note) + "\n").chain(damage).collect();
        tables.chain(Some(remarks).filter(|remarks| !remarks.is_empty())).collect::<Vec<_>>().join("\n")
    }
}

impl Table {
    fn text(&self) -> String {
        let headings = self.columns.iter().map(|&name| json!(name));
        let lines: Vec<Vec<Value>> = match self.is_record {
            true => headings.zip(&self.rows[0]).map(|(name, value)| vec![name, json!(cell(value))]).collect(),
            false => [headings.collect()].into_iter().chain(self.rows.iter().cloned()).collect(),
        };
        // One long name must not push a whole column off the screen.
        let width = |column: usize| {
            lines.iter().map(|line| cell(&line[column]).chars().count()).max().unwrap_or(0).min(60)
        };
        let widths: Vec<_> = (0..lines[0].len())
            .map(|column| (width(column), lines.iter().any(|line| line[column].is_number())))
            .collect();
        let mut text = format!("{}\n", self.name);
        for line in &lines {
            for (value, &(width, is_number)) in line.iter().zip(&widths) {
                let _ = if is_number {
                    write!(text, "  {:>width$}", cell(value))
                } else {
                    write!(text, "  {:width$}", cell(value))
                };
            }
            text.truncate(text.trim_end().len());
            text.push('\n');
        }
        text
    }
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::String(text) => plain(text),
        other => other.to_string(),
    }
}

/// A program's text must not drive the terminal.
fn plain(text: &str) -> String {
    text.chars()
        .map(|letter| if letter.is_control() { letter.escape_default().to_string() } else { letter.into() })
        .collect()
}
