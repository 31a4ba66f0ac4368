//! Random heap histories on a mock VM. They need no JDK.

use molt_gc_testkit::{Setup, TRIALS};

#[test]
fn it_keeps_every_rule() {
    for trial in TRIALS {
        trial
            .run(&Setup::new(&semispace::FACTORY, 0), 1)
            .unwrap_or_else(|violation| panic!("{}: {violation}", trial.name));
    }
}
