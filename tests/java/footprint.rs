//! Memory goes back to the system after a burst, with no call of `System.gc()`.

use libtest_mimic::Trial;

use crate::launcher::molt;
use crate::support::{Result, run};

const COLLECTORS: [&str; 7] =
    ["serial", "parallel", "parallel -XX:-UseAdaptiveSizePolicy", "g1", "immix", "lxr", "metronome"];

pub fn all() -> Vec<Trial> {
    let cases = COLLECTORS.map(|collector| (collector, "arrays")).into_iter();
    let trial = |(collector, burst)| {
        Trial::test(format!("footprint/halves_after_{burst} [{collector}]"), move || {
            Ok(halves(collector, burst)?)
        })
    };
    cases.chain([("serial", "classes"), ("g1", "classes")]).map(trial).collect()
}

fn halves(collector: &str, burst: &str) -> Result {
    let outcome = run(&mut molt(&format!("--gc {collector} -Xms16m -Xmx640m BurstEnds {burst}"))?)?;
    assert_eq!(outcome.succeeded()?.stdout, "halved\n");
    Ok(())
}
