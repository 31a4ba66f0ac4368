//! Turns measurements into a table, CSV, JSON, charts and a page. `molt-lab report` measures from logs alone.

mod charts;
mod draw;
mod measurement;
mod page;
mod table;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use crate::log::Log;
use crate::{progress, say};
pub use measurement::{Heap, Measurement, Run};
use table::Table;

#[derive(clap::Args)]
pub struct Arguments {
    /// Files that --gc-log wrote
    #[arg(required = true)]
    logs: Vec<PathBuf>,
    #[command(flatten)]
    outputs: Outputs,
}

#[derive(clap::Args)]
pub struct Outputs {
    /// The report, as one page that needs no network
    #[arg(long, value_name = "FILE", default_value = "molt-report.html")]
    html: PathBuf,
    /// Also write each figure as a row of CSV
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Also write each figure, with its samples, as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Also write each chart as an SVG file in this folder
    #[arg(long, value_name = "FOLDER")]
    svg: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    arguments.outputs.check()?;
    let mut measurements = Vec::new();
    for path in &arguments.logs {
        ensure!(
            !arguments.outputs.files().any(|output| output == path),
            "{} is both a log and an output",
            path.display()
        );
        let log = Log::open(path)?;
        if log.is_cut_off {
            progress(format_args!(
                "molt-lab: the last line of {} is cut off, and is left out",
                path.display()
            ));
        }
        let label = format!("{} ({})", log.collector, path.file_name().unwrap_or_default().display());
        let mut measurement = Measurement::new("Logs", &label, None);
        measurement.add(Run { log, elapsed: None, peak_resident_bytes: None });
        measurements.push(measurement);
    }
    arguments.outputs.write(&measurements)?;
    Ok(ExitCode::SUCCESS)
}

impl Outputs {
    fn files(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.html].into_iter().chain(&self.csv).chain(&self.json)
    }

    /// Fails now rather than after hours of measuring.
    pub fn check(&self) -> Result<()> {
        if let Some(folder) = &self.svg {
            fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        }
        self.files().try_for_each(|file| {
            let can_exist = std::path::absolute(file)?.parent().is_some_and(Path::is_dir) && !file.is_dir();
            ensure!(
                can_exist,
                "cannot write {}: it is a folder, or its folder does not exist",
                file.display()
            );
            Ok(())
        })
    }

    pub fn write(&self, measurements: &[Measurement]) -> Result<()> {
        let write = |path: &Path, text: &str| {
            fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
        };
        let tables = Table::all(measurements);
        tables.iter().for_each(say);
        if let Some(path) = &self.csv {
            write(path, &table::csv(measurements)?)?;
        }
        if let Some(path) = &self.json {
            write(path, &table::json(measurements)?)?;
        }
        let sections = charts::sections(measurements)?;
        if let Some(folder) = &self.svg {
            for (section, number) in sections.iter().zip(1..) {
                for picture in &section.pictures {
                    write(&folder.join(format!("{number}-{}.svg", picture.file_stem)), &picture.svg)?;
                }
            }
        }
        write(&self.html, &page::render(&tables, &sections))?;
        progress(format_args!("Wrote {}", self.html.display()));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::log::tests::SAMPLE;

    fn measure(log: Log) -> [Measurement; 1] {
        let mut measurement = Measurement::new("<i>a,\"b\"", &log.collector, None);
        measurement.add(Run { log, elapsed: None, peak_resident_bytes: None });
        [measurement]
    }

    fn page_of(measurements: &[Measurement]) -> String {
        page::render(&Table::all(measurements), &charts::sections(measurements).unwrap())
    }

    #[test]
    fn names_stay_text() {
        let measurements = measure(Log::read(SAMPLE.as_bytes()).unwrap());
        let page = page_of(&measurements);
        assert!(page.contains("&lt;b&gt;mine") && page.contains("&lt;script&gt;Mark"), "{page}");
        assert!(["<b>", "<i>", "<script"].iter().all(|markup| !page.contains(markup)), "{page}");
        let csv = table::csv(&measurements).unwrap();
        assert!(csv.contains("\"<i>a,\"\"b\"\"\",<b>mine</b>,,'=1+1,3"), "{csv}");
    }

    #[test]
    fn a_damaged_log_is_drawn_or_refused() {
        let (mut random, mut drawn) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..300 {
            let at = random.usize(..SAMPLE.len());
            let damage = random.choice(["", "0", "99999999999", "\"", "}", "-", "\n", "e308"]).unwrap();
            let text = [&SAMPLE[..at], damage, &SAMPLE[SAMPLE.len().min(at + random.usize(..3))..]].concat();
            drawn +=
                Log::read(text.as_bytes()).map_or(0, |log| page_of(&measure(log)).matches("<html").count());
        }
        assert!((30..270).contains(&drawn), "{drawn}");
    }
}
