//! The built-in collectors, and how the command line picks and configures one. Nothing else names them.

use std::error::Error;
use std::fmt::{Display, Write};
use std::mem::ManuallyDrop;

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use molt_gc_api::{CollectorFactory, ConfigError, Options, plugin};

use crate::cli::CollectorSetting;

/// The first is the default.
pub const BUILT_IN: &[CollectorFactory] = &[
    molt_gc_g1::FACTORY,
    molt_gc_serial::FACTORY,
    molt_gc_parallel::FACTORY,
    molt_gc_shenandoah::FACTORY,
    molt_gc_z::FACTORY,
    molt_gc_metronome::FACTORY,
    molt_gc_immix::FACTORY,
    molt_gc_lxr::FACTORY,
    molt_gc_epsilon::FACTORY,
];

pub struct Selection<'a> {
    pub factory: CollectorFactory,
    pub options: Options,
    /// The foreign flags that mean nothing to this collector.
    pub ignored: Vec<&'a str>,
}

/// Picks the collector that `settings` name last, and applies the other settings to it.
pub fn select<'a>(
    available: &[CollectorFactory],
    settings: &'a [CollectorSetting],
) -> Result<Selection<'a>, ConfigError> {
    let factory = match settings.iter().rev().find_map(CollectorSetting::choice) {
        None => available[0],
        Some(choice) => find(available, choice)?,
    };
    let mut selection = Selection { factory, options: Options::new(factory.options), ignored: Vec::new() };
    for setting in settings.iter().filter(|setting| setting.choice().is_none()) {
        match setting {
            CollectorSetting::Option { key, value } => selection.options.set(key, value)?,
            CollectorSetting::Foreign(flag) if !selection.options.set_spelled(flag)? => {
                selection.ignored.push(flag)
            }
            _ => {}
        }
    }
    Ok(selection)
}

/// The collector with this name or spelling, or the plugin at this path.
pub fn find(available: &[CollectorFactory], choice: &str) -> Result<CollectorFactory, ConfigError> {
    if is_path(choice) {
        return load_plugin(choice);
    }
    built_in(available, choice).ok_or_else(|| {
        let names: Vec<_> = available.iter().map(|factory| factory.name).collect();
        ConfigError(format!("there is no collector '{choice}': give --gc one of {}", names.join(", ")))
    })
}

fn built_in(available: &[CollectorFactory], choice: &str) -> Option<CollectorFactory> {
    available.iter().find(|factory| factory.name == choice || factory.spellings.contains(&choice)).copied()
}

/// Drops the flags that ask for another VM's collector which Molt lacks.
pub fn forget_unknown(settings: &mut Vec<CollectorSetting>) {
    let is_known = |choice: &str| built_in(BUILT_IN, choice).is_some();
    settings.retain(|setting| !setting.is_foreign_choice() || setting.choice().is_some_and(is_known));
}

fn is_path(choice: &str) -> bool {
    choice.contains('/') || choice.ends_with(".so")
}

fn load_plugin(path: &str) -> Result<CollectorFactory, ConfigError> {
    let refuse =
        |fault: &dyn Display| ConfigError(format!("cannot load the collector plugin {path}: {fault}"));
    // The loader would search the system's folders for a bare file name.
    let file = std::fs::canonicalize(path).map_err(|error| refuse(&error))?;
    // SAFETY: the user vouches for the library by naming it, and it stays loaded until the process ends.
    unsafe {
        let library = Library::open(Some(file), RTLD_NOW | RTLD_LOCAL)
            .map_err(|error| refuse(error.source().unwrap_or(&error)))?;
        let no_entry =
            |_| refuse(&format_args!("it does not define {}, as export_plugin! does", plugin::ENTRY_POINT));
        plugin::adopt(*ManuallyDrop::new(library).get(plugin::ENTRY_POINT).map_err(no_entry)?, path)
    }
}

/// The text of `--list-gcs`, which covers a plugin if `settings` choose one.
pub fn list(settings: &[CollectorSetting]) -> Result<String, ConfigError> {
    let plugin = settings
        .iter()
        .rev()
        .find_map(CollectorSetting::choice)
        .filter(|choice| is_path(choice))
        .map(load_plugin);
    Ok(describe(&[BUILT_IN, plugin.transpose()?.as_slice()].concat()))
}

/// A line for each collector, then an indented line for each of its options.
fn describe(available: &[CollectorFactory]) -> String {
    let also = |spellings: &[&str]| spellings.iter().map(|flag| format!(" [{flag}]")).collect::<String>();
    let mut text = String::new();
    for (index, factory) in available.iter().enumerate() {
        let role = if index == 0 { " (default)" } else { "" };
        let _ = writeln!(text, "{}{role}: {}{}", factory.name, factory.summary, also(factory.spellings));
        for option in factory.options {
            let setting = format!("{}={}", option.name, option.default);
            let _ = writeln!(text, "    {setting:<28} {}{}", option.help, also(option.spellings));
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use molt_gc_api::{OptionKind, OptionSpec};

    use super::*;

    const PAUSE: OptionSpec = OptionSpec {
        name: "pause",
        kind: OptionKind::Integer(1, 100),
        default: "10",
        help: "the target",
        spellings: &["-XX:MaxGCPauseMillis", "-Xgc:targetPausetime"],
    };
    const PLAIN: CollectorFactory =
        CollectorFactory { name: "plain", spellings: &["-XX:+UsePlainGC"], options: &[], ..BUILT_IN[0] };
    const TIMED: CollectorFactory =
        CollectorFactory { name: "timed", spellings: &["-Xgcpolicy:timed"], options: &[PAUSE], ..PLAIN };

    fn selected<R>(flags: &str, look: impl FnOnce(Selection) -> R) -> Result<R, String> {
        let arguments = flags.split_whitespace().chain(["Main"]).map(String::from).collect();
        let line = crate::cli::parse(arguments, |_| None).unwrap();
        select(&[PLAIN, TIMED], &line.collector).map(look).map_err(|error| error.0)
    }

    #[test]
    fn the_last_choice_wins_in_any_spelling() {
        let choices = [
            ("", "plain"),
            ("-XX:+UsePlainGC --gc timed", "timed"),
            ("--gc=timed -XX:+UsePlainGC", "plain"),
            ("-XX:+UseAbsentGC -Xgcpolicy:timed -XX:-UsePlainGC", "timed"),
        ];
        for (flags, name) in choices {
            assert_eq!(selected(flags, |selection| selection.factory.name), Ok(name), "{flags}");
        }
    }

    #[test]
    fn options_reach_the_collector_in_any_spelling() {
        for flag in ["--gc-opt pause=7", "-XX:MaxGCPauseMillis=7", "-Xgc:other,targetPausetime=7"] {
            assert_eq!(
                selected(&format!("{flag} --gc timed"), |selection| selection.options.get(&PAUSE)),
                Ok(7)
            );
        }
    }

    #[test]
    fn only_foreign_options_may_be_unknown() {
        let ignored = selected("-XX:MaxGCPauseMillis=7 -XX:+Other", |selection| selection.ignored.join(" "));
        assert_eq!(ignored.unwrap(), "-XX:MaxGCPauseMillis=7 -XX:+Other");
        assert!(selected("--gc-opt pause=7", drop_it).unwrap_err().contains("no option 'pause'"));
        assert!(selected("-XX:+UseAbsentGC", drop_it).unwrap_err().ends_with("one of plain, timed"));
    }

    fn drop_it(_: Selection) {}
}
