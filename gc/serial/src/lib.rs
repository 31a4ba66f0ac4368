//! Serial is a generational collector that stops the world and works on one thread.
//!
//! The heap and its barrier are the kit's [`generational`](molt_gc_kit::generational) ones. With
//! nobody to race, Serial copies by bumping two pointers and forwards with a plain store. Its spaces
//! keep fixed proportions, and it promotes sooner when the survivor space gets crowded.

mod copier;
mod policy;

use std::sync::Arc;

use molt_gc_api::{ClassTable, Collector, CollectorFactory, ConfigError, Delegate, HeapConfig, Options};
use molt_gc_kit::Gang;
use molt_gc_kit::generational::{Generational, Sizing, options};

use policy::Serial;

/// `--gc serial`.
pub const FACTORY: CollectorFactory = CollectorFactory {
    name: "serial",
    summary: "generational, on one thread: copies the young objects and compacts the old",
    spellings: &["-XX:+UseSerialGC"],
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
    let (policy, gang) = (Serial::new(sizing, options), Gang::new("Serial", 1));
    Ok(Box::new(Generational::new(config, sizing, policy, gang, classes, delegate)?))
}
