//! The direction of dependencies between crates, as `docs/architecture.md` draws it, and between modules.

mod modules;

use std::fs;
use std::process::Command;

use libtest_mimic::Trial;
use serde_json::Value;

use crate::support::{Result, entries, project_path, run, trials};

pub fn all() -> Vec<Trial> {
    trials!["architecture/":
        dependencies_point_one_way,
        modules_form_no_cycle,
        a_cycle_is_found_however_it_is_spelled,
        what_could_hide_a_cycle_is_refused,
        tests_and_text_make_no_cycle
    ]
}

fn may_depend_on(package: &str) -> &'static [&'static str] {
    match package {
        "molt-gc-api" | "molt-classfile" | "molt-dump" | "molt-host" => &[],
        "molt-inspect" => &["molt-dump"],
        "molt-gc-kit" => &["molt-gc-api", "molt-host"],
        "molt-gc-testkit" => &["molt-gc-api"],
        "molt-lab" => &["molt-gc-api", "molt-gc-testkit"],
        "molt-vm" => &["molt-gc-api", "molt-classfile", "molt-dump", "molt-host"],
        "molt-jit" | "molt-classlib" => &["molt-vm", "molt-gc-api", "molt-classfile", "molt-host"],
        _a_collector => &["molt-gc-api", "molt-gc-kit"],
    }
}

fn dependencies_point_one_way() -> Result {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(project_path("")).args(["metadata", "--no-deps", "--format-version", "1"]);
    let metadata: Value = serde_json::from_str(&run(&mut cargo)?.succeeded()?.stdout)?;
    for package in metadata["packages"].as_array().unwrap().iter().filter(|package| package["name"] != "molt")
    {
        let name = package["name"].as_str().unwrap();
        let dependencies = package["dependencies"].as_array().unwrap().iter();
        for dependency in dependencies.filter(|it| it["path"].is_string() && it["kind"] != "dev") {
            let dependency = dependency["name"].as_str().unwrap();
            assert!(may_depend_on(name).contains(&dependency), "{name} depends on {dependency}");
        }
    }
    Ok(())
}

fn modules_form_no_cycle() -> Result {
    let crates = [entries(&project_path("vm")), ["vm", "jit", "classlib"].map(project_path).into()].concat();
    for directory in crates.iter().filter(|directory| directory.join("Cargo.toml").exists()) {
        let faults = modules::faults(&directory.join("src"));
        assert!(faults.is_empty(), "in {}:\n{}", directory.display(), faults.join("\n"));
    }
    Ok(())
}

/// The faults of a crate in which `high` uses `low`, once `code` is added to `file`.
fn faults_with(file: &str, code: &str) -> Result<String> {
    let root = "mod high; mod low; mod other; pub use high::{High, High as Alias}; pub use std::fmt::Debug;
        pub fn in_root() -> High { High }";
    let source = tempfile::tempdir()?;
    fs::create_dir(source.path().join("low"))?;
    for (name, text) in [
        ("lib.rs", root),
        ("high.rs", "use crate::low::Low; pub struct High; #[macro_export] macro_rules! shout { () => {} }"),
        ("low/mod.rs", "mod inner; pub struct Low<T>(T);"),
        ("low/inner.rs", "impl<T> super::Low<T> {}"),
        ("other.rs", "pub struct Other;"),
    ] {
        fs::write(source.path().join(name), [text, if name == file { code } else { "" }].join("\n"))?;
    }
    Ok(modules::faults(source.path()).join("\n"))
}

fn a_cycle_is_found_however_it_is_spelled() -> Result {
    for (file, code) in [
        ("low/mod.rs", "use crate::high;"),
        ("low/mod.rs", "use super::high::High;"),
        ("low/inner.rs", "use super::super::high::High;"),
        ("low/inner.rs", "use crate::{other::{self, Other}, high::{High as Renamed}};"),
        ("low/inner.rs", "use {std::fmt, super::{super::High}};"),
        ("low/inner.rs", "fn f(_: &crate::Alias) {}"),
        ("low/inner.rs", "fn f() { crate::in_root(); }"),
        ("low/inner.rs", "fn f() { crate::shout!(); }"),
        ("low/inner.rs", "fn f() { vec![crate::high::f::<u8>()]; }"),
        ("low/inner.rs", "macro_rules! m { () => { $crate::High } }"),
        ("low/mod.rs", "mod nested { use super::super::High; }"),
        ("low/mod.rs", "#[cfg(test)] mod tests {} #[cfg(not(test))] use crate::High;"),
    ] {
        let faults = faults_with(file, code)?;
        assert!(faults.starts_with("a cycle") && faults.contains("high uses low"), "{code}: {faults}");
    }
    Ok(())
}

fn what_could_hide_a_cycle_is_refused() -> Result {
    for (file, code, fault) in [
        ("high.rs", "impl<T: Fn() -> u8> Low<T> where for<'a> &'a T: Copy {}", "impl of Low"),
        ("high.rs", "#[doc(hidden)] impl crate::other::Other {}", "impl of Other"),
        ("high.rs", "type Mine = Low<u8>; impl Mine {}", "impl of Mine"),
        ("high.rs", "mod namesake { struct Low; } impl Low<u8> {}", "impl of Low"),
        ("lib.rs", "impl High {}", "impl of High"),
        ("lib.rs", "pub use other::*;", "glob"),
        ("other.rs", "use super::*;", "glob"),
    ] {
        let faults = faults_with(file, code)?;
        assert!(faults.contains(fault), "{code}: {faults}");
    }
    Ok(())
}

fn tests_and_text_make_no_cycle() -> Result {
    for code in [
        "#[cfg(test)] mod tests { use crate::*; impl crate::High {} }",
        "#[cfg(test)] use crate::{High, high};",
        r#"/** [`crate::High`] */ const TEXT: &str = "crate::High";"#,
        "use crate::Debug; use super::*; pub(crate) fn f(high: impl Debug) -> impl Debug { high }",
        "impl<T> From<super::Low<T>> for crate::other::Other {}",
    ] {
        assert_eq!(faults_with("low/inner.rs", code)?, "", "{code}");
    }
    Ok(())
}
