//! Which top-level modules of a crate name which others. It reads tokens, so it sees into macros too.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};

/// Stands for the items of `lib.rs` itself.
const ROOT: &str = "crate";

/// A cycle among the top-level modules of the crate in `source`, and whatever could hide one.
pub fn faults(source: &Path) -> Vec<String> {
    let mut modules = Vec::new();
    read_module(source, Vec::new(), tokens_of(&source.join("lib.rs")), &mut modules);
    let names = Names::of(&modules);
    let (mut faults, mut graph) = (Vec::new(), Graph::new());
    for module in &modules {
        let mut foreign = BTreeSet::new();
        for mention in module.mentions() {
            let Some(first) = module.name_in_root(&mention) else { continue };
            if first == "*" || (module.is_root() && mention.name == "*" && mention.is_import) {
                faults.push(format!("{} has a glob import through the root", module.name()));
            }
            // What the root imports is charged to whoever uses it.
            let is_use = !module.is_root() || !mention.is_import;
            if let Some(home) = names.home_of(first).filter(|&home| is_use && home != module.top()) {
                graph.entry(module.top()).or_default().entry(home).or_insert(module);
                foreign.insert(mention.name);
            }
        }
        for name in module.inherent_impls() {
            if foreign.contains(name) || !names.types.contains(&(module.top(), name)) {
                faults.push(format!("{} has an impl of {name}, which is another module's", module.name()));
            }
        }
    }
    faults.extend(shortest_cycle(&graph));
    faults
}

/// For each top-level module: those that it names, each with a place where it does.
type Graph<'a> = BTreeMap<&'a str, BTreeMap<&'a str, &'a Module>>;

fn shortest_cycle(graph: &Graph) -> Option<String> {
    let through = |start: &str| {
        let (mut walks, mut seen) = (vec![(start, Vec::new())], BTreeSet::new());
        let mut next = 0;
        while let Some((end, steps)) = walks.get(next).cloned() {
            for (&to, place) in graph.get(end).into_iter().flatten().filter(|(to, _)| seen.insert(**to)) {
                let steps = [&steps[..], &[format!("{} uses {to}", place.name())]].concat();
                if to == start {
                    return Some(steps);
                }
                walks.push((to, steps));
            }
            next += 1;
        }
        None
    };
    let steps = graph.keys().filter_map(|start| through(start)).min_by_key(Vec::len)?;
    Some(format!("a cycle: {}", steps.join(", ")))
}

struct Names<'a> {
    /// The top-level module behind each name of the root; none if it is another crate's.
    in_root: BTreeMap<&'a str, Option<&'a str>>,
    /// Each type, after the top-level module that defines it.
    types: BTreeSet<(&'a str, &'a str)>,
}

impl<'a> Names<'a> {
    fn of(modules: &'a [Module]) -> Self {
        let (mut in_root, mut types) = (BTreeMap::new(), BTreeSet::new());
        for module in modules {
            let top = module.top();
            in_root.insert(top, Some(top));
            for window in module.words().windows(3) {
                match *window {
                    ["struct" | "enum" | "union" | "trait", name, _] => _ = types.insert((top, name)),
                    ["macro_rules", "!", name] => _ = in_root.entry(name).or_insert(Some(top)),
                    _ => {}
                }
            }
        }
        let root = modules.iter().find(|module| module.is_root()).unwrap();
        for import in root.mentions().iter().filter(|mention| mention.is_import) {
            let home = root.name_in_root(import).and_then(|first| *in_root.get(first)?);
            in_root.entry(import.name).or_insert(home);
        }
        Names { in_root, types }
    }

    fn home_of(&self, name: &str) -> Option<&'a str> {
        self.in_root.get(name).copied().unwrap_or(Some(ROOT))
    }
}

/// A path, in code or in a `use`.
struct Mention<'a> {
    segments: Vec<&'a str>,
    /// The last segment, or what it is imported as.
    name: &'a str,
    is_import: bool,
}

struct Module {
    path: Vec<String>,
    /// Its tokens, without its tests and its submodules.
    words: Vec<String>,
}

impl Module {
    fn is_root(&self) -> bool {
        self.path.is_empty()
    }

    fn top(&self) -> &str {
        self.path.first().map_or(ROOT, String::as_str)
    }

    fn name(&self) -> String {
        if self.is_root() { ROOT.into() } else { self.path.join("::") }
    }

    fn words(&self) -> Vec<&str> {
        self.words.iter().map(String::as_str).collect()
    }

    fn mentions(&self) -> Vec<Mention<'_>> {
        let (words, mut mentions) = (self.words(), Vec::new());
        let mut rest = &words[..];
        while let [word, after @ ..] = rest {
            rest = match *word {
                "use" => read_path(after, Vec::new(), true, &mut mentions),
                _ if is_name(word) => read_path(rest, Vec::new(), false, &mut mentions),
                _ => after,
            };
        }
        mentions
    }

    /// The name that a path looks up in the crate's root, if it passes through there.
    fn name_in_root<'a>(&self, mention: &Mention<'a>) -> Option<&'a str> {
        let segments = mention.segments.strip_prefix(&["self"]).unwrap_or(&mention.segments);
        let climbs = segments.iter().take_while(|&&segment| segment == "super").count();
        match *segments {
            ["crate", ..] => segments.get(1).copied(),
            // A variable may have a module's name.
            [name] if !mention.is_import && !name.starts_with(char::is_uppercase) => None,
            _ => segments.get(climbs).copied().filter(|_| climbs == self.path.len()),
        }
    }

    /// The names of the types. One that is a macro's parameter is not known.
    fn inherent_impls(&self) -> Vec<&str> {
        let words = self.words();
        let starts_item = |at: usize| at == 0 || [";", "{", "}", "]"].contains(&words[at - 1]);
        let starts = (0..words.len()).filter(|&at| words[at] == "impl" && starts_item(at));
        let type_at = |at: usize| {
            let (mut depth, mut name) = (0, None);
            for &word in words[at + 1..].iter().take_while(|word| !["{", "where"].contains(word)) {
                match word {
                    "<" => depth += 1,
                    ">" => depth -= 1,
                    "for" | "$" if depth == 0 => return None,
                    _ if depth == 0 && is_name(word) => name = Some(word),
                    _ => {}
                }
            }
            name
        };
        starts.filter_map(type_at).collect()
    }
}

fn is_name(word: &str) -> bool {
    word.starts_with(|first: char| first.is_alphabetic() || first == '_')
}

/// Reads a path or a tree of imports that continues `segments`, and returns the words after it.
fn read_path<'a, 'w>(
    words: &'w [&'a str],
    mut segments: Vec<&'a str>,
    is_import: bool,
    mentions: &mut Vec<Mention<'a>>,
) -> &'w [&'a str] {
    let (name, rest) = match words {
        ["{", inside @ ..] if is_import => {
            let mut rest = inside;
            while let [word, after @ ..] = rest {
                rest = match *word {
                    "}" => return after,
                    "," => after,
                    _ => read_path(rest, segments.clone(), is_import, mentions),
                };
            }
            return rest;
        }
        [segment, "::", rest @ ..] => {
            segments.push(segment);
            return read_path(rest, segments, is_import, mentions);
        }
        [_, "as", alias, rest @ ..] if is_import => (alias, rest),
        [name, rest @ ..] => (name, rest),
        [] => return words,
    };
    segments.push(words[0]);
    mentions.push(Mention { segments, name, is_import });
    rest
}

fn tokens_of(file: &Path) -> TokenStream {
    fs::read_to_string(file).unwrap_or_else(|error| panic!("{}: {error}", file.display())).parse().unwrap()
}

fn read_module(source: &Path, path: Vec<String>, tokens: TokenStream, modules: &mut Vec<Module>) {
    let (mut words, mut children) = (Vec::new(), Vec::new());
    flatten(tokens, &mut words, &mut children);
    for (name, body) in children {
        let path = [&path[..], &[name]].concat();
        let place = source.join(path.join("/"));
        let file =
            if place.join("mod.rs").exists() { place.join("mod.rs") } else { place.with_extension("rs") };
        read_module(source, path, body.unwrap_or_else(|| tokens_of(&file)), modules);
    }
    modules.push(Module { path, words });
}

/// Sets each submodule aside in `children`, with its body if that is written in place.
fn flatten(tokens: TokenStream, words: &mut Vec<String>, children: &mut Vec<(String, Option<TokenStream>)>) {
    let body = |token| match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => Some(group.stream()),
        _ => None,
    };
    let mut tokens = tokens.into_iter().peekable();
    while let Some(token) = tokens.next() {
        match token {
            TokenTree::Group(group) if group.stream().to_string().replace(' ', "") == "cfg(test)" => {
                words.pop();
                tokens
                    .find(|token| [";", ","].contains(&&*token.to_string()) || body(token.clone()).is_some());
            }
            TokenTree::Group(group) => {
                let [open, close] = match group.delimiter() {
                    Delimiter::Brace => ["{", "}"],
                    Delimiter::Bracket => ["[", "]"],
                    _ => ["(", ")"],
                };
                words.push(open.into());
                flatten(group.stream(), words, children);
                words.push(close.into());
            }
            TokenTree::Ident(word) if word == "mod" => {
                if let Some(name) = tokens.next_if(|name| matches!(name, TokenTree::Ident(_))) {
                    children.push((name.to_string(), tokens.next().and_then(body)));
                    words.push(";".into());
                }
            }
            TokenTree::Punct(first) if first.spacing() == Spacing::Joint => {
                let pair = |second: &TokenTree| format!("{first}{second}");
                let second = tokens.next_if(|second| ["::", "->"].contains(&&*pair(second)));
                words.push(second.map_or(first.to_string(), |second| pair(&second)));
            }
            word => words.push(word.to_string()),
        }
    }
}
