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
    /// The stop stands in for that of one thread, so it does not count as the world's.
    is_handshake: bool,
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
        *self.state.lock() = State { running: caller_is_running.into(), ..State::default() };
        self.changed.notify_all();
    }

    pub fn handshake(&self, visit: impl FnOnce()) {
        self.stop(false);
        self.state.lock().is_handshake = true;
        visit();
        self.resume(false);
    }

    pub fn assert_stopped(&self, call: &str) {
        let State { stopped, is_handshake, .. } = *self.state.lock();
        assert!(stopped && !is_handshake, "the collector called {call} without stopping the world");
    }
}
