//! What Molt's commands share: `java`'s command line, the collectors that it can choose, the flags that
//! result, and the homes that `--make-home` makes.

pub mod cli;
pub mod collectors;
pub mod flags;
pub mod home;
