//! The flags, for `HotSpotDiagnosticMXBean.getVMOption`. None is writable, so the library calls no setter.

use molt_vm::runtime::known::KnownMethod;
use molt_vm::runtime::{JavaString, new_string};
use molt_vm::{Local, Result, Thread};

use super::unsupported::refuse;
use super::zero;
use crate::arrays::string_array;
use crate::flags::{Flag, FlagValue, Origin};
use crate::library::library;

natives! {
    "com/sun/management/internal/Flag" {
        "initialize" => zero,
        "getInternalFlagCount" => |_: &mut Thread| library().flags().len() as i32,
        "getAllFlagNames" => names,
        "getFlags" => fill,
        "*" => |t: &mut Thread| refuse(t, "changing a flag while it runs"),
    }
}

static NEW_FLAG: KnownMethod = KnownMethod::new(
    "com/sun/management/internal/Flag",
    "<init>",
    "(Ljava/lang/String;Ljava/lang/Object;ZZLcom/sun/management/VMOption$Origin;)V",
);
static ORIGIN_NAMED: KnownMethod = KnownMethod::new(
    "com/sun/management/VMOption$Origin",
    "valueOf",
    "(Ljava/lang/String;)Lcom/sun/management/VMOption$Origin;",
);

fn names(t: &mut Thread) -> Result<Local> {
    string_array(t, &library().flags().iter().map(|flag| flag.name).collect::<Vec<_>>())
}

/// Fills `found` with the flags that have these names, or with all, and counts them.
fn fill(t: &mut Thread, names: Option<Local>, found: Local) -> Result<i32> {
    let wanted = match names.map(|names| names.get(t)) {
        None => library().flags(),
        Some(names) => (0..names.length())
            .filter_map(|index| library().flag(&names.element(index)?.to_rust_string()))
            .collect(),
    };
    let room = found.get(t).length();
    for (index, flag) in wanted.iter().take(room).enumerate() {
        let flag = to_java(t, flag)?;
        found.get(t).set_element(index, Some(flag.get(t)));
    }
    Ok(wanted.len().min(room) as i32)
}

/// The library needs only the text of a value that cannot be set.
fn to_java(t: &mut Thread, flag: &Flag) -> Result<Local> {
    let value = match &flag.value {
        FlagValue::Percent(percent) => format!("{percent:?}"),
        FlagValue::Bytes(bytes) => (*bytes as i64).to_string(),
        FlagValue::Text(text) => text.clone(),
        other => other.to_string(),
    };
    let origin = match flag.origin {
        Origin::Default => "DEFAULT",
        Origin::Ergonomic => "ERGONOMIC",
        Origin::CommandLine => "VM_CREATION",
        Origin::Environment => "ENVIRON_VAR",
    };
    let (name, value, origin) = (new_string(t, flag.name)?, new_string(t, &value)?, new_string(t, origin)?);
    let origin = ORIGIN_NAMED.call(t, &[origin.into()])?;
    let (is_writable, is_external) = (false, false);
    NEW_FLAG.construct(t, &[name.into(), value.into(), is_writable.into(), is_external.into(), origin])
}
