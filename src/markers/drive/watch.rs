//! Follows the logs of a running boot, and says when to type, when to stop and when to give up.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::progress::{MarkerTally, StepsMet};
use super::session::{Session, Turn};
use super::tail::{Tail, complete_lines};
use crate::markers::cases::CaseReader;
use crate::markers::logs::{ByLog, Log, Logs};
use crate::markers::matching::grep::Matching;
use crate::markers::matching::matcher::Matcher;
use crate::markers::matching::pattern::Pattern;
use crate::markers::measures::MeasureReader;
use crate::markers::set::{Action, Check, Checkpoint, Enter, Input, MarkerSet};
use crate::markers::shell::STATUS_QUERY;
use crate::support::error::Result;

/// How long a line with no end must rest before a step is met by it as it stands.
const PROMPT_REST: Duration = Duration::from_millis(500);

/// What a running boot should do next.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Cue {
    /// Type this on the kernel's serial port; the line end is included.
    Send(String),
    /// Press these chords in turn on the guest's keyboard. Each is a list of QEMU's key names, held down together.
    Keys(Vec<Vec<String>>),
    /// Cut the power, call [`Logs::mark_power_cut`], and boot again on the same disks and logs.
    PowerCycle,
    /// The boot is at the set's checkpoint. The next poll goes on from there.
    Checkpoint,
    /// Everything required has appeared. Given once.
    Complete,
    /// A forbidden line has appeared, or one too many, or a `Bail out!`, so the set can no longer pass. Given
    /// once. A failed case is no such reason, as the cases after it are still wanted.
    Doomed,
    /// A command's prompt is back and the command has failed, so there is nothing more to wait for. Given once.
    Refuted,
    /// A step has not been met `within` its time. Given once.
    Late,
}

/// The time of such a step begins at the checkpoint, so that it is the same in a cold boot and a resumed one.
fn is_below(checkpoint: Option<&Checkpoint>, step: usize) -> bool {
    checkpoint.is_some_and(|checkpoint| step >= checkpoint.assertions)
}

/// Follows growing logs. It only steers: the verdict always comes from [`MarkerSet::judge`].
pub(crate) struct Watcher {
    set: MarkerSet,
    matching: Matching,
    logs: Logs,
    tails: ByLog<Tail>,
    tally: MarkerTally,
    session: Session,
    /// By assertion.
    cases: BTreeMap<usize, CaseReader>,
    measures: BTreeMap<usize, MeasureReader>,
    /// By step with a `within`: when its time began.
    clocks: BTreeMap<usize, Instant>,
    time_scale: f64,
    /// The sign of life that has yet to appear.
    startup: Option<Matcher>,
    sent: usize,
    /// Until the boot has come to it.
    checkpoint: Option<Checkpoint>,
    /// Watches for the prompt that the checkpoint waits for.
    checkpoint_prompt: Option<Session>,
    complete: bool,
    /// It has given its last cue.
    is_over: bool,
}

impl Watcher {
    /// `time_scale` multiplies each `within`.
    pub(crate) fn new(set: &MarkerSet, logs: &Logs, matching: &Matching, time_scale: f64) -> Result<Self> {
        let cases = set.cases().map(|(index, cases)| Ok((index, CaseReader::new(cases, matching)?)));
        let measures = set
            .measures()
            .map(|(index, rule)| Ok((index, MeasureReader::new(rule, &set.commands, matching)?)));
        // A boot that a power cut divides is not saved.
        let checkpoint = set.checkpoint.clone().filter(|_| set.power_cycles() == 0);
        let first = set
            .deadlines()
            .filter(|(step, deadline)| deadline.after.is_none() && !is_below(checkpoint.as_ref(), *step));
        Ok(Self {
            set: set.clone(),
            matching: matching.clone(),
            logs: logs.clone(),
            tails: Log::ALL.map(|log| Tail::new(logs.path(log).map(Into::into))),
            tally: MarkerTally::new(set, matching),
            session: Session::new(set),
            cases: cases.collect::<Result<_>>()?,
            measures: measures.collect::<Result<_>>()?,
            clocks: first.map(|(step, _)| (step, Instant::now())).collect(),
            time_scale,
            startup: matching.startup.as_ref().map(|startup| Pattern::extended(startup).matcher(matching)),
            sent: 0,
            checkpoint_prompt: checkpoint.as_ref().and_then(|at| at.prompt.as_deref().map(Session::awaiting)),
            checkpoint,
            complete: false,
            is_over: false,
        })
    }

    /// For a boot that is not stopped when it is complete: it never gives [`Cue::Complete`], and so does
    /// not look for what only that needs.
    pub(crate) fn without_complete(mut self) -> Self {
        self.complete = true;
        self
    }

    pub(crate) fn steps_met(&self) -> StepsMet {
        self.tally.steps_met(&self.set)
    }

    /// For logs that hold all that came before the checkpoint. Nothing above it is typed again.
    pub(crate) fn resume(&mut self, steps: &StepsMet) -> Result<()> {
        let Some(Checkpoint { inputs, .. }) = self.checkpoint.take() else { return Ok(()) };
        let commands =
            self.set.inputs[..inputs].iter().filter(|input| matches!(input.action, Action::Run(_)));
        self.session.typed = commands.count();
        (self.session.passed, self.sent, self.checkpoint_prompt) = (self.session.typed, inputs, None);
        self.tally.resume(&self.set, steps);
        for log in Log::ALL {
            let mut offset = None;
            while offset.replace(self.tails[log as usize].offset) != Some(self.tails[log as usize].offset) {
                self.read(log)?;
            }
        }
        Ok(())
    }

    /// Cheap when the logs have not grown, and never reads a complete line twice.
    pub(crate) fn poll(&mut self) -> Result<Vec<Cue>> {
        if self.is_over {
            return Ok(Vec::new());
        }
        Log::ALL.into_iter().try_for_each(|log| self.read(log))?;
        let mut cues = Vec::new();
        let last = if self.is_doomed() { Some(Cue::Doomed) } else { self.follow_command(&mut cues)? };
        if let Some(last) = last.or(self.is_late()?.then_some(Cue::Late)) {
            self.is_over = true;
            return Ok(vec![last]);
        }
        let allowed = self.checkpoint.as_ref().map_or(self.set.inputs.len(), |checkpoint| checkpoint.inputs);
        if cues.is_empty() && self.sent == allowed && self.is_at_the_checkpoint() {
            (self.checkpoint, self.checkpoint_prompt) = (None, None);
            return Ok(vec![Cue::Checkpoint]);
        }
        while let Some(input) =
            self.set.inputs[..allowed].get(self.sent).filter(|input| self.is_due(input)).cloned()
        {
            input.after.into_iter().for_each(|step| self.tally.settle(step));
            self.note_typing();
            cues.push(match input.action {
                Action::Send(text) => self.line(&text),
                Action::Run(command) => {
                    self.session.typed += 1;
                    self.line(&self.set.commands[command].text)
                }
                Action::Press(chords) | Action::Type(_, chords) => Cue::Keys(chords),
                Action::PowerCycle => Cue::PowerCycle,
            });
            self.sent += 1;
        }
        if !self.complete && self.checkpoint.is_none() && self.has_everything() {
            self.complete = true;
            cues.push(Cue::Complete);
        }
        Ok(cues)
    }

    /// Whether a command is running whose status is still to come.
    pub(crate) fn awaits_a_status(&self) -> bool {
        self.session.passed < self.session.typed && self.set.commands[self.session.passed].statuses.is_some()
    }

    fn is_at_the_checkpoint(&self) -> bool {
        self.checkpoint.is_some()
            && self.set.shared_steps().all(|step| self.tally.is_met(step))
            && self.checkpoint_prompt.as_ref().is_none_or(Session::is_at_prompt)
    }

    fn note_typing(&mut self) {
        self.checkpoint_prompt.iter_mut().chain([&mut self.session]).for_each(Session::note_typing);
    }

    fn line(&self, text: &str) -> Cue {
        Cue::Send(format!("{text}{}", self.set.enter.map_or("\n", Enter::line_end)))
    }

    fn read(&mut self, log: Log) -> Result<()> {
        let (set, tail) = (&self.set, &mut self.tails[log as usize]);
        let wants_lines = !self.complete || set.drives();
        let piece = tail.grow()?;
        if piece.is_empty() {
            let has_rested = tail.grew.take_if(|grew| grew.elapsed() >= PROMPT_REST).is_some();
            return if has_rested && wants_lines {
                self.tally.search_at_rest(set, log, tail)
            } else {
                Ok(())
            };
        }
        self.tally.search(set, log, tail, wants_lines)?;
        if let Some(startup) =
            self.startup.as_ref().filter(|_| !self.complete && set.signs_of_life().contains(&log))
        {
            let text = if startup.survives_growth { &tail.text } else { complete_lines(&tail.text) };
            if !startup.lines(text, &self.matching)?.is_empty() {
                self.startup = None;
            }
        }
        tail.drop_complete_lines();
        let reads_it = |index: usize| {
            let read = set.assertions[index].check.logs();
            read.contains(&log) && !self.logs.repeats(log, read)
        };
        self.cases
            .iter_mut()
            .filter(|(index, _)| reads_it(**index))
            .for_each(|(_, reader)| reader.push(log, &piece));
        self.measures
            .iter_mut()
            .filter(|(index, _)| reads_it(**index))
            .for_each(|(_, reader)| reader.push(log, &piece));
        if log == Log::Kernel {
            let session = (!set.commands.is_empty()).then_some(&mut self.session);
            self.checkpoint_prompt.iter_mut().chain(session).for_each(|session| session.read(&piece));
        }
        Ok(())
    }

    fn is_doomed(&self) -> bool {
        let mut markers = self.set.markers();
        markers
            .any(|(index, marker)| self.tally.count(index, marker, &self.logs) > *marker.sense.bounds().end())
            || self.cases.values().any(CaseReader::is_hopeless)
    }

    /// Returns the last cue, if the running command has failed.
    fn follow_command(&mut self, cues: &mut Vec<Cue>) -> Result<Option<Cue>> {
        let command = self.session.passed;
        let measures = self.set.measures().filter(|(_, rule)| rule.command == Some(command));
        match self.session.advance(
            &self.set,
            measures.map(|(index, _)| &self.measures[&index]),
            &self.matching,
        )? {
            Turn::Waits => {}
            Turn::NeedsStatus => {
                self.note_typing();
                cues.push(self.line(STATUS_QUERY));
            }
            Turn::Passes(next_line) => {
                let steps = self.set.output_steps(command).map(|(step, _)| step);
                steps
                    .chain([self.set.index_of_command(command)])
                    .for_each(|step| self.tally.pass(step, next_line));
            }
            Turn::Fails => return Ok(Some(Cue::Refuted)),
        }
        Ok(None)
    }

    /// Nothing is typed while a command runs, since the command would read it.
    fn is_due(&self, input: &Input) -> bool {
        input.after.is_none_or(|step| self.tally.is_met(step))
            && self.session.passed == self.session.typed
            && (!matches!(input.action, Action::Run(_)) || self.session.is_at_prompt())
    }

    fn is_late(&mut self) -> Result<bool> {
        for (step, deadline) in self.set.deadlines() {
            if is_below(self.checkpoint.as_ref(), step) {
                break;
            }
            let command = self.set.assertions[step].check.command();
            let has_begun = |above: usize| match &self.set.assertions[above].check {
                // The steps of a command's output come while it runs.
                Check::Command(number) if command == Some(*number) => Ok(self.session.typed > *number),
                Check::Output(output) if command == Some(output.command) => self.has_met(above),
                _ => Ok(self.tally.is_met(above)),
            };
            if !self.clocks.contains_key(&step) && deadline.after.map_or(Ok(true), has_begun)? {
                self.clocks.insert(step, Instant::now());
            }
            let waited = self.clocks.get(&step).map_or(0.0, |since| since.elapsed().as_secs_f64());
            if waited > deadline.seconds * self.time_scale && !self.has_met(step)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn has_met(&self, step: usize) -> Result<bool> {
        match &self.set.assertions[step].check {
            _ if self.tally.is_met(step) => Ok(true),
            Check::Output(output) => self.session.has_met(&self.set, output.command, step, &self.matching),
            _ => Ok(false),
        }
    }

    /// A boot that is stopped before its first sign of life would count as stalled, so that is waited for too.
    fn has_everything(&self) -> bool {
        let exists = |log: &Log| self.tails[*log as usize].exists;
        let printed = |log: &Log| self.tails[*log as usize].offset > 0;
        let holds = |(index, check): (usize, &Check)| match check {
            Check::Status { .. } => true,
            Check::File { logs, nonempty } => {
                logs.iter().any(|log| exists(log) && (!nonempty || printed(log)))
            }
            Check::Marker(marker) => {
                marker.target.logs.iter().any(exists)
                    && marker.sense.accepts(self.tally.count(index, marker, &self.logs))
            }
            Check::Cases(_) => self.cases[&index].is_complete(&self.ends()),
            Check::Command(_) | Check::Output(_) => self.tally.is_met(index),
            Check::Measure(_) => !self.session.readings(&self.measures[&index]).is_empty(),
        };
        let signs = self.set.signs_of_life();
        let started = signs.iter().any(printed) && self.startup.is_none();
        self.sent == self.set.inputs.len()
            && (started || signs.iter().all(|log| self.logs.path(*log).is_none()))
            && self.set.assertions.iter().map(|assertion| &assertion.check).enumerate().all(holds)
    }

    /// On each log, the line that met the set's last step there, as an editor numbers it. Otherwise 0.
    fn ends(&self) -> ByLog<u64> {
        Log::ALL.map(|log| {
            let line = self.set.last_step(log.alone()).map_or(0, |step| self.tally.line_after(step, log));
            line.saturating_sub(self.tails[log as usize].nuls)
        })
    }
}
