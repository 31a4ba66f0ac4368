//! Makes a failing method as small as it can be and still fail.

use std::collections::HashSet;
use std::path::Path;

use super::execute::Program;
use super::program::Subject;
use crate::support::Result;

/// Starting javac and two VMs costs as much as hundreds of methods, so one program tries this many candidates.
const BATCH: usize = 200;

/// `None` if the subject does not fail alone. Otherwise `directory` is left with a program of the result.
pub fn shrink(subject: &Subject, flags: &str, directory: &Path) -> Result<Option<Subject>> {
    let first_to_fail = |subjects: &[Subject]| -> Result<Option<usize>> {
        Ok(Program::build(directory, subjects)?.run(flags)?.fault.map(|(index, _)| index))
    };
    let mut steps = vec![subject.clone()];
    'smaller: loop {
        for batch in candidates(&steps[steps.len() - 1]).chunks(BATCH) {
            if let Some(index) = first_to_fail(batch)? {
                steps.push(batch[index].clone());
                continue 'smaller;
            }
        }
        break;
    }
    // The last steps may have needed their neighbours: they share the heap, and the harness's profile.
    while let Some(step) = steps.pop() {
        if first_to_fail(std::slice::from_ref(&step))?.is_some() {
            return Ok(Some(step));
        }
    }
    Ok(None)
}

/// All that is one step smaller, smallest first.
fn candidates(subject: &Subject) -> Vec<Subject> {
    let runs = subject.run.reductions().into_iter().map(|run| Subject { run, ..subject.clone() });
    let helpers = subject.helper.reductions().into_iter().map(|helper| Subject { helper, ..subject.clone() });
    let (size, mut seen) = (subject.class("").len(), HashSet::new());
    let mut smaller: Vec<_> = runs.chain(helpers).collect();
    smaller.retain(|candidate| {
        let text = candidate.class("");
        text.len() < size && seen.insert(text)
    });
    smaller.sort_by_cached_key(|candidate| candidate.class("").len());
    smaller
}
