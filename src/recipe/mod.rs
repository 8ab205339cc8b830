//! Splits a recipe into what runs before QEMU, the launch of QEMU, and the checks after it.
//!
//! `syntax` parses each line into a small tree, and `shell` runs the tree without starting anything. What only a
//! real run could tell, such as QEMU's status or the number of lines that a grep finds, is an *atom*. An *outcome*
//! gives every atom a value. A `State` is one way through the recipe, and its *guard* is the set of outcomes that
//! lead that way. States that differ only in their guards are merged, so a long chain of checks stays cheap.
//! `words` expands a command, `programs` models what it does, and `record` keeps what it did. At the end, the
//! guards of the states with status 0 are the outcomes in which the recipe passes, and `result` reads the checks
//! off that set.

mod characters;
mod model;
mod programs;
mod record;
mod result;
mod shell;
mod syntax;
#[cfg(test)]
mod tests;
mod types;
mod words;

use result::conclusion::conclude;
use shell::SymbolicShell;
pub(crate) use types::*;

/// Says what the recipe boots and how it checks the boot. This never panics, and never runs anything.
pub(crate) fn analyse(lines: &[ShellLine<'_>], dialect: &ShellDialect<'_>) -> Analysis {
    let calls = match conclude(SymbolicShell::run(lines, dialect, false)) {
        Analysis::NoLaunch(calls) => calls,
        analysis => return analysis,
    };
    // The text may still hold a launch, behind a guard that always fails or in a branch that is never taken.

    if calls.iter().any(|call| call.tail_call.is_some())
        || lines.iter().all(|line| dialect.mentions_qemu(line.text) == 0)
    {
        return Analysis::NoLaunch(calls);
    }
    match conclude(SymbolicShell::run(lines, dialect, true)) {
        Analysis::NoLaunch(_) => Analysis::NoLaunch(calls),
        Analysis::Refused(refusal) => Analysis::Refused(Refusal { never_boots: true, ..refusal }),
        hidden => hidden,
    }
}
