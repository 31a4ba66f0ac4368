//! `include_dir!` does not notice a file that is added to a folder.

fn main() {
    for folder in ["host/src", "gc/api/src", "gc/kit/src", "gc/testkit/src", "tools/lab/suite"] {
        println!("cargo::rerun-if-changed=../../{folder}");
    }
}
