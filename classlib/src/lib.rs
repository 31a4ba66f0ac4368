//! Binds Molt to OpenJDK 25's class library.
