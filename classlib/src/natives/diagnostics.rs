//! The beans that run diagnostic commands and write heap dumps, and what the JDK's agents ask of the VM.

use molt_vm::runtime::known::{KnownClass, KnownMethod, OBJECT};
use molt_vm::runtime::{JavaString, new_string, throw};
use molt_vm::{Local, Result, Thread, Throwable, Value};

use super::{Unused, zero};
use crate::arrays::{object_array, string_array};
use crate::watch::command::{self, Command, Parameter, Sort};
use crate::watch::{self, COMMANDS, heap_reports};

natives! {
    "com/sun/management/internal/HotSpotDiagnostic" {
        "dumpHeap0" => |t: &mut Thread, _: Unused, file: String, live| heap_reports::dump(t, &file, live).map(drop),
    }
    "com/sun/management/internal/DiagnosticCommandImpl" {
        "getDiagnosticCommands" => names,
        "getDiagnosticCommandInfo" => describe_all,
        "executeDiagnosticCommand" => |t: &mut Thread, _: Unused, line: String| command::execute(t, &offered(), &line),
        // It would tell of a change to the set of commands, and there is none.
        "setNotificationEnabled" => zero,
    }
    "jdk/internal/vm/VMSupport" {
        "initAgentProperties" => fill_agent_properties,
        "getVMTemporaryDirectory" => |_: &mut Thread| String::from(watch::TEMPORARY_DIRECTORY),
    }
}

const INFO_CLASS: &str = "com/sun/management/internal/DiagnosticCommandInfo";

static INFO: KnownClass = KnownClass::new(INFO_CLASS);
static NEW_INFO: KnownMethod = KnownMethod::new(
    INFO_CLASS,
    "<init>",
    "(Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;ZLjava/util/List;)V",
);
static NEW_PARAMETER: KnownMethod = KnownMethod::new(
    "com/sun/management/internal/DiagnosticCommandArgumentInfo",
    "<init>",
    "(Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;ZZZI)V",
);
static AS_LIST: KnownMethod =
    KnownMethod::new("java/util/Arrays", "asList", "([Ljava/lang/Object;)Ljava/util/List;");
static SET_PROPERTY: KnownMethod = KnownMethod::new(
    "java/util/Properties",
    "setProperty",
    "(Ljava/lang/String;Ljava/lang/String;)Ljava/lang/Object;",
);

fn offered() -> Vec<&'static Command> {
    COMMANDS.iter().filter(|command| command.is_in_bean).collect()
}

fn names(t: &mut Thread) -> Result<Local> {
    string_array(t, &offered().iter().map(|command| command.name).collect::<Vec<_>>())
}

fn strings(t: &mut Thread, texts: &[&str]) -> Result<Vec<Value>> {
    texts.iter().map(|text| new_string(t, text).map(Value::from)).collect()
}

fn describe_all(t: &mut Thread, _: Unused, names: Local) -> Result<Local> {
    object_array(t, &INFO, 0..names.get(t).length(), |t, index| {
        let name = names.get(t).element(index).map(|name| name.to_rust_string()).unwrap_or_default();
        let command = command::find(&offered(), &name);
        let command = command.map_err(|problem| throw(t, Throwable::IllegalArgumentException, problem))?;
        let parameters = object_array(t, &OBJECT, command.parameters, describe_parameter)?;
        let (is_enabled, parameters) = (true.into(), AS_LIST.call(t, &[parameters.into()])?);
        let texts = strings(t, &[command.name, command.help, command.impact])?;
        NEW_INFO.construct(t, &[&texts[..], &[is_enabled, parameters]].concat()).map(Some)
    })
}

fn describe_parameter(t: &mut Thread, &Parameter { name, sort, help }: &Parameter) -> Result<Option<Local>> {
    let (is_required, is_option) =
        (sort == Sort::Operand { is_required: true }, !matches!(sort, Sort::Operand { .. }));
    let texts = strings(t, &[name, help, if sort == Sort::Switch { "BOOLEAN" } else { "STRING" }])?;
    let (default, repeats, position) = (Value::NULL, false.into(), Value::Int(0));
    let rest = [default, is_required.into(), is_option.into(), repeats, position];
    NEW_PARAMETER.construct(t, &[&texts[..], &rest].concat()).map(Some)
}

fn fill_agent_properties(t: &mut Thread, properties: Local) -> Result<Local> {
    let arguments = watch::vm_arguments();
    for entry in
        [["sun.java.command", watch::java_command()], ["sun.jvm.args", &arguments], ["sun.jvm.flags", ""]]
    {
        let entry = strings(t, &entry)?;
        SET_PROPERTY.call(t, &[properties.into(), entry[0], entry[1]])?;
    }
    Ok(properties)
}
