//! Turns plain Rust functions into native methods.
//!
//! A native takes the thread, then the Java arguments in order, the receiver first. It may leave out
//! trailing ones. Its types are compared with the method's descriptor when it is bound, which is what
//! makes reading the frame safe.

use molt_classfile::{Kind, Utf8};
use molt_vm::heap::Mirrored;
use molt_vm::runtime::native::{Arguments, NativeFn};
use molt_vm::runtime::{JavaString, load, new_string, throw_null_pointer};
use molt_vm::{ClassRef, Local, MethodRef, Result, Thread, Value};

/// Declares a module's `NATIVES`. A descriptor after the name picks one of several overloads, and the
/// name `"*"` stands for every native of the class that no earlier line covers.
///
/// ```text
/// natives! {
///     "java/lang/Object" {
///         "notify" | "notifyAll" => notify,
///         "wait0" "(J)V" => wait,
///     }
/// }
/// ```
macro_rules! natives {
    ($($class:literal { $($($name:literal)|+ $($descriptor:literal)? => $function:expr),* $(,)? })*) => {
        pub(crate) const NATIVES: &[$crate::natives::binding::ClassNatives] = {
            use $crate::natives::binding::{Binding, ClassNatives, Native};
            &[$(ClassNatives {
                class: $class,
                bindings: &[$(Binding::new(
                    &[$($name),+],
                    concat!($($descriptor)?),
                    &$function,
                    |t, arguments| Native::call($function, t, arguments),
                )),*],
            }),*]
        };
    };
}

pub(crate) struct ClassNatives {
    pub class: &'static str,
    pub bindings: &'static [Binding],
}

pub(crate) struct Binding {
    names: &'static [&'static str],
    /// Empty if the name is enough.
    descriptor: &'static str,
    parameters: &'static [Kind],
    result: Option<Kind>,
    function: NativeFn,
}

impl Binding {
    pub const fn new<F: Native<P>, P>(
        names: &'static [&'static str],
        descriptor: &'static str,
        _: &F,
        function: NativeFn,
    ) -> Self {
        Self { names, descriptor, parameters: F::PARAMETERS, result: F::RESULT, function }
    }

    pub fn names(&self, name: &Utf8, descriptor: &Utf8) -> bool {
        self.names.iter().any(|&own| own == "*" || name == own)
            && (self.descriptor.is_empty() || descriptor == self.descriptor)
    }

    /// Whether the function takes these arguments, or the first of them, and gives this result.
    pub fn fits(&self, mut arguments: impl Iterator<Item = Kind>, result: Kind) -> bool {
        let mut taken = self.parameters.iter().filter(|&&kind| kind != Kind::Void);
        taken.all(|&kind| arguments.next() == Some(kind)) && self.result.is_none_or(|kind| kind == result)
    }

    /// The implementation of `method`, if this binding names it.
    ///
    /// # Panics
    /// If the Rust function's types are not the method's.
    pub fn function_for(&self, method: MethodRef) -> Option<NativeFn> {
        self.names(method.name(), method.descriptor()).then(|| {
            let fits = self.fits(method.argument_kinds(), method.result);
            assert!(fits, "{method} is bound to a function from {:?} to {:?}", self.parameters, self.result);
            self.function
        })
    }
}

/// A function whose parameter types are the tuple `P`.
pub(crate) trait Native<P> {
    const PARAMETERS: &'static [Kind];
    const RESULT: Option<Kind>;

    fn call(self, t: &mut Thread, arguments: Arguments) -> Result<Value>;
}

macro_rules! native_of_each_arity {
    () => { native_of_each_arity!(@one); };
    ($first:ident $($rest:ident)*) => {
        native_of_each_arity!(@one $first $($rest)*);
        native_of_each_arity!($($rest)*);
    };
    (@one $($P:ident)*) => {
        impl<F, R: Output, $($P: Parameter),*> Native<($($P,)*)> for F
        where
            F: FnOnce(&mut Thread, $($P),*) -> R,
        {
            const PARAMETERS: &'static [Kind] = &[$($P::KIND),*];
            const RESULT: Option<Kind> = R::KIND;

            #[inline(always)]
            #[allow(non_snake_case, unused_mut, unused_variables, reason = "one body serves every arity")]
            fn call(self, t: &mut Thread, mut arguments: Arguments) -> Result<Value> {
                $(let $P = $P::take(t, &mut arguments)?;)*
                self(t, $($P),*).into_value(t)
            }
        }
    };
}

native_of_each_arity!(P0 P1 P2 P3 P4 P5 P6 P7 P8 P9 P10 P11);

/// A type that a native can take. The reference types throw `NullPointerException` for null, unless
/// they are in an `Option`.
pub(crate) trait Parameter: Sized {
    /// `Void` if it takes no argument.
    const KIND: Kind;

    fn take(t: &mut Thread, arguments: &mut Arguments) -> Result<Self>;
}

/// A type that a native can return, bare or in a `Result`.
pub(crate) trait Output {
    /// `None` if the function decides.
    const KIND: Option<Kind>;

    fn into_value(self, t: &mut Thread) -> Result<Value>;
}

/// A reference argument that the native does not look at, such as the receiver of an `Unsafe` method.
pub(crate) struct Unused;

#[inline(always)]
fn next(t: &Thread, arguments: &mut Arguments, kind: Kind) -> Value {
    // SAFETY: `Binding::function_for` checked each parameter's kind against the descriptor.
    unsafe { arguments.take(t, kind) }
}

macro_rules! plain_types {
    ($($type:ty: $kind:ident, $pattern:pat => $value:expr;)*) => {$(
        impl Parameter for $type {
            const KIND: Kind = Kind::$kind;

            #[inline(always)]
            fn take(t: &mut Thread, arguments: &mut Arguments) -> Result<Self> {
                let $pattern = next(t, arguments, Kind::$kind) else { unreachable!() };
                Ok($value)
            }
        }

        impl Output for $type {
            const KIND: Option<Kind> = Some(Kind::$kind);

            #[inline(always)]
            fn into_value(self, _: &mut Thread) -> Result<Value> {
                Ok(self.into())
            }
        }
    )*};
}

plain_types! {
    bool: Boolean, Value::Int(value) => value as u8 != 0;
    i8: Byte, Value::Int(value) => value as i8;
    u16: Char, Value::Int(value) => value as u16;
    i16: Short, Value::Int(value) => value as i16;
    i32: Int, Value::Int(value) => value;
    i64: Long, Value::Long(value) => value;
    f32: Float, Value::Float(value) => value;
    f64: Double, Value::Double(value) => value;
}

/// A Rust view of a Java reference that is not null.
pub(crate) trait FromReference: Sized {
    fn from_reference(t: &Thread, reference: Local) -> Self;
}

impl FromReference for Local {
    #[inline(always)]
    fn from_reference(_: &Thread, reference: Local) -> Self {
        reference
    }
}

/// A `java.lang.Class`. The mirror in the native's frame keeps the class loaded.
impl FromReference for ClassRef {
    #[inline(always)]
    fn from_reference(t: &Thread, mirror: Local) -> Self {
        load::class_of_mirror(mirror.get(t))
    }
}

impl FromReference for String {
    fn from_reference(t: &Thread, string: Local) -> Self {
        string.get(t).to_rust_string()
    }
}

impl<T: FromReference> Parameter for Option<T> {
    const KIND: Kind = Kind::Reference;

    #[inline(always)]
    fn take(t: &mut Thread, arguments: &mut Arguments) -> Result<Self> {
        Ok(next(t, arguments, Kind::Reference).reference().map(|reference| T::from_reference(t, reference)))
    }
}

impl<T: FromReference> Parameter for T {
    const KIND: Kind = Kind::Reference;

    #[inline(always)]
    fn take(t: &mut Thread, arguments: &mut Arguments) -> Result<Self> {
        <Option<T> as Parameter>::take(t, arguments)?.ok_or_else(|| throw_null_pointer(t))
    }
}

impl Parameter for Unused {
    const KIND: Kind = Kind::Reference;

    #[inline(always)]
    fn take(t: &mut Thread, arguments: &mut Arguments) -> Result<Self> {
        // Read as an int, the slot is passed over without making a handle.
        next(t, arguments, Kind::Int);
        Ok(Unused)
    }
}

/// The native method that is being called.
impl Parameter for MethodRef {
    const KIND: Kind = Kind::Void;

    fn take(_: &mut Thread, arguments: &mut Arguments) -> Result<Self> {
        Ok(arguments.method)
    }
}

macro_rules! outputs {
    ($($type:ty: $kind:expr, |$this:ident, $t:pat_param| $value:expr;)*) => {$(
        impl Output for $type {
            const KIND: Option<Kind> = $kind;

            #[inline(always)]
            fn into_value(self, $t: &mut Thread) -> Result<Value> {
                let $this = self;
                Ok($value.into())
            }
        }
    )*};
}

const REFERENCE: Option<Kind> = Some(Kind::Reference);

outputs! {
    (): Some(Kind::Void), |nothing, _| nothing;
    Value: None, |value, _| value;
    Local: REFERENCE, |object, _| object;
    Option<Local>: REFERENCE, |object, _| object;
    ClassRef: REFERENCE, |class, t| class.mirror(t).local();
    Option<ClassRef>: REFERENCE, |class, t| class.map(|class| class.mirror(t).local());
    String: REFERENCE, |text, t| new_string(t, &text)?;
    Option<String>: REFERENCE, |text, t| text.map(|text| new_string(t, &text)).transpose()?;
}

impl<T: Output> Output for Result<T> {
    const KIND: Option<Kind> = T::KIND;

    #[inline(always)]
    fn into_value(self, t: &mut Thread) -> Result<Value> {
        self?.into_value(t)
    }
}
