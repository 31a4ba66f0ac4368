//! The static constraints on code (JVMS 4.9.1): those that hold of each instruction whatever reaches it.

use crate::error::{Verdict, VerifyFailure, ensure, reject};
use crate::format::names::MAX_DIMENSIONS;
use crate::instruction::opcode;
use crate::{Bci, Code, Constant, Instruction, InvokeKind, Kind, MethodDescriptor, Pool, version};

/// Where the instructions of well-structured code start.
pub(crate) struct Boundaries(Vec<bool>);

impl Boundaries {
    pub fn starts_instruction(&self, bci: Bci) -> bool {
        self.0.get(bci as usize).is_some_and(|&starts| starts)
    }

    /// Whether `start..end` is made of whole instructions.
    pub fn delimit(&self, start: Bci, end: Bci) -> bool {
        self.starts_instruction(start) && (end as usize == self.0.len() || self.starts_instruction(end))
    }
}

/// After this check all of the code decodes, and every operand is in range and of the right sort.
pub(crate) fn check(class: &Pool, code: &Code) -> Verdict<Boundaries> {
    let mut boundaries = Boundaries(vec![false; code.bytecode.len()]);
    let mut branches = Vec::new();
    let mut bci = 0;
    while let Some(starts) = boundaries.0.get_mut(bci as usize) {
        *starts = true;
        let decoded = Instruction::decode(code.bytecode, bci);
        let (instruction, next) =
            decoded.map_err(|error| VerifyFailure::Rejected(error.to_string()).at(bci))?;
        check_operands(class, code, bci, instruction).map_err(|failure| failure.at(bci))?;
        instruction.targets().for_each(|target| branches.push((bci, target)));
        bci = next;
    }
    if let Some(&(bci, _)) = branches.iter().find(|&&(_, target)| !boundaries.starts_instruction(target)) {
        return Err(VerifyFailure::Rejected("Illegal target of jump or branch".into()).at(bci));
    }
    for handler in code.handlers() {
        if !boundaries.delimit(handler.start, handler.end) || !boundaries.starts_instruction(handler.target) {
            return Err(VerifyFailure::Malformed("Exception table entry splits an instruction".into()));
        }
    }
    Ok(boundaries)
}

fn check_operands(class: &Pool, code: &Code, bci: Bci, instruction: Instruction) -> Verdict {
    use Instruction::*;
    let bytes = &code.bytecode[bci as usize..];
    let dimensions_of = |index| match class.try_class_name(index) {
        Some(name) => Ok(name.array_dimensions()),
        None => Err(VerifyFailure::Rejected(format!("Constant pool entry {index} is not a class"))),
    };
    let check_local = |local, kind: Kind| {
        ensure!(code.has_local(local, kind.slots()), "Illegal local variable number {local}");
        Ok(())
    };
    match instruction {
        Load(kind, local) | Store(kind, local) => return check_local(local, kind),
        Increment { local, .. } | Ret(local) => return check_local(local, Kind::Int),
        Jsr(_) => {
            ensure!(class.major_version < version::JAVA_7, "jsr is not allowed in this class file version")
        }
        LoadConstant(index) => {
            let constant = class.constant(index);
            let slots = if bytes[0] == opcode::LDC2_W { 2 } else { 1 };
            let is_too_new = matches!(constant, Constant::Class(_)) && class.major_version < version::JAVA_5;
            ensure!(
                constant.loaded_kind().map(Kind::slots) == Some(slots) && !is_too_new,
                "Invalid type in ldc"
            );
        }
        Switch(switch) => ensure!(switch.cases().is_sorted_by(|a, b| a.0 < b.0), "Unsorted lookup switch"),
        GetStatic(index) | PutStatic(index) | GetField(index) | PutField(index) => {
            let Constant::Field(field) = class.constant(index) else {
                reject!("Constant pool entry {index} is not a field")
            };
            ensure!(dimensions_of(field.class)? == 0, "Expecting reference to class in field instruction");
        }
        Invoke(kind, index) => check_call(class, kind, index, bytes)?,
        New(index) => ensure!(dimensions_of(index)? == 0, "Illegal new instruction"),
        NewReferenceArray(index) => {
            ensure!(dimensions_of(index)? < MAX_DIMENSIONS, "Array with too many dimensions")
        }
        NewMultiArray { class, dimensions } => ensure!(
            (1..=dimensions_of(class)?).contains(&dimensions.into()),
            "Illegal dimension in multianewarray instruction"
        ),
        CheckCast(index) | InstanceOf(index) => _ = dimensions_of(index)?,
        _ => {}
    }
    Ok(())
}

fn check_call(class: &Pool, kind: InvokeKind, index: u16, bytes: &[u8]) -> Verdict {
    use InvokeKind::*;
    let name = match (kind, class.constant(index)) {
        (Special, Constant::Method(method)) if method.name == "<init>" => return Ok(()),
        (Virtual | Special | Static, Constant::Method(method)) => method.name,
        (Special | Static, Constant::InterfaceMethod(method)) if class.major_version >= version::JAVA_8 => {
            method.name
        }
        (Interface, Constant::InterfaceMethod(method)) => {
            let slots = MethodDescriptor::new(method.descriptor).parameter_slots() + 1;
            ensure!(u16::from(bytes[3]) == slots, "Inconsistent args count operand in invokeinterface");
            method.name
        }
        (Dynamic, Constant::InvokeDynamic { name, .. }) => name,
        _ => reject!("Illegal type at constant pool entry {index}"),
    };
    ensure!(!name.starts_with("<"), "Illegal call to internal method");
    Ok(())
}
