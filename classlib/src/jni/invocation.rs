//! The invocation interface: the `JavaVM`, and threads that C code attaches to it.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::LazyLock;

use molt_vm::thread::Attachment;
use molt_vm::{Result, Thread, Thrown, java_thread, vm};

use super::env::{CText, Env, FAILED, OK};
use super::references::{self, Ref};
use super::table::{self, FunctionTable, functions};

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

/// A `JavaVM *`. No function needs to look at it.
type JavaVm = *const *const usize;

static JAVA_VM: LazyLock<FunctionTable> = LazyLock::new(|| {
    let functions = functions![destroy_java_vm, attach::<false>, detach, get_env, attach::<true>];
    FunctionTable::new([&[0; 3], &functions[..]].concat())
});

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

pub extern "C" fn get_java_vm(_: Env, java_vm: &mut JavaVm) -> i32 {
    *java_vm = JAVA_VM.as_c();
    OK
}

pub extern "C" fn get_created_java_vms(
    first: Option<&mut JavaVm>,
    room: i32,
    count: Option<&mut i32>,
) -> i32 {
    if let Some(first) = first.filter(|_| room > 0) {
        *first = JAVA_VM.as_c();
    }
    if let Some(count) = count {
        *count = 1;
    }
    OK
}

/// Only the launcher ends the VM.
extern "C" fn destroy_java_vm(_: JavaVm) -> i32 {
    FAILED
}

extern "C" fn get_env(_: JavaVm, env: &mut Env, version: i32) -> i32 {
    let status = match Thread::current() {
        None => DETACHED,
        Some(_) if is_supported_version(version) => OK,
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
    if Thread::current().is_none() {
        let Ok(mut attachment) = vm().threads.attach() else { return FAILED };
        let settings = settings.filter(|settings| is_supported_version(settings.version));
        if attachment.thread().unblocked(|t| t.scope(|t| create_java_thread(t, settings, DAEMON))).is_err() {
            return FAILED;
        }
        ATTACHMENT.with_borrow_mut(|slot| **slot = Some(attachment));
    }
    *env = table::env();
    OK
}

fn create_java_thread(t: &mut Thread, settings: Option<&AttachSettings>, daemon: bool) -> Result<()> {
    let group =
        settings.and_then(|settings| settings.group.local(t)).unwrap_or_else(|| crate::boot::main_group(t));
    let name = settings.and_then(|settings| settings.name.get()).map(|name| name.to_str());
    java_thread::attach(t, group, name.as_deref(), daemon).map(drop)
}

extern "C" fn detach(_: JavaVm) -> i32 {
    if references::current_native().is_some() {
        return FAILED;
    }
    if let Some(mut attachment) = ATTACHMENT.with_borrow_mut(|slot| slot.take()) {
        attachment.thread().unblocked(|t| {
            let uncaught = t.pending.get(t).is_some().then(|| t.catch(Thrown::already_pending(t)));
            java_thread::end(t, uncaught);
        });
        references::drop_frames();
    }
    OK
}
