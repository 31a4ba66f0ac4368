//! Turns runs into tables, CSV, JSON, charts and a page. `molt-lab report` does so from files alone.

mod charts;
mod draw;
mod export;
mod measurement;
mod page;
mod summary;
mod table;
#[cfg(test)]
mod tests;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use crate::log::Log;
use crate::results::{Contender, Plan, Record, Results};
use crate::run::Run;
use crate::{progress, say};
pub use measurement::Comparison;
use measurement::grouped;
use page::Page;
use summary::Summary;
pub use table::Table;

const USUAL_PAGE: &str = "molt-report.html";

#[derive(clap::Args)]
pub struct Arguments {
    /// The saved runs of `molt-lab compare`, which are merged, or files that --gc-log wrote
    #[arg(required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    outputs: Outputs,
}

#[derive(clap::Args)]
pub struct Outputs {
    /// The collector that the others are set against [default: the first]
    #[arg(long, value_name = "COLLECTOR")]
    baseline: Option<String>,
    /// The report, as one page that needs no network [default: molt-report.html]
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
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

pub fn run(Arguments { files, outputs }: &Arguments) -> Result<ExitCode> {
    outputs.check(files)?;
    let (mut parts, mut logs) = (Vec::new(), Vec::new());
    for path in files {
        if Results::are_in(path) {
            parts.push(Results::open(path)?);
            if !parts[parts.len() - 1].is_done {
                progress(format_args!("molt-lab: the sweep in {} has not finished", path.display()));
            }
            continue;
        }
        let log = Log::open(path)?;
        if log.is_cut_off {
            progress(format_args!(
                "molt-lab: the last line of {} is cut off, and is left out",
                path.display()
            ));
        }
        let name = format!("{} ({})", log.collector, path.file_name().unwrap_or_default().display());
        logs.push((name, Run::of_log(&log)));
    }
    ensure!(parts.is_empty() || logs.is_empty(), "saved runs and logs cannot share a report");
    warn_of_missing_shards(&parts);
    parts.extend((!logs.is_empty()).then(|| results_of_logs(logs)));
    outputs.write(&Comparison::of(parts), true)?;
    Ok(ExitCode::SUCCESS)
}

fn warn_of_missing_shards(parts: &[Results]) {
    let shards: Vec<_> = parts.iter().filter_map(|part| part.plan.shard).collect();
    for same in grouped(&shards, |shard| shard.1) {
        let all = same[0].1;
        if let Some(first) = (1..=all).find(|&own| !shards.contains(&(own, all))) {
            progress(format_args!("molt-lab: shard {first}/{all} is not among the files"));
        }
    }
}

fn results_of_logs(mut logs: Vec<(String, Run)>) -> Results {
    crate::tell_apart(logs.iter_mut().map(|log| &mut log.0));
    let collectors =
        logs.iter().map(|(name, _)| Contender { name: name.clone(), ..Contender::default() }).collect();
    let record = |(collector, run)| Record {
        program: "Logs".into(),
        collector,
        heap: None,
        ended_ns: 0,
        outcome: Ok(run),
    };
    let records = logs.into_iter().map(record).collect();
    Results { plan: Plan { collectors, ..Plan::default() }, records, ..Results::default() }
}

impl Outputs {
    fn page(&self) -> &Path {
        self.html.as_deref().unwrap_or(USUAL_PAGE.as_ref())
    }

    /// A page that is sent to a device has no such place.
    pub fn beside_page(&self, extension: &str) -> PathBuf {
        let is_device = self.page().starts_with("/dev");
        if is_device { Path::new(USUAL_PAGE) } else { self.page() }.with_extension(extension)
    }

    /// Fails now rather than after hours of measuring.
    pub fn check(&self, inputs: &[PathBuf]) -> Result<()> {
        if let Some(folder) = &self.svg {
            fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        }
        let real = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
        for file in [self.page()].into_iter().chain(self.csv.as_deref()).chain(self.json.as_deref()) {
            let is_input = inputs.iter().any(|input| real(input) == real(file));
            ensure!(!is_input, "{} is both an input and an output", file.display());
            let can_exist = std::path::absolute(file)?.parent().is_some_and(Path::is_dir) && !file.is_dir();
            ensure!(
                can_exist,
                "cannot write {}: it is a folder, or its folder does not exist",
                file.display()
            );
        }
        Ok(())
    }

    /// Returns the baseline's place among the collectors.
    pub fn check_baseline(&self, collectors: &[Contender]) -> Result<usize> {
        let (Some(wanted), labels) = (&self.baseline, measurement::labels(collectors)) else { return Ok(0) };
        let place =
            collectors.iter().position(|it| it.name == *wanted).or(labels.iter().position(|it| it == wanted));
        place.with_context(|| format!("--baseline {wanted} is none of {}", labels.join(", ")))
    }

    /// A part of a sweep gets a page only if one is named, since the parts would overwrite each other's.
    pub fn write(&self, comparison: &Comparison, is_whole: bool) -> Result<()> {
        let write = |path: &Path, text: &str| {
            fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
        };
        let summary = Summary::of(comparison, self.check_baseline(&comparison.collectors)?);
        let settings = grouped(&comparison.measurements, |it| (&it.program, it.heap));
        for group in &settings {
            let counters = Table::of_counters(comparison, group).filter(|_| settings.len() == 1);
            Table::of_setting(comparison, group).into_iter().chain(counters).for_each(say);
        }
        if is_whole {
            say(Table::of_summary(&summary));
            summary.findings.iter().for_each(say);
        }
        if let Some(path) = &self.csv {
            write(path, &export::csv(comparison)?)?;
        }
        if let Some(path) = &self.json {
            write(path, &export::json(comparison, &summary)?)?;
        }
        let mut page = Page::of(comparison, &summary)?;
        if let Some(folder) = &self.svg {
            page.pictures.iter_mut().for_each(|picture| picture.subject = file_stem(&picture.subject));
            crate::tell_apart(page.pictures.iter_mut().map(|picture| &mut picture.subject));
            for picture in &page.pictures {
                write(&folder.join(picture.subject.replace(" #", "-") + ".svg"), &picture.svg)?;
            }
        }
        if is_whole || self.html.is_some() {
            write(self.page(), &page.html)?;
            progress(format_args!("Wrote {}", self.page().display()));
        }
        Ok(())
    }
}

/// Lower-case words with hyphens, which cannot name another folder.
fn file_stem(subject: &str) -> String {
    let words = subject.split(|letter: char| !letter.is_alphanumeric() && letter != '.');
    let words: Vec<_> = words.map(|word| word.trim_matches('.')).filter(|word| !word.is_empty()).collect();
    let stem = words.join("-").to_lowercase();
    stem[stem.ceil_char_boundary(stem.len().saturating_sub(200))..].into()
}
