//! Expands the wildcards of a class path.

use std::fs;

/// Replaces each entry that ends in `*` with the jars in its directory. Like `java`, this keeps
/// the entry if there are none.
pub fn expand_wildcards(class_path: &str) -> String {
    let entries = class_path.split(':').map(|entry| jars_matching(entry).unwrap_or_else(|| entry.to_owned()));
    entries.collect::<Vec<_>>().join(":")
}

fn jars_matching(entry: &str) -> Option<String> {
    let directory = entry.strip_suffix('*').filter(|prefix| prefix.is_empty() || prefix.ends_with('/'))?;
    let mut jars: Vec<_> = fs::read_dir(format!("{directory}."))
        .ok()?
        .filter_map(|file| file.ok()?.file_name().into_string().ok())
        .filter(|name| (name.ends_with(".jar") || name.ends_with(".JAR")) && !name.contains(':'))
        .map(|name| format!("{directory}{name}"))
        .collect();
    jars.sort();
    (!jars.is_empty()).then(|| jars.join(":"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_stands_for_the_jars_of_one_directory() {
        let directory = tempfile::tempdir().unwrap();
        for name in ["b.JAR", "a b.jar", "notes.txt"] {
            fs::write(directory.path().join(name), "").unwrap();
        }
        let lib = directory.path().display();
        assert_eq!(expand_wildcards(&format!("x:{lib}/*:")), format!("x:{lib}/a b.jar:{lib}/b.JAR:"));
        for unchanged in [format!("{lib}/a*"), format!("{lib}/*.jar"), format!("{lib}/absent/*")] {
            assert_eq!(expand_wildcards(&unchanged), unchanged);
        }
    }
}
