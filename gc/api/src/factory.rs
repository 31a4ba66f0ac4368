//! How a collector introduces itself to the launcher, declares its options, and is created.

use std::fmt;
use std::sync::Arc;

use crate::{ClassTable, Collector, Delegate, List, Text};

/// A collector that can be chosen by name.
#[derive(Clone, Copy, Debug)]
pub struct CollectorFactory {
    /// The name that `--gc` takes.
    pub name: &'static str,
    /// One line for `--list-gcs`.
    pub summary: &'static str,
    /// Other JVMs' flags that choose it, such as `-XX:+UseSerialGC`.
    pub spellings: &'static [&'static str],
    /// The options that `--gc-opt` takes.
    pub options: &'static [OptionSpec],
    /// Reserves the heap. The collector makes no call to the delegate before [`Collector::start`].
    #[expect(clippy::type_complexity, reason = "the signature is the documentation")]
    pub create:
        fn(&HeapConfig, &Options, ClassTable, Arc<dyn Delegate>) -> Result<Box<dyn Collector>, ConfigError>,
}

/// The settings that every collector takes. `None` leaves the choice to the collector.
#[derive(Clone, Copy, Debug, Default)]
pub struct HeapConfig {
    /// `-Xmx`, in bytes.
    pub max_bytes: Option<usize>,
    /// `-Xms`, in bytes.
    pub initial_bytes: Option<usize>,
    /// `-Xmn`, in bytes.
    pub young_bytes: Option<usize>,
    /// How many threads may share a pause.
    pub workers: Option<u32>,
    /// Use 64-bit slots even where 32 would do: `-XX:-UseCompressedOops`.
    pub wide_slots: bool,
    /// Call [`Delegate::verify`] around every phase: `--gc-verify`.
    pub verify: bool,
}

/// A setting that cannot be honoured, as one line for the user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigError(pub String);

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for ConfigError {}

/// The values that an option takes.
#[repr(C, u8)]
#[derive(Clone, Copy, Debug)]
pub enum OptionKind {
    /// `true` or `false`, read as 1 or 0.
    Flag,
    /// A whole number from the first bound to the second.
    Integer(u64, u64),
    /// A number of bytes, as [`parse_size`] reads it.
    Size,
    /// A time from `1us` to `1000s`, such as `500us` or `2.5ms`, read as nanoseconds. Without a unit
    /// it is in milliseconds.
    Duration,
    /// One of these names, read as its place in the list. [`choice!`](crate::choice) makes it.
    Choice(List<'static, Text<'static>>),
}

/// The [`OptionKind`] that takes one of these names.
#[macro_export]
macro_rules! choice {
    ($($name:literal),+) => {
        $crate::OptionKind::Choice($crate::List::new(const { &[$($crate::Text::new($name)),+] }))
    };
}

/// An option that a collector declares.
#[derive(Clone, Copy, Debug)]
pub struct OptionSpec {
    /// The key that `--gc-opt` takes.
    pub name: &'static str,
    /// What values it takes.
    pub kind: OptionKind,
    /// Its value if it is not given, as a user would write it.
    pub default: &'static str,
    /// One line for `--list-gcs`.
    pub help: &'static str,
    /// Other JVMs' flags for it, without a value or sign, such as `-XX:NewRatio`.
    pub spellings: &'static [&'static str],
}

impl OptionSpec {
    pub(crate) fn parse(&self, text: &str) -> Result<u64, ConfigError> {
        let (value, expected) = match self.kind {
            OptionKind::Flag => (text.parse::<bool>().ok().map(u64::from), "true or false".to_owned()),
            OptionKind::Integer(min, max) => (
                text.parse().ok().filter(|value| (min..=max).contains(value)),
                format!("a whole number from {min} to {max}"),
            ),
            OptionKind::Duration => {
                (parse_duration(text), "a time from 1us to 1000s, such as 2ms".to_owned())
            }
            OptionKind::Choice(names) => {
                let names: Vec<_> = names.iter().map(|name| name.as_str()).collect();
                let place = names.iter().position(|&name| name == text);
                (place.map(|place| place as u64), format!("one of {}", names.join(", ")))
            }
            OptionKind::Size => {
                (parse_size(text).map(|bytes| bytes as u64), "a size such as 512k or 4m".to_owned())
            }
        };
        value.ok_or_else(|| {
            ConfigError(format!("collector option {} takes {expected}, not '{text}'", self.name))
        })
    }
}

/// Checked values for one collector's options.
#[derive(Clone, Debug)]
pub struct Options {
    pub(crate) specs: &'static [OptionSpec],
    pub(crate) values: Vec<u64>,
}

impl Options {
    /// Every option at its default.
    ///
    /// # Panics
    /// If a declared default is not a valid value.
    pub fn new(specs: &'static [OptionSpec]) -> Self {
        let values = specs.iter().map(|spec| spec.parse(spec.default).expect("a valid default")).collect();
        Self { specs, values }
    }

    /// Applies `--gc-opt name=text`.
    ///
    /// # Errors
    /// If there is no such option, or the value does not suit it.
    pub fn set(&mut self, name: &str, text: &str) -> Result<(), ConfigError> {
        let index = self.index_of(name).ok_or_else(|| {
            ConfigError(format!("this collector has no option '{name}'; --list-gcs shows the ones it has"))
        })?;
        self.values[index] = self.specs[index].parse(text)?;
        Ok(())
    }

    /// Applies a flag such as `-XX:NewRatio=3` or `-XX:+AlwaysPreTouch`. Returns whether it is the
    /// spelling of one of these options.
    ///
    /// # Errors
    /// If it is, but the value does not suit it.
    pub fn set_spelled(&mut self, flag: &str) -> Result<bool, ConfigError> {
        let (key, text) = match flag.split_once('=') {
            Some((key, text)) => (key.to_owned(), text),
            None if flag.contains(":+") => (flag.replacen(":+", ":", 1), "true"),
            None if flag.contains(":-") => (flag.replacen(":-", ":", 1), "false"),
            None => (flag.to_owned(), ""),
        };
        match self.specs.iter().find(|spec| spec.spellings.contains(&key.as_str())) {
            Some(spec) => self.set(spec.name, text).map(|()| true),
            None => Ok(false),
        }
    }

    /// The value of an option.
    ///
    /// # Panics
    /// If the collector did not declare it.
    pub fn get(&self, option: &OptionSpec) -> u64 {
        self.values[self.index_of(option.name).expect("a declared option")]
    }

    /// The value of an option that the collector may not have declared.
    pub fn find(&self, option: &OptionSpec) -> Option<u64> {
        self.index_of(option.name).map(|index| self.values[index])
    }

    fn index_of(&self, name: &str) -> Option<usize> {
        self.specs.iter().position(|spec| spec.name == name)
    }
}

fn parse_duration(text: &str) -> Option<u64> {
    let mut units = [("us", 1e3), ("ms", 1e6), ("s", 1e9), ("", 1e6)].into_iter();
    let (number, unit) = units.find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, unit)))?;
    let nanos = number.parse::<f64>().ok()? * unit;
    (1e3..=1e12).contains(&nanos).then_some(nanos.round() as u64)
}

/// Reads a number of bytes as `java` does: digits, then perhaps `k`, `m`, `g` or `t` in either case.
pub fn parse_size(text: &str) -> Option<usize> {
    let unit = text.chars().last().and_then(|last| "kmgt".find(last.to_ascii_lowercase()));
    let digits = if unit.is_some() { &text[..text.len() - 1] } else { text };
    digits.parse::<usize>().ok()?.checked_mul(unit.map_or(1, |index| 1024 << (10 * index)))
}
