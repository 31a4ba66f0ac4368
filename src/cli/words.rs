//! Splits `@argfiles` and option variables into words, and serves a command line word by word.

use std::collections::VecDeque;
use std::fs;

use super::UsageError;

/// A command line whose `@file` words are replaced as they are reached, so that the program's own
/// arguments stay as typed.
pub struct Words {
    typed: VecDeque<String>,
    /// What is left of the last file. Files do not nest.
    from_file: VecDeque<String>,
    pub expand_files: bool,
}

impl Words {
    pub fn new(typed: Vec<String>) -> Words {
        Words { typed: typed.into(), from_file: VecDeque::new(), expand_files: true }
    }

    pub fn next(&mut self) -> Result<Option<String>, UsageError> {
        while self.from_file.is_empty() {
            let Some(word) = self.typed.pop_front() else { return Ok(None) };
            match word.strip_prefix('@').filter(|path| self.expand_files && !path.is_empty()) {
                // The kernel passes all the options of a `#!` line as one word.
                None if word.starts_with("--source ") => {
                    self.from_file = split_variable(&word).ok_or(UsageError::OpenQuote(word))?.into();
                }
                None => return Ok(Some(word)),
                Some(escaped) if escaped.starts_with('@') => return Ok(Some(escaped.to_owned())),
                Some(path) => {
                    let bytes =
                        fs::read(path).map_err(|error| UsageError::ArgumentFile(path.into(), error))?;
                    self.from_file = split_file(&String::from_utf8_lossy(&bytes)).into();
                }
            }
        }
        Ok(self.from_file.pop_front())
    }

    pub fn rest(self) -> Vec<String> {
        self.from_file.into_iter().chain(self.typed).collect()
    }
}

/// The words of an argument file. `#` starts a comment. Inside quotes, which end with their line at
/// the latest, a backslash escapes a character or continues the line.
fn split_file(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quote = None;
    let mut chars = text.trim_start_matches('\u{FEFF}').chars().peekable();
    while let Some(c) = chars.next() {
        match (c, quote) {
            ('\n' | '\r', _) | (' ' | '\t' | '\x0C', None) => {
                words.extend(word.take());
                quote = None;
            }
            ('#', None) => while chars.next_if(|c| !matches!(c, '\n' | '\r')).is_some() {},
            ('"' | '\'', None) => {
                quote = Some(c);
                word.get_or_insert_default();
            }
            (_, Some(opening)) if c == opening => quote = None,
            ('\\', Some(_)) => match chars.next() {
                Some('\n' | '\r') => while chars.next_if(char::is_ascii_whitespace).is_some() {},
                escaped => word.get_or_insert_default().extend(escaped.map(unescape)),
            },
            _ => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word);
    words
}

fn unescape(c: char) -> char {
    match c {
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'f' => '\x0C',
        other => other,
    }
}

/// The words of a variable such as `JAVA_TOOL_OPTIONS`, or `None` if a quote is left open.
/// Unlike a file, it has no comments and no escapes.
pub fn split_variable(text: &str) -> Option<Vec<String>> {
    let mut words = Vec::new();
    let mut rest = text.trim_ascii_start();
    while !rest.is_empty() {
        let mut word = String::new();
        while let Some(c) = rest.chars().next().filter(|c| !c.is_ascii_whitespace()) {
            let (piece, after) = match c {
                '"' | '\'' => rest[1..].split_once(c)?,
                _ => rest.split_at(c.len_utf8()),
            };
            word.push_str(piece);
            rest = after;
        }
        words.push(word);
        rest = rest.trim_ascii_start();
    }
    Some(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_may_have_comments_crlf_and_a_byte_order_mark() {
        let text = "\u{FEFF}# heap\r\n-Xmx1g   # plenty\r\n\r\n\t-ea\r\nMain";
        assert_eq!(split_file(text), ["-Xmx1g", "-ea", "Main"]);
    }

    #[test]
    fn quotes_in_a_file_protect_spaces_hashes_and_other_quotes() {
        assert_eq!(split_file(r#"-Da="x # y"z 'it"s' """#), ["-Da=x # yz", "it\"s", ""]);
        assert_eq!(split_file("\"left open\nnext"), ["left open", "next"]);
    }

    #[test]
    fn backslashes_in_a_file_count_only_inside_quotes() {
        assert_eq!(split_file(r#"a\tb "a\tb\\\"""#), ["a\\tb", "a\tb\\\""]);
        assert_eq!(split_file("\"one:\\\r\n     two\" three"), ["one:two", "three"]);
    }

    #[test]
    fn a_variable_has_quotes_but_no_escapes() {
        assert_eq!(split_variable(r#" -Da="é b"c  '\t#' "#).unwrap(), ["-Da=é bc", "\\t#"]);
        assert_eq!(split_variable("-Da=\"open"), None);
    }
}
