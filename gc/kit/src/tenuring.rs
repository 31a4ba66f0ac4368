//! Ages, and the age at which objects are promoted.

use molt_gc_api::Header;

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

/// The age at which to promote, so that the survivors that stay young come to about `target` bytes.
pub fn tenuring_threshold(survivors: &AgeTable, target: usize) -> usize {
    let mut total = 0;
    let first_excess = survivors.iter().position(|bytes| {
        total += bytes;
        total > target
    });
    first_excess.map_or(MAX_AGE, |age| MAX_AGE.min(age + 1))
}
