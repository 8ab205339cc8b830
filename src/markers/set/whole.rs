//! A whole set, and what follows from all its lines together.

use std::collections::HashSet;
use std::path::PathBuf;

use super::parts::{Action, Assertion, Check, Checkpoint, Deadline, Enter, Input, Marker, OutputStep};
use super::places::Places;
use crate::markers::cases::Cases;
use crate::markers::logs::Log;
use crate::markers::matching::grep::Matching;
use crate::markers::matching::groups::Grouper;
use crate::markers::matching::pattern::Pattern;
use crate::markers::measures::MeasureRule;
use crate::markers::shell::ShellCommand;
use crate::support::error::{Error, Location, Result};

#[derive(Clone, Debug)]
pub(crate) struct MarkerSet {
    pub(in crate::markers) places: Places,
    /// For each line of a lifted set, the line that it stands for.
    pub(in crate::markers) lifted_from: Vec<Location>,
    /// Never empty.
    pub(in crate::markers) assertions: Vec<Assertion>,
    pub(in crate::markers) inputs: Vec<Input>,
    /// What each `run` types.
    pub(in crate::markers) commands: Vec<ShellCommand>,
    pub(in crate::markers) checkpoint: Option<Checkpoint>,
    pub(in crate::markers) enter: Option<Enter>,
    /// Each with its line.
    pub(in crate::markers) witnesses: Vec<(usize, String)>,
    pub(in crate::markers) timeout: Option<f64>,
    pub(in crate::markers) stop_after: Option<f64>,
    pub(in crate::markers) keeps_recipe_checks: bool,
    /// Set by [`MarkerSet::into_addition`].
    pub(in crate::markers) is_addition: bool,
}

impl MarkerSet {
    /// Confirms the locale, and has grep confirm each regular expression that is not plainly valid.
    pub(crate) fn check_patterns(sets: &[&Self], matching: &Matching) -> Result<()> {
        matching.check_locale()?;
        let mut confirmed = HashSet::new();
        for set in sets {
            let written = set.assertions.iter().filter_map(|assertion| match &assertion.check {
                Check::Marker(Marker { pattern, source, .. })
                | Check::Output(OutputStep { pattern, source, .. }) => {
                    Some((assertion.line, pattern, source))
                }
                _ => None,
            });
            let with_groups = || {
                let rules = set
                    .cases()
                    .flat_map(|(_, cases)| &cases.rules)
                    .map(|rule| (rule.line, &rule.pattern, &rule.source));
                rules.chain(
                    set.measures()
                        .map(|(index, rule)| (set.assertions[index].line, &rule.pattern, &rule.source)),
                )
            };
            for (line, pattern, source) in written.chain(with_groups()) {
                if let Some(byte) = pattern.doubt(matching)
                    && confirmed.insert(pattern)
                    && let Some(complaint) = matching.complaint(pattern)?
                {
                    return Err(Error::new(format!("grep rejects this regular expression: {complaint}"))
                        .at(&set.location_of_line(line))
                        .caret(&source.0, source.1 + byte)
                        .remedy("mend the expression, or use `text` to match these characters as they are"));
                }
            }
            for (line, pattern, source) in with_groups() {
                Grouper::new(pattern, matching)
                    .map_err(|error| error.at(&set.location_of_line(line)).caret(&source.0, source.1))?;
            }
        }
        Ok(())
    }

    /// Has messages name each line of the set by the line that it was lifted from.
    pub(crate) fn lifted_from(self, locations: &[Location]) -> Self {
        Self { lifted_from: locations.to_vec(), ..self }
    }

    /// The files that it includes, directly or not, relative to the same folder as its own name.
    pub(crate) fn includes(&self) -> &[PathBuf] {
        &self.places.included
    }

    /// `None` accepts any status.
    pub(crate) fn statuses(&self) -> Option<&[u8]> {
        self.assertions.iter().find_map(|assertion| match &assertion.check {
            Check::Status { accepted, .. } => Some(accepted.as_slice()),
            _ => None,
        })
    }

    /// Seconds.
    pub(crate) fn timeout(&self) -> Option<f64> {
        self.timeout
    }

    /// Seconds.
    pub(crate) fn stop_after(&self) -> Option<f64> {
        self.stop_after
    }

    /// Whether it types on the kernel's console.
    pub(crate) fn sends(&self) -> bool {
        self.inputs.iter().any(|input| matches!(input.action, Action::Send(_) | Action::Run(_)))
    }

    pub(crate) fn presses_keys(&self) -> bool {
        self.inputs.iter().any(|input| matches!(input.action, Action::Press(_) | Action::Type(..)))
    }

    /// Whether it has any `send`, `run`, `press`, `type`, `power-cycle`, `within` or `checkpoint`.
    pub(crate) fn drives(&self) -> bool {
        !self.inputs.is_empty() || self.deadlines().next().is_some() || self.has_checkpoint()
    }

    pub(crate) fn has_checkpoint(&self) -> bool {
        self.checkpoint.is_some()
    }

    /// The lines above the `checkpoint` that shape the boot so far. The others only judge it, and so may differ
    /// between the sets that share it.
    pub(crate) fn shared_part(&self) -> Option<String> {
        let Checkpoint { inputs, prompt, .. } = self.checkpoint.as_ref()?;
        let steps = Vec::from_iter(self.shared_steps());
        let lines = steps.iter().map(|&index| {
            let Assertion { directive, within, check, .. } = &self.assertions[index];
            let command = check.command().map(|number| &self.commands[number]);
            let shell = command.map(|command| (&command.prompt, &command.statuses));
            (directive, within.map(|deadline| deadline.seconds), shell)
        });
        let place = |input: &Input| steps.iter().position(|step| Some(*step) == input.after);
        let inputs =
            Vec::from_iter(self.inputs[..*inputs].iter().map(|input| (place(input), &input.directive)));
        let line_end = self.enter.filter(|_| !inputs.is_empty()).map(Enter::line_end);
        Some(format!("{:?}", (Vec::from_iter(lines), inputs, line_end, prompt)))
    }

    /// The indexes of the steps above the `checkpoint`.
    pub(in crate::markers) fn shared_steps(&self) -> impl Iterator<Item = usize> {
        let above = self.checkpoint.as_ref().map_or(0, |checkpoint| checkpoint.assertions);
        (0..above).filter(|&index| !self.assertions[index].check.step_logs().is_empty())
    }

    pub(crate) fn power_cycles(&self) -> usize {
        self.inputs.iter().filter(|input| input.action == Action::PowerCycle).count()
    }

    /// Whether the recipe's own checks must pass too. They judge the status, so such a set implies none.
    pub(crate) fn keeps_recipe_checks(&self) -> bool {
        self.keeps_recipe_checks
    }

    /// The set as an addition to a verdict that a script gives. It says only what is written in it: no status is
    /// implied, and no boot is a stall.
    pub(crate) fn into_addition(mut self) -> Self {
        self.assertions.retain(|assertion| !matches!(assertion.check, Check::Status { written: false, .. }));
        Self { is_addition: true, ..self }
    }

    /// Fails if the set would do something to a guest. A script's boots are only watched.
    pub(crate) fn check_as_addition(&self) -> Result<()> {
        let input = self.inputs.first().map(|input| (&*input.directive, input.line));
        let deadline = self.deadlines().next().map(|(_, deadline)| ("within", deadline.line));
        let checkpoint = self.checkpoint.as_ref().map(|checkpoint| ("checkpoint", checkpoint.line));
        let Some((directive, line)) = input.or(deadline).or(checkpoint) else { return Ok(()) };
        Err(Error::new(format!("`{directive}` cannot reach a guest that a script starts"))
            .at(&self.location_of_line(line))
            .remedy("have the script do it, or start QEMU as a plain command in the target's own recipe"))
    }

    /// Whether any assertion looks at this log.
    pub(crate) fn reads(&self, log: Log) -> bool {
        self.assertions.iter().any(|assertion| assertion.check.logs().contains(&log))
    }

    /// Whether any assertion names this log, and not only as a part of `any`.
    pub(crate) fn names(&self, log: Log) -> bool {
        let mut read = self.assertions.iter().map(|assertion| assertion.check.logs());
        read.any(|logs| logs.contains(&log) && logs != Log::TEXT)
    }

    /// A timeout is a stall if all these logs are silent. A guest that is not judged by a serial port may have no
    /// driver for one.
    pub(crate) fn signs_of_life(&self) -> &'static [Log] {
        match () {
            () if self.is_addition => &[],
            () if self.names(Log::Kernel) || self.names(Log::Terminal) => Log::Kernel.alone(),
            () if self.reads(Log::Debugcon) => &Log::TEXT,
            () if self.reads(Log::Screen) || self.reads(Log::Machine) => &[],
            () => Log::Kernel.alone(),
        }
    }

    pub(crate) fn can_stall(&self) -> bool {
        !self.signs_of_life().is_empty()
    }

    /// The directives alone: equal for two sets that differ only in comments, spacing and witnesses.
    pub(crate) fn canonical(&self) -> String {
        let mut lines = Vec::new();
        for (index, assertion) in self.assertions.iter().enumerate() {
            lines.extend(assertion.within.map(|deadline| format!("within {}\n", deadline.seconds)));
            lines.push(format!("{}\n", assertion.directive));
            if let Check::Command(number) = assertion.check {
                let ShellCommand { prompt, statuses, .. } = &self.commands[number];
                lines.push(format!("prompt '{prompt}'\nstatus {statuses:?}\n"));
            }
            if let Check::Cases(cases) = &assertion.check {
                lines.extend(cases.rules.iter().map(|rule| format!("{}\n", rule.directive)));
            }
            let inputs = self.inputs.iter().filter(|input| {
                input.after == Some(index) && !matches!(input.action, Action::PowerCycle | Action::Run(_))
            });
            lines.extend(inputs.map(|input| format!("{}\n", input.directive)));
        }
        lines.extend(self.shared_part().map(|shared| format!("checkpoint {shared}\n")));
        lines.extend(self.timeout.map(|seconds| format!("timeout {seconds}\n")));
        lines.extend(self.stop_after.map(|seconds| format!("stop-after {seconds}\n")));
        lines.extend(
            self.enter.map(|enter| format!("enter cr{}\n", if enter.with_line_feed { "lf" } else { "" })),
        );
        lines.extend(self.keeps_recipe_checks().then(|| "keep-recipe-checks\n".to_owned()));
        lines.concat()
    }

    /// Each with its index among the assertions.
    pub(in crate::markers) fn markers(&self) -> impl DoubleEndedIterator<Item = (usize, &Marker)> {
        (0..self.assertions.len()).filter_map(|index| Some((index, self.marker(index)?)))
    }

    /// Each with its index among the assertions.
    pub(in crate::markers) fn cases(&self) -> impl Iterator<Item = (usize, &Cases)> {
        self.assertions.iter().enumerate().filter_map(|(index, assertion)| match &assertion.check {
            Check::Cases(cases) => Some((index, cases)),
            _ => None,
        })
    }

    /// Each with its index among the assertions.
    pub(in crate::markers) fn measures(&self) -> impl Iterator<Item = (usize, &MeasureRule)> {
        self.assertions.iter().enumerate().filter_map(|(index, assertion)| match &assertion.check {
            Check::Measure(rule) => Some((index, rule)),
            _ => None,
        })
    }

    /// Each with the index of the step that it is for.
    pub(in crate::markers) fn deadlines(&self) -> impl Iterator<Item = (usize, Deadline)> {
        self.assertions.iter().enumerate().filter_map(|(index, assertion)| Some((index, assertion.within?)))
    }

    /// What the output of this command must meet, in order, each with its index among the assertions.
    pub(in crate::markers) fn output_steps(&self, command: usize) -> impl Iterator<Item = (usize, &Pattern)> {
        self.assertions.iter().enumerate().filter_map(move |(index, assertion)| match &assertion.check {
            Check::Output(step) if step.command == command => Some((index, &step.pattern)),
            _ => None,
        })
    }

    /// The index of this command among the assertions.
    pub(in crate::markers) fn index_of_command(&self, command: usize) -> usize {
        let index = self.assertions.iter().position(|assertion| assertion.check.command() == Some(command));
        index.expect("each command is an assertion")
    }

    /// The index of the last step on any of these logs.
    pub(in crate::markers) fn last_step(&self, logs: &[Log]) -> Option<usize> {
        self.assertions
            .iter()
            .rposition(|assertion| assertion.check.step_logs().iter().any(|log| logs.contains(log)))
    }

    /// The text that this input types, if it types any.
    pub(in crate::markers) fn typed<'a>(&'a self, input: &'a Input) -> Option<&'a str> {
        match &input.action {
            Action::Send(text) | Action::Type(text, _) => Some(text),
            Action::Run(number) => Some(&self.commands[*number].text),
            Action::Press(_) | Action::PowerCycle => None,
        }
    }

    pub(in crate::markers) fn marker(&self, index: usize) -> Option<&Marker> {
        match &self.assertions[index].check {
            Check::Marker(marker) => Some(marker),
            _ => None,
        }
    }

    pub(in crate::markers) fn location(&self, index: usize) -> Location {
        self.location_of_line(self.assertions[index].line)
    }

    pub(in crate::markers) fn location_of_line(&self, line: usize) -> Location {
        self.lifted_from.get(line - 1).cloned().unwrap_or_else(|| self.places.of(line))
    }
}
