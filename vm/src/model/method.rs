//! A method of a loaded class, with the state that the interpreter and the compiler keep for it.

use std::any::Any;
use std::fmt;
use std::ptr::NonNull;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicUsize, Ordering};

use molt_classfile::{AccessFlags, ClassFile, Code, Flow, Kind, MethodDescriptor, MethodInfo, Utf8};

use super::{ClassRef, Meta, Signature};

pub type MethodRef = Meta<Method>;

/// The signature-polymorphic methods that the VM itself implements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Polymorphic {
    InvokeBasic,
    LinkToStatic,
    LinkToSpecial,
    LinkToVirtual,
    LinkToInterface,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Body {
    Bytecode,
    Native,
    /// An abstract method, or a dispatch-table entry for which selection fails.
    Throws(Unselectable),
    Polymorphic(Polymorphic),
}

/// Why a call has no method to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unselectable {
    Abstract,
    NotPublic,
    ConflictingDefaults,
}

/// What an engine keeps with a method, and the method frees without knowing its type.
///
/// # Safety
/// No other type may have the same place.
pub(crate) unsafe trait Annex: Any + Send + Sync {
    const PLACE: usize;
}

bitflags::bitflags! {
    /// The JDK's annotations that matter to the VM.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct MethodTraits: u16 {
        const CALLER_SENSITIVE = 1;
        /// Left out of stack traces: `@Hidden`, or any method of a hidden class.
        const HIDDEN = 1 << 1;
        const LAMBDA_FORM = 1 << 2;
        const FORCE_INLINE = 1 << 3;
        const DONT_INLINE = 1 << 4;
        const CHANGES_CURRENT_THREAD = 1 << 5;
        /// `@Scoped`: accesses memory that another thread may close.
        const SCOPED = 1 << 6;
        /// `Method.invoke`, or a method of one of its accessors.
        const REFLECTION = 1 << 7;
    }
}

/// Where a call of a method goes.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Route {
    /// To the interpreter, or to the native function.
    Plain,
    Compiled,
    /// To the method of a later edition, for good.
    Forwarded,
}

const NOT_DISPATCHED: u32 = u32::MAX;

#[repr(C)]
pub struct Method {
    /// Where compiled callers go: the compiled code, or the stub that enters the interpreter or forwards.
    pub entry: AtomicUsize,
    route: AtomicU8,
    pub body: Body,
    /// Slots that the arguments take, the receiver included.
    pub argument_slots: u16,
    /// Values that the method takes, the receiver included.
    pub argument_count: u16,
    /// A bit for each of the first 64 arguments that takes two slots.
    wide_arguments: u64,
    /// Likewise for each that is a reference.
    reference_arguments: u64,
    pub result: Kind,
    pub flags: AccessFlags,
    pub traits: MethodTraits,
    /// The position in the class file, unless the VM made the method.
    pub index: Option<u16>,
    pub(crate) overridden: AtomicBool,
    /// Whether compiled code rests on the method's not being overridden.
    pub(crate) watched: AtomicBool,
    dispatch_index: AtomicU32,
    signature_hash: u64,
    pub class: ClassRef,
    /// How often the interpreter has called it.
    pub(crate) calls: AtomicU32,
    annexes: [OnceLock<Box<dyn Any + Send + Sync>>; 3],
    name: NonNull<Utf8>,
    descriptor: NonNull<Utf8>,
    flow: OnceLock<Box<Flow>>,
    pub(crate) native: AtomicUsize,
    /// For the binding of a native method to use, such as the address of its C function.
    pub native_data: AtomicUsize,
    /// The address of the method that it is forwarded to.
    pub(crate) successor: AtomicUsize,
}

// SAFETY: the name and descriptor are text that never changes.
unsafe impl Send for Method {}

impl Method {
    /// # Safety
    /// `name` and `descriptor` must live as long as the method, which must not move once it is used.
    pub(crate) unsafe fn new(
        class: ClassRef,
        index: Option<u16>,
        name: &Utf8,
        descriptor: &Utf8,
        flags: AccessFlags,
        body: Body,
        entry: usize,
    ) -> Self {
        let receiver = u16::from(!flags.contains(AccessFlags::STATIC));
        let signature = MethodDescriptor::new(descriptor);
        let (mut argument_count, mut argument_slots) = (receiver, receiver);
        let (mut wide_arguments, mut reference_arguments) = (0, receiver.into());
        for kind in signature.parameter_kinds() {
            wide_arguments |= u64::from(kind.slots() == 2).unbounded_shl(argument_count.into());
            reference_arguments |= u64::from(kind == Kind::Reference).unbounded_shl(argument_count.into());
            argument_count += 1;
            argument_slots += kind.slots();
        }
        Self {
            entry: AtomicUsize::new(entry),
            route: AtomicU8::new(Route::Plain as u8),
            body,
            argument_slots,
            argument_count,
            wide_arguments,
            reference_arguments,
            result: signature.result_kind(),
            flags,
            traits: MethodTraits::empty(),
            index,
            overridden: AtomicBool::new(false),
            watched: AtomicBool::new(false),
            dispatch_index: AtomicU32::new(NOT_DISPATCHED),
            signature_hash: Signature::new(name, descriptor).hash,
            class,
            calls: AtomicU32::new(0),
            annexes: Default::default(),
            name: name.into(),
            descriptor: descriptor.into(),
            flow: OnceLock::new(),
            native: AtomicUsize::new(0),
            native_data: AtomicUsize::new(0),
            successor: AtomicUsize::new(0),
        }
    }

    /// A method of the same class and name that no class file declares.
    ///
    /// # Safety
    /// As for [`Method::new`].
    pub(crate) unsafe fn variant(
        &self,
        descriptor: &Utf8,
        flags: AccessFlags,
        body: Body,
        entry: usize,
    ) -> Self {
        // SAFETY: as the caller promises.
        unsafe { Self::new(self.class, None, self.name(), descriptor, flags, body, entry) }
    }

    pub fn this(&self) -> MethodRef {
        // SAFETY: `new` requires that a method in use stays in place.
        unsafe { Meta::new(self) }
    }

    pub fn name(&self) -> &Utf8 {
        // SAFETY: `new` requires that the name outlives the method.
        unsafe { self.name.as_ref() }
    }

    pub fn descriptor(&self) -> &Utf8 {
        // SAFETY: `new` requires that the descriptor outlives the method.
        unsafe { self.descriptor.as_ref() }
    }

    #[inline]
    pub fn signature(&self) -> Signature<'_> {
        Signature { hash: self.signature_hash, name: self.name(), descriptor: self.descriptor() }
    }

    /// Whether the method takes part in overriding.
    pub fn is_virtual(&self) -> bool {
        !self.flags.intersects(AccessFlags::STATIC | AccessFlags::PRIVATE) && !self.name().starts_with("<")
    }

    /// Whether a class has been linked whose instances run another method in place of this one.
    pub fn is_overridden(&self) -> bool {
        self.overridden.load(Ordering::SeqCst)
    }

    /// The kind of each argument, the receiver included.
    pub fn argument_kinds(&self) -> impl Iterator<Item = Kind> {
        let receiver = (!self.is_static()).then_some(Kind::Reference);
        receiver
            .into_iter()
            .chain(MethodDescriptor::new(self.descriptor()).parameters().map(Kind::from_descriptor))
    }

    #[inline]
    pub(crate) fn is_reference_argument(&self, index: u16) -> bool {
        match self.reference_arguments.checked_shr(index.into()) {
            Some(bits) => bits & 1 != 0,
            None => self.argument_kinds().nth(index.into()) == Some(Kind::Reference),
        }
    }

    /// Whether an argument takes two slots.
    #[inline]
    pub(crate) fn is_wide_argument(&self, index: u16) -> bool {
        match self.wide_arguments.checked_shr(index.into()) {
            Some(bits) => bits & 1 != 0,
            None => self.argument_kinds().nth(index.into()).is_some_and(|kind| kind.slots() == 2),
        }
    }

    pub fn is_static(&self) -> bool {
        self.flags.contains(AccessFlags::STATIC)
    }

    pub fn is_synchronized(&self) -> bool {
        self.flags.contains(AccessFlags::SYNCHRONIZED)
    }

    pub fn is_constructor(&self) -> bool {
        self.name() == "<init>"
    }

    /// Whether the method is part of the machinery of reflective or method-handle calls, and so is nobody's caller.
    pub fn only_forwards(&self) -> bool {
        self.traits.intersects(MethodTraits::LAMBDA_FORM | MethodTraits::REFLECTION)
    }

    #[inline(always)]
    pub(crate) fn annex<T: Annex>(&self) -> Option<&T> {
        // SAFETY: only `add_annex` fills a place, and only with the one type that has it.
        self.annexes[T::PLACE].get().map(|value| unsafe { &*std::ptr::from_ref(&**value).cast() })
    }

    /// The annex, which `make` makes if there is none.
    pub(crate) fn add_annex<T: Annex>(&self, make: impl FnOnce() -> T) -> &T {
        self.annexes[T::PLACE].get_or_init(|| Box::new(make())).downcast_ref().expect("a place has one type")
    }

    /// Whether a command line's `name`, `Class.name` or `Class::name` means this method.
    pub fn matches(&self, pattern: &str) -> bool {
        let Some((class, name)) = pattern.rsplit_once("::").or_else(|| pattern.rsplit_once('.')) else {
            return self.name() == pattern;
        };
        self.name() == name && self.class.to_string() == class.replace('/', ".")
    }

    /// The class file and the entry in it, unless the VM made the method.
    pub fn source(&self) -> Option<(&ClassFile, &MethodInfo)> {
        let file = self.class.file()?;
        Some((file, &file.methods[self.index? as usize]))
    }

    pub fn code(&self) -> Option<Code<'_>> {
        self.source().and_then(|(file, info)| file.code(info))
    }

    /// What each slot holds at each instruction.
    ///
    /// # Panics
    /// If the method has no bytecode.
    pub fn flow(&self) -> &Flow {
        self.flow.get_or_init(|| {
            let (file, info) = self.source().expect("only bytecode has a flow");
            Box::new(Flow::analyse(file, info))
        })
    }

    /// The index in the vtable or, for an interface's method, in that interface's table. `None` for
    /// a method that is always called directly. Set when the class is linked.
    #[inline]
    pub fn dispatch_index(&self) -> Option<u32> {
        Some(self.dispatch_index.load(Ordering::Relaxed)).filter(|&index| index != NOT_DISPATCHED)
    }

    pub(crate) fn set_dispatch_index(&self, index: u32) {
        self.dispatch_index.store(index, Ordering::Relaxed);
    }

    #[inline]
    pub fn is_compiled(&self) -> bool {
        self.route() == Route::Compiled
    }

    #[inline(always)]
    pub(crate) fn route(&self) -> Route {
        // SAFETY: only values of `Route` are ever stored.
        unsafe { std::mem::transmute(self.route.load(Ordering::Relaxed)) }
    }

    pub(crate) fn set_route(&self, route: Route, entry: usize) {
        self.entry.store(entry, Ordering::Release);
        self.route.store(route as u8, Ordering::Release);
    }

    /// What a call of this method runs: itself, unless its class was redefined. It stays loaded until the
    /// thread's next safepoint.
    #[inline]
    pub fn current(&self) -> MethodRef {
        match self.route() {
            // SAFETY: the successor belongs to the newest edition, which the principal keeps loaded.
            Route::Forwarded => unsafe { Meta::from_address(self.successor.load(Ordering::Relaxed)) },
            _ => self.this(),
        }
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}{}", self.class, self.name(), self.descriptor())
    }
}
