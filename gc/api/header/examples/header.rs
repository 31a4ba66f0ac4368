//! Prints `include/molt_gc.h`. As an example, and not a binary, it stays out of the way of `cargo install`.

use std::error::Error;
use std::path::Path;

fn main() -> Result<(), Box<dyn Error>> {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(here.join("cbindgen.toml"))?;
    let builder = cbindgen::Builder::new().with_config(config);
    let sources = builder.with_src(here.join("atomics.rs")).with_src(here.join("../src/lib.rs"));
    sources.generate()?.write(std::io::stdout());
    Ok(())
}
