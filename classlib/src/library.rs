//! The opened class library: the JDK's parts, and what its natives keep between calls.

use std::collections::{BTreeMap, VecDeque};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicI64};
use std::time::Instant;

use molt_vm::heap::Root;
use molt_vm::runtime::known::KnownField;
use molt_vm::{Global, Local, MethodRef, Thread};
use parking_lot::Mutex;

use crate::agents::Agents;
use crate::counters::Counters;
use crate::exit_files::ExitFiles;
use crate::flags::{Flag, FlagSource};
use crate::image::Image;
use crate::launch_options::LaunchOptions;

/// A process has one, as the JDK's C code keeps statics.
pub static LIBRARY: OnceLock<Library> = OnceLock::new();

pub type Frames = VecDeque<(MethodRef, u16)>;

pub struct Library {
    pub options: LaunchOptions,
    pub image: Image,
    pub agents: Agents,
    pub libjava: libloading::os::unix::Library,
    pub opened: Instant,
    pub state: State,
}

#[derive(Default)]
pub struct State {
    pub flags: OnceLock<FlagSource>,
    pub main_group: OnceLock<Global>,
    /// The frames that each open stack walk has yet to deliver, by its anchor.
    pub walks: Mutex<BTreeMap<i64, Frames>>,
    pub last_anchor: AtomicI64,
    /// A weak map from the Flight Recorder's event classes.
    pub event_configurations: OnceLock<Global>,
    pub is_cpu_time_off: AtomicBool,
    pub is_allocation_count_off: AtomicBool,
    pub has_notification_thread: AtomicBool,
    pub counters: Counters,
    pub exit_files: ExitFiles,
}

pub fn library() -> &'static Library {
    LIBRARY.get().expect("the class library is opened before the VM is made")
}

impl Library {
    pub fn flags(&self) -> Vec<Flag> {
        self.state.flags.get().expect("the flags are given before the library boots")()
    }

    pub fn flag(&self, name: &str) -> Option<Flag> {
        self.flags().into_iter().find(|flag| flag.name == name)
    }

    pub fn libjava_symbol(&self, symbol: &str) -> Option<usize> {
        // SAFETY: only the address is taken.
        unsafe { self.libjava.get::<*const ()>(symbol) }.ok().map(|found| found.into_raw() as usize)
    }

    /// The group of `main`, which threads that attach later join too.
    pub fn main_group(&self, t: &Thread) -> Local {
        self.state.main_group.get().and_then(|group| group.get(t)).expect("the library has booted").local()
    }

    /// The group of the VM's own threads.
    pub fn system_group(&self, t: &Thread) -> Local {
        static PARENT: KnownField = KnownField::new("java/lang/ThreadGroup", "parent");
        self.main_group(t).get(t).get_ref(&PARENT).expect("the main group has a parent").local()
    }
}
