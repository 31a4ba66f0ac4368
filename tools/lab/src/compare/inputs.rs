//! The collectors and programs that a comparison is asked for.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::results::{Contender, Program};
use crate::{Catalog, collects, process};

const HOTSPOT_COLLECTORS: [&str; 5] = ["Serial", "Parallel", "G1", "Shenandoah", "Z"];
/// What Molt always has.
const HOTSPOT_FLAGS: [&str; 2] = ["-XX:+UseCompactObjectHeaders", "-XX:+UseTransparentHugePages"];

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
        Self { name: name.to_string_lossy().into_owned(), arguments: arguments.to_vec(), minimum_heap: None }
    }
}

pub fn multiple(text: &str) -> Result<f64> {
    let multiple = text.trim().parse()?;
    ensure!((0.1..=1000.0).contains(&multiple), "a multiple is from 0.1 to 1000");
    Ok(multiple)
}

/// `I/N`, counting from one.
pub fn shard(text: &str) -> Result<(usize, usize)> {
    let numbers = text
        .split_once('/')
        .and_then(|(own, all)| Some((own.trim().parse().ok()?, all.trim().parse().ok()?)));
    numbers.filter(|(own, all)| (1..=*all).contains(own)).context("a shard is I/N, with I from 1 to N")
}

pub fn contenders(catalog: Catalog, choices: &[String]) -> Result<Vec<Contender>> {
    let mut names = Vec::new();
    for choice in choices.iter().map(|choice| choice.trim()) {
        if choice != "all" {
            names.push(choice);
            continue;
        }
        for factory in catalog.built_in {
            names.extend(collects(factory)?.then_some(factory.name));
        }
    }
    let unique = names.iter().enumerate().filter(|(index, name)| !names[..*index].contains(name));
    unique.map(|(_, name)| contender(name)).collect()
}

/// The VM is the judge of the name and the options, since one process can load only one plugin.
pub fn contender(choice: &str) -> Result<Contender> {
    let mut parts = choice.split(':');
    let first = parts.next().unwrap_or_default();
    let is_hotspot = first.eq_ignore_ascii_case("hotspot");
    let flags = if is_hotspot {
        let name = parts.next().unwrap_or("g1");
        let known = HOTSPOT_COLLECTORS.iter().find(|known| known.eq_ignore_ascii_case(name));
        let known = known
            .with_context(|| format!("HotSpot has no '{name}', but {}", HOTSPOT_COLLECTORS.join(", ")))?;
        let own = HOTSPOT_FLAGS.map(String::from).into_iter().chain([format!("-XX:+Use{known}GC")]);
        own.chain(parts.map(|option| format!("-XX:{option}"))).collect()
    } else {
        ["--gc", first]
            .into_iter()
            .chain(parts.flat_map(|option| ["--gc-opt", option]))
            .map(String::from)
            .collect()
    };
    let contender = Contender { name: choice.to_owned(), is_hotspot, flags };
    let probe = process::finish(contender.command()?.arg("-version"), Duration::from_secs(60))?;
    ensure!(probe.succeeded(), "--gc {choice} {}", probe.ending());
    Ok(contender)
}

impl Contender {
    pub fn command(&self) -> Result<Command> {
        let mut command =
            if self.is_hotspot { Command::new(process::jdk_tool("java")?) } else { process::molt()? };
        command.args(&self.flags);
        Ok(command)
    }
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
                Program { name: name.trim().into(), arguments, minimum_heap: None }
            })
        });
    let mut programs = programs.collect::<Result<Vec<_>>>()?;
    ensure!(!programs.is_empty(), "it lists no program");
    crate::tell_apart(programs.iter_mut().map(|program| &mut program.name));
    Ok(programs)
}

#[test]
fn a_file_of_programs_is_read_as_people_type_it() {
    let programs =
        parse_programs("\u{feff}# two\r\ncafé : -cp 'a b:c' Main 1\r\n\r\n-cp x:y Other\r\nOther 2").unwrap();
    assert_eq!(
        programs[0],
        Program {
            name: "café".into(),
            arguments: ["-cp", "a b:c", "Main", "1"].map(String::from).into(),
            minimum_heap: None
        }
    );
    assert_eq!([&programs[1].name, &programs[2].name], ["Other", "Other #2"]);
    assert_eq!(parse_programs("\na: 'Main").unwrap_err().to_string(), "line 2 has an open quote");
}
