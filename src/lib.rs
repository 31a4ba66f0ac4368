//! What Molt's commands share: `java`'s command line, and the collectors that it can choose.

pub mod cli;
pub mod collectors;
