//! Reading options as users type them.

use molt_gc_api::{OptionKind, OptionSpec, Options, parse_size};

const RATIO: OptionSpec = OptionSpec {
    name: "ratio",
    kind: OptionKind::Integer(1, 9),
    default: "2",
    help: "",
    spellings: &["-XX:Ratio"],
};
const EAGER: OptionSpec = OptionSpec {
    name: "eager",
    kind: OptionKind::Flag,
    default: "false",
    help: "",
    spellings: &["-XX:Eager"],
};

#[test]
fn sizes() {
    assert_eq!(["512", "4k", "3M", "1g"].map(parse_size), [512, 4 << 10, 3 << 20, 1 << 30].map(Some));
    for text in ["", "m", "1.5g", "-1", "4kb", "4é", "99999999999t"] {
        assert_eq!(parse_size(text), None, "{text}");
    }
}

#[test]
fn durations() {
    const PAUSE: OptionSpec = OptionSpec { name: "pause", kind: OptionKind::Duration, ..RATIO };
    let read = |text| {
        let mut options = Options::new(&[PAUSE]);
        options.set("pause", text).ok().map(|()| options.get(&PAUSE))
    };
    assert_eq!(
        ["3", "500us", "2.5ms", "1s"].map(read),
        [3_000_000, 500_000, 2_500_000, 1_000_000_000].map(Some)
    );
    assert_eq!(["", "0", "-1", "ms", "NaN", "inf", "1ns", "1h", "9999s"].map(read), [None; 9]);
}

#[test]
fn other_spellings_set_the_same_options() {
    let mut options = Options::new(&[RATIO, EAGER]);
    assert_eq!((options.get(&RATIO), options.get(&EAGER)), (2, 0));
    assert_eq!(
        ["-XX:Ratio=7", "-XX:+Eager", "-XX:+Other"].map(|flag| options.set_spelled(flag)),
        [true, true, false].map(Ok)
    );
    assert_eq!((options.get(&RATIO), options.get(&EAGER)), (7, 1));
}

#[test]
fn a_refusal_says_what_is_expected() {
    let mut options = Options::new(&[RATIO]);
    assert_eq!(
        options.set("ratio", "10").unwrap_err().0,
        "collector option ratio takes a whole number from 1 to 9, not '10'"
    );
    assert!(options.set("speed", "1").unwrap_err().0.contains("no option 'speed'"));
}
