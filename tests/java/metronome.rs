//! Metronome on the real VM: its spellings, its log, and work that is spread over many quanta.

use libtest_mimic::Trial;
use serde_json::Value;

use crate::launcher::molt;
use crate::support::{Result, run};
use crate::unloading::{LOADERS, cycles, loaders_unloaded};

pub fn trials() -> Vec<Trial> {
    vec![
        Trial::test("metronome/takes_openj9_spellings", || Ok(takes_openj9_spellings()?)),
        Trial::test("metronome/says_when_it_is_outrun", || Ok(says_when_it_is_outrun()?)),
        Trial::test("metronome/unloads_over_many_quanta", || Ok(unloads_over_many_quanta()?)),
    ]
}

fn takes_openj9_spellings() -> Result {
    let flags =
        "-Xgcpolicy:metronome -Xgc:targetPausetime=3,targetUtilization=50 -XXgc:trigger=8m -Xgcthreads2";
    let outcome = run(&mut molt(&format!("{flags} -Xmx256m -verbose:gc Litter"))?)?.succeeded()?;
    assert!(outcome.stdout.contains("Pause Quantum (Heuristic)") && outcome.stderr.is_empty(), "{outcome:?}");
    Ok(())
}

fn says_when_it_is_outrun() -> Result {
    let flags = "--gc metronome --gc-opt beat=1us --gc-opt trigger=1g -Xmx8m -verbose:gc Litter";
    let printed = run(&mut molt(flags)?)?.succeeded()?.stdout;
    assert!(printed.contains("Pause Synchronous (Allocation Failure)"), "{printed}");
    Ok(())
}

/// With the shortest beat a quantum is one piece of work, so a step that did not yield would take one.
fn unloads_over_many_quanta() -> Result {
    let flags = "--gc metronome --gc-opt beat=1us --gc-opt trigger=1 --gc-opt headroom=0 --class-unloading always -Xmx1g";
    let cycles = cycles(flags, "trickle")?;
    assert!(loaders_unloaded(&cycles) >= LOADERS);
    let is_spread = |cycle: &Value| {
        let figure = |group: &str, name: &str| cycle[group][name].as_u64().unwrap_or(0);
        figure("counters", "synchronous") == 0
            && figure("counters", "quanta") > figure("unloading", "classes")
    };
    assert!(cycles.iter().all(is_spread), "{cycles:?}");
    Ok(())
}
