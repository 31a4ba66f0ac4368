//! Waiting for the right to collect, without holding up a thread that is stopping the world.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use molt_gc_api::{Delegate, Mutator};
use parking_lot::{Condvar, Mutex, MutexGuard};

/// Takes a lock whose holder may stop the world. This is a safepoint.
pub fn lock_safely<'a, T>(
    lock: &'a Mutex<T>,
    delegate: &dyn Delegate,
    mutator: &Mutator,
) -> MutexGuard<'a, T> {
    let mut guard = lock.try_lock();
    loop {
        match guard {
            Some(guard) => return guard,
            None => delegate.block(mutator, &mut || guard = Some(lock.lock())),
        }
    }
}

/// Pinning for a collector that moves everything: a collection waits for the pins that exist, and
/// meanwhile new ones are refused, so that the VM copies instead. No allocation fails because of
/// another thread's pin, and no stream of pins can put a collection off for ever.
#[derive(Debug)]
pub struct PinGate {
    /// The thread word that counts each thread's own pins.
    word: u8,
    pins: AtomicUsize,
    closed: AtomicBool,
    waiting: Mutex<()>,
    unpinned: Condvar,
}

impl PinGate {
    /// An open gate that uses the given thread word.
    pub fn new(word: u8) -> Self {
        Self { word, pins: 0.into(), closed: false.into(), waiting: Mutex::new(()), unpinned: Condvar::new() }
    }

    /// Pins the whole heap, unless a collection is waiting.
    pub fn pin(&self, mutator: &Mutator) -> bool {
        mutator.set_word(self.word, mutator.word(self.word) + 1);
        self.pins.fetch_add(1, SeqCst);
        let closed = self.closed.load(SeqCst);
        if closed {
            self.unpin(mutator);
        }
        !closed
    }

    /// Ends a pin.
    pub fn unpin(&self, mutator: &Mutator) {
        mutator.set_word(self.word, mutator.word(self.word) - 1);
        if self.pins.fetch_sub(1, SeqCst) == 1 && self.closed.load(SeqCst) {
            let _waiting = self.waiting.lock();
            self.unpinned.notify_one();
        }
    }

    /// Whether this thread holds a pin, and so would wait for itself if it collected.
    pub fn is_held_by(&self, mutator: &Mutator) -> bool {
        mutator.word(self.word) != 0
    }

    /// Runs `collect` with nothing pinned. One thread at a time may call this, and it is a safepoint.
    pub fn without_pins<R>(
        &self,
        delegate: &dyn Delegate,
        mutator: &Mutator,
        collect: impl FnOnce() -> R,
    ) -> R {
        self.closed.store(true, SeqCst);
        if self.pins.load(SeqCst) != 0 {
            delegate.block(mutator, &mut || {
                self.unpinned.wait_while(&mut self.waiting.lock(), |()| self.pins.load(SeqCst) != 0);
            });
        }
        let result = collect();
        self.closed.store(false, SeqCst);
        result
    }
}
