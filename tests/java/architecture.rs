//! The direction of dependencies between crates, as `docs/architecture.md` draws it.

use std::process::Command;

use libtest_mimic::Trial;
use serde_json::Value;

use crate::support::{Result, project_path, run, trials};

pub fn all() -> Vec<Trial> {
    trials!["architecture/": dependencies_point_one_way]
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
