//! How edges call make.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use super::job::Task;
use super::layout::Graph;
use super::locks::RUNNING_IN;
use crate::error::{Context, Result};
use crate::files;
use crate::project::Overrides;

/// Names the file where the set-up's `$(MAKE)` notes a failure.
pub(super) const FAILED_MAKES: &str = "BOOTPROOF_FAILED_MAKES";

const RECORDER: &str = r#"#!/bin/sh
# $(MAKE) in a proof's set-up: a failure is noted even where the recipe ignores it.
make "$@" && exit
status=$?
printf '%s\n' "make $*" >>"$BOOTPROOF_FAILED_MAKES"
exit $status
"#;

pub(super) fn install_recorder(graph: &Graph) -> Result<()> {
    let path = graph.folder().join("make");
    files::replace(&path, RECORDER.as_bytes())?;
    fs::set_permissions(&path, Permissions::from_mode(0o755)).cannot("write", &path)
}

pub(super) fn recorder(graph: &Graph) -> Result<String> {
    Ok(format!("{}/make", graph.plain_folder()?))
}

/// make on the project's Makefiles, as a recipe would call it.
pub(super) fn nested(task: &Task) -> Command {
    let mut make = Command::new("make");
    make.current_dir(&task.graph.project);
    for makefile in &task.setup.makefiles {
        make.arg("-f").arg(makefile);
    }
    make
}

/// make as the user would call it, even where bootproof itself runs under make.
pub(super) fn outermost(task: &Task) -> Command {
    let mut make = nested(task);
    make.args(task.setup.variables.iter().map(|(name, value)| format!("{name}={value}")));
    make.env("MAKEFLAGS", harmless(&inherited_flags())).env_remove("MFLAGS").env_remove("MAKELEVEL");
    make.env(RUNNING_IN, &task.graph.project);
    make
}

fn inherited_flags() -> String {
    std::env::var("MAKEFLAGS").unwrap_or_default()
}

/// The words of `MAKEFLAGS`, still escaped.
fn words(flags: &str) -> impl Iterator<Item = &str> {
    let mut escaped = false;
    let separates = move |character: char| {
        let separates = character == ' ' && !escaped;
        escaped = character == '\\' && !escaped;
        separates
    };
    flags.split(separates).filter(|word| !word.is_empty())
}

fn is_assignment(word: &str) -> bool {
    !word.starts_with('-') && word.contains('=')
}

/// Keeps what changes the meaning of a Makefile. An outer make's jobserver is out of reach, and its `-i`, `-n`,
/// `-q` or `-t` would let an old image boot.
fn harmless(flags: &str) -> String {
    let keep = |word: &str| {
        if is_assignment(word) || word == "--" || word.starts_with("-I") || word.starts_with("--eval=") {
            return Some(word.to_owned());
        }
        let letters = word.strip_prefix('-').unwrap_or(word);
        let are_flags = letters.chars().all(|letter| "BLRSbdeikmnpqrstw".contains(letter));
        let kept: String = letters.chars().filter(|letter| "BLRers".contains(*letter)).collect();
        (are_flags && !kept.is_empty()).then(|| format!("-{kept}"))
    };
    words(flags).filter_map(keep).collect::<Vec<_>>().join(" ")
}

/// The `VAR=value`s of the make that runs bootproof.
pub(crate) fn inherited_variables() -> Overrides {
    assignments(&inherited_flags())
}

fn assignments(flags: &str) -> Overrides {
    let assignment = |word: &str| {
        let word = word.split("\\\\").map(|part| part.replace('\\', "")).collect::<Vec<_>>().join("\\");
        let (name, value) = word.split_once('=')?;
        Some((name.trim_end_matches(':').to_owned(), value.replace("$$", "$")))
    };
    words(flags).filter(|word| is_assignment(word)).filter_map(assignment).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outer_make_passes_on_only_what_changes_the_makefile() {
        assert_eq!(harmless(r"eikn -j2 --jobserver-auth=3,4 -Iinc -- A=b\ -i"), r"-e -Iinc -- A=b\ -i");
        assert_eq!(harmless(" -j8 -Orecurse --jobserver-auth=fifo:/tmp/GMfifo1 -t"), "");
    }

    #[test]
    fn variables_lose_their_escapes() {
        let variables = assignments(r"k --jobserver-auth=3,4 -- A=b\ c\\d B:=$$(C)");
        assert_eq!(Vec::from_iter(variables), [("A".into(), r"b c\d".into()), ("B".into(), "$(C)".into())]);
    }
}
