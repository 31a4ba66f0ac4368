//! The mock's safepoints: a count of running threads, which a stop waits to see reach zero.

use parking_lot::{Condvar, Mutex};

#[derive(Default)]
pub struct World {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    running: usize,
    stopped: bool,
}

impl World {
    pub fn enter(&self) {
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, |state| state.stopped);
        state.running += 1;
    }

    pub fn leave(&self) {
        self.state.lock().running -= 1;
        self.changed.notify_all();
    }

    pub fn stop(&self, caller_is_running: bool) {
        if caller_is_running {
            self.leave();
        }
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, |state| state.stopped);
        state.stopped = true;
        self.changed.wait_while(&mut state, |state| state.running > 0);
    }

    pub fn resume(&self, caller_is_running: bool) {
        *self.state.lock() = State { running: caller_is_running.into(), stopped: false };
        self.changed.notify_all();
    }

    pub fn assert_stopped(&self, call: &str) {
        assert!(self.state.lock().stopped, "the collector called {call} without stopping the world");
    }
}
