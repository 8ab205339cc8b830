//! Cuts the kernel log into the exchanges of a set's commands.
//!
//! A prompt's text can stand anywhere in a command's output. So a prompt counts only where the echo of the next typed
//! line follows it, or where it is the last one of its boot.

use std::ops::RangeInclusive;
use std::rc::Rc;

use bstr::ByteSlice;

use super::command::{STATUS_QUERY, ShellCommand, status_in};
use super::echo::{EchoFinder, EchoStart, redrawn_part};
use super::messages::split_message;
use crate::markers::logs::CUT_LINE;
use crate::markers::matching::form::LogForm;
use crate::markers::matching::lines::{LineCutter, NumberedLine};

const LINE_BYTES: usize = 1 << 20;
/// How much output is held for all the commands of a set.
const OUTPUT_BYTES: usize = 64 << 20;

/// One command, from its echo on.
#[derive(Clone, Debug)]
pub(crate) struct Exchange {
    /// Lines, as an editor numbers them.
    pub(crate) echo: RangeInclusive<u64>,
    pub(crate) output: Vec<OutputLine>,
    /// The prompt that came back.
    pub(crate) end: Option<PromptSighting>,
    /// The question for the status has been echoed.
    pub(crate) is_asked: bool,
    pub(crate) status: Option<u8>,
    /// The line that gave the status, as grep sees it.
    answer: Option<u64>,
    /// Some output was past a limit, and was dropped.
    pub(crate) is_cut: bool,
}

/// It has no carriage return and no ANSI sequence, and is whole again where a kernel message had cut it in two.
#[derive(Clone, Debug)]
pub(crate) struct OutputLine {
    pub(crate) text: Vec<u8>,
    /// The line of the log on which it ends.
    pub(crate) number: u64,
    /// It is a kernel message that came in the middle of another line.
    pub(crate) interrupts: bool,
    pub(crate) has_line_end: bool,
}

/// A place where the text of the prompt stands.
#[derive(Clone, Debug)]
pub(crate) struct PromptSighting {
    /// It tells one sighting from another: the line, not counting kernel messages, and where in it the prompt ends.
    pub(crate) place: (u64, usize),
    pub(crate) number: u64,
    /// The line as grep sees it, from 0.
    index: u64,
    /// Nothing but kernel messages has followed it.
    pub(crate) is_last: bool,
    /// It is all of the prompt that the shell is known to print, such as `/ # ` where the set says `# `.
    pub(crate) is_whole: bool,
    line: Rc<[u8]>,
    /// How many lines of output came before it.
    output_lines: usize,
}

pub(crate) struct ShellTranscript {
    cutter: LineCutter,
    reading: ShellReading,
}

#[derive(Clone, Copy, PartialEq)]
enum Typing {
    StatusQuery,
    Send,
    NextCommand,
}

struct ShellReading {
    commands: Vec<ShellCommand>,
    exchanges: Vec<Exchange>,
    /// The last exchange is still taking output.
    is_open: bool,
    /// What may be echoed next.
    awaited: Vec<(Typing, EchoFinder<PromptSighting>)>,
    boot: usize,
    /// The start of a line that a kernel message has cut off.
    pending: Vec<u8>,
    /// How many lines have ended, not counting kernel messages.
    lines: u64,
    /// All that stood before the latest echo on its line.
    known_prompt: Vec<u8>,
    /// The latest prompt that may be a real one.
    sighting: Option<PromptSighting>,
    /// The echo has just filled its last row, and the Enter is still to come.
    is_wrapped: bool,
    room: usize,
}

impl ShellTranscript {
    pub(crate) fn new(commands: Vec<ShellCommand>) -> Self {
        let mut reading = ShellReading {
            commands,
            exchanges: Vec::new(),
            is_open: false,
            awaited: Vec::new(),
            boot: 0,
            pending: Vec::new(),
            lines: 0,
            known_prompt: Vec::new(),
            sighting: None,
            is_wrapped: false,
            room: OUTPUT_BYTES,
        };
        reading.await_typing();
        Self { cutter: LineCutter::new(LogForm::Raw, LINE_BYTES), reading }
    }

    pub(crate) fn push(&mut self, piece: &[u8]) {
        self.cutter.push(piece, |line| self.reading.read(line));
    }

    /// One for each command that has been echoed. The last may lack its end.
    pub(crate) fn exchanges(&self) -> &[Exchange] {
        &self.reading.exchanges
    }

    /// The prompt at which the shell seems to wait.
    pub(crate) fn prompt(&self) -> Option<PromptSighting> {
        let line = self.cutter.unfinished();
        let text = [&self.reading.pending, split_message(&LogForm::Plain.of(line.text)).0].concat();
        self.reading.sighted(&text.into(), line, false)
    }

    /// This exchange, as it would be if the log ended here.
    pub(crate) fn so_far(&self, command: usize) -> Option<Exchange> {
        let mut exchange = self.reading.exchanges.get(command)?.clone();
        if self.reading.is_open && command + 1 == self.reading.exchanges.len() {
            let line = self.cutter.unfinished();
            match self.prompt() {
                Some(prompt) => exchange.end_at(prompt, &self.reading.known_prompt),
                None => exchange.add_unended(
                    &[&self.reading.pending[..], &LogForm::Plain.of(line.text)].concat(),
                    line.number,
                ),
            }
        }
        Some(exchange)
    }

    pub(crate) fn finish(mut self) -> Vec<Exchange> {
        let last = self.reading.exchanges.len().checked_sub(1).and_then(|last| self.so_far(last));
        self.reading.exchanges.pop();
        self.reading.exchanges.into_iter().chain(last).collect()
    }
}

impl Exchange {
    /// The output, with an end to every line.
    pub(crate) fn text(&self) -> Vec<u8> {
        bstr::concat(self.output.iter().flat_map(|line| [&line.text[..], b"\n"]))
    }

    /// The first line, as grep sees them, after the prompt at which the next text is typed.
    pub(crate) fn line_after(&self) -> Option<u64> {
        self.answer.map(|line| line + 2).or(self.end.as_ref().map(|prompt| prompt.index + 1))
    }

    /// Output with no line end shares the prompt's line, and is kept where the prompt's own start is known.
    fn end_at(&mut self, prompt: PromptSighting, known_prompt: &[u8]) {
        self.output.truncate(prompt.output_lines);
        self.add_unended(prompt.text().strip_suffix(known_prompt).unwrap_or_default(), prompt.number);
        self.end = Some(prompt);
    }

    fn add_unended(&mut self, text: &[u8], number: u64) {
        let line = OutputLine { text: text.to_vec(), number, interrupts: false, has_line_end: false };
        self.output.extend((!text.is_empty()).then_some(line));
    }
}

impl PromptSighting {
    /// Its line, up to its end.
    fn text(&self) -> &[u8] {
        &self.line[..self.place.1]
    }
}

impl ShellReading {
    fn read(&mut self, line: NumberedLine<'_>) {
        let plain = LogForm::Plain.of(line.text);
        if plain == CUT_LINE.as_bytes() {
            return self.cut_power();
        }
        if std::mem::take(&mut self.is_wrapped) && line.text == b"\r" {
            return;
        }
        let (own, message) = split_message(&plain);
        let joined: Rc<[u8]> = [&self.pending, own].concat().into();
        if let Some((typing, prompt)) = self.find_echo(&plain, &joined, line) {
            return self.take_echo(typing, prompt, line);
        }
        let was_asked = self.open().is_some_and(|exchange| exchange.is_asked);
        if let Some(status) = status_in(&joined).filter(|_| was_asked && message.is_none()) {
            self.exchanges
                .last_mut()
                .into_iter()
                .for_each(|exchange| (exchange.status, exchange.answer) = (Some(status), Some(line.index)));
            self.start_afresh(false);
            return self.await_typing();
        }
        self.sighting = self.sighted(&joined, line, message.is_none());
        self.pending.clear();
        match message {
            Some(message) => {
                self.pending.extend_from_slice(&joined[..joined.len().min(LINE_BYTES)]);
                self.collect(message, line, !joined.is_empty());
            }
            None => {
                self.lines += 1;
                self.collect(&joined, line, false);
            }
        }
    }

    fn open(&self) -> Option<&Exchange> {
        self.exchanges.last().filter(|_| self.is_open)
    }

    /// The prompt that ends the open command, or else the one at which the next is typed.
    fn prompt(&self) -> Option<&[u8]> {
        let command = self.commands.get(self.exchanges.len() - usize::from(self.is_open))?;
        Some(command.prompt.as_bytes()).filter(|_| command.boot == self.boot)
    }

    fn whole<'a>(&'a self, prompt: &'a [u8]) -> &'a [u8] {
        if self.known_prompt.ends_with(prompt) { &self.known_prompt } else { prompt }
    }

    fn sighting_at(
        &self,
        text: &Rc<[u8]>,
        end: usize,
        prompt: &[u8],
        line: NumberedLine<'_>,
    ) -> PromptSighting {
        let place = (self.lines, end);
        let known = self.sighting.clone().filter(|sighting| sighting.place == place);
        known.unwrap_or_else(|| PromptSighting {
            place,
            number: line.number,
            index: line.index,
            is_last: false,
            is_whole: text[..end] == *self.whole(prompt),
            line: Rc::clone(text),
            output_lines: self.open().map_or(0, |exchange| exchange.output.len()),
        })
    }

    /// The latest prompt, once this line is taken into account. Text that has no clock may be the kernel's all the
    /// same, so it does not rule out a whole prompt before it.
    fn sighted(&self, text: &Rc<[u8]>, line: NumberedLine<'_>, has_ended: bool) -> Option<PromptSighting> {
        let prompt = self.prompt()?;
        let last =
            text.rfind(prompt).map(|start| start + prompt.len()).filter(|end| text[*end..].trim().is_empty());
        let whole = text.starts_with(self.whole(prompt)).then(|| self.whole(prompt).len());
        match last.or(whole) {
            Some(end) => Some(PromptSighting {
                is_last: last.is_some() && !has_ended,
                ..self.sighting_at(text, end, prompt, line)
            }),
            None => {
                let earlier =
                    self.sighting.clone().filter(|earlier| earlier.is_whole || text.trim().is_empty());
                earlier.map(|earlier| PromptSighting { is_last: false, ..earlier })
            }
        }
    }

    fn find_echo(
        &mut self,
        plain: &[u8],
        joined: &Rc<[u8]>,
        line: NumberedLine<'_>,
    ) -> Option<(Typing, PromptSighting)> {
        let redrawn = redrawn_part(line.text);
        // A command may hold what looks like a clock, so its echo is compared with the line as it was printed.
        let printed = [&self.pending, plain].concat();
        let mut awaited = std::mem::take(&mut self.awaited);
        let found = awaited.iter_mut().find_map(|(typing, finder)| {
            let command = self.exchanges.len() - usize::from(*typing != Typing::NextCommand);
            let prompt = self.commands[command].prompt.as_bytes();
            let starts = Vec::from_iter(joined.find_iter(prompt).map(|start| {
                let end = start + prompt.len();
                let prompt = self.sighting_at(joined, end, prompt, line);
                let may_wait = !self.is_open || prompt.is_whole || end == joined.len();
                EchoStart { prompt, rest: &printed[end..], may_wait }
            }));
            Some((*typing, finder.read(plain, redrawn.as_deref(), &starts)?))
        });
        self.awaited = awaited;
        found
    }

    fn take_echo(&mut self, typing: Typing, prompt: PromptSighting, line: NumberedLine<'_>) {
        let (first, text) = (prompt.number, prompt.text().to_vec());
        if let Some(exchange) = self.exchanges.last_mut().filter(|_| self.is_open) {
            exchange.end_at(prompt, &self.known_prompt);
            exchange.is_asked = typing == Typing::StatusQuery;
        }
        if self.known_prompt.is_empty() || !text.ends_with(&self.known_prompt) {
            self.known_prompt = text;
        }
        if typing == Typing::NextCommand {
            let echo = first..=line.number;
            self.exchanges.push(Exchange {
                echo,
                output: Vec::new(),
                end: None,
                is_asked: false,
                status: None,
                answer: None,
                is_cut: false,
            });
        }
        self.start_afresh(typing != Typing::Send);
        self.is_wrapped = line.text.ends_with(b"\r\r");
        self.await_typing();
    }

    fn start_afresh(&mut self, is_open: bool) {
        self.pending.clear();
        (self.is_open, self.sighting, self.lines) = (is_open, None, self.lines + 1);
    }

    fn await_typing(&mut self) {
        let open =
            self.exchanges.len().checked_sub(1).filter(|_| self.is_open).map(|last| &self.commands[last]);
        let next = self.commands.get(self.exchanges.len()).filter(|next| next.boot == self.boot);
        let texts = match open {
            Some(open) if open.statuses.is_some() => vec![(Typing::StatusQuery, STATUS_QUERY)],
            _ => {
                let send = open.and_then(|open| open.next_typing.as_deref()).map(|text| (Typing::Send, text));
                Vec::from_iter(send.into_iter().chain(next.map(|next| (Typing::NextCommand, &*next.text))))
            }
        };
        self.awaited = texts.into_iter().map(|(typing, text)| (typing, EchoFinder::new(text))).collect();
    }

    fn cut_power(&mut self) {
        if let (Some(exchange), Some(prompt)) =
            (self.exchanges.last_mut().filter(|_| self.is_open), self.sighting.take())
        {
            exchange.end_at(prompt, &self.known_prompt);
        }
        self.boot += 1;
        self.start_afresh(false);
        self.await_typing();
    }

    fn collect(&mut self, text: &[u8], line: NumberedLine<'_>, interrupts: bool) {
        let Some(exchange) = self.exchanges.last_mut().filter(|_| self.is_open) else { return };
        match self
            .room
            .checked_sub(text.len() + size_of::<OutputLine>())
            .filter(|_| line.text.len() <= LINE_BYTES)
        {
            Some(room) => {
                self.room = room;
                exchange.output.push(OutputLine {
                    text: text.to_vec(),
                    number: line.number,
                    interrupts,
                    has_line_end: true,
                });
            }
            None => exchange.is_cut = true,
        }
    }
}
