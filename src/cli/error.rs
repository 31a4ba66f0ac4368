//! What can be wrong with a command line. Each message is one line that says what to do.

use std::io;

#[derive(Debug, thiserror::Error)]
pub enum UsageError {
    #[error("nothing to run: name a class, -jar FILE, -m MODULE or FILE.java; `molt --help` says more")]
    NothingToRun,
    #[error("unknown option {0}: `molt --help` lists the options")]
    UnknownOption(String),
    #[error("{0} needs a value: `molt --help` shows how to give it")]
    MissingValue(String),
    #[error("bad value in {flag}: give {expected}")]
    BadValue { flag: String, expected: &'static str },
    #[error("Molt does not support {feature}: remove {flag}")]
    Unsupported { feature: &'static str, flag: String },
    #[error("the initial heap is larger than the maximum: lower -Xms or raise -Xmx")]
    InitialHeapTooLarge,
    #[error("a made home runs the JDK that it was made from: remove --jdk, or give it to --make-home")]
    JdkOfHome,
    #[error("an options file cannot name another: move {0} to the command line")]
    NestedOptionsFile(String),
    #[error("cannot read the argument file {0}: {1}")]
    ArgumentFile(String, io::Error),
    #[error("{0} has a quote that is not closed: close it")]
    OpenQuote(String),
    #[error("{0} may hold only options: say what to run on the command line")]
    NotOnlyOptions(String),
    #[error("there is no file {0}: check the path")]
    NoSuchFile(String),
    #[error("{0} is a file name: give the class's name without .class, and its directory with -cp")]
    ClassFileAsMain(String),
}
