//! The VM's `-XX` flags with their final values, as scripts and management tools read them.

use std::fmt::{self, Display, Write};

/// Lists the flags by name. It is called only when someone asks, so start-up does not pay for them.
pub type FlagSource = Box<dyn Fn() -> Vec<Flag> + Send + Sync>;

#[derive(Clone, Debug, PartialEq)]
pub struct Flag {
    pub name: &'static str,
    pub value: FlagValue,
    pub origin: Origin,
}

#[derive(Clone, Debug, PartialEq)]
pub enum FlagValue {
    Switch(bool),
    Number(i64),
    Bytes(usize),
    Percent(f64),
    Text(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    #[default]
    Default,
    /// Worked out from the machine, or from other flags.
    Ergonomic,
    CommandLine,
    Environment,
}

impl Display for FlagValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Switch(on) => on.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Bytes(bytes) => bytes.fmt(f),
            Self::Percent(percent) => f.pad(&format!("{percent:.6}")),
            Self::Text(text) => text.replace('\n', " ").fmt(f),
        }
    }
}

/// As it would be written on a command line.
impl Display for Flag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.value {
            FlagValue::Switch(on) => write!(f, "-XX:{}{}", if *on { '+' } else { '-' }, self.name),
            value => write!(f, "-XX:{}={value}", self.name),
        }
    }
}

/// The text of `-XX:+PrintFlagsFinal`, in HotSpot's columns, which scripts cut.
pub fn table_of(flags: &[Flag]) -> String {
    let mut text = String::from("[Global flags]\n");
    for Flag { name, value, origin } in flags {
        let kind = match value {
            FlagValue::Switch(_) => "bool",
            FlagValue::Number(_) => "intx",
            FlagValue::Bytes(_) => "size_t",
            FlagValue::Percent(_) => "double",
            FlagValue::Text(_) => "ccstr",
        };
        let origin = match origin {
            Origin::Default => "default",
            Origin::Ergonomic => "ergonomic",
            Origin::CommandLine => "command line",
            Origin::Environment => "environment",
        };
        let _ = writeln!(text, "{kind:>9} {name:<40} = {value:<41} {{product}} {{{origin}}}");
    }
    text
}
