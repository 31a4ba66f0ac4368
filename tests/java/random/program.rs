//! Writes random methods out as Java, for `Harness.java` to run.

use std::collections::HashSet;
use std::fmt::Write;

use super::tree::Tree;

const PARAMETERS: &str =
    "(int i0, int i1, long l0, double d0, int[] ia, int[] ib, Cell c0, Shape s0) throws Throwable";

/// The variables that a method may change: a name, its declaration, and its share of the result.
const VARIABLES: [(&str, &str, &str); 13] = [
    ("i0", "", "i0"),
    ("i1", "", "3 * i1"),
    ("l0", "", "l0"),
    ("d0", "", "bits(d0)"),
    ("i2", "int i2 = 3;", "5 * i2"),
    ("i3", "int i3 = i1;", "7 * i3"),
    ("l1", "long l1 = i0;", "3 * l1"),
    ("d1", "double d1 = 1;", "3 * bits(d1)"),
    ("f0", "float f0 = i1;", "bits(f0)"),
    ("box", "Integer box = i0;", "box"),
    ("c1", "Cell c1 = new Cell(i0, 5);", "c1.sum()"),
    ("c2", "Cell c2 = new Cell(9, l0);", "c2.i + c2.l"),
    ("ta", "int[] ta = {i0, 1, i1, 3};", "ta[0] + 3 * ta[1] + 5 * ta[2] + 7 * ta[3]"),
];

/// The harness's arrays. Hashing them costs more than most methods do, so each names those that it uses.
const ARRAYS: [&str; 15] =
    ["ia", "ib", "FIXED", "grid", "la", "lb", "da", "db", "fa", "za", "ba", "ha", "ca", "cells", "oa"];

/// A random method and one that it may call. They have a class to themselves, so the harness cannot inline them.
#[derive(Clone)]
pub struct Subject {
    /// Also decides the arguments.
    pub seed: u64,
    pub run: Tree,
    pub helper: Tree,
}

impl Subject {
    pub fn class(&self, name: &str) -> String {
        let mut methods = method("run", &self.run);
        if methods.contains("helper(") {
            methods += &method("helper", &self.helper);
        }
        let bodies = methods.replace(PARAMETERS, "");
        let words = words(&bodies);
        let terms = ARRAYS.into_iter().filter(|array| words.contains(array)).zip((1..).step_by(2));
        let checksum: String = terms.map(|(array, weight)| format!(" + {weight} * hash({array})")).collect();
        let seed = self.seed;
        format!(
            "final class {name} extends Subject {{\n{name}() {{ super({seed}L); }}\n{methods}\
             long arrays() {{ return 0L{checksum}; }}\n}}\n"
        )
    }
}

fn words(text: &str) -> HashSet<&str> {
    text.split(|letter: char| !letter.is_alphanumeric()).collect()
}

fn method(name: &str, body: &Tree) -> String {
    let body = body.to_string();
    let words = words(&body);
    let used = VARIABLES.iter().filter(|variable| words.contains(variable.0));
    let declared = used.clone().filter(|variable| !variable.1.is_empty());
    let declarations: String = declared.map(|variable| format!("{}\n", variable.1)).collect();
    let result: String = used.map(|variable| format!(" + {}", variable.2)).collect();
    format!("long {name}{PARAMETERS} {{\n{declarations}{body}return 0L{result};\n}}\n")
}

/// The class of the subject at `index` in a program, which also starts its line of output.
pub fn class_name(index: usize) -> String {
    format!("M{index}")
}

/// The text of `Main.java`, which prints a checksum for each subject.
pub fn source(subjects: &[Subject]) -> String {
    let mut text = String::from(include_str!("Harness.java"));
    text += "\npublic class Main {\npublic static void main(String[] args) throws Exception {\n";
    writeln!(text, "for (int pass = 0; Subject.startPass(pass, {}); pass++) {{", subjects.len()).unwrap();
    for index in 0..subjects.len() {
        writeln!(text, "new {}().report();", class_name(index)).unwrap();
    }
    text += "}\n}\n}\n";
    for (index, subject) in subjects.iter().enumerate() {
        text += "\n";
        text += &indented(&subject.class(&class_name(index)));
    }
    text
}

pub fn indented(code: &str) -> String {
    let (mut text, mut depth) = (String::new(), 0);
    for line in code.lines() {
        depth -= usize::from(line.starts_with('}'));
        writeln!(text, "{}{line}", "    ".repeat(depth)).unwrap();
        depth += usize::from(line.ends_with('{'));
    }
    text
}
