//! Models the programs that recipes use around a launch.

use super::grep::GrepModel;
use super::unknown::{UnknownProgram, run_reader};
use super::wrappers::{SimpleCommand, base_name};
use crate::recipe::ShellDialect;
use crate::recipe::characters::{is_literal, is_symbol};
use crate::recipe::model::outcomes::OutcomeSpace;
use crate::recipe::model::state::{CapturedLog, Content, State};
use crate::recipe::model::symbols::SymbolTable;
use crate::recipe::record::transcript::Transcript;
use crate::recipe::words::redirect;

/// These programs report something or wait, and then succeed.
const REPORTERS: [&str; 6] = ["sleep", "sync", "date", "pwd", "clear", "uname"];
/// These programs print a changed copy of their input.
const FILTERS: [&str; 16] = [
    "awk", "gawk", "sed", "sort", "uniq", "cut", "strings", "od", "hexdump", "xxd", "nl", "column", "tr",
    "wc", "tac", "jq",
];
/// These programs change the content of no file.
const READERS: [&str; 22] = [
    "cmp",
    "diff",
    "ls",
    "stat",
    "file",
    "du",
    "stty",
    "tput",
    "reset",
    "kill",
    "pkill",
    "killall",
    "pgrep",
    "wait",
    "expr",
    "basename",
    "dirname",
    "md5sum",
    "sha256sum",
    "seq",
    "mkdir",
    "chmod",
];
/// These programs change only the files that they are given.
const WRITERS: [&str; 8] = ["cp", "mv", "ln", "touch", "truncate", "rmdir", "dos2unix", "unlink"];

/// These commands only look at something, print, or end the shell.
const ONLOOKERS: [&str; 15] = [
    "grep", "egrep", "fgrep", "cat", "head", "tail", "echo", "printf", "test", "[", "true", ":", "false",
    "exit", "return",
];

/// Whether a command may leave something behind, other than its output, that a later one can read.
pub(crate) fn may_write(name: &str) -> bool {
    name == "mkdir"
        || ![&ONLOOKERS[..], &REPORTERS, &FILTERS, &READERS].iter().any(|names| names.contains(&name))
}

/// What the common tools do to a state.
pub(super) struct ToolModel<'a, 't> {
    dialect: &'a ShellDialect<'a>,
    space: &'a mut OutcomeSpace,
    symbols: &'a mut SymbolTable,
    transcript: &'a mut Transcript<'t>,
}

impl<'a, 't> ToolModel<'a, 't> {
    pub(super) fn new(
        dialect: &'a ShellDialect<'a>,
        space: &'a mut OutcomeSpace,
        symbols: &'a mut SymbolTable,
        transcript: &'a mut Transcript<'t>,
    ) -> Self {
        Self { dialect, space, symbols, transcript }
    }

    fn unknown_program(&mut self) -> UnknownProgram<'_, 't> {
        UnknownProgram::new(self.dialect, self.space, self.symbols, self.transcript)
    }

    pub(super) fn run(&mut self, call: &SimpleCommand, mut state: State) -> Vec<State> {
        let name = base_name(call.name());
        let arguments: Vec<&str> = call.arguments().collect();
        if name == "mktemp" {
            return self.make_temporary(call, state);
        }
        self.transcript.add_effect();
        let output = match (name, &arguments[..]) {
            ("grep" | "egrep" | "fgrep", _) => {
                return GrepModel::new(self.space, self.symbols, self.transcript).run(call, state);
            }
            ("cat" | "head" | "tail", _) => return self.show(call, state),
            ("rm", _) => return self.remove(call, state),
            ("tee", _) => self.tee(&arguments, &mut state),
            ("tr", ["-d", "\\r" | "\\015" | "\r"]) | ("sed", ["s/\\r//g"]) => match state.drain() {
                Content::Log(log) => Content::Log(CapturedLog { without_carriage_returns: true, ..log }),
                _ => Content::Unknown,
            },
            ("wc", ["-l"]) => match state.drain() {
                Content::Matches(atom) => self.symbols.count_line(atom),
                _ => Content::Unknown,
            },
            // A search for QEMU or `timeout` is assumed to succeed, because no proof can run without them.
            ("which" | "type" | "hash" | "command", [.., wanted])
                if *wanted == "timeout" || (self.dialect.is_qemu)(wanted) =>
            {
                Content::Unknown
            }
            ("which" | "type" | "hash" | "command", _) => {
                return run_reader(call, state, self.space, self.transcript);
            }
            ("mkdir", ["-p", ..]) if state.has_launched() => Content::EMPTY,
            _ if REPORTERS.contains(&name) => Content::Unknown,
            ("touch", _)
                if state.has_launched()
                    && arguments.iter().all(|path| state.content(path) != Some(&Content::Missing)) =>
            {
                Content::EMPTY
            }
            _ if FILTERS.contains(&name) => return self.filter(call, state),
            _ if READERS.contains(&name) || (self.dialect.is_qemu)(call.name()) => {
                return run_reader(call, state, self.space, self.transcript);
            }
            _ if WRITERS.contains(&name) => return self.run_writer(call, state),
            _ => return self.unknown_program().run(call, state),
        };
        if output != Content::EMPTY {
            state.write(1, output);
        }
        vec![state.with_status(0)]
    }

    fn filter(&mut self, call: &SimpleCommand, mut state: State) -> Vec<State> {
        let name = base_name(call.name());
        let has_option = |letter| call.arguments().any(|word| word.starts_with('-') && word.contains(letter));
        let is_program = ["awk", "gawk", "jq"].contains(&name);
        if name == "sed" && has_option('i') || name == "sort" && has_option('o') {
            return self.run_writer(call, state);
        }
        if is_program
            && call
                .arguments()
                .any(|word| word.contains("system") || word.contains('>') && word.contains("print"))
        {
            state.spoil(|_| true);
        }
        let last = call.arguments().last().and_then(|path| state.content(path));
        let has_input = last.is_some_and(|content| *content != Content::Missing)
            || state.shell.descriptors.open.contains_key(&0);
        // sed's `q` stops early, and can give a status.
        let may_quit = name == "sed"
            && call.arguments().any(|word| state.content(word).is_none() && word.contains(['q', 'Q']))
            || is_program && call.arguments().any(|word| word.contains("exit"));
        if !may_quit {
            state.drain();
        }
        if is_program || may_quit || !has_input {
            return run_reader(call, state, self.space, self.transcript);
        }
        state.write(1, Content::Unknown);
        vec![state.with_status(0)]
    }

    fn run_writer(&mut self, call: &SimpleCommand, mut state: State) -> Vec<State> {
        let operands: Vec<&str> = call.arguments().filter(|word| !word.starts_with('-')).collect();
        let sources = if base_name(call.name()) == "cp" { operands.len().saturating_sub(1) } else { 0 };
        operands[sources..].iter().for_each(|path| state.spoil_path(path));
        run_reader(call, state, self.space, self.transcript)
    }

    /// `cat`, `head` and `tail` succeed on files that are known to be there.
    fn show(&mut self, call: &SimpleCommand, mut state: State) -> Vec<State> {
        let name = base_name(call.name());
        let (mut paths, mut has_options) = (Vec::new(), false);
        let mut arguments = call.arguments();
        while let Some(argument) = arguments.next() {
            match argument {
                "-f" | "-F" => return run_reader(call, state, self.space, self.transcript),
                "-n" | "-c" if name != "cat" => drop(arguments.next()),
                _ if argument.starts_with('-') => has_options = true,
                _ => paths.push(argument),
            }
        }
        if paths.iter().any(|path| matches!(state.content(path), None | Some(Content::Missing))) {
            return run_reader(call, state, self.space, self.transcript);
        }
        let content = match paths[..] {
            [] if name != "head" => Some(state.drain()),
            [path] => state.content(path).cloned(),
            _ => None,
        };
        state.write(1, content.filter(|_| name == "cat" && !has_options).unwrap_or(Content::Unknown));
        vec![state.with_status(0)]
    }

    fn tee(&mut self, arguments: &[&str], state: &mut State) -> Content {
        let content = state.drain();
        let append =
            arguments.iter().any(|word| *word == "--append" || word.starts_with("-a") || *word == "-ia");
        for path in arguments.iter().filter(|word| !word.starts_with('-')) {
            if let Some(key) = redirect::open(path, append, state, self.transcript) {
                state.append(key, content.clone());
            }
        }
        content
    }

    fn remove(&mut self, call: &SimpleCommand, mut state: State) -> Vec<State> {
        let (options, paths): (Vec<&str>, Vec<&str>) =
            call.arguments().partition(|word| word.starts_with('-'));
        let is_forced = options.iter().any(|option| option.contains('f'));
        let all_exist =
            paths.iter().all(|path| !matches!(state.content(path), None | Some(Content::Missing)));
        for path in paths {
            let key = state.key(path);
            let is_exact = !path.contains(is_symbol) || state.files.contains_key(&key);
            if is_literal(path) || !state.files.contains_key(&key) {
                state.spoil_path(path);
            }
            if is_exact {
                state.files_mut().insert(key, Content::Missing);
            }
        }
        if is_forced || all_exist {
            vec![state.with_status(0)]
        } else {
            run_reader(call, state, self.space, self.transcript)
        }
    }

    fn make_temporary(&mut self, call: &SimpleCommand, mut state: State) -> Vec<State> {
        let has = |letter, long| {
            call.arguments().any(|word| {
                word == long || word.starts_with('-') && !word.starts_with("--") && word.contains(letter)
            })
        };
        let span = self.transcript.text().span(&call.bytes);
        let name = self.transcript.temporaries().create(span, has('d', "--directory")).to_string();
        state.write(1, Content::Text(format!("{name}\n")));
        state.files_mut().insert(name, if has('u', "--dry-run") { Content::Missing } else { Content::EMPTY });
        vec![state.with_status(0)]
    }
}
