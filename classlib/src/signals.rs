//! Signals that Java code handles. The C handler only counts the signal and posts a semaphore; a Java
//! thread then runs `jdk.internal.misc.Signal.dispatch`, or answers a `SIGQUIT`.

use std::cell::UnsafeCell;
use std::ffi::c_int;
use std::mem::{self, MaybeUninit};
use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering};

use molt_vm::observe::dump::{self, Occasion};
use molt_vm::runtime::catch;
use molt_vm::runtime::known::KnownMethod;
use molt_vm::{Result, Thread};

/// What `Signal.handle0` passes and returns, beside the address of a C handler.
const DEFAULT: i64 = 0;
const IGNORE: i64 = 1;
const IN_JAVA: i64 = 2;
const REFUSED: i64 = -1;

/// The faults, and the request for a thread dump.
const RESERVED: [c_int; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGQUIT];
/// A process that starts with one of these ignored, as under `nohup`, keeps ignoring it.
const SHUTDOWN: [c_int; 3] = [libc::SIGHUP, libc::SIGINT, libc::SIGTERM];

macro_rules! names {
    ($($name:ident)*) => { &[$((stringify!($name), libc::$name)),*] };
}

const NAMES: &[(&str, c_int)] = names! {
    SIGABRT SIGALRM SIGBUS SIGCHLD SIGCONT SIGFPE SIGHUP SIGILL SIGINT SIGIO SIGIOT SIGKILL SIGPIPE SIGPOLL
    SIGPROF SIGPWR SIGQUIT SIGSEGV SIGSTKFLT SIGSTOP SIGSYS SIGTERM SIGTRAP SIGTSTP SIGTTIN SIGTTOU SIGURG
    SIGUSR1 SIGUSR2 SIGVTALRM SIGWINCH SIGXCPU SIGXFSZ
};

static DISPATCH: KnownMethod = KnownMethod::new("jdk/internal/misc/Signal", "dispatch", "(I)V");

/// Stands for a `SIGUSR2` that the program has not asked to handle. No signal has this number.
const DUMP_REQUEST: c_int = 0;

static ARRIVALS: [AtomicU32; 65] = [const { AtomicU32::new(0) }; 65];
static ARRIVED: Semaphore = Semaphore(UnsafeCell::new(MaybeUninit::uninit()));

struct Semaphore(UnsafeCell<MaybeUninit<libc::sem_t>>);

// SAFETY: it is only passed to the `sem_*` functions, which any thread may call.
unsafe impl Sync for Semaphore {}

impl Semaphore {
    fn as_ptr(&self) -> *mut libc::sem_t {
        self.0.get().cast()
    }
}

/// Call it once, before any other thread starts.
pub fn prepare() {
    // SAFETY: nothing uses the semaphore yet.
    unsafe { libc::sem_init(ARRIVED.as_ptr(), 0, 0) };
    // Java sees these as I/O errors. A handler, unlike SIG_IGN, is not inherited by child processes.
    extern "C" fn harmless(_: c_int) {}
    for signal in [libc::SIGPIPE, libc::SIGXFSZ] {
        exchange_handler(signal, Some(harmless as *const () as usize));
    }
    exchange_handler(libc::SIGQUIT, Some(arrive as *const () as usize));
    exchange_handler(libc::SIGUSR2, Some(request_dump as *const () as usize));
    dump::announce_listening(true);
    unblock(RESERVED.into_iter().chain(SHUTDOWN).chain([libc::SIGUSR2]));
}

/// A process inherits its parent's mask, and each thread its creator's.
fn unblock(signals: impl Iterator<Item = c_int>) {
    // SAFETY: all zeros is the empty set, and the calls touch only that set.
    unsafe {
        let mut set: libc::sigset_t = mem::zeroed();
        signals.for_each(|signal| _ = libc::sigaddset(&mut set, signal));
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, ptr::null_mut());
    }
}

/// The number of the signal called `name`, such as `INT`.
pub fn number(name: &str) -> Option<c_int> {
    let name = if name == "CLD" { "CHLD" } else { name };
    NAMES.iter().find(|(known, _)| known.strip_prefix("SIG") == Some(name)).map(|&(_, number)| number)
}

/// `Signal.handle0`: installs `handler` and returns the one before it.
pub fn handle(signal: c_int, handler: i64) -> i64 {
    let in_java = arrive as *const () as usize;
    if RESERVED.contains(&signal) || signal == libc::SIGUSR2 && dump::is_wanted(Occasion::Signal) {
        return REFUSED;
    }
    if SHUTDOWN.contains(&signal) && exchange_handler(signal, None) == Some(libc::SIG_IGN) {
        return IGNORE;
    }
    let handler = match handler {
        DEFAULT => libc::SIG_DFL,
        IGNORE => libc::SIG_IGN,
        IN_JAVA => in_java,
        address => address as usize,
    };
    if signal == libc::SIGUSR2 {
        dump::announce_listening([in_java, request_dump as *const () as usize].contains(&handler));
    }
    exchange_handler(signal, Some(handler))
        .map_or(REFUSED, |old| if old == in_java { IN_JAVA } else { old as i64 })
}

pub fn raise(signal: c_int) {
    // SAFETY: raising a signal has no precondition.
    unsafe { libc::raise(signal) };
}

/// The body of the thread that passes signals to Java.
pub fn dispatch(t: &mut Thread, on_quit: fn(&mut Thread)) -> Result<()> {
    loop {
        // SAFETY: `prepare` initialised the semaphore.
        t.blocking(|| unsafe { libc::sem_wait(ARRIVED.as_ptr()) });
        for (signal, arrivals) in (0..).zip(&ARRIVALS) {
            (0..arrivals.swap(0, Ordering::SeqCst)).for_each(|_| t.scope(|t| answer(t, signal, on_quit)));
        }
    }
}

fn answer(t: &mut Thread, signal: c_int, on_quit: fn(&mut Thread)) {
    if matches!(signal, DUMP_REQUEST | libc::SIGUSR2) && dump::answer_inspector(t) {
        return;
    }
    match signal {
        DUMP_REQUEST => t.blocking(|| dump::take(Occasion::Signal)),
        libc::SIGQUIT => on_quit(t),
        _ => {
            // A handler's thread may fail to start. Later signals must still be served.
            if let Err(thrown) = DISPATCH.call(t, &[signal.into()]) {
                molt_vm::say!("molt: signal {signal} was lost: {}", catch(t, thrown).get(t).class());
            }
        }
    }
}

extern "C" fn request_dump(_: c_int) {
    arrive(DUMP_REQUEST);
}

extern "C" fn arrive(signal: c_int) {
    ARRIVALS[signal as usize].fetch_add(1, Ordering::SeqCst);
    // SAFETY: `prepare` initialised the semaphore, and a handler may post one.
    unsafe { libc::sem_post(ARRIVED.as_ptr()) };
}

/// Returns the signal's handler, after replacing it if there is a new one. `None` if the system refuses.
fn exchange_handler(signal: c_int, handler: Option<libc::sighandler_t>) -> Option<libc::sighandler_t> {
    // SAFETY: all zeros is a valid `sigaction`, and each handler is a C function that takes the signal.
    unsafe {
        let mut old: libc::sigaction = mem::zeroed();
        let new =
            handler.map(|sa_sigaction| libc::sigaction { sa_sigaction, sa_flags: libc::SA_RESTART, ..old });
        let new = new.as_ref().map_or(ptr::null(), ptr::from_ref);
        (libc::sigaction(signal, new, &mut old) == 0).then_some(old.sa_sigaction)
    }
}
