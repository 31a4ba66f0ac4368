//! The ways in which a thread can hide an object from a marker that has already scanned its stack.

use molt_gc_api::{Access, Cause};

use crate::thread::Route;
use crate::{Class, MockThread, MockVm, Setup};

const OBJECT: usize = 0;
const HOLDER: usize = 1;
const EMPTY_ARRAY: usize = 2;
const NULL: usize = 3;

/// A thread takes an object from the one place that holds it, and that place stops keeping it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Race {
    /// An element is overwritten by a store.
    Store,
    /// An element is overwritten by a compare-and-exchange.
    Exchange,
    /// An element is overwritten by a bulk copy.
    Copy,
    /// A strong handle is overwritten.
    StoreHandle,
    /// A strong handle is freed.
    ReleaseHandle,
    /// The place is a weak reference.
    WeakReference,
    /// The place is a weak handle.
    WeakHandle,
    /// The place is a constant of compiled code, and the cycle unloads classes.
    Code,
    /// The place is the stack of a continuation, which mounts.
    Mount,
}

impl Race {
    /// Every race.
    pub const ALL: [Self; 9] = [
        Self::Store,
        Self::Exchange,
        Self::Copy,
        Self::StoreHandle,
        Self::ReleaseHandle,
        Self::WeakReference,
        Self::WeakHandle,
        Self::Code,
        Self::Mount,
    ];

    /// Stages the race while a cycle is held at `breakpoint`, and returns whether the object outlives
    /// the cycle. Without `barriers` the thread's accesses bypass the collector: if the object survives
    /// even so, the breakpoint comes too early or too late to prove anything.
    ///
    /// # Panics
    /// If the collector refuses the setup, or never comes to the breakpoint.
    pub fn is_survived(self, setup: &Setup<'_>, breakpoint: &str, barriers: bool) -> bool {
        self.stage(setup, barriers, Route::ALL, |thread| thread.run_to(breakpoint)) == Some(true)
    }

    /// `hold` starts a cycle, and holds it somewhere. There is no answer if a weak place gave the thread null.
    pub(crate) fn stage(
        self,
        setup: &Setup<'_>,
        barriers: bool,
        routes: &'static [Route],
        hold: impl FnOnce(&MockThread<'_>),
    ) -> Option<bool> {
        let mut setup = *setup;
        setup.config.verify &= barriers;
        let mut vm = MockVm::new(&setup).expect("a valid setup");
        vm.routes = routes;
        let thread = vm.attach(0);
        thread.allocate_tracked(OBJECT);
        self.prepare(&thread);
        // These make the objects old, and leave the mock wanting to unload classes in the next cycle.
        while vm.delegate.traces_ended.load(std::sync::atomic::Ordering::Relaxed) % 2 == 1
            || vm.cycles().is_empty()
        {
            thread.collect(Cause::Explicit);
        }
        thread.clear(OBJECT);
        hold(&thread);
        if barriers {
            self.take(&thread)
        } else {
            thread.without_barriers(|| self.take(&thread))
        }
        let is_weak = matches!(self, Self::WeakReference | Self::WeakHandle | Self::Code);
        let is_cleared = is_weak && thread.local(OBJECT).is_null();
        thread.finish_cycles();
        (!is_cleared).then(|| thread.holds_tracked(OBJECT))
    }

    fn prepare(self, thread: &MockThread<'_>) {
        match self {
            Self::Store | Self::Exchange | Self::Copy => {
                assert!(thread.allocate(HOLDER, Class::References, 1));
                assert!(thread.allocate(EMPTY_ARRAY, Class::References, 1));
                thread.set_element(HOLDER, 0, OBJECT);
            }
            Self::StoreHandle | Self::ReleaseHandle => thread.set_handle(Access::STRONG, OBJECT),
            Self::WeakReference => thread.allocate_reference(HOLDER, Class::Weak, OBJECT),
            Self::WeakHandle => thread.set_handle(Access::PHANTOM, OBJECT),
            Self::Code => thread.compile(OBJECT),
            Self::Mount => {
                assert!(thread.allocate(HOLDER, Class::Continuation, 0));
                thread.own_stack(HOLDER);
                thread.swap_with_stack(HOLDER, OBJECT);
            }
        }
    }

    fn take(self, thread: &MockThread<'_>) {
        match self {
            Self::Store | Self::Exchange | Self::Copy => thread.get_element(OBJECT, HOLDER, 0),
            Self::StoreHandle | Self::ReleaseHandle => thread.get_handle(OBJECT, Access::STRONG),
            Self::WeakReference => thread.get_referent(OBJECT, HOLDER),
            Self::WeakHandle => thread.get_handle(OBJECT, Access::PHANTOM),
            Self::Code => thread.enter_code(OBJECT),
            Self::Mount => thread.swap_with_stack(HOLDER, OBJECT),
        }
        match self {
            Self::Store => thread.set_element(HOLDER, 0, NULL),
            Self::Exchange => thread.exchange_element(HOLDER, 0, OBJECT, NULL),
            Self::Copy => thread.copy_first_element(EMPTY_ARRAY, HOLDER),
            Self::StoreHandle => thread.set_handle(Access::STRONG, NULL),
            Self::ReleaseHandle => thread.release_handle(),
            Self::WeakReference | Self::WeakHandle | Self::Code | Self::Mount => {}
        }
    }
}
