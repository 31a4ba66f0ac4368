//! Methods of the class library that the compiler knows, because they are native or can be done better.
//!
//! An intrinsic may cover only the usual arguments. It traps on the others, and once it has, branches to
//! a call of the real method instead.

mod big_integer;
mod bulk;
mod c_call;
mod cipher;
mod copy;
mod digest;
mod leaf;
mod math;
mod object;
mod text;
mod thread;
mod unsafe_access;
mod vector;

use molt_vm::{ClassRef, MethodRef};

use super::frame::Path;
use super::speculate::RARE;
use super::{Builder, Ended, Step};
use crate::mir::{Callee, Info, Leaf, Op, Reason, RefInfo, Value};
use crate::opt::Test;

/// The result, unless the method is `void`.
type Expanded = Step<Option<Value>>;

#[derive(Clone, Copy)]
enum Intrinsic {
    /// One operation on the arguments.
    Operation(Op),
    /// A Rust function, which may decline.
    Leaf(&'static Leaf),
    Unsafe(unsafe_access::Operation),
    Custom(fn(&mut Expansion) -> Expanded),
}

/// Finds the leaf for a class, a name and a descriptor.
type FindLeaf = fn(&str, &str, &str) -> Option<&'static Leaf>;

const LEAVES: [FindLeaf; 5] = [bulk::find, text::find, big_integer::find, digest::find, cipher::find];

fn find(method: MethodRef) -> Option<Intrinsic> {
    if !method.class.loader.is_boot() {
        return None;
    }
    let (class, name, descriptor) =
        (method.class.name.to_str(), method.name().to_str(), method.descriptor().to_str());
    match &*class {
        "jdk/internal/misc/Unsafe" => unsafe_access::find(&name, &descriptor),
        "java/lang/invoke/MethodHandle" if name == "linkToNative" => Some(Intrinsic::Custom(c_call::expand)),
        "jdk/internal/vm/vector/VectorSupport" => vector::find(&name).map(Intrinsic::Custom),
        "java/lang/Thread" => thread::find(&name).map(Intrinsic::Custom),
        _ => math::find(&class, &name, method)
            .map(Intrinsic::Operation)
            .or_else(|| LEAVES.iter().find_map(|find| find(&class, &name, &descriptor)).map(Intrinsic::Leaf))
            .or_else(|| object::find(&class, &name).map(Intrinsic::Custom)),
    }
}

/// One use of an intrinsic. A receiver is among the arguments, and is not null.
struct Expansion<'b, 't> {
    b: &'b mut Builder<'t>,
    method: MethodRef,
    args: &'b [Value],
    /// The paths that are left to the real method.
    declined: Vec<Path>,
    /// The class of what that returns, if it is known.
    result_class: Option<ClassRef>,
}

impl Expansion<'_, '_> {
    /// Leaves the call to the real method unless a test holds, which it nearly always does.
    fn require(&mut self, test: Test) -> Step {
        if self.b.asm.decide(test).is_none() && self.b.may_speculate(Reason::Intrinsic) {
            return self.b.guard(test, Reason::Intrinsic);
        }
        self.decline_unless(test)
    }

    fn decline_unless(&mut self, test: Test) -> Step {
        let [holds, fails] = self.b.split(test, 1.0 - RARE);
        self.declined.extend(fails);
        self.b.join(holds.into_iter().collect())
    }

    fn decline(&mut self) -> Ended {
        self.declined.push(self.b.suspend());
        Ended
    }

    fn require_not_null(&mut self, object: Value) -> Step {
        let is_null = self.b.asm.is_zero(object);
        self.require(!is_null)
    }
}

impl Builder<'_> {
    pub(super) fn is_intrinsic(&self, method: MethodRef) -> bool {
        find(method).is_some()
    }

    /// Expands a call if its method is an intrinsic.
    pub(super) fn try_intrinsic(&mut self, method: MethodRef, args: &[Value]) -> Option<Step> {
        let intrinsic = find(method)?;
        let mut expansion = Expansion { b: self, method, args, declined: Vec::new(), result_class: None };
        let step = match intrinsic {
            Intrinsic::Operation(op) => Ok(Some(math::expand(&mut expansion, op))),
            Intrinsic::Leaf(leaf) => leaf::expand(&mut expansion, leaf),
            Intrinsic::Unsafe(operation) => unsafe_access::expand(&mut expansion, operation),
            Intrinsic::Custom(expand) => expand(&mut expansion),
        };
        let Expansion { declined, result_class, .. } = expansion;
        let mut results = Vec::new();
        if let Ok(result) = step {
            result.into_iter().for_each(|result| self.push(result));
            results.push(self.suspend());
        }
        if self.join(declined).is_ok() {
            self.emit_call(Callee::Direct(method), method, args);
            if let (Some(class), Some(&Some(result))) = (result_class, self.frame.stack.last()) {
                self.asm.graph[result].info = Info::Ref(RefInfo::exactly(class));
            }
            results.push(self.suspend());
        }
        Some(self.join(results))
    }
}
