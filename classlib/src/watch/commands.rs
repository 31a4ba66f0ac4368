//! The diagnostic commands, for `jcmd` and the `DiagnosticCommand` bean.

use molt_gc_api::Cause;
use molt_vm::runtime::known::KnownMethod;
use molt_vm::runtime::{collect, new_string};
use molt_vm::{Result, Thread, clock};

use super::command::{Call, Command, Parameter, Sort, find, refuse};
use super::{heap_reports, java_command, jmx, text_from, vm_arguments};
use crate::flags::{self, Origin};
use crate::jdk::FEATURE_RELEASE;
use crate::library::library;
use crate::thread_dump::{heap_summary, thread_dump};

const DUMPER: &str = "jdk/internal/vm/ThreadDumper";
const STOPS_THREADS: &str = "Medium: stops each thread in turn";
const STOPS_WORLD: &str = "High: stops all threads, for longer in a larger heap";

static PROPERTIES: KnownMethod =
    KnownMethod::new("jdk/internal/vm/VMSupport", "serializePropertiesToByteArray", "()[B");
static DUMP_PLAIN: KnownMethod = KnownMethod::new(DUMPER, "dumpThreads", "(Ljava/lang/String;Z)[B");
static DUMP_JSON: KnownMethod = KnownMethod::new(DUMPER, "dumpThreadsToJson", "(Ljava/lang/String;Z)[B");
static RUN_FINALIZATION: KnownMethod = KnownMethod::new("java/lang/System", "runFinalization", "()V");

const fn takes(name: &'static str, sort: Sort, help: &'static str) -> Parameter {
    Parameter { name, sort, help }
}

const ALL_OBJECTS: Parameter = takes("-all", Sort::Switch, "Do not collect first, and so include garbage");
const WORKERS: Parameter = takes("-parallel", Sort::Option, "Accepted; one thread does the work");
const OVERWRITE: Parameter = takes("-overwrite", Sort::Switch, "Replace the file if it exists");
const FILE: Parameter =
    takes("filepath", Sort::Operand { is_required: true }, "The file to write; %p is the process's id");

const fn plain(
    name: &'static str,
    help: &'static str,
    run: fn(&mut Thread, &Call) -> Result<String>,
) -> Command {
    Command { name, help, impact: "Low", parameters: &[], is_in_bean: true, run }
}

pub const COMMANDS: &[Command] = &[
    Command {
        impact: STOPS_WORLD,
        parameters: &[ALL_OBJECTS, WORKERS],
        ..plain("GC.class_histogram", "Count the objects of each class.", |t, call| {
            heap_reports::histogram(t, !call.is_on("-all"))
        })
    },
    Command {
        impact: STOPS_WORLD,
        parameters: &[ALL_OBJECTS, WORKERS, OVERWRITE, FILE],
        is_in_bean: false,
        ..plain("GC.heap_dump", "Write the heap to a file, as HPROF.", dump_heap)
    },
    plain("GC.heap_info", "Print the size of each of the heap's spaces.", |_, _| Ok(heap_summary())),
    Command {
        impact: "Medium: depends on the collector",
        ..plain("GC.run", "Collect the whole heap, even under -XX:+DisableExplicitGC.", |t, _| {
            collect(t, Cause::Explicit);
            Ok(String::new())
        })
    },
    plain("GC.run_finalization", "Run the finalizers that are due.", |t, _| {
        RUN_FINALIZATION.call(t, &[]).map(|_| String::new())
    }),
    Command {
        parameters: &[
            takes("jmxremote.", Sort::Family, "As the properties com.sun.management.jmxremote.*"),
            takes("config.file", Sort::Option, "A file of such properties"),
        ],
        is_in_bean: false,
        ..plain("ManagementAgent.start", "Start remote JMX.", |t, call| jmx::start_remote(t, &call.values))
    },
    Command {
        is_in_bean: false,
        ..plain("ManagementAgent.start_local", "Start JMX for tools on this machine.", |t, _| {
            jmx::tell_agent(t, &jmx::START_LOCAL, &[])
        })
    },
    plain("ManagementAgent.status", "Say where JMX listens.", |t, _| jmx::tell_agent(t, &jmx::STATUS, &[])),
    Command {
        is_in_bean: false,
        ..plain("ManagementAgent.stop", "Stop remote JMX.", |t, _| jmx::tell_agent(t, &jmx::STOP_REMOTE, &[]))
    },
    Command {
        impact: STOPS_THREADS,
        parameters: &[
            OVERWRITE,
            takes("-format", Sort::Option, "plain, which is the default, or json"),
            FILE,
        ],
        ..plain("Thread.dump_to_file", "Write all threads, virtual ones too, to a file.", dump_threads)
    },
    Command {
        impact: STOPS_THREADS,
        parameters: &[
            takes("-l", Sort::Switch, "Accepted; java.util.concurrent locks are always printed"),
            takes("-e", Sort::Switch, "Accepted; there is no more to print"),
        ],
        ..plain("Thread.print", "Print the platform threads, with their frames and locks.", |t, _| {
            Ok(thread_dump(t))
        })
    },
    plain("VM.classloader_stats", "Print each class loader's classes and metadata.", |t, _| {
        Ok(heap_reports::loaders(t))
    }),
    plain("VM.command_line", "Print how the VM was started.", |_, _| {
        Ok(format!("VM Arguments:\njvm_args: {}\njava_command: {}\n", vm_arguments(), java_command()))
    }),
    Command {
        parameters: &[takes("-all", Sort::Switch, "Print a table of all flags")],
        ..plain("VM.flags", "Print the flags that are not at their defaults.", |_, call| Ok(list_flags(call)))
    },
    plain("VM.system_properties", "Print the system properties.", |t, _| system_properties(t)),
    plain("VM.uptime", "Print how long the VM has run.", |_, _| {
        Ok(format!("{:.3} s\n", clock::now() as f64 / 1e9))
    }),
    plain("VM.version", "Print the versions of the VM and of its JDK.", |_, _| {
        Ok(format!("Molt version {}\nJDK {FEATURE_RELEASE}\n", env!("CARGO_PKG_VERSION")))
    }),
    Command {
        parameters: &[takes("command", Sort::Operand { is_required: false }, "The command to explain")],
        ..plain("help", "List the commands, or explain one.", help)
    },
];

fn help(t: &mut Thread, call: &Call) -> Result<String> {
    if let Some(name) = call.value("command") {
        return find(call.offered, name).map(Command::usage).map_err(|problem| refuse(t, &problem));
    }
    let names: Vec<_> = call.offered.iter().map(|command| command.name).collect();
    Ok(format!(
        "The following commands are available:\n{}\n\n'help <command>' explains one.\n",
        names.join("\n")
    ))
}

pub(super) fn system_properties(t: &mut Thread) -> Result<String> {
    text_from(t, &PROPERTIES, &[])
}

fn list_flags(call: &Call) -> String {
    if call.is_on("-all") {
        return flags::table_of(&library().flags());
    }
    let chosen = library().flags().into_iter().filter(|flag| flag.origin != Origin::Default);
    chosen.map(|flag| flag.to_string()).collect::<Vec<_>>().join(" ") + "\n"
}

fn file_of(call: &Call) -> String {
    call.value(FILE.name).unwrap_or_default().replace("%p", &std::process::id().to_string())
}

fn dump_heap(t: &mut Thread, call: &Call) -> Result<String> {
    let file = file_of(call);
    if call.is_on(OVERWRITE.name) {
        let _the_dump_reports_what_is_in_its_way = std::fs::remove_file(&file);
    }
    heap_reports::dump(t, &file, !call.is_on(ALL_OBJECTS.name))
}

fn dump_threads(t: &mut Thread, call: &Call) -> Result<String> {
    let dumper = match call.value("-format") {
        None | Some("plain") => &DUMP_PLAIN,
        Some("json") => &DUMP_JSON,
        Some(other) => return Err(refuse(t, &format!("-format is plain or json, not {other}"))),
    };
    let file = new_string(t, &file_of(call))?;
    text_from(t, dumper, &[file.into(), call.is_on(OVERWRITE.name).into()])
}
