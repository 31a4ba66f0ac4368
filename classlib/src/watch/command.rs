//! The language of diagnostic commands: `NAME [-switch] [option=value] [operand]`.

use std::fmt::Write;

use molt_vm::runtime::throw;
use molt_vm::{Result, Thread, Throwable};

pub struct Command {
    pub name: &'static str,
    pub help: &'static str,
    /// How much it disturbs the program.
    pub impact: &'static str,
    pub parameters: &'static [Parameter],
    /// Whether the `DiagnosticCommand` bean offers it, and so perhaps another machine.
    pub is_in_bean: bool,
    pub(super) run: fn(&mut Thread, &Call) -> Result<String>,
}

pub struct Parameter {
    pub name: &'static str,
    pub sort: Sort,
    pub help: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sort {
    /// `name`, `name=true` or `name=false`.
    Switch,
    /// `name=value`.
    Option,
    /// Any number of `key=value` whose keys start with the name.
    Family,
    /// A word that is none of the above.
    Operand { is_required: bool },
}

/// What a command was given.
pub(super) struct Call<'a> {
    /// All that the caller may run.
    pub offered: &'a [&'a Command],
    pub values: Vec<(String, String)>,
}

impl Call<'_> {
    pub fn value(&self, name: &str) -> Option<&str> {
        self.values.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn is_on(&self, switch: &str) -> bool {
        self.value(switch) == Some("true")
    }
}

/// Runs one line, or throws `IllegalArgumentException` if it is malformed. An empty one asks for help.
pub fn execute(t: &mut Thread, offered: &[&Command], line: &str) -> Result<String> {
    let parse = || {
        let mut words = split(line)?.into_iter();
        let command = find(offered, &words.next().unwrap_or("help".into()))?;
        Ok((command, command.read(words)?))
    };
    let (command, values) = parse().map_err(|problem: String| refuse(t, &problem))?;
    (command.run)(t, &Call { offered, values })
}

pub(super) fn refuse(t: &mut Thread, problem: &str) -> molt_vm::Thrown {
    throw(t, Throwable::IllegalArgumentException, problem)
}

pub fn find<'a>(offered: &[&'a Command], name: &str) -> std::result::Result<&'a Command, String> {
    let found = offered.iter().copied().find(|command| command.name == name);
    found.ok_or_else(|| format!("Molt has no diagnostic command {name}; 'help' lists those that it has"))
}

/// Splits at spaces outside quotes, and drops the quotes.
fn split(line: &str) -> std::result::Result<Vec<String>, String> {
    let (mut words, mut word, mut open) = (Vec::new(), None::<String>, None);
    for character in line.chars() {
        match (open, character) {
            (Some(quote), _) if quote == character => open = None,
            // A quote within a word, as in a file's name, stands for itself.
            (None, '"' | '\'')
                if word.get_or_insert_default().chars().last().is_none_or(|last| last == '=') =>
            {
                open = Some(character)
            }
            (None, ' ' | '\t' | '\n') => words.extend(word.take()),
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    open.map_or(Ok(words), |quote| Err(format!("the command has an unclosed {quote}")))
}

impl Command {
    fn read(
        &self,
        words: impl Iterator<Item = String>,
    ) -> std::result::Result<Vec<(String, String)>, String> {
        let mut operands = self.parameters.iter().filter(|it| matches!(it.sort, Sort::Operand { .. }));
        let mut values = Vec::new();
        for word in words {
            let (key, value) = word.split_once('=').map_or((&*word, None), |(key, value)| (key, Some(value)));
            let named = self.parameters.iter().find(|parameter| match parameter.sort {
                Sort::Switch | Sort::Option => key == parameter.name,
                Sort::Family => key.starts_with(parameter.name),
                Sort::Operand { .. } => false,
            });
            let (key, value) = match (named.map(|parameter| parameter.sort), value) {
                (Some(Sort::Switch), None | Some("true" | "false")) => (key, value.unwrap_or("true")),
                (Some(Sort::Switch), _) => return Err(format!("{key} is either true or false")),
                (Some(_), value) => (key, value.ok_or_else(|| format!("{key} needs a value"))?),
                (None, _) => match operands.next().filter(|_| !word.starts_with('-')) {
                    Some(operand) => (operand.name, &*word),
                    None => return Err(format!("{0} does not take {word}; see 'help {0}'", self.name)),
                },
            };
            values.push((key.to_owned(), value.to_owned()));
        }
        match operands.find(|operand| operand.sort == Sort::Operand { is_required: true }) {
            Some(missing) => Err(format!("{} needs <{}>", self.name, missing.name)),
            None => Ok(values),
        }
    }

    pub(super) fn usage(&self) -> String {
        let (mut syntax, mut details) = (String::new(), String::new());
        for Parameter { name, sort, help } in self.parameters {
            let _ = match sort {
                Sort::Switch => write!(syntax, " [{name}]"),
                Sort::Option => write!(syntax, " [{name}=VALUE]"),
                Sort::Family => write!(syntax, " [{name}KEY=VALUE...]"),
                Sort::Operand { is_required: true } => write!(syntax, " <{name}>"),
                Sort::Operand { is_required: false } => write!(syntax, " [<{name}>]"),
            };
            details += &format!("\t{name} : {help}\n");
        }
        format!(
            "{0}\n{1}\n\nImpact: {2}\n\nSyntax: {0}{syntax}\n{details}",
            self.name, self.help, self.impact
        )
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn quotes_keep_spaces_and_other_text_stays_as_it_is() {
        let words = super::split(r#" a  'b "c' d="e f" it's\ $g '' "#).unwrap();
        assert_eq!(words, ["a", "b \"c", "d=e f", "it's\\", "$g", ""]);
        assert!(super::split("a 'b").is_err());
    }
}
