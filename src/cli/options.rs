//! The standard options of `java`, and Molt's own.

use std::cell::OnceCell;

use molt_classlib::launch_options::{LaunchMode, Query};

use super::class_path::expand_wildcards;
use super::values::Value;
use super::words::Words;
use super::{Action, CLASS_PATH, CollectorSetting, CommandLine, SOURCE_RELEASE, UsageError, ignored};

/// Features outside Molt's scope, and the beginnings of the options that ask for them.
const UNSUPPORTED: [(&str, &[&str]); 4] = [
    ("JVMTI agents or debuggers", &["-agentlib", "-agentpath", "-Xrun", "-Xdebug"]),
    ("JFR", &["-XX:StartFlightRecording", "-XX:FlightRecorderOptions", "-XX:+FlightRecorder"]),
    ("windows on a display", &["-splash"]),
    ("replacing boot classes by a path", &["-Xbootclasspath:", "-Xbootclasspath/p"]),
];

impl CommandLine {
    /// Reads the option `word`, and its value from `words` if it has a separate one.
    pub(super) fn read_option(&mut self, word: String, words: &mut Words) -> Result<(), UsageError> {
        let asks_for = |prefixes: &[&str]| prefixes.iter().any(|prefix| word.starts_with(prefix));
        if let Some(&(feature, _)) = UNSUPPORTED.iter().find(|(_, prefixes)| asks_for(prefixes)) {
            return Err(UsageError::Unsupported { feature, flag: word });
        }
        if self.read_valued(&word, words)? {
            return Ok(());
        }
        if word == "--disable-@files" {
            words.expand_files = false;
        } else if let Some(path) = word.strip_prefix("-XX:VMOptionsFile=") {
            self.read_options_file(path)?;
        } else if !self.read_launcher_switch(&word) {
            self.read_vm_switch(&word)?;
            self.vm_arguments.push(word);
        }
        Ok(())
    }

    /// Reads `word` if it is an option that takes a value, as the next word or after `=`.
    fn read_valued(&mut self, word: &str, words: &mut Words) -> Result<bool, UsageError> {
        let (name, attached) = word.split_once('=').map_or((word, None), |(name, text)| (name, Some(text)));
        let taken = OnceCell::new();
        let mut value = || {
            let text = match attached {
                Some(text) => Some(text.to_owned()),
                None => words.next()?.filter(|text| !text.starts_with('-')),
            };
            let text = text.ok_or_else(|| UsageError::MissingValue(name.to_owned()))?;
            let flag = format!("{}={text}", if name == "-p" { "--module-path" } else { name });
            let (flag, text) = taken.get_or_init(|| (flag, text));
            Ok(Value { flag, text })
        };
        match name {
            "-cp" | "-classpath" | "--class-path" => {
                self.set_property(CLASS_PATH, expand_wildcards(value()?.text))
            }
            "--source" => self.set_property(SOURCE_RELEASE, value()?.text),
            "-p" | "--module-path" => self.set_property("jdk.module.path", value()?.text),
            "--upgrade-module-path" => self.set_property("jdk.module.upgrade.path", value()?.text),
            "--limit-modules" => self.set_property("jdk.module.limitmods", value()?.text),
            "--illegal-native-access" => self.set_property("jdk.module.illegal.native.access", value()?.text),
            "--sun-misc-unsafe-memory-access" => {
                self.set_property("sun.misc.unsafe.memory.access", value()?.text)
            }
            "--add-modules" => self.add_numbered_property("jdk.module.addmods", value()?.text),
            "--add-exports" => self.add_numbered_property("jdk.module.addexports", value()?.text),
            "--add-opens" => self.add_numbered_property("jdk.module.addopens", value()?.text),
            "--add-reads" => self.add_numbered_property("jdk.module.addreads", value()?.text),
            "--patch-module" => self.add_numbered_property("jdk.module.patch", value()?.text),
            "--enable-native-access" => {
                self.add_numbered_property("jdk.module.enable.native.access", value()?.text)
            }
            "-d" | "--describe-module" => self.ask_only(Query::Module(value()?.text.into())),
            "--jdk" => self.jdk = Some(value()?.text.into()),
            "--make-home" => self.action = Action::MakeHome(value()?.text.into()),
            "--finalization" => {
                let value = value()?;
                self.vm.finalizes = match value.text {
                    "enabled" => true,
                    "disabled" => false,
                    _ => return Err(value.invalid("enabled or disabled")),
                };
            }
            "--gc" => {
                self.note_origin(name);
                self.collector.push(CollectorSetting::Choice(value()?.text.into()));
            }
            "--gc-opt" => {
                let value = value()?;
                let (key, text) = value.text.split_once('=').ok_or_else(|| value.invalid("KEY=VALUE"))?;
                self.note_origin(key);
                self.collector.push(CollectorSetting::Option { key: key.into(), value: text.into() });
            }
            "--gc-stress" => self.vm.gc_stress = Some(value()?.count()?.into()),
            "--dump-on" => {
                let value = value()?;
                for word in value.text.split(',').map(str::trim) {
                    if !["oom", "crash", "signal"].contains(&word) && !word.starts_with("at:") {
                        return Err(value.invalid("a list of oom, crash, signal and at:BREAKPOINT"));
                    }
                    self.dumps.core_on.push(word.into());
                }
            }
            "--dump-file" => self.dumps.core_path = Some(value()?.text.into()),
            "--gc-log" => self.vm.gc_log = Some(value()?.text.into()),
            "--print-bytecode" => self.vm.print_bytecode = Some(value()?.text.into()),
            "--print-code" => self.vm.print_code = Some(value()?.text.into()),
            "--deopt-stress" => self.vm.deopt_stress = Some(value()?.count()?),
            "--fail-compilation" => self.vm.fail_compilation = Some(value()?.text.into()),
            "--class-unloading" => self.vm.unload_policy = value()?.unload_policy()?,
            "--dead-metadata-limit" => self.vm.dead_metadata_limit = value()?.size()?,
            _ => return Ok(false),
        }
        if !matches!(name, "-cp" | "-classpath" | "--class-path" | "--source") {
            self.vm_arguments.extend(taken.into_inner().map(|(flag, _)| flag));
        }
        Ok(true)
    }

    /// Reads `flag` if it says what to do, rather than how the VM should work.
    fn read_launcher_switch(&mut self, flag: &str) -> bool {
        match flag {
            "-jar" => self.mode = Some(LaunchMode::Jar),
            "-m" | "--module" => self.mode = Some(LaunchMode::Module),
            "-version" => self.ask_only(Query::ClassicVersion),
            "--version" => self.ask_only(Query::GnuVersion),
            "--list-modules" => self.ask_only(Query::Modules),
            "-showversion" => _ = self.queries.insert(Query::ClassicVersion),
            "--show-version" => _ = self.queries.insert(Query::GnuVersion),
            _ if flag.split(':').next() == Some("-XshowSettings") => {
                _ = self.queries.insert(Query::Settings(flag.into()))
            }
            "-h" | "-?" | "-help" | "--help" | "-X" | "--help-extra" => self.action = Action::Help,
            "--list-gcs" => self.action = Action::ListCollectors,
            "--print-jdk" => self.action = Action::PrintJdk,
            "--dry-run" => self.is_dry_run = true,
            "-server" | "-client" => {}
            _ => return false,
        }
        true
    }

    fn ask_only(&mut self, query: Query) {
        self.action = Action::Answer;
        self.queries.insert(query);
    }

    fn read_vm_switch(&mut self, flag: &str) -> Result<(), UsageError> {
        if let Some(definition) = flag.strip_prefix("-D") {
            let (key, value) = definition.split_once('=').unwrap_or((definition, ""));
            self.set_property(key, value);
            return Ok(());
        }
        match flag.split_once(':').unwrap_or((flag, "")) {
            ("-ea" | "-enableassertions", scope) => self.set_assertions(scope, true),
            ("-da" | "-disableassertions", scope) => self.set_assertions(scope, false),
            ("-esa" | "-enablesystemassertions", "") => self.assertions.system_default = true,
            ("-dsa" | "-disablesystemassertions", "") => self.assertions.system_default = false,
            ("-verbose", "" | "class") => self.read_log(flag, "class+load,class+unload")?,
            ("-verbose", "gc") => self.read_log(flag, "gc")?,
            ("-verbose", "jni" | "module") | ("-noverify", "") => self.notes.push(ignored(flag)),
            ("-javaagent", "") => return Err(UsageError::MissingValue("-javaagent".into())),
            ("-javaagent", jar) => {
                self.add_numbered_property("jdk.module.addmods", "java.instrument");
                self.agents.jars.push(jar.into());
            }
            ("-Xbootclasspath/a", paths) => self
                .agents
                .boot_path
                .extend(paths.split(':').filter(|path| !path.is_empty()).map(String::from)),
            ("--enable-preview", "") => self.vm.enable_preview = true,
            ("--show-module-resolution", "") => self.set_property("jdk.module.showModuleResolution", "true"),
            ("--gc-verify", "") => (self.vm.gc_verify, self.heap.verify) = (true, true),
            ("--no-fast-paths", "") => self.vm.ignore_fast_paths = true,
            ("--hotspot-names", "") => self.watching.hotspot_names = true,
            ("--defer-unloading", "") => self.vm.defer_all_unloading = true,
            ("--print-compilation", "") => self.vm.print_compilation = true,
            _ => self.read_extended(flag)?,
        }
        Ok(())
    }

    fn set_assertions(&mut self, scope: &str, enabled: bool) {
        match scope.strip_suffix("...") {
            Some(package) => self.assertions.packages.push((package.to_owned(), enabled)),
            None if scope.is_empty() => self.assertions.user_default = enabled,
            None => self.assertions.classes.push((scope.to_owned(), enabled)),
        }
    }
}
