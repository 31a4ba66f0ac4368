//! The methods that wait to be compiled, hottest first.
//!
//! A request does not keep its class loaded.

use hashbrown::HashMap;
use molt_vm::MethodRef;
use molt_vm::model::WeakMethod;
use parking_lot::{Condvar, Mutex};

/// The share of its heat that a request keeps each time another is chosen, so that recent reports count most.
const COOLING: f32 = 0.97;

/// A method has at most one request for its start, and one for a loop.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Ticket {
    pub method: WeakMethod,
    is_loop: bool,
}

#[derive(Clone, Copy)]
pub struct Request {
    pub ticket: Ticket,
    pub osr_bci: Option<u16>,
    heat: f32,
    is_taken: bool,
}

#[derive(Default)]
pub struct Queue {
    requests: Mutex<HashMap<Ticket, Request>>,
    added: Condvar,
    finished: Condvar,
}

impl Queue {
    /// Adds a request, or warms it if it is there.
    pub fn add(&self, method: MethodRef, osr_bci: Option<u16>) -> Ticket {
        let ticket = Ticket { method: method.downgrade(), is_loop: osr_bci.is_some() };
        let mut requests = self.requests.lock();
        let request = requests.entry(ticket).or_insert_with(|| {
            self.added.notify_one();
            Request { ticket, osr_bci, heat: 0.0, is_taken: false }
        });
        request.heat += 1.0;
        request.osr_bci = osr_bci;
        ticket
    }

    /// Waits for a request. It stays listed until [`Queue::finish`].
    pub fn take(&self) -> Request {
        let mut requests = self.requests.lock();
        loop {
            requests.values_mut().for_each(|request| request.heat *= COOLING);
            let waiting = requests.values_mut().filter(|request| !request.is_taken);
            if let Some(hottest) = waiting.max_by(|a, b| a.heat.total_cmp(&b.heat)) {
                hottest.is_taken = true;
                return *hottest;
            }
            self.added.wait(&mut requests);
        }
    }

    pub fn finish(&self, ticket: Ticket) {
        self.requests.lock().remove(&ticket);
        self.finished.notify_all();
    }

    pub fn wait_for(&self, ticket: Ticket) {
        self.finished.wait_while(&mut self.requests.lock(), |requests| requests.contains_key(&ticket));
    }
}
