//! The side tables, against plain vectors. They never touch the heap, so there need not be one.

use std::ops::Range;

use fastrand::Rng;
use molt_gc_api::Object;
use molt_gc_kit::{Bitmap, CardTable, MarkStack};

const HEAP: Range<usize> = 1 << 30..(1 << 30) + (1 << 18);

fn word(index: usize) -> usize {
    HEAP.start + index * 8
}

#[test]
fn bitmap_sets_finds_and_counts() {
    for seed in 0..50 {
        let mut random = Rng::with_seed(seed);
        let (bitmap, mut bits) = (Bitmap::new(&HEAP).unwrap(), [false; 1024]);
        for _ in 0..8 {
            let start = random.usize(..800);
            let end = start + random.usize(1..200);
            bits[start..end].fill(true);
            // SAFETY: the range is in the heap.
            unsafe { bitmap.set_range(word(start)..word(end)) };
        }
        for (from, value) in (0..1000).flat_map(|from| [(from, false), (from, true)]) {
            let found = (from..1000).find(|&index| bits[index] == value).unwrap_or(1000);
            let before = bits[from / 64 * 64..from].iter().filter(|&&bit| bit).count() * 8;
            // SAFETY: the addresses are in the heap.
            unsafe {
                assert_eq!(bitmap.find(value, word(from)..word(1000)), word(found));
                assert_eq!(bitmap.bytes_set_before(word(from)), before);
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

#[test]
fn a_full_mark_stack_loses_nothing() {
    let mut objects: Vec<_> = (0..500).map(|index| Object::from_address(word(index * 3))).collect();
    Rng::with_seed(1).shuffle(&mut objects);
    let (mut stack, mut popped) = (MarkStack::new(&HEAP, 7).unwrap(), Vec::new());
    for batch in objects.chunks(20) {
        // SAFETY: the addresses are in the heap.
        batch.iter().for_each(|&object| unsafe { stack.push(object) });
        popped.extend((0..10).filter_map(|_| stack.pop()));
    }
    popped.extend(std::iter::from_fn(|| stack.pop()));
    popped.sort();
    objects.sort();
    assert_eq!(popped, objects);
    assert!(stack.take_overflows() > 0);
}
