//! The side tables, against plain vectors. They never touch the heap, so there need not be one.

use std::ops::Range;

use fastrand::Rng;
use molt_gc_kit::{Bitmap, CardTable};

const HEAP: Range<usize> = 1 << 30..(1 << 30) + (1 << 18);

fn word(index: usize) -> usize {
    HEAP.start + index * 8
}

#[test]
fn bitmap_sets_finds_and_counts() {
    let count = |bits: &[bool]| bits.iter().filter(|&&bit| bit).count() * 8;
    for seed in 0..50 {
        let mut random = Rng::with_seed(seed);
        let (bitmap, mut bits) = (Bitmap::new(&HEAP).unwrap(), [false; 1024]);
        for _ in 0..8 {
            let start = random.usize(..800);
            let end = start + random.usize(1..200);
            if !bits[start] {
                bits[start..end].fill(true);
                // SAFETY: the range is in the heap.
                let claim = |is_shared| unsafe { bitmap.claim_range(word(start)..word(end), is_shared) };
                assert!(claim(random.bool()) && !claim(random.bool()));
            }
        }
        for (from, value) in (0..1000).flat_map(|from| [(from, false), (from, true)]) {
            let found = (from..1000).find(|&index| bits[index] == value).unwrap_or(1000);
            let before = count(&bits[from / 64 * 64..from]);
            // SAFETY: the addresses are in the heap.
            unsafe {
                assert_eq!(bitmap.find(value, word(from)..word(1000)), word(found));
                assert_eq!(bitmap.bytes_set_before(word(from)), before);
                assert_eq!(bitmap.bytes_set(word(from)..word(1000)), count(&bits[from..1000]));
            }
        }
    }
}

#[test]
fn each_dirty_card_is_taken_once() {
    let cards = CardTable::new(&HEAP).unwrap();
    for seed in 0..200 {
        let mut random = Rng::with_seed(seed);
        let dirty: Vec<_> = HEAP.step_by(512).filter(|_| random.u64(..=seed) == 0).collect();
        let (mut taken, mut from) = (Vec::new(), HEAP.start);
        // SAFETY: the addresses are in the heap.
        unsafe {
            dirty.iter().for_each(|card| cards.dirty(card + random.usize(..512)));
            while let Some(run) = cards.take_dirty(from..HEAP.end - 8) {
                from = run.end;
                taken.extend(run.step_by(512));
            }
            assert_eq!(cards.take_dirty(HEAP), None);
        }
        assert_eq!(taken, dirty);
    }
}
