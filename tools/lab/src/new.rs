//! `molt-lab new`: the tutorial's semispace collector under a new name, with its own copy of the crates
//! that it needs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, include_dir};

use crate::say;

macro_rules! project_file {
    ($($path:literal),*) => { include_str!(concat!("../../../", $($path),*)) };
}

const WORKSPACE: &str = project_file!("Cargo.toml");
const MANIFEST: &str = project_file!("examples/semispace/Cargo.toml");
const SOURCES: [(&str, &str); 5] = [
    ("src/lib.rs", project_file!("examples/semispace/src/lib.rs")),
    ("src/copier.rs", project_file!("examples/semispace/src/copier.rs")),
    ("tests/conformance.rs", project_file!("examples/semispace/tests/conformance.rs")),
    ("molt/gc/api/include/molt_gc.h", project_file!("gc/api/include/molt_gc.h")),
    (".gitignore", "/target\n"),
];
static CRATES: [(&str, &str, Dir<'_>); 4] = [
    ("host", project_file!("host/Cargo.toml"), include_dir!("$CARGO_MANIFEST_DIR/../../host/src")),
    ("gc/api", project_file!("gc/api/Cargo.toml"), include_dir!("$CARGO_MANIFEST_DIR/../../gc/api/src")),
    ("gc/kit", project_file!("gc/kit/Cargo.toml"), include_dir!("$CARGO_MANIFEST_DIR/../../gc/kit/src")),
    (
        "gc/testkit",
        project_file!("gc/testkit/Cargo.toml"),
        include_dir!("$CARGO_MANIFEST_DIR/../../gc/testkit/src"),
    ),
];

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder to make, whose last part names the collector
    name: PathBuf,
}

pub fn run(Arguments { name: folder }: &Arguments) -> Result<ExitCode> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let is_valid = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter));
    ensure!(is_valid, "'{name}' cannot name a crate: start with a letter, and use letters, digits, - and _");
    ensure!(!folder.exists(), "{} exists already: choose another name", folder.display());
    let library = name.replace('-', "_");
    write_crate(folder, &name, &library).with_context(|| format!("cannot write {}", folder.display()))?;
    say(format_args!(
        "Wrote a semispace collector in {}. From there:\n\n  cargo build --release\n  \
         molt-lab check target/release/lib{library}.so\n  molt --gc target/release/lib{library}.so Main.java",
        folder.display()
    ));
    Ok(ExitCode::SUCCESS)
}

fn write_crate(folder: &Path, name: &str, library: &str) -> Result<()> {
    write(&folder.join("Cargo.toml"), &manifest(name))?;
    for (path, text) in SOURCES {
        let text = text
            .replace("\"semispace\"", &format!("\"{name}\""))
            .replace("semispace::", &format!("r#{library}::"));
        write(&folder.join(path), &text)?;
    }
    for (path, manifest, sources) in &CRATES {
        let home = folder.join("molt").join(path);
        write(&home.join("Cargo.toml"), manifest)?;
        fs::create_dir(home.join("src"))?;
        sources.extract(home.join("src"))?;
    }
    Ok(())
}

fn write(path: &Path, text: &str) -> Result<()> {
    fs::create_dir_all(path.parent().context("a file has a folder")?)?;
    Ok(fs::write(path, text)?)
}

/// The example's manifest, followed by as much of Molt's workspace as it and the copied crates inherit.
fn manifest(name: &str) -> String {
    let inherited: String = CRATES.iter().map(|(_, manifest, _)| *manifest).chain([MANIFEST]).collect();
    let is_needed = |line: &&str| match line.split_once(" = ") {
        Some((key, _)) => inherited.contains(&format!("\n{key}.workspace")),
        None => line.starts_with('['),
    };
    let workspace = WORKSPACE.lines().skip_while(|&line| line != "[workspace.package]");
    let workspace = workspace.take_while(|line| !line.starts_with("[profile")).filter(is_needed);
    let workspace = workspace
        .collect::<Vec<_>>()
        .join("\n")
        .replace("\n[", "\n\n[")
        .replace("path = \"", "path = \"molt/");
    let package = MANIFEST.replace("The tutorial's semispace", "A").replace("semispace", name);
    format!("{package}\n{workspace}\n")
}
