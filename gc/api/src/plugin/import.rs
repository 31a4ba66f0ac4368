//! The host's side of the entry point. A process has one VM, so it adopts one plugin and keeps it.

use std::sync::{Arc, OnceLock};

use super::bridge::read_sized;
use super::collector::ForeignCollector;
use super::{ABI_VERSION, Callback, EntryPoint, Host, Plugin, PluginOption, Settings, delegate};
use crate::{
    ClassTable, Collector, CollectorFactory, ConfigError, Delegate, HeapConfig, List, OptionKind, OptionSpec,
    Options, Text,
};

static HOST: Host = Host { size: size_of::<Host>(), version: ABI_VERSION, fail };
static ORIGIN: OnceLock<String> = OnceLock::new();
static PLUGIN: OnceLock<Plugin> = OnceLock::new();

fn origin() -> &'static str {
    ORIGIN.get().map_or("", String::as_str)
}

extern "C" fn fail(message: Text<'_>) {
    panic!("the collector plugin {} failed: {message}", origin());
}

fn unusable(fault: impl std::fmt::Display) -> ConfigError {
    ConfigError(format!("cannot use the collector plugin {}: {fault}", origin()))
}

/// Turns a library's entry point into a collector that can be chosen. `origin` names it in messages.
///
/// # Errors
/// If the plugin was built for another version of the ABI, or describes itself wrongly, or the process
/// has adopted one already.
///
/// # Safety
/// The library stays loaded, and keeps the ABI's contracts.
pub unsafe fn adopt(entry_point: EntryPoint, origin: &str) -> Result<CollectorFactory, ConfigError> {
    ORIGIN
        .set(origin.into())
        .map_err(|_| ConfigError("a process can load only one collector plugin".into()))?;
    // SAFETY: every version of the description starts with its size and version.
    let plugin = unsafe {
        let plugin = entry_point(&HOST);
        if plugin.is_null() {
            return Err(unusable("its entry point returned null"));
        }
        match (*plugin).version {
            ABI_VERSION => PLUGIN.get_or_init(|| read_sized(plugin)),
            other => {
                return Err(unusable(format!("it has ABI version {other}, not {ABI_VERSION}: rebuild it")));
            }
        }
    };
    if plugin.create.is_none() {
        return Err(unusable("it has no `create`"));
    }
    let options = plugin.options.iter().map(spec).collect::<Result<Vec<_>, _>>()?;
    Ok(CollectorFactory {
        name: checked(plugin.name)?,
        summary: checked(plugin.summary)?,
        spellings: &[],
        options: options.leak(),
        create,
    })
}

fn checked(text: Text<'static>) -> Result<&'static str, ConfigError> {
    text.validate()
        .map_err(|error| unusable(format!("it describes itself in text that is not UTF-8: {error}")))
}

fn spec(option: &PluginOption) -> Result<OptionSpec, ConfigError> {
    if let OptionKind::Choice(names) = option.kind {
        names.iter().try_for_each(|&name| checked(name).map(drop))?;
    }
    let spec = OptionSpec {
        name: checked(option.name)?,
        kind: option.kind,
        default: checked(option.default_value)?,
        help: checked(option.help)?,
        spellings: option.spellings.iter().copied().map(checked).collect::<Result<Vec<_>, _>>()?.leak(),
    };
    spec.parse(spec.default).map(|_| spec).map_err(unusable)
}

fn create(
    config: &HeapConfig,
    options: &Options,
    classes: ClassTable,
    delegate: Arc<dyn Delegate>,
) -> Result<Box<dyn Collector>, ConfigError> {
    let create = PLUGIN.get().and_then(|plugin| plugin.create).expect("`adopt` handed this function out");
    let settings = Settings {
        size: size_of::<Settings<'_>>(),
        max_bytes: config.max_bytes.unwrap_or(0),
        initial_bytes: config.initial_bytes.unwrap_or(0),
        young_bytes: config.young_bytes.unwrap_or(0),
        workers: config.workers.unwrap_or(0),
        wide_slots: config.wide_slots,
        verify: config.verify,
        options: List::new(&options.values),
    };
    let mut refusal = String::from("it refused to start");
    // SAFETY: the delegate's table is never freed, and `adopt`'s caller vouches for the plugin.
    let collector = unsafe {
        let mut refuse = |reason: &Text<'_>| refusal = reason.to_string();
        let table = create(&settings, classes, delegate::export(delegate), Callback::new(&mut refuse));
        if table.is_null() { Err(refusal) } else { ForeignCollector::new(table) }
    };
    Ok(Box::new(collector.map_err(unusable)?))
}
