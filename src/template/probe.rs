//! Asks this host what an expression cannot know: `$(shell)`, `$(wildcard)` and absolute paths.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::support::error::{Context, Error, Result};
use crate::support::files;
use crate::template::functions::{absolute, words};
use crate::template::{Host, MAX_EXPANSION_BYTES, too_large};

/// Runs probes in one folder. It asks each distinct question only once.
pub(crate) struct Prober {
    folder: PathBuf,
    answers: RefCell<HashMap<(String, String), String>>,
}

impl Prober {
    pub(crate) fn new(folder: &Path) -> Self {
        // make's folder is what getcwd says, so it has no symbolic links.
        let folder = fs::canonicalize(folder).unwrap_or_else(|_| folder.to_owned());
        Self { folder, answers: RefCell::default() }
    }

    fn shell(&self, command: &str) -> Result<String> {
        let attempt = || format!("cannot run `$(shell {command})`");
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", "--", command]).current_dir(&self.folder);
        let mut child = shell
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .context(attempt)?;
        let mut output = Vec::new();
        if let Some(stdout) = child.stdout.take() {
            stdout.take(MAX_EXPANSION_BYTES as u64 + 1).read_to_end(&mut output).context(attempt)?;
        }
        let overflowed = output.len() > MAX_EXPANSION_BYTES;
        if overflowed {
            child.kill().context(attempt)?;
        }
        child.wait().context(attempt)?;
        if overflowed {
            return Err(too_large().remedy(format!("make `{command}` print less")));
        }
        Ok(String::from_utf8_lossy(&output).replace("\r\n", "\n").trim_end_matches('\n').replace('\n', " "))
    }

    /// Lists the names that match, sorted, and spelled as the pattern spells them.
    pub(crate) fn wildcard(&self, pattern: &str) -> Vec<String> {
        let pattern = match (pattern.strip_prefix("~/"), std::env::var("HOME")) {
            (Some(rest), Ok(home)) => format!("{home}/{rest}"),
            _ => pattern.to_owned(),
        };
        let mut found = vec![String::new()];
        for component in pattern.split_inclusive('/') {
            found = found.iter().flat_map(|folder| self.entries(folder, component)).collect();
        }
        found.retain(|name| self.folder.join(name).symlink_metadata().is_ok());
        found.sort();
        found
    }

    /// Lists what one component of a pattern, with its slash, can name in `folder`.
    fn entries(&self, folder: &str, component: &str) -> Vec<String> {
        let (name, slash) = component.split_at(component.trim_end_matches('/').len());
        let glob = name.contains(['*', '?', '[']).then(|| globset::Glob::new(&without_braces(name)).ok());
        let Some(matcher) = glob.flatten().map(|glob| glob.compile_matcher()) else {
            return vec![[folder, &component.replace('\\', "")].concat()];
        };
        let entries = fs::read_dir(self.folder.join(folder)).into_iter().flatten().flatten();
        (entries.map(|entry| entry.file_name().to_string_lossy().into_owned()))
            .filter(|entry| (name.starts_with('.') || !entry.starts_with('.')) && matcher.is_match(entry))
            .map(|entry| [folder, &entry, slash].concat())
            .collect()
    }

    fn read(&self, argument: &str) -> Result<String> {
        let Some(name) = argument.strip_prefix('<') else {
            return Err(Error::new("`$(file)` can only read here").remedy("write `$(file <NAME)`"));
        };
        let path = self.folder.join(name.trim_start());
        if !path.exists() {
            return Ok(String::new());
        }
        let text = files::read_text(&path)?;
        Ok(text.strip_suffix('\n').unwrap_or(&text).to_owned())
    }
}

/// Quotes braces, because make's globs have no `{a,b}`.
fn without_braces(pattern: &str) -> String {
    pattern.replace('{', "\\{").replace('}', "\\}")
}

impl Host for Prober {
    fn probe(&self, function: &str, arguments: &[String]) -> Result<String> {
        let argument = arguments.first().map_or("", String::as_str);
        let question = (function.to_owned(), argument.to_owned());
        let mut answers = self.answers.borrow_mut();
        if let Some(answer) = answers.get(&question) {
            return Ok(answer.clone());
        }
        let answer = match function {
            "shell" => self.shell(argument)?,
            "wildcard" => words(argument).flat_map(|word| self.wildcard(word)).collect::<Vec<_>>().join(" "),
            "abspath" => absolute(&self.folder.to_string_lossy(), argument)?,
            "realpath" => {
                let paths = words(argument).filter_map(|word| fs::canonicalize(self.folder.join(word)).ok());
                paths.map(|path| path.to_string_lossy().into_owned()).collect::<Vec<_>>().join(" ")
            }
            "file" => self.read(argument)?,
            _ => return Err(Error::new(format!("`{function}` is not a question for the host"))),
        };
        answers.insert(question, answer.clone());
        Ok(answer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_is_asked_once() {
        let folder = tempfile::tempdir().unwrap();
        let prober = Prober::new(folder.path());
        let ask = || prober.probe("shell", &["echo x >>count; cat count".to_owned()]).unwrap();
        assert_eq!([ask(), ask()], ["x", "x"]);
    }

    #[test]
    fn endless_output_is_refused() {
        let error = Prober::new(Path::new("/")).probe("shell", &["yes".to_owned()]).unwrap_err();
        assert!(error.message().contains("past the limit"));
    }
}
