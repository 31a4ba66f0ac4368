//! What an agent's jar says about it.

use std::path::Path;
use std::{fs, io};

use crate::jar::Jar;

#[derive(Debug, thiserror::Error)]
#[error("cannot load the agent {path}: {cause}")]
pub struct BadAgent {
    path: String,
    cause: io::Error,
}

pub struct Manifest {
    pub jar: String,
    /// The class that starts the agent.
    pub class: String,
    pub boot_path: Vec<String>,
    pub can_redefine: bool,
    pub can_retransform: bool,
    pub can_prefix_natives: bool,
}

impl Manifest {
    /// `class_attribute` depends on how the agent is started.
    pub fn read(jar: &str, class_attribute: &str) -> Result<Manifest, BadAgent> {
        Self::try_read(jar, class_attribute).map_err(|cause| BadAgent { path: jar.to_owned(), cause })
    }

    fn try_read(jar: &str, class_attribute: &str) -> io::Result<Manifest> {
        let text = Jar::open(jar.as_ref())?.read("META-INF/MANIFEST.MF")?;
        let attributes = main_attributes(&text.ok_or_else(|| io::Error::other("it has no manifest"))?);
        let value = |wanted: &str| {
            attributes.iter().rfind(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| &**value)
        };
        let can = |name| value(name).is_some_and(|value| value.eq_ignore_ascii_case("true"));
        let class = value(class_attribute)
            .ok_or_else(|| io::Error::other(format!("its manifest has no {class_attribute}")))?;
        let real_path = fs::canonicalize(jar)?;
        let beside = |url| real_path.with_file_name("").join(Path::new(&path_of(url))).display().to_string();
        Ok(Manifest {
            jar: jar.to_owned(),
            class: class.to_owned(),
            boot_path: value("Boot-Class-Path").unwrap_or_default().split_whitespace().map(beside).collect(),
            can_redefine: can("Can-Redefine-Classes"),
            can_retransform: can("Can-Retransform-Classes"),
            can_prefix_natives: can("Can-Set-Native-Method-Prefix"),
        })
    }
}

/// The names and values before the first empty line. A line may be continued in the middle of a character.
fn main_attributes(text: &[u8]) -> Vec<(String, String)> {
    let lines = text
        .split(|&byte| byte == b'\n')
        .flat_map(|line| line.strip_suffix(b"\r").unwrap_or(line).split(|&byte| byte == b'\r'));
    let mut whole: Vec<Vec<u8>> = Vec::new();
    for line in lines.take_while(|line| !line.is_empty()) {
        match (line.strip_prefix(b" "), whole.last_mut()) {
            (Some(rest), Some(last)) => last.extend(rest),
            _ => whole.push(line.to_vec()),
        }
    }
    let attribute = |line: &Vec<u8>| {
        String::from_utf8_lossy(line).split_once(':').map(|(name, value)| (name.into(), value.trim().into()))
    };
    whole.iter().filter_map(attribute).collect()
}

/// The path of a relative URL, without its escapes.
fn path_of(url: &str) -> String {
    let mut pieces = url.split('?').next().unwrap_or_default().split('%');
    let mut path = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces {
        match piece.split_at_checked(2).map(|(digits, rest)| (u8::from_str_radix(digits, 16), rest)) {
            Some((Ok(byte), rest)) => path.extend([byte].into_iter().chain(rest.bytes())),
            _ => path.extend([b'%'].into_iter().chain(piece.bytes())),
        }
    }
    String::from_utf8_lossy(&path).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_end_in_three_ways_and_continue_within_a_character() {
        let found = main_attributes(b"A: caf\xc3\r\n \xa9 \rB:  x: y\nnonsense\n\nName: other\n");
        assert_eq!(found, [("A".into(), "café".into()), ("B".into(), "x: y".into())]);
    }

    #[test]
    fn escapes_are_undone_and_a_query_is_dropped() {
        assert_eq!(["a%20b%C3%A9.jar?v=1", "100%", "%é%zz"].map(path_of), ["a bé.jar", "100%", "%é%zz"]);
    }
}
