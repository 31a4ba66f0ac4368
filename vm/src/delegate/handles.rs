//! What a collector holds by number. A number that was ended, or never given out, reaches nothing.

use std::sync::Arc;

use parking_lot::RwLock;

/// Only a few are open at once.
pub(super) struct Open<T>(RwLock<Vec<Arc<T>>>);

impl<T> Default for Open<T> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<T> Open<T> {
    /// The number is the value's address, for callers that vouch for it.
    pub fn begin(&self, value: T) -> u64 {
        let value = Arc::new(value);
        self.0.write().push(value.clone());
        Arc::as_ptr(&value) as u64
    }

    pub fn get(&self, number: u64) -> Arc<T> {
        let found = self.0.read().iter().find(|value| Arc::as_ptr(value) as u64 == number).cloned();
        found.expect("the collector used a trace or a walk of roots that is not open")
    }

    pub fn end(&self, number: u64) -> T {
        let value = self.get(number);
        self.0.write().retain(|other| !Arc::ptr_eq(other, &value));
        Arc::into_inner(value).expect("the collector ended a trace or a walk of roots that a worker is in")
    }
}
