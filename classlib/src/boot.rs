//! From an empty heap to a class library that can load the program.
//!
//! The order is the library's own. Each step may use only what the steps before it made: there is no
//! current thread before `start_main_thread`, and no class outside `java.base` before phase 2.

use molt_vm::heap::heap;
use molt_vm::runtime::known::{KnownClass, KnownMethod, set_known};
use molt_vm::runtime::{halt, load, new_string, prepare_errors};
use molt_vm::{Result, Thread, Value, java_thread};

use crate::library::library;
use crate::{signals, thread_dump, watch};

const GROUP: &str = "java/lang/ThreadGroup";
const SYSTEM: &str = "java/lang/System";
const UNSAFE_CONSTANTS: &str = "jdk/internal/misc/UnsafeConstants";

static SYSTEM_GROUP: KnownMethod = KnownMethod::new(GROUP, "<init>", "()V");
static MAIN_GROUP: KnownMethod =
    KnownMethod::new(GROUP, "<init>", "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V");
static PHASE_1: KnownMethod = KnownMethod::new(SYSTEM, "initPhase1", "()V");
static PHASE_2: KnownMethod = KnownMethod::new(SYSTEM, "initPhase2", "(ZZ)I");
static PHASE_3: KnownMethod = KnownMethod::new(SYSTEM, "initPhase3", "()V");

/// Boots the library on this thread, which becomes `main`.
pub fn boot(t: &mut Thread) -> Result<()> {
    load::bootstrap(t)?;
    describe_machine(t)?;
    initialize(t, &["java/lang/String", SYSTEM, "java/lang/Class", GROUP])?;
    start_main_thread(t)?;
    initialize(t, &["java/lang/Module", "java/lang/reflect/Method", "java/lang/ref/Finalizer"])?;
    prepare_errors(t)?;

    PHASE_1.call(t, &[])?;
    // The initialisers of these depend on each other, so two threads that began them could deadlock.
    initialize(t, &["java/lang/invoke/MethodHandle", "java/lang/invoke/MemberName"])?;
    initialize(t, &["java/lang/invoke/MethodHandleNatives"])?;

    let (report_to_stderr, with_stack_trace) = (false, false);
    if PHASE_2.call(t, &[report_to_stderr.into(), with_stack_trace.into()])?.int() != 0 {
        halt(t, 1);
    }
    PHASE_3.call(t, &[])?;
    watch::start();
    // A signal that came sooner has been kept, so a tool that attaches finds the library ready.
    let dispatch = |t: &mut Thread| signals::dispatch(t, answer_quit);
    java_thread::spawn_daemon(t, library().system_group(t), "Signal Dispatcher", dispatch)?;
    watch::jmx::start_as_configured(t)
}

fn answer_quit(t: &mut Thread) {
    if !watch::attach::answer_signal(t) {
        thread_dump::print(t);
    }
}

fn initialize(t: &mut Thread, classes: &[&'static str]) -> Result<()> {
    classes.iter().try_for_each(|name| KnownClass::new(name).initialize(t).map(drop))
}

/// Overwrites the zeros that `UnsafeConstants` gives itself, before `Unsafe` copies them.
fn describe_machine(t: &mut Thread) -> Result<()> {
    initialize(t, &[UNSAFE_CONSTANTS])?;
    // SAFETY: `sysconf` has no precondition.
    let page_size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) };
    let constants: [(_, Value); _] = [
        ("ADDRESS_SIZE0", (size_of::<usize>() as i32).into()),
        ("PAGE_SIZE", (page_size as i32).into()),
        ("BIG_ENDIAN", cfg!(target_endian = "big").into()),
        ("UNALIGNED_ACCESS", true.into()),
    ];
    for (name, value) in constants {
        set_known(t, UNSAFE_CONSTANTS, name, None, value)?;
    }
    Ok(())
}

fn start_main_thread(t: &mut Thread) -> Result<()> {
    let system_group = SYSTEM_GROUP.construct(t, &[])?;
    let name = new_string(t, "main")?;
    let main_group = MAIN_GROUP.construct(t, &[system_group.into(), name.into()])?;
    java_thread::attach(t, main_group, Some("main"), false)?;
    library().state.main_group.get_or_init(|| heap().globals.strong.insert(main_group.get(t)));
    Ok(())
}
