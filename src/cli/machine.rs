//! The flags that size the heap and its workers by the machine, or by one that they describe.

use molt_gc_api::HeapConfig;
use molt_gc_kit::{Gang, HeapLimits};

/// A heap of this size is not too much for any machine that has twice as much. It is HotSpot's figure.
const MODEST_HEAP: usize = 130_862_280;
pub(super) const SMALLEST_HEAP: usize = 2 << 20;

/// `-XX:MaxRAM` and the percentages of it.
#[derive(Clone, Copy, Debug, Default)]
pub struct MemoryShares {
    pub memory: Option<usize>,
    pub max: Option<f64>,
    /// Takes the place of `max` where memory is small.
    pub min: Option<f64>,
    pub initial: Option<f64>,
}

impl MemoryShares {
    pub const DEFAULT_MAX: f64 = 25.0;
    pub const DEFAULT_MIN: f64 = 50.0;
    pub const DEFAULT_INITIAL: f64 = 100.0 / 64.0;

    pub fn memory(&self) -> usize {
        self.memory.unwrap_or_else(molt_host::memory)
    }

    /// Fills in the sizes that `-Xmx` and `-Xms` left open, if these flags bear on them.
    pub(super) fn size(&self, heap: &mut HeapConfig) {
        let sets_initial = self.memory.is_some() || self.initial.is_some();
        if !sets_initial && self.max.or(self.min).is_none() {
            return;
        }
        let memory = self.memory() as f64;
        let share = |percent: Option<f64>, default| (memory * percent.unwrap_or(default) / 100.0) as usize;
        let wanted = match share(self.min, Self::DEFAULT_MIN) {
            small @ ..MODEST_HEAP => small,
            _ => share(self.max, Self::DEFAULT_MAX).max(MODEST_HEAP),
        };
        let fitting = HeapLimits::fitting(wanted);
        let max =
            *heap.max_bytes.get_or_insert(fitting.max(heap.initial_bytes.unwrap_or(0)).max(SMALLEST_HEAP));
        if sets_initial {
            heap.initial_bytes.get_or_insert(share(self.initial, Self::DEFAULT_INITIAL).min(max));
        }
    }
}

/// A collector counts the processors for itself, so it is told how many workers another count gives.
pub(super) fn size_workers(heap: &mut HeapConfig, processors: Option<usize>) {
    heap.workers = heap.workers.or(processors.map(|count| Gang::size_for(count) as u32));
}
