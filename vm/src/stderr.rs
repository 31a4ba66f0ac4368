//! Messages on standard error.

/// Writes a line on standard error. Unlike `eprintln!`, it does not panic if the stream is closed or full.
#[macro_export]
macro_rules! say {
    ($($format:tt)*) => {{
        use ::std::io::Write as _;
        let _nowhere_else_to_say_it = ::std::writeln!(::std::io::stderr(), $($format)*);
    }};
}
