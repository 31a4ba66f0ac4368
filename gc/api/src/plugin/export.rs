//! A Rust plugin's side of the entry point. A library holds one collector, and its own copy of these statics.

use std::sync::{Arc, OnceLock};

use super::delegate::ForeignDelegate;
use super::{
    ABI_VERSION, Callback, CollectorTable, DelegateTable, Host, Plugin, PluginOption, Settings, collector,
};
use crate::{ClassTable, CollectorFactory, HeapConfig, List, Options, Text};

static FACTORY: OnceLock<CollectorFactory> = OnceLock::new();
static PLUGIN: OnceLock<Plugin> = OnceLock::new();

/// The body of [`export_plugin!`](crate::export_plugin).
#[doc(hidden)]
pub fn describe(factory: CollectorFactory, host: &'static Host) -> &'static Plugin {
    PLUGIN.get_or_init(|| {
        // A panic cannot unwind into the host, which would know nothing of its cause.
        std::panic::set_hook(Box::new(|panic| (host.fail)(Text::new(&panic.to_string()))));
        let options = FACTORY.get_or_init(|| factory).options.iter().map(|spec| PluginOption {
            name: spec.name.into(),
            kind: spec.kind,
            default_value: spec.default.into(),
            help: spec.help.into(),
            spellings: List::new(Vec::from_iter(spec.spellings.iter().copied().map(Text::new)).leak()),
        });
        Plugin {
            size: size_of::<Plugin>(),
            version: ABI_VERSION,
            name: factory.name.into(),
            summary: factory.summary.into(),
            options: List::new(Vec::from_iter(options).leak()),
            create: Some(create),
        }
    })
}

unsafe extern "C" fn create(
    settings: &Settings<'_>,
    classes: ClassTable,
    delegate: *const DelegateTable,
    refuse: Callback<Text<'_>>,
) -> *const CollectorTable {
    let factory = FACTORY.get().expect("`describe` handed this function out");
    let chosen = |bytes| Some(bytes).filter(|&bytes| bytes != 0);
    let config = HeapConfig {
        max_bytes: chosen(settings.max_bytes),
        initial_bytes: chosen(settings.initial_bytes),
        young_bytes: chosen(settings.young_bytes),
        workers: Some(settings.workers).filter(|&workers| workers != 0),
        wide_slots: settings.wide_slots,
        verify: settings.verify,
    };
    let options = Options { specs: factory.options, values: settings.options.to_vec() };
    // SAFETY: the host keeps the table for as long as the collector.
    let delegate = unsafe { ForeignDelegate::new(delegate) };
    match delegate.and_then(|delegate| (factory.create)(&config, &options, classes, Arc::new(delegate))) {
        Ok(created) => collector::export(created),
        Err(refusal) => {
            // SAFETY: the callback is used during the call that got it, and only borrows the text.
            unsafe { refuse.run(&*std::ptr::from_ref(&Text::new(&refusal.0)).cast()) };
            std::ptr::null()
        }
    }
}
