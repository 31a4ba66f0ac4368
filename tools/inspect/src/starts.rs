//! The addresses at which objects start, numbered in order.

use hashbrown::HashMap;

/// Regions may lie far apart, so the bits are kept in chunks that each cover this much.
const CHUNK: u64 = 2 << 20;
/// What a word of bits covers.
const SPAN: u64 = 64 * 8;

#[derive(Clone, Copy, Default)]
struct Span {
    bits: u64,
    /// How many objects start before it.
    rank: usize,
}

pub struct Starts {
    chunks: HashMap<u64, Vec<Span>>,
    /// Ascending.
    pub addresses: Vec<u64>,
}

fn place(address: u64) -> (u64, usize, u64) {
    (address / CHUNK, (address % CHUNK / SPAN) as usize, 1 << (address % SPAN / 8))
}

impl Starts {
    pub fn gather(each_address: impl FnOnce(&mut dyn FnMut(u64))) -> Self {
        let (mut chunks, mut addresses) = (HashMap::new(), Vec::new());
        each_address(&mut |address| {
            let (chunk, span, bit) = place(address);
            chunks.entry(chunk).or_insert_with(|| vec![Span::default(); (CHUNK / SPAN) as usize])[span]
                .bits |= bit;
        });
        let mut in_order: Vec<_> = chunks.iter_mut().collect();
        in_order.sort_by_key(|&(&chunk, _)| chunk);
        for (chunk, spans) in in_order {
            for (index, span) in spans.iter_mut().enumerate() {
                let (first, mut bits) = (chunk * CHUNK + index as u64 * SPAN, span.bits);
                span.rank = addresses.len();
                while bits != 0 {
                    addresses.push(first + 8 * u64::from(bits.trailing_zeros()));
                    bits &= bits - 1;
                }
            }
        }
        Self { chunks, addresses }
    }

    /// The place of `address` in [`Self::addresses`].
    #[inline]
    pub fn number(&self, address: u64) -> Option<usize> {
        let (chunk, span, bit) = place(address);
        let Span { bits, rank } = self.chunks.get(&chunk)?[span];
        (bits & bit != 0 && address.is_multiple_of(8))
            .then(|| rank + (bits & (bit - 1)).count_ones() as usize)
    }
}
