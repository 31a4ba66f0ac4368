//! The collectors and programs that a comparison is asked for.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::{Catalog, collects, process};

pub struct Contender {
    pub label: String,
    pub flags: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub struct Program {
    pub name: String,
    pub arguments: Vec<String>,
}

impl Program {
    pub fn unnamed(arguments: &[String]) -> Self {
        let main = arguments.iter().enumerate().position(|(index, word)| {
            let follows = |flags: &[&str]| index > 0 && flags.contains(&arguments[index - 1].as_str());
            !word.starts_with('-')
                && !follows(&["-cp", "-classpath", "--class-path", "-p", "--module-path"])
                && !word.contains('=')
        });
        let name =
            main.and_then(|main| Path::new(&arguments[main]).file_name()).unwrap_or("program".as_ref());
        Self { name: name.to_string_lossy().into_owned(), arguments: arguments.to_vec() }
    }
}

pub fn multiple(text: &str) -> Result<f64> {
    let multiple = text.trim().parse()?;
    ensure!((0.1..=1000.0).contains(&multiple), "a multiple is from 0.1 to 1000");
    Ok(multiple)
}

pub fn contenders(catalog: Catalog, choices: &[String]) -> Result<Vec<Contender>> {
    let mut contenders = Vec::new();
    for choice in choices.iter().map(|choice| choice.trim()) {
        if choice != "all" {
            contenders.push(contender(choice)?);
            continue;
        }
        for factory in catalog.built_in {
            contenders.extend(collects(factory)?.then(|| contender(factory.name)).transpose()?);
        }
    }
    Ok(contenders)
}

/// `molt` is the judge of the name and the options, since one process can load only one plugin.
fn contender(choice: &str) -> Result<Contender> {
    let mut parts = choice.split(':');
    let mut flags = vec!["--gc".to_owned(), parts.next().unwrap_or_default().to_owned()];
    flags.extend(parts.flat_map(|option| ["--gc-opt", option]).map(String::from));
    let probe = process::finish(process::molt()?.args(&flags).arg("-version"), Duration::from_secs(60))?;
    ensure!(probe.succeeded(), "--gc {choice} {}", probe.ending());
    Ok(Contender { label: choice.to_owned(), flags })
}

pub fn programs(file: &Path) -> Result<Vec<Program>> {
    let text = std::fs::read_to_string(file).map_err(anyhow::Error::from);
    text.and_then(|text| parse_programs(&text)).with_context(|| format!("cannot read {}", file.display()))
}

fn parse_programs(text: &str) -> Result<Vec<Program>> {
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
    let programs =
        lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#')).map(|(line, number)| {
            let (name, words) = line.split_once(':').filter(|_| !line.starts_with('-')).unwrap_or(("", line));
            let arguments =
                shlex::split(words).with_context(|| format!("line {number} has an open quote"))?;
            ensure!(!arguments.is_empty(), "line {number} has no arguments for java");
            Ok(if name.is_empty() {
                Program::unnamed(&arguments)
            } else {
                Program { name: name.trim().into(), arguments }
            })
        });
    let programs = programs.collect::<Result<Vec<_>>>()?;
    ensure!(!programs.is_empty(), "it lists no program");
    Ok(programs)
}

#[test]
fn a_file_of_programs_is_read_as_people_type_it() {
    let programs =
        parse_programs("\u{feff}# two\r\ncafé : -cp 'a b:c' Main 1\r\n\r\n-cp x:y Other\r\n").unwrap();
    assert_eq!(
        programs[0],
        Program { name: "café".into(), arguments: ["-cp", "a b:c", "Main", "1"].map(String::from).into() }
    );
    assert_eq!(programs[1].name, "Other");
    assert_eq!(parse_programs("\na: 'Main").unwrap_err().to_string(), "line 2 has an open quote");
}
