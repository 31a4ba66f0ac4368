//! Remembered sets: for a region that may be evacuated, the cards elsewhere that may refer into it.
//!
//! A set keeps one container for each source region, which coarsens as it fills:
//!
//! ```text
//! inline (a few cards) -> sorted array -> bitmap -> full (every card of the source)
//! ```

use hashbrown::HashMap;

use super::Card;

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
        let offset = card.0 & (granularity.cards_per_region - 1);
        let container =
            self.containers.entry(card.0 - offset).or_insert(Container::Inline(0, [0; INLINE_CARDS]));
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

    /// How many cards it holds.
    pub fn count(&self) -> usize {
        self.len
    }

    /// Lists one of so many `shares` of the cards. Those of a source region come together.
    pub fn cards(&self, granularity: Granularity, share: usize, shares: usize) -> Vec<Card> {
        let mut cards = Vec::with_capacity(self.len / shares);
        for (&first, container) in self.containers.iter().skip(share).step_by(shares) {
            container.each(granularity, |offset| cards.push(Card(first + offset)));
        }
        cards
    }
}
