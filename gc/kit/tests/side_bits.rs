//! Side tables of a few bits.

use std::sync::atomic::Ordering::Relaxed;

use molt_gc_kit::SideBits;

const HEAP: std::ops::Range<usize> = 0x4000_0000..0x4000_2000;

fn agrees_with_a_list<const BITS: u32, const SHIFT: u32>() {
    let (table, mut random) = (SideBits::<BITS, SHIFT>::new(&HEAP).unwrap(), fastrand::Rng::with_seed(1));
    let (mut list, index) = (vec![0; HEAP.len() >> SHIFT], |address: usize| (address - HEAP.start) >> SHIFT);
    for _ in 0..300 {
        let (start, value) = (random.usize(HEAP), random.u8(..=SideBits::<BITS, SHIFT>::MAX));
        let end = HEAP.end.min(start + 1 + (random.usize(..40 << SHIFT) >> random.u32(..6)));
        // SAFETY: the addresses are in the heap.
        unsafe {
            assert_eq!(table.swap(start, value, Relaxed), list[index(start)]);
            table.fill(start..end, value);
            list[index(start)..=index(end - 1)].fill(value);
            assert!(
                HEAP.step_by(1 << SHIFT).map(|address| table.get(address, Relaxed)).eq(list.iter().copied())
            );
        }
    }
}

#[test]
fn every_width_agrees_with_a_list() {
    agrees_with_a_list::<1, 2>();
    agrees_with_a_list::<2, 4>();
    agrees_with_a_list::<4, 3>();
    agrees_with_a_list::<8, 8>();
}

#[test]
fn neighbours_count_at_the_same_time() {
    let counts = SideBits::<2, 3>::new(&HEAP).unwrap();
    // SAFETY: the addresses are in the heap.
    let count = |cell: usize| unsafe { counts.update(HEAP.start + 8 * cell, Relaxed, |old| Some(old + 1)) };
    std::thread::scope(|scope| {
        for cell in 0..4 {
            scope.spawn(move || (0..100_000 + cell).for_each(|_| _ = count(cell)));
        }
    });
    assert_eq!([0, 1, 2, 3].map(count), [0, 1, 2, 3]);
}
