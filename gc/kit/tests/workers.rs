//! Gangs and work stealing.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use molt_gc_kit::{Gang, WorkQueue};

#[test]
fn every_share_runs_once_whatever_the_size_of_the_gang() {
    for size in [1, 3, 8] {
        let (gang, mut runs) = (Gang::new("Test", size), [0; 5]);
        (0..200).for_each(|_| gang.run_each(&mut runs, |number, runs| *runs += number));
        assert_eq!(runs, [0, 200, 400, 600, 800]);
    }
}

/// A task of height `n` is a full binary tree, whose nodes are counted.
fn drain(queue: &mut WorkQueue<u32>, most: usize) -> usize {
    let visit = |_| {
        let height = queue.pop()?;
        height.checked_sub(1).inspect(|&lower| (0..2).for_each(|_| queue.push(lower)));
        Some(())
    };
    (0..most).map_while(visit).count()
}

#[test]
fn every_task_is_done_once_and_the_queues_can_be_used_again() {
    let (gang, mut queues) = (Gang::new("Test", 8), WorkQueue::team(8));
    for height in 0..18 {
        let done = AtomicUsize::new(0);
        queues[height as usize % 8].push(height);
        gang.run_each(&mut queues, |_, queue| {
            queue.enlist();
            loop {
                done.fetch_add(drain(queue, usize::MAX), Relaxed);
                if !queue.steal(|| false) {
                    break;
                }
            }
        });
        assert_eq!(done.into_inner(), (2 << height) - 1);
    }
}

#[test]
fn a_thief_takes_the_older_half_and_all_that_a_withdrawn_worker_leaves() {
    let [mut owner, mut thief] = WorkQueue::team(2).try_into().ok().unwrap();
    owner.enlist();
    owner.push(16);
    let mut done = drain(&mut owner, 1000);
    assert!(thief.steal(|| false));
    done += drain(&mut thief, usize::MAX);
    assert!(done > 1 << 16, "the thief got only small tasks");
    assert!(!thief.steal(|| true));
    owner.withdraw();
    while thief.steal(|| false) {
        done += drain(&mut thief, usize::MAX);
    }
    assert_eq!(done, (2 << 16) - 1);
}
