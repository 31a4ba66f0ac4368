//! Remembered sets: for a region that may be evacuated, the cards elsewhere that may refer into it.
//!
//! A set keeps one container for each source region, which coarsens as it fills:
//!
//! ```text
//! inline (a few cards) -> sorted array -> bitmap -> full (every card of the source)
//! ```

use hashbrown::HashMap;

use crate::cards::Card;

const INLINE_CARDS: usize = 7;

/// What the sets of one heap have in common.
#[derive(Clone, Copy, Debug)]
pub struct Granularity {
    /// The cards of a region: a power of two, from 64 to 65536.
    pub cards_per_region: usize,
    /// A container with more cards than this becomes full.
    pub most_cards: usize,
}

#[derive(Debug)]
enum Container {
    Inline(u8, [u16; INLINE_CARDS]),
    Array(Vec<u16>),
    Bitmap(u32, Box<[u64]>),
    Full,
}

impl Container {
    fn len(&self, granularity: Granularity) -> usize {
        match self {
            Self::Inline(count, _) => usize::from(*count),
            Self::Array(cards) => cards.len(),
            Self::Bitmap(count, _) => *count as usize,
            Self::Full => granularity.cards_per_region,
        }
    }

    fn insert(&mut self, card: u16, granularity: Granularity) {
        match self {
            Self::Full => {}
            Self::Inline(count, cards) if cards[..usize::from(*count)].contains(&card) => {}
            Self::Inline(count, cards) if usize::from(*count) < INLINE_CARDS => {
                cards[usize::from(*count)] = card;
                *count += 1;
            }
            Self::Inline(_, cards) => {
                let mut sorted = [&cards[..], &[card]].concat();
                sorted.sort_unstable();
                *self = Self::Array(sorted);
            }
            // An array is kept only while it is half the size of the bitmap.
            Self::Array(cards) if cards.len() < granularity.cards_per_region / 32 => {
                if let Err(place) = cards.binary_search(&card) {
                    cards.insert(place, card);
                }
            }
            Self::Array(cards) => {
                let mut bitmap = Self::Bitmap(0, vec![0; granularity.cards_per_region / 64].into());
                cards.iter().chain([&card]).for_each(|&card| bitmap.insert(card, granularity));
                *self = bitmap;
            }
            Self::Bitmap(count, words) => {
                let (word, bit) = (&mut words[usize::from(card / 64)], 1 << (card % 64));
                *count += u32::from(*word & bit == 0);
                *word |= bit;
            }
        }
    }

    fn each(&self, granularity: Granularity, mut visit: impl FnMut(usize)) {
        match self {
            Self::Inline(count, cards) => {
                cards[..usize::from(*count)].iter().for_each(|&card| visit(card.into()))
            }
            Self::Array(cards) => cards.iter().for_each(|&card| visit(card.into())),
            Self::Bitmap(_, words) => {
                for (index, mut word) in words.iter().copied().enumerate() {
                    while word != 0 {
                        visit(index * 64 + word.trailing_zeros() as usize);
                        word &= word - 1;
                    }
                }
            }
            Self::Full => (0..granularity.cards_per_region).for_each(visit),
        }
    }
}

/// A set of cards that may hold more than was put in.
#[derive(Debug, Default)]
pub struct CardSet {
    /// By the number of the source region's first card.
    containers: HashMap<usize, Container>,
    len: usize,
}

impl CardSet {
    /// Adds a card, and returns whether that made its container full.
    pub fn insert(&mut self, card: Card, granularity: Granularity) -> bool {
        let offset = card.number() & (granularity.cards_per_region - 1);
        let container =
            self.containers.entry(card.number() - offset).or_insert(Container::Inline(0, [0; INLINE_CARDS]));
        let before = container.len(granularity);
        container.insert(offset as u16, granularity);
        let after = container.len(granularity);
        let coarsens = after > before && after > granularity.most_cards;
        if coarsens {
            *container = Container::Full;
        }
        self.len += container.len(granularity) - before;
        coarsens
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Lists the cards, those of each source region together.
    pub fn cards(&self, granularity: Granularity) -> Vec<Card> {
        let mut cards = Vec::with_capacity(self.len);
        for (&first, container) in &self.containers {
            container.each(granularity, |offset| cards.push(Card::numbered(first + offset)));
        }
        cards
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_set_is_exact_until_a_container_is_full() {
        let granularity = Granularity { cards_per_region: 1024, most_cards: 300 };
        let (mut set, mut expected) = (CardSet::default(), BTreeSet::new());
        let (mut random, mut coarsenings) = (fastrand::Rng::with_seed(7), 0);
        for _ in 0..1500 {
            let number = random.usize(5 * 1024..8 * 1024);
            expected.insert(number);
            if set.insert(Card::numbered(number), granularity) {
                coarsenings += 1;
                expected.extend(number & !1023..=number | 1023);
            }
            let mut cards: Vec<_> = set.cards(granularity).into_iter().map(Card::number).collect();
            cards.sort_unstable();
            assert!(cards.iter().eq(&expected));
            assert_eq!(set.len(), expected.len());
        }
        assert_eq!(coarsenings, 3);
    }
}
