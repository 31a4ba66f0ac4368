//! Tests on class files that are assembled here, so they need no JDK.

mod assembler;
mod flow;
mod format;
mod messages;
mod mutation;
mod subroutines;
mod verifier;
