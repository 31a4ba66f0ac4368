//! A collector on a mock VM.

use std::collections::HashMap;
use std::sync::Arc;

use molt_gc_api::fast_path::{Program, Shapes};
use molt_gc_api::{Cause, Collector, CollectorFactory, ConfigError, FastPaths, HeapConfig, Options};

use crate::delegate::MockDelegate;
use crate::thread::Route;
use crate::{Bare, MockThread};

/// How to create the collector.
#[derive(Clone, Copy, Debug)]
pub struct Setup<'a> {
    /// The collector.
    pub factory: &'a CollectorFactory,
    /// Its heap.
    pub config: HeapConfig,
    /// Its options, as keys and values.
    pub options: &'a [(&'a str, &'a str)],
    /// How many threads can attach.
    pub threads: usize,
}

impl<'a> Setup<'a> {
    /// One thread and default options, in a verified heap of at most `max_bytes`.
    pub fn new(factory: &'a CollectorFactory, max_bytes: usize) -> Self {
        let config = HeapConfig { max_bytes: Some(max_bytes), verify: true, ..HeapConfig::default() };
        Self { factory, config, options: &[], threads: 1 }
    }
}

/// What a collector reported about one cycle.
#[derive(Clone, Debug)]
pub struct CycleRecord {
    /// The cycle's name.
    pub name: String,
    /// Why it ran.
    pub cause: Cause,
    /// The names of its pauses, but for a `False Start`: the mock provokes one now and then.
    pub pauses: Vec<String>,
    /// Its counters.
    pub counters: HashMap<String, u64>,
    /// The work items of its phases, in the order reported: the phase, the item, and each worker's count.
    pub items: Vec<(String, String, Vec<u64>)>,
}

/// The sum of a counter over `cycles`.
pub fn total(cycles: &[CycleRecord], counter: &str) -> u64 {
    cycles.iter().filter_map(|cycle| cycle.counters.get(counter)).sum()
}

/// A collector, with a delegate that stands in for the VM.
pub struct MockVm {
    pub(crate) bare: Arc<Bare>,
    pub(crate) delegate: Arc<MockDelegate>,
    pub(crate) fast_paths: FastPaths,
    pub(crate) initialising_path: Option<Program>,
    pub(crate) shapes: Shapes,
    /// They take turns.
    pub(crate) routes: &'static [Route],
}

impl MockVm {
    /// Creates and starts the collector.
    ///
    /// # Errors
    /// If the collector refuses the setup, or publishes a malformed fast path.
    pub fn new(setup: &Setup<'_>) -> Result<Self, ConfigError> {
        let mut options = Options::new(setup.factory.options);
        setup.options.iter().try_for_each(|(name, value)| options.set(name, value))?;
        let delegate = Arc::new(MockDelegate::new(setup.threads));
        let collector =
            (setup.factory.create)(&setup.config, &options, delegate.classes.table, delegate.clone())?;
        delegate.classes.lay_out(collector.encoding(), &delegate.realms);
        let fast_paths = collector.fast_paths();
        fast_paths.validate().map_err(|fault| ConfigError(fault.to_string()))?;
        let initialising_path = collector.initialising_path();
        let checked = initialising_path.iter().try_for_each(|path| path.validate("initialise", 3));
        checked.map_err(|fault| ConfigError(fault.to_string()))?;
        let shapes = fast_paths.shapes(collector.encoding());
        let bare = Arc::new(Bare(collector));
        *delegate.collector.write() = Some(Arc::clone(&bare));
        bare.0.start();
        Ok(Self { bare, delegate, fast_paths, initialising_path, shapes, routes: Route::ALL })
    }

    /// The collector.
    pub fn collector(&self) -> &dyn Collector {
        &*self.bare.0
    }

    /// Attaches the calling thread as the mock thread with this number.
    pub fn attach(&self, number: usize) -> MockThread<'_> {
        MockThread::attach(self, number)
    }

    /// The cycles so far.
    pub fn cycles(&self) -> Vec<CycleRecord> {
        self.delegate.cycles.lock().values().cloned().collect()
    }
}

impl Drop for MockVm {
    fn drop(&mut self) {
        self.delegate.breakpoints.want(None);
        self.collector().shut_down();
        self.delegate.collector.write().take();
    }
}
