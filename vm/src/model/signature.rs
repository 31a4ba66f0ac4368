//! A method's name and descriptor as one key, hashed once.

use std::hash::{BuildHasher, Hash};
use std::sync::LazyLock;

use hashbrown::DefaultHashBuilder;
use molt_classfile::Utf8;

/// A hash that is the same throughout the process, and so can be kept.
#[inline]
pub(crate) fn hash_of(value: impl Hash) -> u64 {
    static HASHER: LazyLock<DefaultHashBuilder> = LazyLock::new(DefaultHashBuilder::default);
    HASHER.hash_one(value)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Signature<'a> {
    /// First, so that it is compared first.
    pub(super) hash: u64,
    pub(super) name: &'a Utf8,
    pub(super) descriptor: &'a Utf8,
}

impl<'a> Signature<'a> {
    pub fn new(name: &'a Utf8, descriptor: &'a Utf8) -> Self {
        Self { hash: hash_of((name, descriptor)), name, descriptor }
    }
}
