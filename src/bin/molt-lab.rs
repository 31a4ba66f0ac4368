use molt::collectors::{BUILT_IN, find};

fn main() -> std::process::ExitCode {
    molt_lab::main(molt_lab::Catalog { built_in: BUILT_IN, find: |choice| find(BUILT_IN, choice) })
}
