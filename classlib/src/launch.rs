//! Runs the program on a booted library, and ends the process as `java` does.

use molt_classfile::Utf8;
use molt_vm::heap::get_field;
use molt_vm::runtime::known::{KnownField, KnownMethod};
use molt_vm::runtime::{
    call_virtual, catch, construct, describe, halt, link, load, new_string, require, throw,
};
use molt_vm::{ClassRef, Local, MethodRef, Result, Thread, Throwable, Value, java_thread, vm};

use crate::arrays::string_array;
use crate::boot::boot;
use crate::flags::FlagSource;
use crate::launch_options::{Program, Query};
use crate::library::library;

const HELPER: &str = "sun/launcher/LauncherHelper";

static PRINT_VERSION: KnownMethod = KnownMethod::new("java/lang/VersionProps", "print", "(Z)V");
static SHOW_SETTINGS: KnownMethod = KnownMethod::new(HELPER, "showSettings", "(ZLjava/lang/String;JJJ)V");
static LIST_MODULES: KnownMethod = KnownMethod::new(HELPER, "listModules", "()V");
static DESCRIBE_MODULE: KnownMethod = KnownMethod::new(HELPER, "describeModule", "(Ljava/lang/String;)V");
static LOAD_MAIN: KnownMethod =
    KnownMethod::new(HELPER, "checkAndLoadMain", "(ZILjava/lang/String;)Ljava/lang/Class;");
static MAIN_IS_STATIC: KnownField = KnownField::new(HELPER, "isStaticMain");
static MAIN_TAKES_NOTHING: KnownField = KnownField::new(HELPER, "noArgMain");
static SHUT_DOWN: KnownMethod = KnownMethod::new("java/lang/Shutdown", "shutdown", "()V");

/// Boots the library that [`open`](crate::open()) gave the VM, runs the program and exits.
pub fn run(flags: FlagSource) -> ! {
    library().state.flags.get_or_init(|| flags);
    // A new thread, because the size of the first one's stack is not ours to choose.
    match vm().threads.spawn("main".into(), vm().options.stack_size, |t| run_main_thread(t)) {
        Ok(main) => vm().fatal(format_args!("the main thread failed: {:?}", main.join())),
        Err(error) => vm().fatal(format_args!("cannot start the main thread: {error}; try a smaller -Xss")),
    }
}

fn run_main_thread(t: &mut Thread) -> ! {
    t.scope(boot).unwrap_or_else(|thrown| {
        let cause = describe(catch(t, thrown).get(t));
        molt_vm::say!("Error occurred during initialization of VM\n{cause}");
        halt(t, 1)
    });
    library().agents.start_waiting(t);
    let uncaught = t.scope(launch).err().map(|thrown| catch(t, thrown));
    java_thread::end(t, uncaught);

    // Other threads may join `main`, so what follows its end takes a Java thread of its own.
    let group = library().main_group(t);
    let attached =
        java_thread::attach(t, group, Some("DestroyJavaVM"), false).map_err(|thrown| catch(t, thrown));
    java_thread::wait_for_others(t);
    if let Err(failure) = attached.and_then(|_| SHUT_DOWN.call(t, &[]).map_err(|thrown| catch(t, thrown))) {
        molt_vm::say!("molt: the shutdown hooks could not run: {}", failure.get(t).class());
    }
    halt(t, uncaught.is_some().into())
}

fn launch(t: &mut Thread) -> Result<()> {
    let options = &library().options;
    options.queries.iter().try_for_each(|query| answer(t, query))?;
    options.program.as_ref().map_or(Ok(()), |program| call_main(t, program))
}

fn answer(t: &mut Thread, query: &Query) -> Result<()> {
    match query {
        Query::Settings(flag) => {
            // A heap size of zero makes the helper ask for it.
            let (flag, sizes) =
                (new_string(t, flag)?, [0, 0, vm().options.stack_size as i64].map(Value::Long));
            let to_stderr = true;
            SHOW_SETTINGS.call(t, &[&[to_stderr.into(), flag.into()], &sizes[..]].concat())
        }
        Query::Modules => LIST_MODULES.call(t, &[]),
        Query::Module(name) => {
            let name = new_string(t, name)?;
            DESCRIBE_MODULE.call(t, &[name.into()])
        }
        Query::ClassicVersion | Query::GnuVersion => {
            PRINT_VERSION.call(t, &[(*query == Query::ClassicVersion).into()])
        }
    }
    .map(drop)
}

fn call_main(t: &mut Thread, program: &Program) -> Result<()> {
    // The helper reports a missing class or main method itself, and exits.
    let name = new_string(t, &program.main)?;
    let report_to_stderr = true;
    let mirror = LOAD_MAIN.call(t, &[report_to_stderr.into(), (program.mode as i32).into(), name.into()])?;
    if library().options.is_dry_run {
        return Ok(());
    }
    let mirror: Local = require(t, mirror.reference())?;
    let class = load::class_of_mirror(mirror.get(t));
    let [is_static, takes_nothing] = [MAIN_IS_STATIC.load(t)?, MAIN_TAKES_NOTHING.load(t)?]
        .map(|flag| get_field(t, None, flag).int() != 0);

    link::initialize(t, class)?;
    let mut arguments = Vec::<Value>::new();
    if !is_static {
        let constructor = method(t, class, "<init>", "()V")?;
        arguments.push(construct(t, constructor, &[])?.into());
    }
    if !takes_nothing {
        arguments.push(string_array(t, &program.arguments)?.into());
    }
    let main = method(t, class, "main", if takes_nothing { "()V" } else { "([Ljava/lang/String;)V" })?;
    call_virtual(t, main, &arguments).map(drop)
}

fn method(t: &mut Thread, class: ClassRef, name: &str, descriptor: &str) -> Result<MethodRef> {
    let found = class.find_method(Utf8::from_ascii(name), Utf8::from_ascii(descriptor));
    found.ok_or_else(|| throw(t, Throwable::NoSuchMethodError, format_args!("{class}.{name}{descriptor}")))
}
