//! The services, each with the arguments that it takes.

use molt_gc_api::{ARRAY_BASE, Access, GlobalSlot, HeapSlot, Object};
use molt_vm::engine::code::{ServiceCall, ServiceFn};
use molt_vm::engine::interp;
use molt_vm::heap::{Unchecked, heap};
use molt_vm::runtime::{
    allocate_array, allocate_object, catch, link, new_array, new_object, register, sync, throw,
    throw_null_pointer, throw_object,
};
use molt_vm::{ClassRef, Local, Obj, Thread, Throwable, Thrown};

use super::deoptimize::deoptimize;
use crate::mir::{Fault, Runtime};

/// An argument as compiled code leaves it in the thread.
trait Argument {
    /// # Safety
    /// The word must be of this type. An object must not be null unless the type is `Object`.
    unsafe fn from_word(t: &Thread, word: u64) -> Self;
}

macro_rules! arguments {
    ($t:ident, $word:ident; $($type:ty => $value:expr,)*) => {$(
        impl Argument for $type {
            #[allow(unused_variables, unused_unsafe, reason = "only some of the types need them")]
            unsafe fn from_word($t: &Thread, $word: u64) -> Self {
                // SAFETY: as the caller promises.
                unsafe { $value }
            }
        }
    )*};
}

arguments! { t, word;
    u64 => word,
    i32 => word as i32,
    Object => Object::from_address(word as usize),
    HeapSlot => HeapSlot::from_address(word as usize),
    GlobalSlot => GlobalSlot::from_address(word as usize),
    ClassRef => ClassRef::from_address(word as usize),
    Local => Obj::adopt(t, Object::from_address(word as usize)).unwrap_unchecked().local(),
}

/// What a service can return.
trait Answer {
    fn into_word(self) -> u64;
}

impl Answer for () {
    fn into_word(self) -> u64 {
        0
    }
}

impl Answer for u64 {
    fn into_word(self) -> u64 {
        self
    }
}

impl Answer for Object {
    fn into_word(self) -> u64 {
        self.address() as u64
    }
}

macro_rules! services {
    ($t:ident; $($(#[$doc:meta])* $name:ident($($argument:ident: $type:ty),*) => $body:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Service {
            /// Takes the index of an exit in a register, and does not come back.
            Deoptimize,
            $($(#[$doc])* $name,)*
        }

        impl Service {
            pub const ALL: &[Service] = &[Service::Deoptimize, $(Service::$name),*];

            pub fn name(self) -> &'static str {
                ["Deoptimize", $(stringify!($name)),*][self as usize]
            }

            #[allow(unused_variables, unused_unsafe, reason = "only some of the services need them")]
            pub fn function(self) -> ServiceFn {
                match self {
                    Service::Deoptimize => deoptimize,
                    // SAFETY: compiled code passes the arguments that are listed, and its objects are current.
                    $(Service::$name => |t: &mut Thread, _: &mut ServiceCall| t.scope(|$t| unsafe {
                        let [$($argument,)* ..] = $t.service_arguments;
                        $(let $argument = <$type>::from_word($t, $argument);)*
                        Ok(Answer::into_word($body))
                    }),)*
                }
            }
        }
    };
}

services! { t;
    Poll() => t.safepoint();
    Throw(exception: Local) => Err::<(), _>(throw_object(t, exception.get(t)))?;
    New(class: ClassRef) => allocate_object(t, class)?.raw();
    NewArray(class: ClassRef, length: i32) => allocate_array(t, class, length)?.raw();
    NewMultiArray(class: ClassRef, lengths: Local) => {
        let lengths = lengths.get(t).elements::<i32>().to_vec();
        interp::new_multi_array(t, class, &lengths)?.get(t).raw()
    };
    NewBox(class: ClassRef, field: i32, array: ClassRef, length: i32, low: u64, high: u64) => {
        let array = new_array(t, array, length)?;
        let (bytes, size) = ((u128::from(high) << 64 | u128::from(low)).to_le_bytes(), length << array.get(t).class().layout.element_shift);
        bytes.as_ptr().copy_to_nonoverlapping((array.get(t).address() + ARRAY_BASE) as *mut u8, size as usize);
        let object = new_object(t, class)?.get(t);
        object.set_ref(Unchecked::at(field as usize), Some(array.get(t)));
        object.raw()
    };
    Initialize(class: ClassRef) => link::initialize(t, class)?;
    RegisterFinalizer(object: Local) => register(t, object)?;
    MonitorEnter(object: Local) => sync::enter(t, object);

    // These return an exception, without throwing it.
    NullPointer() => made(t, throw_null_pointer);
    IndexOutOfBounds(index: i32, length: i32) => made(t, |t| interp::throw_out_of_bounds(t, index, length));
    DivisionByZero() => made(t, |t| throw(t, Throwable::ArithmeticException, "/ by zero"));
    ClassCast(object: Local, to: ClassRef) => made(t, |t| interp::throw_failed_cast(t, object.get(t).class(), to));
    ArrayStore(value: Local) => made(t, |t| interp::throw_array_store(t, value.get(t).class()));
    NegativeArraySize(length: i32) => made(t, |t| throw(t, Throwable::NegativeArraySizeException, length));

    // The rest reach no safepoint.
    MonitorExit(object: Local) => _ = sync::exit(t, object.get(t));
    IsSubtype(class: ClassRef, of: ClassRef) => u64::from(class.is_subtype_of(of));
    Load(holder: Object, slot: HeapSlot) => heap().collector.load(t.mutator(), holder, slot, Access::STRONG);
    LoadWeak(holder: Object, slot: HeapSlot) => heap().collector.load(t.mutator(), holder, slot, Access::WEAK);
    LoadGlobal(slot: GlobalSlot) => heap().collector.load_global(t.mutator(), slot, Access::STRONG);
    Store(holder: Object, slot: HeapSlot, value: Object) => heap().collector.store(t.mutator(), holder, slot, value);
    InitialStore(holder: Object, slot: HeapSlot, value: Object) =>
        heap().collector.initialise(t.mutator(), holder, slot, value);
    Swap(holder: Object, slot: HeapSlot, value: Object) => heap().collector.swap(t.mutator(), holder, slot, value);
    CompareExchange(holder: Object, slot: HeapSlot, value: Object, expected: Object) =>
        heap().collector.compare_exchange(t.mutator(), holder, slot, expected, value);
    BarrierCall(routine: i32, first: u64, second: u64) =>
        heap().collector.barrier_call(t.mutator(), routine as u8, first, second);
}

impl Service {
    pub fn for_runtime(runtime: Runtime) -> Self {
        match runtime {
            Runtime::Initialize => Service::Initialize,
            Runtime::NewMultiArray => Service::NewMultiArray,
            Runtime::RegisterFinalizer => Service::RegisterFinalizer,
            Runtime::NewException(Fault::NullPointer) => Service::NullPointer,
            Runtime::NewException(Fault::IndexOutOfBounds) => Service::IndexOutOfBounds,
            Runtime::NewException(Fault::DivisionByZero) => Service::DivisionByZero,
            Runtime::NewException(Fault::ClassCast) => Service::ClassCast,
            Runtime::NewException(Fault::ArrayStore) => Service::ArrayStore,
            Runtime::NewException(Fault::NegativeArraySize) => Service::NegativeArraySize,
        }
    }
}

/// The exception that `throw` would leave pending.
fn made(t: &mut Thread, throw: impl FnOnce(&mut Thread) -> Thrown) -> Object {
    let thrown = throw(t);
    Obj::raw(catch(t, thrown).get(t))
}
