//! `include_dir!` does not notice a file that is added to a folder.

fn main() {
    for folder in ["api/src", "kit/src", "testkit/src"] {
        println!("cargo::rerun-if-changed=../../gc/{folder}");
    }
}
