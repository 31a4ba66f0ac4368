//! Delta debugging: leaves out ever smaller runs of steps, for as long as the history still fails.

use std::time::{Duration, Instant};

use anyhow::Result;

pub fn shrink(
    mut steps: Vec<usize>,
    patience: Duration,
    mut fails: impl FnMut(&[usize]) -> Result<bool>,
) -> Result<Vec<usize>> {
    let started = Instant::now();
    let mut run = steps.len() / 2;
    while run > 0 {
        // From the end, because all that follows the failure can go.
        let mut end = steps.len();
        while end > 0 && started.elapsed() < patience {
            let start = end.saturating_sub(run);
            let fewer = [&steps[..start], &steps[end..]].concat();
            if fails(&fewer)? {
                steps = fewer;
            }
            end = start;
        }
        run = (run / 2).min(steps.len().div_ceil(2));
    }
    Ok(steps)
}

#[test]
fn only_the_steps_that_matter_are_left() {
    let needed = [5, 6, 411, 999];
    let fails = |steps: &[usize]| Ok(needed.iter().all(|step| steps.contains(step)));
    assert_eq!(shrink((0..1000).collect(), Duration::MAX, fails).unwrap(), needed);
}
