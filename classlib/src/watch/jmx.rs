//! Starts and stops the JDK's own management agent, which serves JMX.

use molt_vm::runtime::known::KnownMethod;
use molt_vm::runtime::{JavaString, new_string};
use molt_vm::{Result, Thread, Value};

use crate::library::library;

const AGENT: &str = "jdk/internal/agent/Agent";
const PREFIX: &str = "com.sun.management.";

static LOAD_MODULE: KnownMethod =
    KnownMethod::new("jdk/internal/module/Modules", "loadModule", "(Ljava/lang/String;)Ljava/lang/Module;");
static START: KnownMethod = KnownMethod::new(AGENT, "startAgent", "()V");
static START_REMOTE: KnownMethod =
    KnownMethod::new(AGENT, "startRemoteManagementAgent", "(Ljava/lang/String;)V");
pub(super) static START_LOCAL: KnownMethod = KnownMethod::new(AGENT, "startLocalManagementAgent", "()V");
pub(super) static STOP_REMOTE: KnownMethod = KnownMethod::new(AGENT, "stopRemoteManagementAgent", "()V");
pub(super) static STATUS: KnownMethod =
    KnownMethod::new(AGENT, "getManagementAgentStatus", "()Ljava/lang/String;");

/// Does what the `-Dcom.sun.management.*` options ask for, if there are any.
pub fn start_as_configured(t: &mut Thread) -> Result<()> {
    if library().options.properties.iter().any(|(key, _)| key.starts_with(PREFIX)) {
        tell_agent(t, &START, &[])?;
    }
    Ok(())
}

/// The keys lack the prefix that they have as properties.
pub(super) fn start_remote(t: &mut Thread, settings: &[(String, String)]) -> Result<String> {
    let settings: Vec<_> = settings.iter().map(|(key, value)| format!("{PREFIX}{key}={value}")).collect();
    let settings = new_string(t, &settings.join(","))?;
    tell_agent(t, &START_REMOTE, &[settings.into()])
}

/// Returns the agent's answer, if it has one.
pub(super) fn tell_agent(t: &mut Thread, method: &KnownMethod, arguments: &[Value]) -> Result<String> {
    let module = new_string(t, "jdk.management.agent")?;
    LOAD_MODULE.call(t, &[module.into()])?;
    Ok(match method.call(t, arguments)? {
        Value::Ref(Some(text)) => text.get(t).to_rust_string(),
        _ => String::new(),
    })
}
