//! Remembered sets.

use std::collections::BTreeSet;

use molt_gc_kit::remembered::{Card, CardSet, Granularity};

#[test]
fn a_set_is_exact_until_a_container_is_full_however_it_is_shared_out() {
    let granularity = Granularity { cards_per_region: 1024, most_cards: 300 };
    let (mut set, mut expected) = (CardSet::default(), BTreeSet::new());
    let (mut random, mut coarsenings) = (fastrand::Rng::with_seed(7), 0);
    for _ in 0..1500 {
        let number = random.usize(5 * 1024..8 * 1024);
        expected.insert(number);
        if set.insert(Card::of(number * Card::BYTES), granularity) {
            coarsenings += 1;
            expected.extend(number & !1023..=number | 1023);
        }
        let shares = random.usize(1..5);
        let cards = (0..shares).flat_map(|share| set.cards(granularity, share, shares));
        let mut numbers: Vec<_> = cards.map(|card| card.range().start / Card::BYTES).collect();
        numbers.sort_unstable();
        assert!(numbers.iter().eq(&expected));
        assert_eq!(set.count(), expected.len());
    }
    assert_eq!(coarsenings, 3);
}
