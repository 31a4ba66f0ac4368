//! The `JNIEnv` function table, in the order of `jni.h`.

use std::sync::LazyLock;

use super::env::Env;
use super::{
    arrays, calls, classes, exceptions, fields, invocation, native_call, objects, references, strings,
};
use crate::abi::VaList;

/// How many slots a family of `<Type>` functions has. One function fills them all.
const PRIMITIVES: usize = 8;
const FIELD_TYPES: usize = PRIMITIVES + 1;
const RESULT_TYPES: usize = FIELD_TYPES + 1;

/// An array of the functions' addresses.
macro_rules! functions {
    ($($function:expr),* $(,)?) => { [$($function as *const () as usize),*] };
}
pub(super) use functions;

/// The calling OS thread's. Never inlined, as the compiler would reuse the address across a yield.
#[inline(never)]
pub fn env() -> Env {
    static TABLE: LazyLock<Vec<usize>> = LazyLock::new(slots);
    thread_local! {
        static FUNCTIONS: *const usize = TABLE.as_ptr();
    }
    FUNCTIONS.with(std::ptr::from_ref)
}

#[rustfmt::skip]
fn slots() -> Vec<usize> {
    use {arrays::*, calls::*, classes::*, exceptions::*, fields::*, objects::*, references::*, strings::*};
    let rows: [(usize, &[usize]); _] = [
        (4, &[0]),
        (1, &functions![
            invocation::get_version, define_class, find_class, from_reflected_method, from_reflected_field,
            to_reflected_method, get_superclass, is_assignable_from, to_reflected_field,
            throw, throw_new, exception_occurred, exception_describe, exception_clear, fatal_error,
            push_local_frame, pop_local_frame, new_global_ref, delete_global_ref, delete_local_ref,
            is_same_object, new_local_ref, ensure_local_capacity,
            alloc_object, new_object_variadic, new_object::<&mut VaList>, new_object::<ValueArray>,
            get_object_class, is_instance_of, get_method_id::<false>,
        ]),
        (RESULT_TYPES, &functions![call_virtual_variadic, call_virtual::<&mut VaList>, call_virtual::<ValueArray>]),
        (RESULT_TYPES, &functions![
            call_nonvirtual_variadic, call_nonvirtual::<&mut VaList>, call_nonvirtual::<ValueArray>,
        ]),
        (1, &functions![get_field_id::<false>]),
        (FIELD_TYPES, &functions![get_field]),
        (FIELD_TYPES, &functions![set_field]),
        (1, &functions![get_method_id::<true>]),
        (RESULT_TYPES, &functions![call_static_variadic, call_static::<&mut VaList>, call_static::<ValueArray>]),
        (1, &functions![get_field_id::<true>]),
        (FIELD_TYPES, &functions![get_field]),
        (FIELD_TYPES, &functions![set_field]),
        (1, &functions![
            new_string, get_string_length, get_string_chars, release_string_copy,
            new_string_utf, get_string_utf_length, get_string_utf_chars, release_string_copy,
            get_array_length, new_object_array, get_object_array_element, set_object_array_element,
            new_array::<b'Z'>, new_array::<b'B'>, new_array::<b'C'>, new_array::<b'S'>,
            new_array::<b'I'>, new_array::<b'J'>, new_array::<b'F'>, new_array::<b'D'>,
        ]),
        (PRIMITIVES, &functions![get_array_elements]),
        (PRIMITIVES, &functions![release_array_elements]),
        (PRIMITIVES, &functions![get_array_region]),
        (PRIMITIVES, &functions![set_array_region]),
        (1, &functions![
            native_call::register_natives, native_call::unregister_natives, monitor_enter, monitor_exit,
            invocation::get_java_vm, get_string_region, get_string_utf_region,
            get_array_critical, release_array_critical, get_string_chars, release_string_copy,
            new_weak_global_ref, delete_global_ref, exception_check,
            new_direct_byte_buffer, get_direct_buffer_address, get_direct_buffer_capacity,
            get_object_ref_type, get_module, is_virtual_thread, get_string_utf_length_as_long,
        ]),
    ];
    rows.into_iter().flat_map(|(repeats, row)| row.repeat(repeats)).collect()
}
