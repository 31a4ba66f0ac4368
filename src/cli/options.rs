//! The standard options of `java`, and Molt's own.

use molt_classlib::launch_options::{LaunchMode, Query};

use super::class_path::expand_wildcards;
use super::values::Value;
use super::words::Words;
use super::{Action, CLASS_PATH, CollectorSetting, CommandLine, SOURCE_RELEASE, UsageError, ignored};

/// Features outside Molt's scope, and the beginnings of the options that ask for them.
const UNSUPPORTED: [(&str, &[&str]); 5] = [
    ("Java agents", &["-javaagent"]),
    ("JVMTI agents or debuggers", &["-agentlib", "-agentpath", "-Xrun", "-Xdebug"]),
    ("JFR", &["-XX:StartFlightRecording", "-XX:FlightRecorderOptions", "-XX:+FlightRecorder"]),
    ("AWT", &["-splash"]),
    ("a boot class path", &["-Xbootclasspath"]),
];

/// An option that takes a value, as the next word or after `=`.
enum Valued {
    Property(&'static str),
    /// May repeat, and each value gets a property of its own.
    NumberedProperty(&'static str),
    ClassPath,
    DescribeModule,
    Jdk,
    Collector,
    CollectorOption,
    GcStress,
    GcLog,
    DumpOn,
    DumpFile,
    PrintBytecode,
    PrintCode,
    DeoptStress,
    FailCompilation,
    ClassUnloading,
    DeadMetadataLimit,
}

impl Valued {
    fn named(name: &str) -> Option<Valued> {
        Some(match name {
            "-cp" | "-classpath" | "--class-path" => Self::ClassPath,
            "-p" | "--module-path" => Self::Property("jdk.module.path"),
            "--upgrade-module-path" => Self::Property("jdk.module.upgrade.path"),
            "--limit-modules" => Self::Property("jdk.module.limitmods"),
            "--illegal-native-access" => Self::Property("jdk.module.illegal.native.access"),
            "--sun-misc-unsafe-memory-access" => Self::Property("sun.misc.unsafe.memory.access"),
            "--source" => Self::Property(SOURCE_RELEASE),
            "--add-modules" => Self::NumberedProperty("jdk.module.addmods"),
            "--add-exports" => Self::NumberedProperty("jdk.module.addexports"),
            "--add-opens" => Self::NumberedProperty("jdk.module.addopens"),
            "--add-reads" => Self::NumberedProperty("jdk.module.addreads"),
            "--patch-module" => Self::NumberedProperty("jdk.module.patch"),
            "--enable-native-access" => Self::NumberedProperty("jdk.module.enable.native.access"),
            "-d" | "--describe-module" => Self::DescribeModule,
            "--jdk" => Self::Jdk,
            "--gc" => Self::Collector,
            "--gc-opt" => Self::CollectorOption,
            "--gc-stress" => Self::GcStress,
            "--dump-on" => Self::DumpOn,
            "--dump-file" => Self::DumpFile,
            "--gc-log" => Self::GcLog,
            "--print-bytecode" => Self::PrintBytecode,
            "--print-code" => Self::PrintCode,
            "--deopt-stress" => Self::DeoptStress,
            "--fail-compilation" => Self::FailCompilation,
            "--class-unloading" => Self::ClassUnloading,
            "--dead-metadata-limit" => Self::DeadMetadataLimit,
            _ => return None,
        })
    }
}

impl CommandLine {
    /// Reads the option `word`, and its value from `words` if it has a separate one.
    pub(super) fn read_option(&mut self, word: String, words: &mut Words) -> Result<(), UsageError> {
        let asks_for = |prefixes: &[&str]| prefixes.iter().any(|prefix| word.starts_with(prefix));
        if let Some(&(feature, _)) = UNSUPPORTED.iter().find(|(_, prefixes)| asks_for(prefixes)) {
            return Err(UsageError::Unsupported { feature, flag: word });
        }
        let (name, attached) = word.split_once('=').map_or((&*word, None), |(name, text)| (name, Some(text)));
        if let Some(option) = Valued::named(name) {
            let text = match attached {
                Some(text) => Some(text.to_owned()),
                None => words.next()?.filter(|text| !text.starts_with('-')),
            };
            let text = text.ok_or_else(|| UsageError::MissingValue(name.to_owned()))?;
            let flag = format!("{}={text}", if name == "-p" { "--module-path" } else { name });
            return self.read_valued(option, Value { flag: &flag, text: &text });
        }
        if word == "--disable-@files" {
            words.expand_files = false;
        } else if !self.read_launcher_switch(&word) {
            self.read_vm_switch(&word)?;
            self.vm_arguments.push(word);
        }
        Ok(())
    }

    fn read_valued(&mut self, option: Valued, value: Value) -> Result<(), UsageError> {
        if !matches!(option, Valued::ClassPath | Valued::Property(SOURCE_RELEASE)) {
            self.vm_arguments.push(value.flag.to_owned());
        }
        match option {
            Valued::Property(key) => self.set_property(key, value.text),
            Valued::NumberedProperty(prefix) => self.add_numbered_property(prefix, value.text),
            Valued::ClassPath => self.set_property(CLASS_PATH, expand_wildcards(value.text)),
            Valued::DescribeModule => self.ask_only(Query::Module(value.text.into())),
            Valued::Jdk => self.jdk = Some(value.text.into()),
            Valued::Collector => self.collector.push(CollectorSetting::Choice(value.text.into())),
            Valued::CollectorOption => {
                let (key, text) = value.text.split_once('=').ok_or_else(|| value.invalid("KEY=VALUE"))?;
                self.collector.push(CollectorSetting::Option { key: key.into(), value: text.into() });
            }
            Valued::GcStress => self.vm.gc_stress = Some(value.count()?.into()),
            Valued::DumpOn => {
                for word in value.text.split(',').map(str::trim) {
                    if !["oom", "crash", "signal"].contains(&word) && !word.starts_with("at:") {
                        return Err(value.invalid("a list of oom, crash, signal and at:BREAKPOINT"));
                    }
                    self.dumps.core_on.push(word.into());
                }
            }
            Valued::DumpFile => self.dumps.core_path = Some(value.text.into()),
            Valued::GcLog => self.vm.gc_log = Some(value.text.into()),
            Valued::PrintBytecode => self.vm.print_bytecode = Some(value.text.into()),
            Valued::PrintCode => self.vm.print_code = Some(value.text.into()),
            Valued::DeoptStress => self.vm.deopt_stress = Some(value.count()?),
            Valued::FailCompilation => self.vm.fail_compilation = Some(value.text.into()),
            Valued::ClassUnloading => self.vm.unload_policy = value.unload_policy()?,
            Valued::DeadMetadataLimit => self.vm.dead_metadata_limit = value.size()?,
        }
        Ok(())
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
            ("--enable-preview", "") => self.vm.enable_preview = true,
            ("--show-module-resolution", "") => self.set_property("jdk.module.showModuleResolution", "true"),
            ("--gc-verify", "") => (self.vm.gc_verify, self.heap.verify) = (true, true),
            ("--no-fast-paths", "") => self.vm.ignore_fast_paths = true,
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
