//! The parts that free objects one at a time.

use molt_gc_kit::{Bitmap, LargeSpace, Reservation};

#[test]
fn freed_pages_join_their_neighbours() {
    const PAGES: usize = 64;
    let (memory, mut random) =
        (Reservation::new(PAGES * LargeSpace::PAGE).unwrap(), fastrand::Rng::with_seed(1));
    // SAFETY: the space has the reservation to itself, and its objects are never used.
    unsafe {
        let space = LargeSpace::new(memory.range(), false);
        let claim = |bytes| space.claim(bytes, |zero| zero());
        for _ in 0..2000 {
            let objects = space.objects();
            if random.u8(..3) == 0 && !objects.is_empty() {
                space.free(objects[random.usize(..objects.len())].start);
                continue;
            }
            let ends = objects.iter().map(|object| object.end.next_multiple_of(LargeSpace::PAGE));
            let starts = objects.iter().map(|object| object.start).chain([memory.range().end]);
            let mut gaps =
                [memory.range().start].into_iter().chain(ends).zip(starts).map(|(start, end)| start..end);
            let bytes = random.usize(1..12 * LargeSpace::PAGE);
            match claim(bytes) {
                Some(new) => assert!(gaps.any(|gap| gap.start <= new.start && new.end <= gap.end)),
                None => assert!(gaps.all(|gap| gap.len() < bytes)),
            }
        }
        space.sweep(|_| false);
        assert_eq!((space.used(), claim(memory.range().len())), (0, Some(memory.range())));
    }
}

#[test]
fn released_ranges_are_the_runs_that_are_clear() {
    const HEAP: std::ops::Range<usize> = 0x4000_0000..0x4000_8000;
    let (bits, mut random) = (Bitmap::new(&HEAP).unwrap(), fastrand::Rng::with_seed(1));
    let (mut released, mut end) = (Vec::new(), HEAP.start);
    // SAFETY: the addresses are in the heap.
    unsafe {
        bits.claim_range(HEAP, false);
        while end + 4096 < HEAP.end {
            let start = end + 8 * random.usize(1..40);
            end = start + 8 * (1 + (random.usize(..400) >> random.u32(..8)));
            assert!(bits.release_range(start..end, random.bool()) && !bits.release_range(start..end, true));
            released.push(start..end);
        }
        assert_eq!(bits.runs(false, HEAP).collect::<Vec<_>>(), released);
    }
}
