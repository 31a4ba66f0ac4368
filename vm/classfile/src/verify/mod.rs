//! The bytecode verifier (JVMS 4.10).
//!
//! [`structure`] checks each instruction's operands. `rules` says what an instruction does to a frame of
//! types, and two drivers apply those rules: `checking` against the compiler's stack maps, and `inference`
//! for old class files that have none.

mod checking;
mod frame;
mod inference;
mod rules;
mod stack_map;
mod types;

use frame::Frame;
use types::{Name, Type, Types};

use crate::error::{Verdict, VerifyFailure, ensure, reject};
use crate::structure::{self, Boundaries};
use crate::{Bci, ClassFile, Code, Handler, Instruction, InvokeKind, MethodInfo, Utf8, version};

/// The most slots that the frames kept for one method may have in all. It bounds memory at 256 MB.
const MAX_KEPT_SLOTS: usize = 1 << 25;

/// The VM failed to answer, and has a Java exception pending that says why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AlreadyThrown;

/// A class that the VM has loaded, under a number of the VM's choice. Two classes may share a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Loaded(pub u32);

/// What the verifier asks about other classes.
pub trait Hierarchy {
    /// Loads a class, never an array, with the verified class's loader. The verified class's own name
    /// means that class, even if it is hidden.
    fn load(&mut self, name: &Utf8) -> Result<Loaded, AlreadyThrown>;

    fn name(&self, class: Loaded) -> Box<Utf8>;

    fn is_interface(&self, class: Loaded) -> bool;

    /// The direct superclass, which the verified class's loader may not see; none for `java.lang.Object`.
    fn superclass(&mut self, class: Loaded) -> Option<Loaded>;

    /// Whether `class` names a superclass of the verified class, and looking up a member from there finds
    /// one that is protected and is declared in another run-time package. A method's descriptor starts
    /// with `(`.
    fn is_protected_in_other_package(
        &mut self,
        class: &Utf8,
        name: &Utf8,
        descriptor: &Utf8,
    ) -> Result<bool, AlreadyThrown>;
}

impl From<AlreadyThrown> for VerifyFailure {
    fn from(_: AlreadyThrown) -> Self {
        VerifyFailure::AlreadyThrown
    }
}

/// Checks that every method of a class is type safe. The class must have passed the format checks.
pub fn verify(class: &ClassFile, hierarchy: &mut dyn Hierarchy) -> Result<(), VerifyFailure> {
    let mut types = Types::new(hierarchy);
    if class.major_version >= version::JAVA_6 {
        let verdict = verify_methods(class, &mut types, |verifier| verifier.check_types());
        // Java 6 introduced stack maps, and forgives tools that did not yet keep them up to date.
        if class.major_version > version::JAVA_6
            || matches!(verdict, Ok(()) | Err(VerifyFailure::AlreadyThrown))
        {
            return verdict;
        }
    }
    verify_methods(class, &mut types, |verifier| verifier.infer_types())
}

fn verify_methods<'a>(
    class: &'a ClassFile,
    types: &mut Types<'a>,
    driver: fn(&mut MethodVerifier) -> Verdict,
) -> Verdict {
    for method in &class.methods {
        let Some(code) = class.code(method) else { continue };
        MethodVerifier::new(class, method, code, types)
            .and_then(|mut verifier| driver(&mut verifier))
            .map_err(|failure| {
                let (name, descriptor) = (class.utf8(method.name), class.utf8(method.descriptor));
                failure.followed_by(format_args!(" in {}.{name}{descriptor}", class.name().dotted()))
            })?;
    }
    Ok(())
}

struct MethodVerifier<'a, 't> {
    class: &'a ClassFile,
    this: Name,
    method: &'a MethodInfo,
    code: Code<'a>,
    boundaries: Boundaries,
    /// Each handler with the type that it catches.
    handlers: Vec<(Handler, Type)>,
    types: &'t mut Types<'a>,
    kept_slots: usize,
}

impl<'a, 't> MethodVerifier<'a, 't> {
    fn new(
        class: &'a ClassFile,
        method: &'a MethodInfo,
        code: Code<'a>,
        types: &'t mut Types<'a>,
    ) -> Verdict<Self> {
        if let Some(Err(failure)) = class.inlined(method) {
            return Err(failure.clone());
        }
        let boundaries = structure::check(class, &code)?;
        let mut handlers = Vec::with_capacity(code.handlers().len());
        for handler in code.handlers() {
            let caught =
                handler.catch_type.map_or(Type::THROWABLE, |index| types.of_class(class.class_name(index)));
            ensure!(
                types.is_assignable(caught, Type::THROWABLE)?,
                "Catch type {} is not a subclass of Throwable",
                types.describe(caught)
            );
            handlers.push((handler, caught));
        }
        let this = types.name(class.name());
        Ok(MethodVerifier { class, this, method, code, boundaries, handlers, types, kept_slots: 0 })
    }

    /// Executes an instruction on `frame`, and tells `jump` of each way out of it but falling through: the
    /// frame with the locals, the stack, and the target.
    fn step(
        &mut self,
        frame: &mut Frame,
        bci: Bci,
        instruction: Instruction,
        mut jump: impl FnMut(&mut Self, &Frame, &[Type], Bci) -> Verdict,
    ) -> Verdict {
        let mut throw = |verifier: &mut Self, frame: &Frame| -> Verdict {
            for index in 0..verifier.handlers.len() {
                let (handler, caught) = verifier.handlers[index];
                if handler.covers(bci) {
                    jump(verifier, frame, &[caught], handler.target)?;
                }
            }
            Ok(())
        };
        throw(self, frame)?;
        self.execute(frame, bci, instruction)?;
        // A constructor that throws may have half run, so its handlers must accept the object either way.
        if let Instruction::Invoke(InvokeKind::Special, _) = instruction {
            throw(self, frame)?;
        }
        instruction.targets().try_for_each(|target| jump(self, frame, &frame.stack, target))
    }

    /// Counts a frame that is kept until the method is verified.
    fn account_for(&mut self, frame: &Frame) -> Verdict {
        self.kept_slots += frame.locals.len() + frame.stack.len();
        ensure!(
            self.kept_slots <= MAX_KEPT_SLOTS,
            "Method is too large to verify: its frames have over {MAX_KEPT_SLOTS} slots"
        );
        Ok(())
    }
}
