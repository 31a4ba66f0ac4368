//! What ties compiled code back to bytecode: sites, frame states and traps.

use super::{ClassRef, MemoryKind, MethodRef, SiteId, StateId, Value};

/// A bytecode position, with the calls that were inlined to reach it. Enough for a stack trace.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    pub method: MethodRef,
    pub bci: u32,
    pub caller: Option<SiteId>,
}

/// An interpreter frame to be rebuilt, slot for slot. A `long` or `double` is followed by a `None`; any
/// other `None` is a dead slot.
#[derive(Clone, Debug)]
pub struct FrameState {
    pub site: SiteId,
    pub resume: Resume,
    /// The frame that this one was inlined into. It resumes by [`Resume::AfterCall`].
    pub caller: Option<StateId>,
    pub locals: Vec<Option<Value>>,
    pub stack: Vec<Option<Value>>,
    /// What the frame unlocks when its synchronized method ends. `None` in the outermost frame of an
    /// on-stack replacement, whose interpreter frame still exists and does that.
    pub method_lock: Option<Value>,
    /// What the frame has locked by `monitorenter`, oldest first.
    pub monitors: Vec<Value>,
    /// The virtual objects of this frame and of its callers. Only the innermost frame lists them.
    pub objects: Vec<VirtualObject>,
}

impl FrameState {
    /// The values of this frame alone, and the fields of its virtual objects.
    pub fn values(&self) -> impl Iterator<Item = Value> {
        let slots = self.locals.iter().chain(&self.stack).chain([&self.method_lock]).flatten();
        let fields = self.objects.iter().flat_map(|object| &object.fields).map(|field| &field.value);
        slots.chain(&self.monitors).chain(fields).copied()
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let slots = self.locals.iter_mut().chain(&mut self.stack).chain([&mut self.method_lock]).flatten();
        let fields = self.objects.iter_mut().flat_map(|object| &mut object.fields);
        slots.chain(&mut self.monitors).chain(fields.map(|field| &mut field.value))
    }
}

/// How the interpreter carries on with a rebuilt frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resume {
    /// Runs the bytecode at the site.
    Execute,
    /// The call at the site is under way, and its arguments are off the stack.
    AfterCall,
    /// Throws, at the site, the exception that is the only value on the stack.
    Throw,
}

/// An object that deoptimisation must allocate. It must also lock it once for each time that a frame has it
/// among its `monitors` or as its `method_lock`. Fields may name other virtual objects, even in a cycle.
#[derive(Clone, Debug)]
pub struct VirtualObject {
    /// The [`Op::Virtual`](super::Op::Virtual) node that stands for it.
    pub id: Value,
    pub class: ClassRef,
    /// The length, if it is an array.
    pub length: Option<u32>,
    /// Fields or elements; the rest are zero.
    pub fields: Vec<VirtualField>,
}

#[derive(Clone, Copy, Debug)]
pub struct VirtualField {
    /// In bytes from the object's start.
    pub offset: i32,
    pub kind: MemoryKind,
    pub value: Value,
}

/// An exit to the interpreter.
#[derive(Clone, Copy, Debug)]
pub struct Trap {
    pub reason: Reason,
    /// Where the failed speculation was made, and so where it is to be recorded. The state may be of an
    /// earlier bytecode, if nothing visible happened in between.
    pub site: SiteId,
    pub state: StateId,
}

/// Why code deoptimises. A reason that is recorded at a site is not speculated on there again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Reason {
    /// A branch that the profile never saw taken.
    Unreached,
    /// A site that had not been linked, or a class that had not been initialised.
    Unresolved,
    /// An exception met a handler that was left out.
    Handler,
    /// The bytecode is about to raise an exception of its own.
    Fault,
    /// An object was not of the class that its profile showed.
    ClassCheck,
    /// An intrinsic met arguments that it leaves to the real method.
    Intrinsic,
    /// A check that was hoisted out of a loop, and might not have failed inside it.
    Predicate,
    /// A range check that was replaced by a test of the loop's bounds.
    LoopLimit,
    /// Two arrays were the same, though a load was hoisted because they differ.
    Overlap,
    /// The code was invalidated.
    Invalidated,
    /// Something that is always left to the interpreter.
    Unsupported,
    /// The access in front of the guard was skipped, and the state is from before it.
    BadMapping,
    /// A draft has been in a loop for long.
    LongLoop,
    /// `--deopt-stress` asked for it.
    Stress,
}

impl Reason {
    /// Whether the code should be discarded, because compiling again will avoid the trap.
    pub fn recompiles(self) -> bool {
        !matches!(
            self,
            Reason::Invalidated
                | Reason::Unsupported
                | Reason::BadMapping
                | Reason::LongLoop
                | Reason::Stress
        )
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Reasons(u16);

impl Reasons {
    pub fn contains(self, reason: Reason) -> bool {
        self.0 & 1 << reason as u8 != 0
    }
}

impl FromIterator<Reason> for Reasons {
    fn from_iter<I: IntoIterator<Item = Reason>>(reasons: I) -> Self {
        Reasons(reasons.into_iter().fold(0, |bits, reason| bits | 1 << reason as u8))
    }
}
