//! Follows a set's commands at a running guest's shell, and says when each may be typed and how it went.

use std::time::{Duration, Instant};

use crate::markers::judge::dialogue::faults_of;
use crate::markers::matching::grep::Matching;
use crate::markers::measures::{MeasureReader, MeasureReading};
use crate::markers::set::MarkerSet;
use crate::markers::shell::{Exchange, PromptSighting, ShellCommand, ShellTranscript};
use crate::support::error::Result;

/// How long the text of a prompt must stand before it is taken for one, since output may hold the same text.
const WHOLE_PROMPT_REST: Duration = Duration::from_millis(50);
const NEW_PROMPT_REST: Duration = Duration::from_millis(250);
/// Also how long a shell gets to echo or to answer, once it shows a prompt again.
const DOUBTFUL_PROMPT_REST: Duration = Duration::from_secs(1);

/// What has become of the command that is running.
pub(super) enum Turn {
    Waits,
    /// Its prompt is back, and the shell must be asked for its status.
    NeedsStatus,
    /// With the first line, as grep sees them, that comes after it.
    Passes(u64),
    Fails,
}

pub(super) struct Session {
    transcript: ShellTranscript,
    /// The latest prompt, and since when it has stood.
    prompt: Option<(PromptSighting, Instant)>,
    /// The place of the prompt at which something was last typed.
    used: Option<(u64, usize)>,
    /// How many commands have been typed, and how many of them have ended well.
    pub(super) typed: usize,
    pub(super) passed: usize,
    has_asked: bool,
}

impl Session {
    pub(super) fn new(set: &MarkerSet) -> Self {
        Self::of(set.commands.clone())
    }

    /// One that only watches for this prompt. No shell echoes its command.
    pub(super) fn awaiting(prompt: &str) -> Self {
        let (text, prompt) = ("\u{10ffff}".into(), prompt.into());
        Self::of(vec![ShellCommand { text, prompt, statuses: None, boot: 0, next_typing: None }])
    }

    fn of(commands: Vec<ShellCommand>) -> Self {
        let transcript = ShellTranscript::new(commands);
        Self { transcript, prompt: None, used: None, typed: 0, passed: 0, has_asked: false }
    }

    pub(super) fn read(&mut self, piece: &[u8]) {
        self.transcript.push(piece);
        let earlier = self.prompt.take();
        self.prompt = self.transcript.prompt().map(|prompt| {
            let same = earlier.filter(|(earlier, _)| earlier.place == prompt.place);
            (prompt, same.map_or_else(Instant::now, |(_, since)| since))
        });
    }

    /// A prompt at which nothing has been typed, with how long it has stood.
    fn fresh_prompt(&self) -> Option<(&PromptSighting, Duration)> {
        let fresh = self.prompt.as_ref().filter(|(prompt, _)| Some(prompt.place) != self.used);
        fresh.map(|(prompt, since)| (prompt, since.elapsed()))
    }

    pub(super) fn is_at_prompt(&self) -> bool {
        self.fresh_prompt().is_some_and(|(prompt, age)| match (prompt.is_last, prompt.is_whole) {
            (true, true) => age >= WHOLE_PROMPT_REST,
            (true, false) => age >= NEW_PROMPT_REST,
            (false, _) => age >= DOUBTFUL_PROMPT_REST,
        })
    }

    /// Anything that is typed uses up the prompt that is showing.
    pub(super) fn note_typing(&mut self) {
        self.used = self.prompt.as_ref().map(|(prompt, _)| prompt.place);
    }

    /// `measures` are those of the running command.
    pub(super) fn advance<'a>(
        &mut self,
        set: &MarkerSet,
        mut measures: impl Iterator<Item = &'a MeasureReader>,
        matching: &Matching,
    ) -> Result<Turn> {
        let command = self.passed;
        if command == self.typed {
            return Ok(Turn::Waits);
        }
        let is_posix = set.commands[command].statuses.is_some();
        let echoed = self.transcript.exchanges().get(command);
        let has_status = echoed.is_some_and(|exchange| exchange.status.is_some());
        let is_certain = has_status || self.fresh_prompt().is_some_and(|(prompt, _)| prompt.is_last);
        if echoed.is_none() || (self.has_asked && !has_status) {
            let is_ignored =
                is_certain && self.fresh_prompt().is_some_and(|(_, age)| age >= DOUBTFUL_PROMPT_REST);
            return Ok(if is_ignored { Turn::Fails } else { Turn::Waits });
        }
        if !has_status && !self.is_at_prompt() {
            return Ok(Turn::Waits);
        }
        if is_posix && !has_status {
            self.has_asked = true;
            return Ok(Turn::NeedsStatus);
        }
        let Some(exchange) = self.transcript.so_far(command) else { return Ok(Turn::Waits) };
        let is_wrong =
            |reader: &MeasureReader| reader.fault(&self.readings(reader), end(&exchange)).is_some();
        if faults_of(set, command, &exchange, matching)?.is_empty() && !measures.any(is_wrong) {
            (self.passed, self.has_asked) = (command + 1, false);
            return Ok(Turn::Passes(exchange.line_after().unwrap_or_default()));
        }
        Ok(if is_certain { Turn::Fails } else { Turn::Waits })
    }

    pub(super) fn readings(&self, reader: &MeasureReader) -> Vec<MeasureReading> {
        reader.readings(self.transcript.exchanges(), true)
    }

    /// Whether the output of a command that is still running has met this step.
    pub(super) fn has_met(
        &self,
        set: &MarkerSet,
        command: usize,
        step: usize,
        matching: &Matching,
    ) -> Result<bool> {
        let Some(exchange) = self.transcript.so_far(command) else { return Ok(false) };
        Ok(faults_of(set, command, &exchange, matching)?.iter().all(|(failed, _)| *failed != step))
    }
}

fn end(exchange: &Exchange) -> Option<u64> {
    exchange.end.as_ref().map(|prompt| prompt.number)
}
