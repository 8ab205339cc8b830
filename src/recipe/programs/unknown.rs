//! Says what is assumed of a program that has no model, and recognises a harness and a wrapped launch among those.

use super::wrappers::{SimpleCommand, base_name};
use crate::recipe::characters::{is_literal, is_symbol};
use crate::recipe::model::atoms::Meaning;
use crate::recipe::model::diagram::Set;
use crate::recipe::model::outcomes::OutcomeSpace;
use crate::recipe::model::state::{Content, State, Status};
use crate::recipe::model::symbols::{Symbol, SymbolTable};
use crate::recipe::record::observations::Act;
use crate::recipe::record::transcript::Transcript;
use crate::recipe::{RefusalKind, ShellDialect};

const BUILDERS: [&str; 12] =
    ["cargo", "cmake", "ninja", "gcc", "g++", "cc", "clang", "ld", "nasm", "zig", "go", "rustc"];

/// These programs are given QEMU's name for some other purpose than to run it.
const BYSTANDERS: [&str; 27] = [
    "echo", "printf", "which", "whereis", "type", "pkill", "pgrep", "killall", "pidof", "grep", "apt",
    "apt-get", "dnf", "yum", "pacman", "zypper", "apk", "brew", "dpkg", "install", "cp", "ln", "ninja",
    "meson", "strip", "setcap", "ldd",
];

/// What a program that is not understood may do to a state.
pub(crate) struct UnknownProgram<'a, 't> {
    dialect: &'a ShellDialect<'a>,
    space: &'a mut OutcomeSpace,
    symbols: &'a SymbolTable,
    transcript: &'a mut Transcript<'t>,
}

impl<'a, 't> UnknownProgram<'a, 't> {
    pub(crate) fn new(
        dialect: &'a ShellDialect<'a>,
        space: &'a mut OutcomeSpace,
        symbols: &'a SymbolTable,
        transcript: &'a mut Transcript<'t>,
    ) -> Self {
        Self { dialect, space, symbols, transcript }
    }

    /// Runs a command that may do anything to the logs.
    pub(crate) fn run(&mut self, call: &SimpleCommand, mut state: State) -> Vec<State> {
        self.look_for_wrapped_launch(call);
        if let Some(harness) = self.harness(call, &state) {
            let atom = self.space.atom(harness, true);
            self.transcript.observe(
                Act::Check { atom, is_silent: true },
                &call.bytes,
                &state,
                self.space.diagram(),
            );
            state.write(1, Content::Unknown);
            state.write(2, Content::Unknown);
            return vec![State { status: Status::Of(atom), ..state }];
        }
        if state.has_launched() {
            self.transcript.needed_probes().hides_checks(base_name(call.name()));
            state.spoil(|_| true);
        } else {
            call.arguments().filter(|word| is_literal(word)).for_each(|word| state.spoil_path(word));
        }
        let ended = run_reader(call, state, self.space, self.transcript);
        let tool = base_name(call.name()).rsplit('-').next().unwrap_or_default();
        if BUILDERS.contains(&tool) {
            observe_build(call, &ended, self.space, self.transcript);
        }
        ended
    }

    /// Refuses the recipe if this command is handed a QEMU command line, as several words or as one.
    fn look_for_wrapped_launch(&mut self, call: &SimpleCommand) {
        let separates = |character: char| character.is_whitespace() || ";|&'\"(".contains(character);
        let words = call.words.iter().flat_map(|field| field.text.split(separates));
        let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
        let starts_launch = |&at: &usize| {
            words.get(at + 1).is_some_and(|next| next.starts_with('-') || !is_literal(next))
                && (self.dialect.is_qemu)(words[at].rsplit('=').next().unwrap_or_default())
                && !words[at.saturating_sub(4)..at]
                    .iter()
                    .chain(words.iter().take(2))
                    .any(|word| BYSTANDERS.contains(&base_name(word)))
                && (self.dialect.boots)(
                    &words[at + 1..].iter().map(|word| (*word).into()).collect::<Vec<_>>(),
                )
        };
        if (1..words.len()).find(starts_launch).is_some() {
            let name = base_name(call.name());
            self.transcript.needed_probes().hides_launch(name);
            let wrapper = if is_literal(name) { format!("`{name}`") } else { "another command".into() };
            self.transcript.refuse(RefusalKind::Unsupported, &format!("QEMU is started through {wrapper}"));
        }
    }

    /// Recognises `PROGRAM assert KERNEL_LOG [TERMINAL_LOG] STATUS`, if it is given the launch's own logs and
    /// status.
    fn harness(&mut self, call: &SimpleCommand, state: &State) -> Option<Meaning> {
        let arguments: Vec<&str> = call.arguments().collect();
        let (kernel_log, terminal_log, status) = match arguments[..] {
            ["assert", kernel_log, status] | ["assert", kernel_log, "/dev/null", status] => {
                (kernel_log, None, status)
            }
            ["assert", kernel_log, terminal_log, status] => (kernel_log, Some(terminal_log), status),
            _ => return None,
        };
        let is_plain = call
            .added_environment(state, self.symbols, self.transcript.text())
            .is_some_and(|environment| environment.is_empty())
            && call.timeout.is_none()
            && state.shell.directory.is_empty();
        if !state.has_launched() || !is_plain || call.name().contains(is_symbol) {
            return None;
        }
        let actual = self.space.atom(Meaning::Status, true);
        let agreeing = match status.parse() {
            Ok(number) => self.space.diagram().within(actual, number..=number),
            Err(_) if self.symbols.sole(status) == Some(&Symbol::Number(actual)) => Set::ALL,
            Err(_) => return None,
        };
        let terminal_log = match terminal_log {
            // A launch with one serial port leaves the second `mktemp` file empty.
            Some(path) if matches!(state.content(path), Some(Content::Text(text)) if text.is_empty()) => None,
            Some(path) => Some(state.raw_log(path)?),
            None => None,
        };
        let harness = Meaning::Harness {
            program: call.name().into(),
            kernel_log: state.raw_log(kernel_log)?,
            terminal_log,
        };
        (self.space.diagram().minus(state.guard, agreeing) == Set::NONE).then_some(harness)
    }
}

/// Runs a command that changes no file, and whose output and status are not known.
pub(crate) fn run_reader(
    call: &SimpleCommand,
    mut state: State,
    space: &mut OutcomeSpace,
    transcript: &mut Transcript<'_>,
) -> Vec<State> {
    transcript.add_effect();
    state.write(1, Content::Unknown);
    state.write(2, Content::Unknown);
    let name = base_name(call.name());
    let subject =
        if is_literal(name) { format!("`{name}`") } else { "a command with a computed name".into() };
    vec![space.unknown_status(state, format!("{subject} decides the verdict"))]
}

pub(super) fn observe_build(
    call: &SimpleCommand,
    ended: &[State],
    space: &mut OutcomeSpace,
    transcript: &mut Transcript<'_>,
) {
    if let [state @ State { status: Status::Of(atom), .. }] = ended
        && !state.has_launched()
    {
        transcript.observe(Act::Build(*atom), &call.bytes, state, space.diagram());
    }
}
