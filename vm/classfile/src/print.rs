//! A method's bytecode as text, with what a collector would find in its frame at each safepoint.

use crate::{
    Bci, ClassFile, Comparands, Condition, Constant, Flow, Instruction, Kind, MethodInfo, source_type,
};

/// The column at which live references are listed.
const NOTE_COLUMN: usize = 64;

/// Lists a method's code as the VM runs it. Calls, allocations, monitor entries and backward branches are
/// followed by the references that are live just before them.
pub fn print_method(class: &ClassFile, method: &MethodInfo) -> String {
    let title =
        format!("{}.{}{}", class.name().dotted(), class.utf8(method.name), class.utf8(method.descriptor));
    let Some(code) = class.code(method) else {
        return format!(
            "{title}\n  {}, so it has no bytecode\n",
            if method.flags.is_native() { "native" } else { "abstract" }
        );
    };
    let flow = Flow::analyse(class, method);
    let mut lines = vec![title, format!("  locals: {}, stack: {}", code.max_locals, code.max_stack)];
    let mut source_line = None;
    for (bci, instruction) in code.instructions() {
        if let Some(line) = code.line_at(bci).filter(|&line| source_line.replace(line) != Some(line)) {
            lines.push(format!("  line {line}"));
        }
        let text = format!("{bci:7}: {}", describe(class, instruction));
        lines.push(if flow.stack_depth(bci).is_none() {
            format!("{text:NOTE_COLUMN$} ; unreachable")
        } else if is_safepoint(bci, instruction) {
            let slots = flow.slots(bci);
            let name = |slot: usize| match slot.checked_sub(slots.locals().len()) {
                Some(depth) => format!("stack {depth}"),
                None => match code.local_name(slot as u16, bci) {
                    Some(name) => format!("local {slot} ({name})"),
                    None => format!("local {slot}"),
                },
            };
            let live: Vec<String> = slots.references().map(name).collect();
            format!(
                "{text:NOTE_COLUMN$} ; live: {}",
                if live.is_empty() { "none".into() } else { live.join(", ") }
            )
        } else {
            text
        });
    }
    lines.extend(code.handlers().map(|handler| {
        let caught = handler.catch_type.map_or("anything".into(), |index| constant(class, index));
        format!("  catch {caught} in {}..{} at {}", handler.start, handler.end, handler.target)
    }));
    lines.join("\n") + "\n"
}

fn is_safepoint(bci: Bci, instruction: Instruction) -> bool {
    use Instruction::*;
    matches!(
        instruction,
        Invoke(..)
            | New(_)
            | NewPrimitiveArray(_)
            | NewReferenceArray(_)
            | NewMultiArray { .. }
            | MonitorEnter
    ) || instruction.targets().any(|target| target <= bci)
}

/// The instruction under its usual mnemonic, with short and wide forms spelled alike.
fn describe(class: &ClassFile, instruction: Instruction) -> String {
    use Instruction::*;
    let with_constant = |mnemonic: &str, index| format!("{mnemonic} {}", constant(class, index));
    match instruction {
        Nop => "nop".into(),
        NullConst => "aconst_null".into(),
        IntConst(value) => format!("iconst {value}"),
        LongConst(value) => format!("lconst {value}"),
        FloatConst(value) => format!("fconst {value}"),
        DoubleConst(value) => format!("dconst {value}"),
        LoadConstant(index) => with_constant("ldc", index),
        Load(kind, local) => format!("{}load {local}", prefix(kind)),
        Store(kind, local) => format!("{}store {local}", prefix(kind)),
        Increment { local, by } => format!("iinc {local}, {by}"),
        ArrayLoad(kind) => format!("{}aload", prefix(kind)),
        ArrayStore(kind) => format!("{}astore", prefix(kind)),
        Stack(op) => lowercase(op).replace('x', "_x"),
        Arithmetic(op, kind) => format!("{}{}", prefix(kind), lowercase(op)),
        Negate(kind) => format!("{}neg", prefix(kind)),
        Convert { from, to } => format!("{}2{}", prefix(from), prefix(to)),
        Compare { kind, unordered } => {
            format!("{}cmp{}", prefix(kind), ["l", "", "g"][(unordered + 1) as usize])
        }
        If { cond, operands, target } => match operands {
            Comparands::IntAndZero => format!("if{} {target}", lowercase(cond)),
            Comparands::Ints => format!("if_icmp{} {target}", lowercase(cond)),
            Comparands::References => format!("if_acmp{} {target}", lowercase(cond)),
            Comparands::ReferenceAndNull if cond == Condition::Eq => format!("ifnull {target}"),
            Comparands::ReferenceAndNull => format!("ifnonnull {target}"),
        },
        Goto(target) => format!("goto {target}"),
        Jsr(target) => format!("jsr {target}"),
        Ret(local) => format!("ret {local}"),
        Switch(switch) => {
            let cases: String = switch.cases().map(|(key, target)| format!("{key}: {target}, ")).collect();
            let sort = if switch.low.is_some() { "table" } else { "lookup" };
            format!("{sort}switch {cases}default: {}", switch.default)
        }
        Return(kind) => format!("{}return", prefix(kind)),
        GetStatic(index) => with_constant("getstatic", index),
        PutStatic(index) => with_constant("putstatic", index),
        GetField(index) => with_constant("getfield", index),
        PutField(index) => with_constant("putfield", index),
        Invoke(kind, index) => with_constant(&format!("invoke{}", lowercase(kind)), index),
        New(index) => with_constant("new", index),
        NewPrimitiveArray(kind) => format!("newarray {}", kind.name()),
        NewReferenceArray(index) => with_constant("anewarray", index),
        NewMultiArray { class, dimensions } => {
            format!("{}, {dimensions}", with_constant("multianewarray", class))
        }
        ArrayLength => "arraylength".into(),
        Throw => "athrow".into(),
        CheckCast(index) => with_constant("checkcast", index),
        InstanceOf(index) => with_constant("instanceof", index),
        MonitorEnter => "monitorenter".into(),
        MonitorExit => "monitorexit".into(),
    }
}

/// The letter that starts the mnemonics for a kind.
fn prefix(kind: Kind) -> &'static str {
    match kind {
        Kind::Void => "",
        Kind::Reference => "a",
        _ => &kind.name()[..1],
    }
}

/// The operand enums name their variants after the mnemonics.
fn lowercase(variant: impl std::fmt::Debug) -> String {
    format!("{variant:?}").to_lowercase()
}

fn constant(class: &ClassFile, index: u16) -> String {
    match class.constant(index) {
        Constant::Integer(value) => value.to_string(),
        Constant::Float(value) => format!("{value:?}f"),
        Constant::Long(value) => format!("{value}L"),
        Constant::Double(value) => format!("{value:?}"),
        Constant::String(text) => format!("{text:?}"),
        Constant::Class(name) if name.starts_with("[") => source_type(name),
        Constant::Class(name) => name.dotted(),
        Constant::Field(field) => {
            format!("{}.{}: {}", constant(class, field.class), field.name, source_type(field.descriptor))
        }
        Constant::Method(method) | Constant::InterfaceMethod(method) => {
            format!("{}.{}{}", constant(class, method.class), method.name, method.descriptor)
        }
        Constant::MethodHandle { kind, member } => format!("{kind:?} {}", constant(class, member)),
        Constant::MethodType(descriptor) => descriptor.to_string(),
        Constant::Dynamic { bootstrap, name, descriptor } => {
            format!("{name}: {} from {}", source_type(descriptor), bootstrap_name(class, bootstrap))
        }
        Constant::InvokeDynamic { bootstrap, name, descriptor } => {
            format!("{name}{descriptor} from {}", bootstrap_name(class, bootstrap))
        }
        Constant::Unusable | Constant::Utf8(_) | Constant::NameAndType { .. } => format!("#{index}"),
    }
}

fn bootstrap_name(class: &ClassFile, bootstrap: u16) -> String {
    let handle = class.bootstrap_method(bootstrap).handle;
    let Constant::MethodHandle { member, .. } = class.constant(handle) else { return format!("#{handle}") };
    let method = class.member(member);
    format!("{}.{}", constant(class, method.class), method.name)
}
