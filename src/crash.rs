//! Reports a panic or a hardware fault with the Java stack, and ends the process.
//!
//! A VM that lost one thread in the middle of its work cannot go on, so nothing unwinds but a compilation.

use std::ffi::{CStr, c_int, c_void};
use std::fs::File;
use std::io::Write;
use std::mem::{self, ManuallyDrop};
use std::ops::ControlFlow::{Break, Continue};
use std::os::fd::FromRawFd;
use std::{fmt, panic, process, ptr};

use molt_vm::engine::code::{self, mapped};
use molt_vm::observe::activity;
use molt_vm::observe::dump::{self, Occasion};
use molt_vm::{Thread, Vm};

const FAULTS: [(c_int, &str); 4] = [
    (libc::SIGSEGV, "SIGSEGV"),
    (libc::SIGBUS, "SIGBUS"),
    (libc::SIGILL, "SIGILL"),
    (libc::SIGFPE, "SIGFPE"),
];
const MOST_FRAMES: usize = 40;
const LONGEST_REPORT_SECONDS: u32 = 300;

pub fn install_handlers() {
    let report_panic = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if !molt_jit::contains_panics() {
            report_panic(info);
            abort();
        }
    }));
    for (signal, _) in FAULTS {
        // SAFETY: all zeros is an action with an empty mask, and the handler has the type `SA_SIGINFO` asks for.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            action.sa_sigaction = report_fault as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(signal, &action, ptr::null_mut());
        }
    }
}

/// Reports where the VM is, and ends the process with `SIGABRT`.
pub fn abort() -> ! {
    report_vm();
    process::abort()
}

extern "C" fn report_fault(signal: c_int, info: &libc::siginfo_t, context: &mut libc::ucontext_t) {
    let is_bad_mapping = (signal, info.si_code) == (libc::SIGBUS, libc::BUS_ADRERR);
    // SAFETY: this is the handler of such a signal.
    if is_bad_mapping && unsafe { mapped::recover(context) } {
        return;
    }
    // SAFETY: the default action needs no handler. It makes a fault in the report itself end the process.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
    let name = FAULTS.iter().find(|fault| fault.0 == signal).map_or("a signal", |fault| fault.1);
    // SAFETY: the kernel fills in the address for each of these signals.
    let address = unsafe { info.si_addr() };
    let pc = code::program_counter(context) as *const c_void;
    report(format_args!("molt: crashed with {name} at address {address:p}, pc {pc:p}{}", Place(pc)));
    if is_bad_mapping {
        report(format_args!("Native code touched a mapped file that was cut short or could not be read."));
    }
    report_vm();
    // SAFETY: the action is the default again, so this ends the process once the handler returns.
    unsafe { libc::raise(signal) };
}

/// The file and offset of a code address, as `addr2line` takes them. Compiled Java code has none.
struct Place(*const c_void);

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: `dladdr` takes any address, and gives a C string when it succeeds.
        let (file, base) = unsafe {
            let mut found: libc::Dl_info = mem::zeroed();
            if libc::dladdr(self.0, &mut found) == 0 {
                return Ok(());
            }
            (CStr::from_ptr(found.dli_fname), found.dli_fbase)
        };
        write!(f, " ({}+{:#x})", file.to_string_lossy(), self.0.addr() - base.addr())
    }
}

fn report_vm() {
    // SAFETY: an alarm touches no memory. It ends a report that waits for what the crashed code holds.
    unsafe { libc::alarm(LONGEST_REPORT_SECONDS) };
    let Some(vm) = Vm::if_created() else { return };
    report(format_args!("The collector is {}, {}.", vm.collector_name, activity().describe()));
    report_java_stack();
    if dump::is_wanted(Occasion::Crash) {
        // A signal handler's own stack is too small.
        let _written = std::thread::Builder::new().spawn(dump::take_after_crash).map(|writer| writer.join());
    }
}

/// Goes frame by frame, as the stack may be in no state to be walked to its end.
fn report_java_stack() {
    let Some(thread) = Thread::current() else { return };
    report(format_args!("Java stack, from the last call out of compiled code:"));
    let mut frames = 0;
    // SAFETY: this is the calling thread's own context, and the code that was using it never resumes.
    molt_vm::runtime::walk(unsafe { thread.as_ref() }, &mut |frame| {
        report(format_args!("\tat {} @{}", frame.method, frame.bci));
        frames += 1;
        if frames < MOST_FRAMES { Continue(()) } else { Break(()) }
    });
}

/// Writes a line without the lock on standard error, which the crashed code may hold.
fn report(line: fmt::Arguments) {
    // SAFETY: the descriptor is only borrowed, as the file is never dropped.
    let mut errors = ManuallyDrop::new(unsafe { File::from_raw_fd(libc::STDERR_FILENO) });
    let _ = writeln!(errors, "{line}");
}
