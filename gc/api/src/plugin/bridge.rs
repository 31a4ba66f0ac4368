//! What the three traits' crossings share.

use std::ffi::c_void;

/// A closure that the callee may run until it returns.
#[repr(C)]
pub struct Callback<T> {
    /// The first argument of `call`.
    pub state: *mut c_void,
    /// Runs the closure.
    pub call: unsafe extern "C" fn(state: *mut c_void, argument: *const T),
}

impl<T> Callback<T> {
    /// Lends `closure` to `callee`.
    pub(super) fn lend<F: FnMut(&T), R>(mut closure: F, callee: impl FnOnce(Self) -> R) -> R {
        unsafe extern "C" fn call<T, F: FnMut(&T)>(state: *mut c_void, argument: *const T) {
            // SAFETY: the state is the closure, which `lend` holds, and the argument is lent for the call.
            unsafe { (*state.cast::<F>())(&*argument) }
        }
        callee(Self { state: (&raw mut closure).cast(), call: call::<T, F> })
    }

    /// # Safety
    /// The call that received the callback has not returned.
    pub(super) unsafe fn run(&self, argument: &T) {
        // SAFETY: the caller's promise.
        unsafe { (self.call)(self.state, argument) }
    }
}

/// Copies a table that may be shorter than ours. The entries that it lacks are null.
///
/// # Safety
/// `table` starts with its size in bytes, and all zeros is a valid value for each field after its `state`.
pub(super) unsafe fn read_sized<T>(table: *const T) -> T {
    let mut copy = std::mem::MaybeUninit::<T>::zeroed();
    // SAFETY: the caller's promise.
    unsafe {
        let size = table.cast::<usize>().read().min(size_of::<T>());
        copy.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(table.cast(), size);
        copy.assume_init()
    }
}

macro_rules! first_type {
    ($first:ty $(, $other:ty)?) => {
        $first
    };
}

/// Writes both directions of the methods whose arguments cross as they are, or `as` a type that they
/// convert to and from.
///
/// `$Table::forwarding` is a table whose entries call those methods on an `$Exported`. The macro
/// `$methods!` implements them by calling `self.table`; for a null entry it calls `self.lacking(name)`.
macro_rules! bridge {
    (
        $Table:ident, $Exported:ty, $methods:ident;
        $($([$unsafe:tt])? fn $name:ident(
            self: $Receiver:ty $(, $argument:ident: $type:ty $(as $crossing:ty)?)*
        ) $(-> $result:ty)?;)*
    ) => {
        impl $Table {
            #[allow(clippy::needless_update, reason = "some tables have no other entries")]
            fn forwarding(state: *mut $Exported) -> Self {
                $(
                    unsafe extern "C" fn $name(
                        state: *mut std::ffi::c_void $(, $argument: first_type!($($crossing,)? $type))*
                    ) $(-> $result)? {
                        // SAFETY: the state is the table's own, and the caller keeps the method's contract.
                        unsafe { (*state.cast::<$Exported>()).$name($($argument.into()),*) }
                    }
                )*
                Self { size: size_of::<Self>(), state: state.cast(), $($name: Some($name),)* ..Self::default() }
            }
        }

        macro_rules! $methods {
            () => {$(
                #[allow(unused_unsafe, reason = "only some of the methods are unsafe")]
                $($unsafe)? fn $name(self: $Receiver $(, $argument: $type)*) $(-> $result)? {
                    // SAFETY: an entry has the contract of the method that it is named after.
                    unsafe {
                        match self.table.$name {
                            Some(entry) => entry(self.table.state $(, $argument.into())*),
                            None => self.lacking(stringify!($name)).$name($($argument),*),
                        }
                    }
                }
            )*};
        }
    };
}
