//! A heap that fills slowly ends in an `OutOfMemoryError` after few collections in vain.

use libtest_mimic::Trial;

use crate::launcher::molt;
use crate::support::{Result, run, trials};

const WHOLE_HEAP_PAUSES: [&str; 3] = ["Pause Full", "Pause Compact", "Pause Synchronous"];
/// A run of five and the last resort, with some to spare for runs that a fuller collection breaks.
const FEW: usize = 20;

pub fn all() -> Vec<Trial> {
    let each = ["serial", "parallel", "g1", "immix", "lxr", "metronome"].map(|collector| {
        Trial::test(format!("exhaustion/a_slow_leak_ends_soon [{collector}]"), move || {
            let futile = futile_collections(&format!("--gc {collector}"))?;
            assert!(futile <= FEW, "{futile}");
            Ok(())
        })
    });
    each.into_iter().chain(trials!["exhaustion/": the_limit_can_be_turned_off]).collect()
}

/// How many collections of the whole heap leave under a tenth of it free. Any of them passes the limit on time.
fn futile_collections(flags: &str) -> Result<usize> {
    let command = format!("{flags} -Xmx10m -XX:GCTimeLimit=5 -XX:GCHeapFreeLimit=10 -verbose:gc SlowLeak");
    let outcome = run(&mut molt(&command)?)?.succeeded()?;
    assert!(outcome.stdout.contains("recovered") && outcome.stderr.is_empty(), "{outcome:?}");
    let last_resort =
        outcome.stdout.lines().find(|line| line.contains("Pause") && line.contains("(Last Resort)"));
    assert!(last_resort.is_some_and(|line| leaves(line, 8)), "it gave up early: {outcome:?}");
    let is_futile = |line: &&str| WHOLE_HEAP_PAUSES.iter().any(|name| line.contains(name)) && leaves(line, 9);
    Ok(outcome.stdout.lines().filter(is_futile).count())
}

fn leaves(pause: &str, least_megabytes: usize) -> bool {
    (least_megabytes..=10).any(|used| pause.contains(&format!("->{used}M(")))
}

fn the_limit_can_be_turned_off() -> Result {
    let futile = futile_collections("--gc serial -XX:-UseGCOverheadLimit")?;
    assert!(futile > 2 * FEW, "{futile}");
    Ok(())
}
