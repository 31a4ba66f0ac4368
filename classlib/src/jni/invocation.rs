//! The invocation interface: the `JavaVM`, and threads that C code attaches to it.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::LazyLock;

use molt_vm::runtime::catch;
use molt_vm::thread::Attachment;
use molt_vm::{Result, Thread, Thrown, java_thread, vm};

use super::env::{CText, Env, FAILED, OK, enter};
use super::references::{self, Ref};
use super::table::{self, functions};
use crate::abi::with_standard_floating_point;
use crate::library::library;

/// The versions that C code may ask for, oldest first.
const VERSIONS: [i32; 11] = [
    0x1_0001,
    0x1_0002,
    0x1_0004,
    0x1_0006,
    0x1_0008,
    9 << 16,
    10 << 16,
    19 << 16,
    20 << 16,
    21 << 16,
    24 << 16,
];
const DETACHED: i32 = -2;
const BAD_VERSION: i32 = -3;
const EXISTS: i32 = -5;
/// The top bits of a version that asks for a `jvmtiEnv`.
const JVMTI: i32 = 0x3000_0000;

/// A `JavaVM *`. No function needs to look at it.
type JavaVm = *const *const usize;

/// C reaches the functions through a pointer to a pointer.
fn java_vm() -> JavaVm {
    static TABLE: LazyLock<usize> = LazyLock::new(|| {
        let functions = functions![destroy_java_vm, attach::<false>, detach, get_env, attach::<true>];
        [&[0; 3], &functions[..]].concat().leak().as_ptr() as usize
    });
    ptr::from_ref::<usize>(&TABLE).cast()
}

thread_local! {
    /// Has no destructor, as C libraries detach their threads in destructors that run after Rust's.
    static ATTACHMENT: RefCell<ManuallyDrop<Option<Attachment>>> = RefCell::default();
}

pub extern "C" fn get_version(_: Env) -> i32 {
    VERSIONS[VERSIONS.len() - 1]
}

pub extern "C" fn is_supported_version(version: i32) -> bool {
    VERSIONS.contains(&version)
}

pub extern "C" fn get_java_vm(_: Env, place: &mut JavaVm) -> i32 {
    *place = java_vm();
    OK
}

pub extern "C" fn get_created_java_vms(
    first: Option<&mut JavaVm>,
    room: i32,
    count: Option<&mut i32>,
) -> i32 {
    let is_running = !vm().is_exiting();
    if let Some(first) = first.filter(|_| is_running && room > 0) {
        *first = java_vm();
    }
    if let Some(count) = count {
        *count = is_running.into();
    }
    OK
}

/// Only code that Molt has loaded can call this, so there is a VM already.
pub extern "C" fn create_java_vm() -> i32 {
    molt_vm::say!("molt: JNI_CreateJavaVM is not supported: only the molt command starts a VM");
    EXISTS
}

/// `version` is the first field of a `JavaVMInitArgs`, which came with the second version of JNI.
pub extern "C" fn get_default_init_args(version: &mut i32) -> i32 {
    let status = if VERSIONS[1..].contains(version) { OK } else { FAILED };
    if *version == VERSIONS[0] {
        *version = VERSIONS[1];
    }
    status
}

/// Only the launcher ends the VM.
extern "C" fn destroy_java_vm(_: JavaVm) -> i32 {
    FAILED
}

extern "C" fn get_env(_: JavaVm, env: &mut Env, version: i32) -> i32 {
    // Exit handlers learn this way that there is no VM to clean up in.
    let status = match Thread::current().filter(|_| !vm().is_exiting()) {
        None => DETACHED,
        Some(_) if is_supported_version(version) => OK,
        Some(_) if version & 0x7000_0000 == JVMTI => {
            molt_vm::say!("molt: native code asked for JVMTI, which Molt does not support");
            BAD_VERSION
        }
        Some(_) => BAD_VERSION,
    };
    *env = if status == OK { table::env() } else { ptr::null() };
    status
}

#[repr(C)]
struct AttachSettings {
    version: i32,
    name: CText,
    group: Ref,
}

extern "C" fn attach<const DAEMON: bool>(_: JavaVm, env: &mut Env, settings: Option<&AttachSettings>) -> i32 {
    if vm().is_exiting() {
        return FAILED;
    }
    if Thread::current().is_none() {
        let Ok(mut attachment) = vm().threads.attach() else { return FAILED };
        let settings = settings.filter(|settings| is_supported_version(settings.version));
        let create = |t: &mut Thread| t.scope(|t| create_java_thread(t, settings, DAEMON));
        if with_standard_floating_point(|| attachment.thread().unblocked(create)).is_err() {
            return FAILED;
        }
        ATTACHMENT.with_borrow_mut(|slot| **slot = Some(attachment));
    }
    *env = table::env();
    OK
}

/// Attaches the calling thread as a daemon, and has it detach when it ends. Returns whether that worked.
pub fn attach_until_thread_ends() -> bool {
    extern "C" fn at_end(_: *mut libc::c_void) {
        detach(java_vm());
    }
    // Unlike a thread-local's, a key's destructor runs again if another destructor attaches the thread anew.
    static KEY: LazyLock<Option<libc::pthread_key_t>> = LazyLock::new(|| {
        let mut key = 0;
        // SAFETY: the key is writable.
        (unsafe { libc::pthread_key_create(&mut key, Some(at_end)) } == 0).then_some(key)
    });
    // SAFETY: the key exists, and nothing reads its value.
    KEY.is_some_and(|key| unsafe { libc::pthread_setspecific(key, ptr::dangling()) } == 0)
        && attach::<true>(java_vm(), &mut ptr::null(), None) == OK
}

fn create_java_thread(t: &mut Thread, settings: Option<&AttachSettings>, daemon: bool) -> Result<()> {
    let group =
        settings.and_then(|settings| settings.group.local(t)).unwrap_or_else(|| library().main_group(t));
    let name = settings.and_then(|settings| settings.name.get()).map(|name| name.to_str());
    java_thread::attach(t, group, name.as_deref(), daemon).map(drop)
}

extern "C" fn detach(_: JavaVm) -> i32 {
    // SAFETY: the context is the calling thread's. It is pinned while it has Java frames below C code.
    if Thread::current().is_some_and(|thread| unsafe { thread.as_ref() }.is_pinned()) {
        return FAILED;
    }
    if let Some(_attachment) = ATTACHMENT.with_borrow_mut(|slot| slot.take()) {
        enter(|t| {
            let uncaught = Thrown::check(t).err().map(|thrown| catch(t, thrown));
            java_thread::end(t, uncaught);
        });
        references::drop_frames();
    }
    OK
}
