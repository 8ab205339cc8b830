//! Parses `prompt`, `shell`, `run`, `status` and `measure`.

use super::fields::Fields;
use super::{ending, patterns};
use crate::markers::logs::Log;
use crate::markers::matching::form::LogForm;
use crate::markers::matching::pattern::{Pattern, PatternKind};
use crate::markers::measures::{self, MeasureRule};
use crate::markers::set::{Assertion, Check, LogSelector, Marker, MarkerSet, Relation, Sense};
use crate::markers::shell::ShellCommand;
use crate::support::error::Result;

/// What the lines so far have said about the guest's shell.
#[derive(Default)]
pub(super) struct ShellLines {
    /// With the number of the first command that it is for.
    prompt: Option<(String, usize)>,
    is_posix: bool,
    /// What the first `prompt` asserts in a set that has no `run`.
    bare: Option<Assertion>,
    /// The number of the command whose output a `then` here would read.
    pub(super) open: Option<usize>,
    /// The number of the last command that has a `status`.
    has_status: Option<usize>,
}

impl ShellLines {
    pub(super) fn prompt(&mut self, set: &MarkerSet, line: usize, fields: &mut Fields<'_>) -> Result<()> {
        let text = one_line(
            fields,
            "prompt",
            "write the end of what the shell prints when it waits, as in `prompt '# '`",
        )?;
        self.prompt = Some((text.to_owned(), set.commands.len()));
        let marker = Marker {
            sense: Sense::Count(Relation::AtLeast, 1),
            target: LogSelector { logs: Log::Kernel.alone(), form: LogForm::Plain },
            ..Marker::on(&[], Pattern { kind: PatternKind::Text, fold: false, text: text.to_owned() })
        };
        let (directive, check) = (fields.directive(), Check::Marker(marker));
        self.bare.get_or_insert(Assertion { line, directive, comment: None, check, within: None });
        Ok(())
    }

    pub(super) fn current_prompt(&self) -> Option<String> {
        self.prompt.as_ref().map(|(text, _)| text.clone())
    }

    /// Where no command waits for the prompt, the set itself does.
    pub(super) fn finish(&mut self, set: &mut MarkerSet) {
        let bare = self.bare.take().filter(|_| set.commands.is_empty());
        set.assertions.extend(bare);
    }

    pub(super) fn shell(&mut self, set: &MarkerSet, fields: &mut Fields<'_>) -> Result<()> {
        fields.choice("shell", &[("posix", ())]).map_err(|error| {
            error.remedy(
                "write `shell posix` for any shell that knows `$?`, and leave the line out for another",
            )
        })?;
        let unchecked =
            self.prompt.as_ref().map(|(_, first)| *first).filter(|first| *first < set.commands.len());
        if let Some(first) = unchecked.filter(|_| !self.is_posix) {
            let place = set.location(set.index_of_command(first));
            return Err(fields
                .error(format!("this comes too late for the `run` at {place}"))
                .remedy("move it above that line"));
        }
        self.is_posix = true;
        Ok(())
    }

    /// Returns the command's number.
    pub(super) fn run(&mut self, set: &mut MarkerSet, fields: &mut Fields<'_>) -> Result<usize> {
        let (prompt, _) = self.prompt.clone().ok_or_else(|| {
            fields
                .error("`run` has no `prompt` above it to wait for")
                .remedy("add what the shell prints when it waits, as in `prompt '# '`")
        })?;
        let text =
            one_line(fields, "command", "write a command, or type anything else with `send`")?.to_owned();
        let statuses = self.is_posix.then(|| vec![0]);
        set.commands.push(ShellCommand {
            text,
            prompt,
            statuses,
            boot: set.power_cycles(),
            next_typing: None,
        });
        Ok(*self.open.insert(set.commands.len() - 1))
    }

    pub(super) fn status(&mut self, set: &mut MarkerSet, fields: &mut Fields<'_>) -> Result<()> {
        let number = self.open.ok_or_else(|| {
            fields
                .error("`status` has no `run` above it")
                .remedy("put it right below its `run`; `exit-status` is for QEMU's own status")
        })?;
        let statuses = set.commands[number].statuses.as_mut().ok_or_else(|| {
            fields.error("`status` needs a shell that knows `$?`").remedy(
                "add `shell posix` above the first `run`, or match what the command prints with `then`",
            )
        })?;
        if self.has_status.replace(number) == Some(number) {
            return Err(fields
                .error("this `run` has a `status` already")
                .remedy("list all that pass on one line"));
        }
        *statuses = ending::statuses(fields)?;
        Ok(())
    }

    pub(super) fn measure(&self, set: &MarkerSet, fields: &mut Fields<'_>) -> Result<Check> {
        const FORM: &str = "write it as `measure boot_ms kernel max 500 'took ([0-9]+) ms'`";
        let name = fields.word().filter(|name| !name.starts_with(['\'', '"']));
        let name = name.ok_or_else(|| fields.error("the measure has no name").remedy(FORM))?.to_owned();
        if let Some((first, _)) = set.measures().find(|(_, rule)| rule.name == name) {
            return Err(fields
                .error(format!("the set already has a measure of this name, at {}", set.location(first)))
                .remedy("give each its own name"));
        }
        let logs = patterns::logs(fields)?;
        let (mut least, mut most) = (None, None);
        while let Some(word @ ("min" | "max")) = fields.clone().word() {
            fields.word();
            let bound = if word == "min" { &mut least } else { &mut most };
            if bound.is_some() {
                return Err(fields
                    .error(format!("the measure has a `{word}` already"))
                    .remedy("keep one of the two"));
            }
            let number = fields.word().and_then(measures::number);
            *bound = Some(number.ok_or_else(|| {
                fields.error("expected a number").remedy("write it as 500 or 0.5, with no unit")
            })?);
        }
        let bounds = least.unwrap_or(f64::NEG_INFINITY)..=most.unwrap_or(f64::INFINITY);
        if bounds.is_empty() {
            return Err(fields
                .error("`min` is above `max`, so no number can pass")
                .remedy("swap the two numbers"));
        }
        let (pattern, source) = (patterns::expression(fields)?, fields.source());
        if pattern.reading().is_none_or(|reading| reading.groups == 0) {
            return Err(fields
                .error("the pattern has no group to take the number from")
                .remedy("put the number in parentheses, as in 'took ([0-9.]+) ms'"));
        }
        let command = self.open.filter(|_| logs == [Log::Kernel]);
        Ok(Check::Measure(MeasureRule { name, logs, bounds, pattern, source, command }))
    }
}

/// A shell acts on a tab or another control character, and does not echo it.
fn one_line<'a>(fields: &mut Fields<'a>, what: &str, remedy: &str) -> Result<&'a str> {
    let text = fields.quoted()?;
    match text.find(char::is_control) {
        Some(byte) => {
            fields.start += 1 + byte;
            Err(fields
                .error(format!("the {what} holds a tab or another control character"))
                .remedy("write a blank, or leave it out"))
        }
        None if text.trim().is_empty() => Err(fields.error(format!("the {what} is empty")).remedy(remedy)),
        None => Ok(text),
    }
}
