//! The options that govern class unloading, as the collector log and `-verbose:class` show them.

use std::fs;

use libtest_mimic::Trial;
use serde_json::Value;

use crate::launcher::molt;
use crate::support::{Result, run};

/// How many loaders `Plugins` drops.
pub const LOADERS: u64 = 100;

pub fn trials(collectors: &[String]) -> Vec<Trial> {
    let policies = [
        ("--class-unloading never", "explicit", false),
        ("--class-unloading on-change:1000", "explicit", true),
        ("--class-unloading on-change:1000", "allocation", false),
        ("--class-unloading on-change:100", "allocation", true),
        ("--class-unloading always", "allocation", true),
    ];
    let policies = policies.map(|(policy, cause, unloads)| {
        Trial::test(format!("unloading/{policy} on {cause}"), move || {
            let unloaded = loaders_unloaded(&cycles(&format!("--gc serial -Xmx32m -Xmn8m {policy}"), cause)?);
            assert_eq!(unloaded.min(LOADERS), if unloads { LOADERS } else { 0 });
            Ok(())
        })
    });
    let freeing = collectors.iter().flat_map(|collector| {
        ["", " --defer-unloading --dead-metadata-limit 0"].map(|options| {
            let flags = format!("--gc {collector}{options}");
            Trial::test(format!("unloading/frees_metadata [{flags}]"), move || Ok(frees_metadata(&flags)?))
        })
    });
    let verbose = Trial::test("unloading/names_each_class", || Ok(names_each_class()?));
    let concurrent =
        Trial::test("unloading/g1_needs_no_full_collection", || Ok(g1_needs_no_full_collection()?));
    policies.into_iter().chain(freeing).chain([verbose, concurrent]).collect()
}

pub fn cycles(flags: &str, cause: &str) -> Result<Vec<Value>> {
    let log = tempfile::NamedTempFile::new()?;
    run(molt(flags)?.arg("--gc-log").arg(log.path()).args(["Plugins", cause]))?.succeeded()?;
    let text = fs::read_to_string(&log)?;
    let events = text.lines().map(serde_json::from_str).collect::<serde_json::Result<Vec<Value>>>()?;
    Ok(events.into_iter().filter(|event| event["event"] == "cycle").collect())
}

pub fn loaders_unloaded(cycles: &[Value]) -> u64 {
    cycles.iter().filter_map(|cycle| cycle["unloading"]["loaders"].as_u64()).sum()
}

fn frees_metadata(flags: &str) -> Result {
    let metadata_left = |flags: &str| -> Result<u64> {
        let cycles = cycles(flags, "explicit")?;
        Ok(cycles.last().and_then(|cycle| cycle["classes"]["metadata_bytes"].as_u64()).ok_or("no cycle")?)
    };
    let (kept, left) = (metadata_left(&format!("{flags} -Xnoclassgc"))?, metadata_left(flags)?);
    assert!(left + LOADERS * 500 < kept, "{left} bytes are left of {kept}");
    Ok(())
}

fn g1_needs_no_full_collection() -> Result {
    let cycles = cycles("--gc g1 -XX:+ExplicitGCInvokesConcurrent", "explicit")?;
    assert!(loaders_unloaded(&cycles) >= LOADERS && cycles.iter().all(|cycle| cycle["name"] != "Full"));
    Ok(())
}

fn names_each_class() -> Result {
    let printed = run(&mut molt("-verbose:class Plugins explicit")?)?.succeeded()?.stdout;
    for tag in ["[class,load", "[class,unload"] {
        let lines = printed.lines().filter(|line| line.contains(tag) && line.contains("Plugins$Plugin"));
        assert!(lines.count() as u64 >= LOADERS, "{printed}");
    }
    Ok(())
}
