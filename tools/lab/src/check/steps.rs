//! A choice of a history's steps, written as `3,17,90-95`.

use std::fmt;
use std::num::ParseIntError;
use std::str::FromStr;

#[derive(Clone, Debug, PartialEq)]
pub struct Steps(pub Vec<usize>);

impl Steps {
    pub fn first(count: usize) -> Self {
        Self((0..count).collect())
    }
}

impl FromStr for Steps {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        let mut steps = Vec::new();
        for run in text.split_terminator(',') {
            let (first, last) = run.split_once('-').unwrap_or((run, run));
            steps.extend((first.trim().parse::<u16>()?..=last.trim().parse()?).map(usize::from));
        }
        Ok(Self(steps))
    }
}

impl fmt::Display for Steps {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let runs = self.0.chunk_by(|step, next| step + 1 == *next).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        f.write_str(&runs.collect::<Vec<_>>().join(","))
    }
}

#[test]
fn steps_are_read_as_they_are_written() {
    let steps = Steps(vec![3, 17, 90, 91, 92]);
    assert_eq!(steps.to_string(), "3,17,90-92");
    assert_eq!("3, 17,90-92".parse(), Ok(steps));
    assert!("0-99999999999".parse::<Steps>().is_err());
}
