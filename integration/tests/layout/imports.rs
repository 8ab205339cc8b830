//! Finds which module of a crate imports from which, and the circles among them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

/// The names that lead from the crate's root to a module or an item.
type Names = Vec<String>;

static COMMENT_OR_STRING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r##"(?s)pub\(in [^)]*\)|//[^\n]*|'\\?"'|r#".*?"#|"(?:\\.|[^"\\])*""##).unwrap()
});
static USE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\buse ([^;]+);").unwrap());
static PATH: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b\w+(::\w+)+").unwrap());

/// A crate's modules, each with the paths that it names.
pub struct Modules(BTreeMap<Names, Module>);

struct Module {
    code: String,
    /// The paths of its `use` items.
    used: Vec<Names>,
    /// The paths that are spelled out where they are needed.
    inline: Vec<Names>,
}

impl Modules {
    /// Takes each file's path under `src/`, and its text.
    pub fn new<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let read = |(path, text): (&str, &str)| {
            let names = path.trim_end_matches(".rs").split('/').filter(|name| !["mod", "lib"].contains(name));
            let product = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let code = COMMENT_OR_STRING.replace_all(product, "").into_owned();
            let used = USE.captures_iter(&code).flat_map(|found| leaves(&found[1])).collect();
            let inline =
                PATH.find_iter(&USE.replace_all(&code, "")).flat_map(|path| leaves(path.as_str())).collect();
            (names.map(String::from).collect(), Module { code, used, inline })
        };
        Self(files.into_iter().map(read).collect())
    }

    /// The module that defines what `path` names in the module `from`, if that is in this crate.
    fn home(&self, from: &[String], path: &[String]) -> Option<Names> {
        let mut at = from.to_vec();
        for (index, name) in path.iter().enumerate() {
            let child = [&at[..], std::slice::from_ref(name)].concat();
            match name.as_str() {
                "crate" => at.clear(),
                "super" => _ = at.pop(),
                "self" => {}
                _ if self.0.contains_key(&child) => at = child,
                _ if index == 0 => return None,
                _ => return self.home_of_item(at, name),
            }
        }
        Some(at)
    }

    /// Follows the imports through which a module passes an item on.
    fn home_of_item(&self, at: Names, name: &str) -> Option<Names> {
        let module = self.0.get(&at)?;
        if let Some(path) = module.used.iter().find(|path| path.last().unwrap() == name) {
            return self.home(&at, path);
        }
        let definition =
            Regex::new(&format!(r"\b(struct|enum|trait|type|fn|const|static) {name}\b")).unwrap();
        let globs = module.used.iter().filter(|path| path.last().unwrap() == "*");
        let mut sources = globs.filter_map(|path| self.home(&at, &path[..path.len() - 1]));
        Some(sources.find(|source| definition.is_match(&self.0[source].code)).unwrap_or(at.clone()))
    }

    /// Each import that is part of a circle, in words. What lies in one folder counts as one, and so a circle is
    /// between the files and folders that lie side by side, or between them and their parent's own file.
    pub fn circles(&self) -> Vec<String> {
        let mut edges = BTreeMap::new();
        for (from, module) in &self.0 {
            for path in module.used.iter().chain(&module.inline) {
                let path = path.strip_suffix(&["*".to_owned()]).unwrap_or(path);
                let Some(to) = self.home(from, path).filter(|to| to != from) else { continue };
                let shared = from.iter().zip(&to).take_while(|(left, right)| left == right).count();
                let part = |names: &[String]| names[..names.len().min(shared + 1)].join("::");
                let words = format!("{} imports {}", from.join("::"), path.join("::"));
                edges.entry((shared, part(from), part(&to))).or_insert(words);
            }
        }
        let leads_back = |(depth, from, to): &(usize, String, String)| {
            let (mut seen, mut pending) = (BTreeSet::new(), vec![to]);
            while let Some(part) = pending.pop() {
                let onward = edges.keys().filter(|edge| edge.0 == *depth && edge.1 == *part);
                pending.extend(onward.map(|edge| &edge.2).filter(|next| seen.insert(*next)));
            }
            seen.contains(from)
        };
        // The order of the top modules has a test of its own.
        edges
            .iter()
            .filter(|(edge, _)| edge.0 > 0 && leads_back(edge))
            .map(|(_, words)| words.clone())
            .collect()
    }
}

/// The paths in a tree such as `a::{b, c::{d as e}}`.
fn leaves(tree: &str) -> Vec<Names> {
    let (mut found, mut path, mut starts) = (Vec::new(), Names::new(), Vec::new());
    for part in format!("{tree},").split_inclusive(['{', ',', '}']) {
        let (text, sign) = part.split_at(part.len() - 1);
        let names = text.split_whitespace().next().unwrap_or("").split("::").filter(|name| !name.is_empty());
        let length = path.len();
        path.extend(names.map(String::from));
        if sign == "{" {
            starts.push(length);
            continue;
        }
        if path.len() > length {
            found.push(path.clone());
        }
        path.truncate(if sign == "}" { starts.pop().unwrap() } else { length });
    }
    found
}
