//! Parallel is a generational collector for throughput: it stops the world and works on all cores.
//!
//! The heap and its barrier are the kit's [`generational`](molt_gc_kit::generational) ones. Workers
//! steal from one another, copy into buffers of their own, and race to forward each object. The
//! generations size themselves towards a pause goal, a throughput goal and a small footprint, in that
//! order.

mod adaptive;
mod copier;
mod options;
mod policy;

use std::sync::Arc;

use molt_gc_api::{ClassTable, Collector, CollectorFactory, ConfigError, Delegate, HeapConfig, Options};
use molt_gc_kit::Gang;
use molt_gc_kit::generational::{Generational, Sizing};

/// `--gc parallel`.
pub const FACTORY: CollectorFactory = CollectorFactory {
    name: "parallel",
    summary: "generational, on all cores: sizes itself for throughput",
    spellings: &["-XX:+UseParallelGC"],
    options: options::ALL,
    create,
};

fn create(
    config: &HeapConfig,
    options: &Options,
    classes: ClassTable,
    delegate: Arc<dyn Delegate>,
) -> Result<Box<dyn Collector>, ConfigError> {
    let sizing = Sizing::new(config, options)?;
    let (policy, gang) = (policy::Parallel::new(sizing, options), Gang::for_pauses(config));
    Ok(Box::new(Generational::new(config, sizing, policy, gang, classes, delegate)?))
}
