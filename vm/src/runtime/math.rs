//! The elementary functions of `java.lang.Math`.
//!
//! Their bytecode calls `StrictMath`. The C library is several times faster and at least as exact, so these
//! stand in for it, in the interpreter too: a result never changes because its caller was compiled.

use molt_classfile::{Kind, Utf8};

use super::native::{Arguments, NativeFn};
use crate::thread::Thread;

macro_rules! functions {
    ($($name:ident($($x:ident),*) $body:block)*) => {
        $(pub extern "C" fn $name($($x: f64),*) -> f64 $body)*

        /// What replaces a method of the boot loader's, if anything does.
        pub(crate) fn replacement(class: &Utf8, method: &Utf8) -> Option<NativeFn> {
            if class != "java/lang/Math" {
                return None;
            }
            $(if method == stringify!($name) {
                return Some(|t, mut arguments| {
                    $(let $x = double(t, &mut arguments);)*
                    Ok($name($($x),*).into())
                });
            })*
            None
        }
    };
}

functions! {
    sin(x) { x.sin() }
    cos(x) { x.cos() }
    tan(x) { x.tan() }
    exp(x) { x.exp() }
    log(x) { x.ln() }
    sqrt(x) { x.sqrt() }
    pow(x, y) {
        match y {
            2.0 => x * x,
            // C makes these 1.
            _ if x.abs() == 1.0 && !y.is_finite() => f64::NAN,
            _ => x.powf(y),
        }
    }
}

fn double(t: &Thread, arguments: &mut Arguments) -> f64 {
    // SAFETY: a double is not a reference.
    f64::from_bits(unsafe { arguments.take(t, Kind::Double) }.to_bits(t))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pow_has_the_special_cases_of_java() {
        assert!([pow(1.0, f64::NAN), pow(-1.0, f64::INFINITY), pow(-8.0, 0.5)].iter().all(|it| it.is_nan()));
        assert_eq!([pow(f64::NAN, 0.0), pow(-2.0, 3.0), pow(10.0, 15.0)], [1.0, -8.0, 1e15]);
    }
}
