//! Follows the logs of a running boot, and says when to type, when to stop and when to give up.

use std::time::Duration;

use super::tail::{LINE_BYTES, Tail, complete_lines};
use crate::markers::cases::CaseReader;
use crate::markers::logs::{ByLog, Log, Logs};
use crate::markers::matching::grep::Matching;
use crate::markers::matching::matcher::Matcher;
use crate::markers::matching::pattern::Pattern;
use crate::markers::set::{Action, Check, Enter, Marker, MarkerSet, Sense};
use crate::support::error::Result;

/// How long a line with no newline must rest before it is taken for a prompt as it stands.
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
    /// Everything required has appeared. Given once.
    Complete,
    /// A forbidden line has appeared, or one too many, or a `Bail out!`, so the set can no longer pass. Given
    /// once. A failed case is no such reason, as the cases after it are still wanted.
    Doomed,
}

/// Follows growing logs. It only steers: the verdict always comes from [`MarkerSet::judge`].
pub(crate) struct Watcher {
    set: MarkerSet,
    matching: Matching,
    logs: Logs,
    tails: ByLog<Tail>,
    /// By assertion; `None` for one that is no marker.
    progress: Vec<Option<MarkerProgress>>,
    /// A reader for each assertion on cases, with its log. A pattern that cannot be compiled fails a poll.
    readers: Result<Vec<(&'static [Log], CaseReader)>>,
    /// The sign of life that has yet to appear.
    startup: Option<Matcher>,
    /// Finds the lines of power cuts, in a set that has any.
    cut: Option<Matcher>,
    sent: usize,
    complete: bool,
    doomed: bool,
}

struct MarkerProgress {
    matcher: Matcher,
    survives_growth: bool,
    /// By log.
    seen: ByLog<Seen>,
}

/// Only matches that no later output can undo.
#[derive(Clone, Copy, Default)]
struct Seen {
    count: u64,
    /// The line after the latest that counted. A step counts only the line that satisfies it.
    next_line: u64,
}

impl Watcher {
    pub(crate) fn new(set: &MarkerSet, logs: &Logs, matching: &Matching) -> Self {
        let progress = |marker: &Marker| MarkerProgress {
            matcher: marker.pattern.matcher(matching),
            survives_growth: marker.pattern.survives_growth(),
            seen: Default::default(),
        };
        Self {
            set: set.clone(),
            matching: matching.clone(),
            logs: logs.clone(),
            tails: Log::ALL.map(|log| Tail::new(logs.path(log).map(Into::into))),
            progress: (0..set.assertions.len()).map(|index| set.marker(index).map(progress)).collect(),
            startup: matching.startup.as_ref().map(|startup| Pattern::extended(startup).matcher(matching)),
            cut: (set.power_cycles() > 0).then(|| Pattern::power_cut().matcher(matching)),
            readers: set
                .cases()
                .map(|(_, cases)| Ok((cases.logs, CaseReader::new(cases, matching)?)))
                .collect(),
            sent: 0,
            complete: false,
            doomed: false,
        }
    }

    /// For a boot that is not stopped when it is complete: it never gives [`Cue::Complete`], and so does
    /// not look for what only that needs.
    pub(crate) fn without_complete(mut self) -> Self {
        self.complete = true;
        self
    }

    /// Cheap when the logs have not grown, and never reads a complete line twice.
    pub(crate) fn poll(&mut self) -> Result<Vec<Cue>> {
        if self.doomed {
            return Ok(Vec::new());
        }
        for log in Log::ALL {
            let tail = &mut self.tails[log as usize];
            if tail.grow()? {
                self.search(log)?;
                self.read_cases(log)?;
                self.tails[log as usize].drop_complete_lines();
            }
        }
        self.doomed =
            self.set.markers().any(|(index, marker)| self.count(index) > *marker.sense.bounds().end())
                || self.readers().any(CaseReader::is_hopeless);
        if self.doomed {
            return Ok(vec![Cue::Doomed]);
        }
        let mut cues = Vec::new();
        while let Some(input) = self.set.inputs.get(self.sent).cloned()
            && (self.count(input.after) > 0 || self.prompts(input.after)?)
        {
            cues.push(match input.action {
                Action::Send(text) => Cue::Send(text + self.set.enter.map_or("\n", Enter::line_end)),
                Action::Press(chords) | Action::Type(_, chords) => Cue::Keys(chords),
                Action::PowerCycle => Cue::PowerCycle,
            });
            self.sent += 1;
        }
        if !self.complete && self.has_everything() {
            self.complete = true;
            cues.push(Cue::Complete);
        }
        Ok(cues)
    }

    fn read_cases(&mut self, log: Log) -> Result<()> {
        let readers = self.readers.as_mut().map_err(|error| error.clone())?;
        for (_, reader) in
            readers.iter_mut().filter(|(read, _)| read.contains(&log) && !self.logs.repeats(log, read))
        {
            reader.push(log, complete_lines(&self.tails[log as usize].text));
        }
        Ok(())
    }

    fn readers(&self) -> impl Iterator<Item = &CaseReader> {
        self.readers.iter().flatten().map(|(_, reader)| reader)
    }

    fn search(&mut self, log: Log) -> Result<()> {
        let tail = &self.tails[log as usize];
        let cuts = match &self.cut {
            Some(cut) => cut.lines(&tail.text, &self.matching)?,
            None => Vec::new(),
        };
        let mut forms = [None, None, None];
        for (index, marker) in self.set.markers() {
            let Some(from) = self.first_line_to_search(index, marker, log) else { continue };
            let Some(progress) = &mut self.progress[index] else { continue };
            let form = marker.target.form;
            let text = forms[form as usize].get_or_insert_with(|| form.of(&tail.text));
            let text = if progress.survives_growth { text } else { complete_lines(text) };
            let seen = &mut progress.seen[log as usize];
            let lines = progress.matcher.lines(text, &self.matching)?.into_iter();
            let lines = lines
                .filter(|line| marker.is_power_cut() || !cuts.contains(line))
                .map(|line| line + tail.line);
            let certain =
                lines.filter(|&line| line >= from && (progress.survives_growth || !tail.is_cut(line)));
            for line in certain.take(if marker.sense.is_step() { 1 } else { usize::MAX }) {
                *seen = Seen { count: seen.count + 1, next_line: line + 1 };
            }
        }
        if let Some(startup) =
            self.startup.as_ref().filter(|_| self.set.signs_of_life().contains(&log) && !self.complete)
        {
            let text =
                if startup.pattern.survives_growth() { &tail.text } else { complete_lines(&tail.text) };
            if !startup.lines(text, &self.matching)?.is_empty() {
                self.startup = None;
            }
        }
        Ok(())
    }

    /// `None` where a match on this log would change no cue.
    fn first_line_to_search(&self, index: usize, marker: &Marker, log: Log) -> Option<u64> {
        let seen = self.seen(index, log);
        let wanted = match marker.sense {
            Sense::Require | Sense::Then => {
                seen.count == 0 && (!self.complete || self.sent < self.set.inputs.len())
            }
            Sense::Count(_, number) if *marker.sense.bounds().end() == u64::MAX => {
                !self.complete && self.count(index) <= number
            }
            Sense::Forbid | Sense::Count(..) => true,
        };
        if !wanted || !marker.target.logs.contains(&log) {
            return None;
        }
        if marker.sense != Sense::Then {
            return Some(seen.next_line);
        }
        let before = self.seen(marker.predecessor(log)?, log);
        (before.count > 0).then_some(before.next_line)
    }

    /// Whether a line that has come to rest with no newline matches this step as it stands.
    fn prompts(&mut self, index: usize) -> Result<bool> {
        let (Some(marker), Some(progress)) = (self.set.marker(index), &self.progress[index]) else {
            return Ok(false);
        };
        for &log in marker.target.logs.iter().filter(|_| !progress.survives_growth) {
            let from = self.first_line_to_search(index, marker, log);
            let tail = &mut self.tails[log as usize];
            if from.is_some_and(|from| from <= tail.line)
                && tail.text.len() < LINE_BYTES
                && tail.grew.take_if(|grew| grew.elapsed() >= PROMPT_REST).is_some()
                && !progress.matcher.lines(&marker.target.form.of(&tail.text), &self.matching)?.is_empty()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A boot that is stopped before its first sign of life would count as stalled, so that is waited for too.
    fn has_everything(&self) -> bool {
        let exists = |log: &Log| self.tails[*log as usize].exists;
        let printed = |log: Log| self.tails[log as usize].offset > 0;
        let holds = |(index, check): (usize, &Check)| match check {
            Check::Status { .. } | Check::Cases(_) => true,
            Check::File { logs, nonempty } => {
                logs.iter().any(|log| exists(log) && (!nonempty || printed(*log)))
            }
            Check::Marker(marker) => {
                marker.target.logs.iter().any(exists) && marker.sense.accepts(self.count(index))
            }
        };
        let signs = self.set.signs_of_life();
        let started = signs.iter().any(|log| printed(*log)) && self.startup.is_none();
        self.sent == self.set.inputs.len()
            && self.readers().all(CaseReader::is_complete)
            && (started || signs.iter().all(|log| self.logs.path(*log).is_none()))
            && self.set.assertions.iter().map(|assertion| &assertion.check).enumerate().all(holds)
    }

    fn seen(&self, index: usize, log: Log) -> Seen {
        self.progress[index].as_ref().map(|progress| progress.seen[log as usize]).unwrap_or_default()
    }

    fn count(&self, index: usize) -> u64 {
        let read = self.set.marker(index).map_or(&[][..], |marker| marker.target.logs);
        let seen = read.iter().map(|&log| (log, self.seen(index, log).count)).filter(|(_, count)| *count > 0);
        let is_step = self.set.marker(index).is_some_and(|marker| marker.sense.is_step());
        seen.filter(|(log, _)| is_step || !self.logs.repeats(*log, read)).map(|(_, count)| count).sum()
    }
}
