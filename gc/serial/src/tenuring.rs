//! Ages, and the age at which objects are promoted.

use molt_gc_api::{Header, Options};

use crate::options::{MAX_TENURING, TARGET_SURVIVOR};

/// An age is the low four of the collector's header bits.
pub const MAX_AGE: usize = 15;

/// How many young collections the object has survived.
#[inline(always)]
pub fn age(header: Header) -> usize {
    (header.0 >> Header::COLLECTOR_SHIFT) as usize & MAX_AGE
}

/// The header one collection later, for an age below the maximum.
#[inline(always)]
pub fn older(header: Header) -> Header {
    Header(header.0 + (1 << Header::COLLECTOR_SHIFT))
}

/// The bytes copied to the survivor space, by the age that they had before.
pub type AgeTable = [usize; MAX_AGE + 1];

#[derive(Debug)]
pub struct Tenuring {
    /// Objects of this age are promoted.
    pub threshold: usize,
    max_threshold: usize,
    target_percent: usize,
}

impl Tenuring {
    pub fn new(options: &Options) -> Self {
        let max_threshold = options.get(&MAX_TENURING) as usize;
        Self {
            threshold: max_threshold,
            max_threshold,
            target_percent: options.get(&TARGET_SURVIVOR) as usize,
        }
    }

    /// Lowers the threshold until the survivors that it would keep young fit their target.
    pub fn adapt(&mut self, survivors: &AgeTable, survivor_capacity: usize) {
        let target = survivor_capacity / 100 * self.target_percent;
        let mut total = 0;
        let first_excess = survivors.iter().position(|bytes| {
            total += bytes;
            total > target
        });
        self.threshold = first_excess.map_or(MAX_AGE, |age| age + 1).min(self.max_threshold);
    }
}
