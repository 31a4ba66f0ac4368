//! The region table, against a list of which regions are taken.

use molt_gc_kit::Regions;

const SIZE: usize = 64 << 10;

#[test]
fn claims_take_the_lowest_run_that_fits() {
    let (regions, mut taken) = (Regions::<()>::new(SIZE, 40, false).unwrap(), [false; 40]);
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let count = random.usize(1..5);
        let expected = taken.windows(count).position(|run| !run.contains(&true));
        assert_eq!(regions.claim_run(count).map(|run| run[0].index()), expected);
        expected.inspect(|&first| taken[first..first + count].fill(true));
        for index in (0..4).map(|_| random.usize(..40)) {
            if std::mem::take(&mut taken[index]) {
                // SAFETY: the region holds nothing.
                unsafe { regions.release(&regions.all()[index]) };
            }
        }
        assert_eq!(regions.in_use(), taken.iter().filter(|&&taken| taken).count());
    }
}

#[test]
fn memory_reads_as_zero_whether_it_is_reused_or_uncommitted() {
    let regions = Regions::<()>::new(SIZE, 2, true).unwrap();
    for keep in [2, 0, 2] {
        let region = regions.claim().unwrap();
        let memory = region.take(8, 2 * SIZE).unwrap();
        assert_eq!(memory, region.start()..region.end());
        // SAFETY: the memory is this test's.
        unsafe {
            region.zero(memory.clone());
            assert_eq!((memory.start as *mut u64).replace(7), 0);
            assert_eq!(regions.containing(memory.end - 1).index(), region.index());
            regions.release(region);
        }
        regions.uncommit_down_to(keep);
        assert_eq!(regions.committed(), keep.min(1));
    }
}
