//! Binds Molt to OpenJDK 25's class library.

pub mod image;
pub mod jdk;
pub mod launch_options;
pub mod libjvm;
