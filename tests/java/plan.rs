//! How much a run of the tests covers.

use std::cell::Cell;
use std::{env, slice};

use crate::support::{self, Result};

pub struct Plan {
    /// Those that collect.
    pub collectors: Vec<String>,
    /// `./dev test --all`
    pub is_all: bool,
    turn: Cell<usize>,
}

impl Plan {
    pub fn new() -> Result<Plan> {
        let list = support::run(support::molt().arg("--list-gcs"))?.succeeded()?.stdout;
        let names = list.lines().filter_map(|line| line.split([' ', ':']).next());
        let collectors: Vec<_> =
            names.filter(|name| !["", "epsilon"].contains(name)).map(String::from).collect();
        assert!(!collectors.is_empty(), "--list-gcs shows no collector that collects");
        Ok(Plan { collectors, is_all: env::var_os("MOLT_TEST_ALL").is_some(), turn: Cell::new(0) })
    }

    /// The collector whose turn it is.
    pub fn next_collector(&self) -> &String {
        &self.collectors[self.turn.replace(self.turn.get() + 1) % self.collectors.len()]
    }

    /// The collectors for one more program: all of them, or the next.
    pub fn next_collectors(&self) -> &[String] {
        if self.is_all { &self.collectors } else { slice::from_ref(self.next_collector()) }
    }
}
