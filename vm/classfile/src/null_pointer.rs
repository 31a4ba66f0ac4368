//! The messages of `NullPointerException` (JEP 358): what failed, and the expression that was null.
//!
//! The expression is rebuilt from the bytecode by finding which instruction pushed each operand. Programs
//! print these messages, so their text is HotSpot's.

use std::cell::Cell;

use crate::effect::StackEffect;
use crate::{
    Bci, ClassFile, Code, Instruction, InvokeKind, Kind, MethodDescriptor, MethodInfo, StackDepths,
    source_type,
};

/// How many fields and array elements deep an expression is spelled out.
const MAX_DEPTH: u32 = 5;

/// Indexes within indexes do not count towards that depth, so this bounds the recursion over them.
const MAX_PARTS: u32 = 200;

/// The message for a null operand of the instruction at `bci` in a verified or trusted method. None if that
/// instruction dereferences nothing, as when a program constructs the exception itself.
pub fn null_pointer_message(class: &ClassFile, method: &MethodInfo, bci: Bci) -> Option<String> {
    let code = class.code(method)?;
    let (instruction, _) = Instruction::decode(code.bytecode, bci).ok()?;
    let action = failed_action(class, instruction)?;
    let expressions = Expressions {
        class,
        method,
        code,
        states: trace_producers(class, method, &code, bci),
        parts_left: MAX_PARTS.into(),
    };
    // Whatever is dereferenced is the instruction's deepest operand.
    let below_top = StackEffect::of(class, &instruction).taken() - 1;
    let Some(expression) = expressions.describe(bci, below_top, MAX_DEPTH) else { return Some(action) };
    let is_result = matches!(expressions.producer(bci, below_top), Some((_, Instruction::Invoke(..))));
    Some(format!(
        "{action} because {}\"{expression}\" is null",
        if is_result { "the return value of " } else { "" }
    ))
}

fn failed_action(class: &ClassFile, instruction: Instruction) -> Option<String> {
    let array = |kind: Kind| if kind == Kind::Byte { "byte/boolean" } else { kind.name() };
    Some(match instruction {
        Instruction::ArrayLoad(kind) => format!("Cannot load from {} array", array(kind)),
        Instruction::ArrayStore(kind) => format!("Cannot store to {} array", array(kind)),
        Instruction::ArrayLength => "Cannot read the array length".into(),
        Instruction::Throw => "Cannot throw exception".into(),
        Instruction::MonitorEnter => "Cannot enter synchronized block".into(),
        Instruction::MonitorExit => "Cannot exit synchronized block".into(),
        Instruction::GetField(index) => format!("Cannot read field \"{}\"", class.member(index).name),
        Instruction::PutField(index) => format!("Cannot assign field \"{}\"", class.member(index).name),
        Instruction::Invoke(kind, index) if kind.has_receiver() && class.member(index).name != "<init>" => {
            format!("Cannot invoke \"{}\"", method_name(class, index))
        }
        _ => return None,
    })
}

const ABBREVIATED: [&str; 2] = ["java.lang.Object", "java.lang.String"];

fn without_package(name: &str) -> String {
    name["java.lang.".len()..].into()
}

fn member_name(class: &ClassFile, index: u16) -> String {
    let member = class.member(index);
    let holder = class.class_name(member.class).dotted();
    let holder = if ABBREVIATED.contains(&holder.as_str()) { without_package(&holder) } else { holder };
    format!("{holder}.{}", member.name)
}

fn method_name(class: &ClassFile, index: u16) -> String {
    let parameters = MethodDescriptor::new(class.member(index).descriptor).parameters().map(|parameter| {
        // Among parameters a prefix is enough, so `StringBuilder` loses its package too.
        let name = source_type(parameter);
        if ABBREVIATED.iter().any(|prefix| name.starts_with(prefix)) { without_package(&name) } else { name }
    });
    format!("{}({})", member_name(class, index), parameters.collect::<Vec<_>>().join(", "))
}

/// What is known before an instruction.
#[derive(Clone, Default)]
struct State {
    /// The instruction that pushed each stack slot; none where paths disagree.
    producers: Vec<Option<Bci>>,
    /// A bit for each of the first 64 locals that has been assigned, and so no longer holds an argument.
    assigned: u64,
}

impl State {
    fn merge(&mut self, other: &State) {
        self.assigned |= other.assigned;
        for (own, other) in self.producers.iter_mut().zip(&other.producers) {
            own.take_if(|own| Some(*own) != *other);
        }
    }
}

/// Sweeps the code in order until a sweep arrives at `goal`.
fn trace_producers(class: &ClassFile, method: &MethodInfo, code: &Code, goal: Bci) -> Vec<Option<State>> {
    let mut states = vec![None; code.bytecode.len()];
    states[0] = Some(State::default());
    let depths = StackDepths::of(class, method);
    for handler in code.handlers().filter(|handler| depths.at(handler.target) == Some(1)) {
        states[handler.target as usize] = Some(State { producers: vec![None], assigned: 0 });
    }
    while depths.at(goal).is_some() {
        let mut instructions = code.instructions();
        while let Some((bci, instruction)) = instructions.next() {
            let Some(mut state) = states[bci as usize].clone() else { continue };
            if bci == goal {
                return states;
            }
            if let Instruction::Store(kind, local) = instruction {
                state.assigned |= (0b11u64 >> (2 - kind.slots())).unbounded_shl(local.into());
            }
            // A cast leaves the expression as it was.
            if !matches!(instruction, Instruction::CheckCast(_)) {
                StackEffect::of(class, &instruction).apply(&mut state.producers, |_| Some(bci));
            }
            let next = instruction.falls_through().then_some(instructions.next_bci());
            for successor in instruction.targets().chain(next) {
                states[successor as usize].get_or_insert_with(|| state.clone()).merge(&state);
            }
        }
    }
    states
}

struct Expressions<'a> {
    class: &'a ClassFile,
    method: &'a MethodInfo,
    code: Code<'a>,
    states: Vec<Option<State>>,
    parts_left: Cell<u32>,
}

impl Expressions<'_> {
    fn producer(&self, user: Bci, below_top: usize) -> Option<(Bci, Instruction<'_>)> {
        let bci = (*self.states[user as usize].as_ref()?.producers.iter().rev().nth(below_top)?)?;
        Some((bci, Instruction::decode(self.code.bytecode, bci).ok()?.0))
    }

    /// The source of an operand of the instruction at `user`.
    fn describe(&self, user: Bci, below_top: usize, depth: u32) -> Option<String> {
        let deeper = depth.checked_sub(1)?;
        self.parts_left.set(self.parts_left.get().checked_sub(1)?);
        let (bci, instruction) = self.producer(user, below_top)?;
        Some(match instruction {
            Instruction::NullConst => "null".into(),
            Instruction::IntConst(value) => value.to_string(),
            Instruction::Load(Kind::Int | Kind::Reference, local) => self.local_name(local, bci, user),
            Instruction::ArrayLoad(Kind::Int | Kind::Reference) => {
                let array = self.describe(bci, 1, deeper).unwrap_or("<array>".into());
                format!("{array}[{}]", self.describe(bci, 0, depth).unwrap_or("...".into()))
            }
            Instruction::GetStatic(index) => member_name(self.class, index),
            Instruction::GetField(index) => {
                let object = self.describe(bci, 0, deeper).map(|object| object + ".");
                format!("{}{}", object.unwrap_or_default(), self.class.member(index).name)
            }
            Instruction::Invoke(kind, index) if kind != InvokeKind::Dynamic => method_name(self.class, index),
            _ => return None,
        })
    }

    fn local_name(&self, local: u16, load: Bci, user: Bci) -> String {
        if let Some(name) = self.code.local_name(local, load) {
            return name.to_string();
        }
        let assigned = self.states[user as usize].as_ref().map_or(0, |state| state.assigned);
        if local < 64 && assigned >> local & 1 == 0 {
            let mut end = u16::from(!self.method.flags.is_static());
            if local < end {
                return "this".into();
            }
            let parameters = MethodDescriptor::new(self.class.utf8(self.method.descriptor)).parameter_kinds();
            for (position, kind) in parameters.enumerate() {
                end += kind.slots();
                if local < end {
                    return format!("<parameter{}>", position + 1);
                }
            }
        }
        format!("<local{local}>")
    }
}
