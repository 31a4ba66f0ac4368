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
    /// Lends `closure`, which must outlast the call that gets the result.
    pub(super) fn new<F: FnMut(&T)>(closure: &mut F) -> Self {
        unsafe extern "C" fn call<T, F: FnMut(&T)>(state: *mut c_void, argument: *const T) {
            // SAFETY: the state is the closure, and both it and the argument are lent for the call.
            unsafe { (*state.cast::<F>())(&*argument) }
        }
        Self { state: std::ptr::from_mut(closure).cast(), call: call::<T, F> }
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

/// How each sort of argument crosses: its `type` in a table's entry, how the caller `lend`s it, and how the
/// callee `receive`s it. What is lent is a temporary, so it lasts for just the call.
#[rustfmt::skip]
macro_rules! crossing {
    (type $own:ty) => { $own };
    ($direction:ident $it:ident) => { $it };

    (type $own:ty as Text) => { Text<'_> };
    (type $own:ty as List<$item:ty>) => { List<'_, $item> };
    ($direction:ident $it:ident as Text) => { $it.into() };
    ($direction:ident $it:ident as List) => { $it.into() };

    (type $own:ty as Callback<$item:ty>) => { Callback<$item> };
    (lend $it:ident as Callback) => { Callback::new(&mut |item| $it(item)) };
    // The cast drops any lifetime in the item, which C cannot express: the item is only lent.
    (receive $it:ident as Callback) => { &mut |item| $it.run(&*std::ptr::from_ref(item).cast()) };

    (type $own:ty as CopyingCallback<$item:ty>) => { Callback<$item> };
    (lend $it:ident as CopyingCallback) => { Callback::new(&mut |&item| $it(item)) };
    (receive $it:ident as CopyingCallback) => { &mut |item| $it.run(&item) };

    (type $own:ty as VisitorCallback) => { Callback<VisitorTable> };
    (lend $it:ident as VisitorCallback) => {
        Callback::new(&mut |table: &VisitorTable| $it(crossing!(receive table as VisitorTable)))
    };
    (receive $it:ident as VisitorCallback) => { &mut |visitor| $it.run(crossing!(lend visitor as VisitorTable)) };

    (type $own:ty as $Table:ident) => { *const $Table };
    (lend $it:ident as VisitorTable) => { &VisitorTable::forwarding(&mut (&raw mut *$it as _)) };
    (receive $it:ident as VisitorTable) => { &mut ForeignTracer::of_visitor($it) };

    // Both tables lead to the one tracer, and the callee is in one entry at a time.
    (lend $it:ident as TracerTable) => {
        &TracerTable {
            visitor: crossing!(lend $it as VisitorTable),
            ..TracerTable::forwarding(&mut (&raw mut *$it as _))
        }
    };
    (receive $it:ident as TracerTable) => { &mut ForeignTracer::new($it) };
}

macro_rules! first {
    ($first:expr $(, $other:expr)?) => {
        $first
    };
}

/// Writes both directions of a trait's methods. An argument crosses as it is, or `as` a sort of `crossing!`.
///
/// `$Table::forwarding` is a table whose entries call the methods through a `$Pointer`. Each group becomes a
/// macro that implements its methods by calling the table `self.$table`. A null entry gives what follows the
/// method's `=`, or else the method is called on `self.lacking(table, entry)`.
macro_rules! bridge {
    (
        $self:ident.$table:ident: $Table:ident, $Pointer:ty;
        $($group:ident {$(
            $([$unsafe:tt])? fn $name:ident $(<$lifetime:lifetime>)? (
                &$($borrow:lifetime)? $($receiver:ident)+
                $(, $argument:ident: $type:ty $(as $sort:ident $(<$item:ty>)?)?)*
            ) $(-> $result:ty)? $(= $if_null:expr)?;
        )*})*
    ) => {
        impl $Table {
            #[allow(clippy::needless_update, reason = "some tables have no other entries")]
            pub(super) fn forwarding(state: *mut $Pointer) -> Self {
                $($(
                    unsafe extern "C" fn $name(
                        state: *mut std::ffi::c_void
                        $(, $argument: crossing!(type $type $(as $sort $(<$item>)?)?))*
                    ) $(-> $result)? {
                        // SAFETY: the state is the table's own, the caller keeps the method's contract, and
                        // what it lends is used only during this call.
                        unsafe {
                            (**state.cast::<$Pointer>()).$name($(crossing!(receive $argument $(as $sort)?)),*)
                        }
                    }
                )*)*
                let (size, state) = (size_of::<Self>(), state.cast());
                Self { size, state, $($($name: Some($name),)*)* ..Self::default() }
            }
        }

        $(macro_rules! $group {
            () => {$(
                $($unsafe)? fn $name $(<$lifetime>)? (
                    &$($borrow)? $($receiver)+ $(, $argument: $type)*
                ) $(-> $result)? {
                    // SAFETY: an entry has the contract of the method that it is named after.
                    unsafe {
                        match $self.$table.$name {
                            Some(entry) => {
                                entry($self.$table.state $(, crossing!(lend $argument $(as $sort)?))*)
                            }
                            None => first!(
                                $($if_null,)?
                                $self.lacking(stringify!($table), stringify!($name)).$name($($argument),*)
                            ),
                        }
                    }
                }
            )*};
        })*
    };
}
