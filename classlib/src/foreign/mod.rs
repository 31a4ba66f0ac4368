//! The VM's half of `java.lang.foreign.Linker`.
//!
//! The JDK classifies a function's arguments, and writes bytecode that takes segments and structs apart. What
//! is left are primitives, each bound for a register or a stack word. This module moves those, in both directions.
//! It trusts a function descriptor as the JDK does: linking is a restricted operation.

pub mod downcall;
pub mod upcall;

use molt_vm::Obj;
use molt_vm::runtime::known::KnownField;

use crate::abi::linker::Storage;

/// Reads a `VMStorage[]`. A null element stands for the offset that follows an array, and is left out.
fn storages(array: Obj<'_>) -> Vec<Storage> {
    const STORAGE: &str = "jdk/internal/foreign/abi/VMStorage";
    static SORT: KnownField<i8> = KnownField::new(STORAGE, "type");
    static INDEX: KnownField<i32> = KnownField::new(STORAGE, "indexOrOffset");
    let elements = (0..array.length()).filter_map(|index| array.element(index));
    elements.map(|it| Storage { sort: it.get(&SORT), index: it.get(&INDEX) as usize }).collect()
}
