//! The set that `exec` boots with, and the answer to its one command.

use std::path::Path;

use crate::markers::matching::file::LogFile;
use crate::markers::set::MarkerSet;
use crate::markers::shell::ShellTranscript;
use crate::support::error::{Error, Result};

/// These take a guest to its prompt. The rest would judge the command, or end the boot before it has.
const LEADING_TO_THE_PROMPT: [&str; 8] =
    ["require", "then", "send", "press", "type", "power-cycle", "prompt", "shell"];
/// Above a `checkpoint` these do too.
const LEADING_TO_THE_CHECKPOINT: [&str; 4] = ["run", "status", "within", "checkpoint"];
/// These count wherever in the set they stand.
const THROUGHOUT: [&str; 6] = ["timeout", "enter", "begin-include", "end-include", "begin-use", "end-use"];

#[derive(Default)]
pub(crate) struct CommandAnswer {
    pub(crate) output: Vec<u8>,
    /// Those that cut a line of the output in two, and so are certainly not the command's.
    pub(crate) kernel_messages: Vec<u8>,
    /// 0 where the shell does not know `$?`. `None` unless the command has ended.
    pub(crate) status: Option<u8>,
}

/// The expanded `text` of the set `name` up to its first `run` below any `checkpoint`, and then this command.
/// Each line keeps its number.
pub(crate) fn set_for(text: &str, name: &str, command: &str) -> Result<String> {
    if command.trim().is_empty() || command.contains(char::is_control) {
        return Err(Error::new("the command must be one line, with no tab or other control character")
            .remedy("join several commands with `;`"));
    }
    let directive = |line: &'_ str| line.split_whitespace().next().unwrap_or_default().to_owned();
    let lines =
        Vec::from_iter(text.trim_start_matches('\u{feff}').lines().map(|line| (directive(line), line)));
    let shared = lines.iter().position(|(name, _)| name == "checkpoint").map_or(0, |line| line + 1);
    let first_run = (shared..lines.len()).find(|&line| lines[line].0 == "run").unwrap_or(lines.len());
    let has = |wanted: &str| lines[..first_run].iter().any(|(name, _)| name == wanted);
    if !has("prompt") {
        return Err(Error::new(format!("{name} does not say what the guest's shell prints when it waits"))
            .remedy("add that to it, as in `prompt '# '`"));
    }
    let kept = lines.iter().enumerate().map(|(number, (name, line))| {
        let is_kept = THROUGHOUT.contains(&&**name)
            || (number < first_run && LEADING_TO_THE_PROMPT.contains(&&**name))
            || (number < shared && LEADING_TO_THE_CHECKPOINT.contains(&&**name));
        if is_kept { *line } else { "" }
    });
    let status = if has("shell") { "status any\n" } else { "" };
    let text = format!("{}\nrun '{command}'\n{status}stop-after 0\n", Vec::from_iter(kept).join("\n"));
    MarkerSet::parse(&text, name).map(|_| text)
}

/// `set` is from [`set_for`].
pub(crate) fn answer(set: &MarkerSet, kernel_log: &Path) -> Result<CommandAnswer> {
    let (mut transcript, mut answer) = (ShellTranscript::new(set.commands.clone()), CommandAnswer::default());
    LogFile::open(kernel_log)?.iter().try_for_each(|log| log.stream(|piece| transcript.push(piece)))?;
    let Some(exchange) = transcript.finish().into_iter().nth(set.commands.len() - 1) else {
        return Ok(answer);
    };
    for line in &exchange.output {
        let stream = if line.interrupts { &mut answer.kernel_messages } else { &mut answer.output };
        stream.extend(line.text.iter().chain(line.has_line_end.then_some(&b'\n')));
    }
    let has_no_status = set.commands.last().is_none_or(|command| command.statuses.is_none());
    answer.status = exchange
        .status
        .or((has_no_status && exchange.end.is_some()).then_some(0))
        .filter(|_| !exchange.is_cut);
    Ok(answer)
}
