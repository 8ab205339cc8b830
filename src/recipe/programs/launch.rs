//! Recognises a launch, records it, and models the status and logs that it leaves.

use super::wrappers::{SimpleCommand, TimeoutWrapper, base_name};
use crate::recipe::characters::is_symbol;
use crate::recipe::model::atoms::Meaning;
use crate::recipe::model::outcomes::OutcomeSpace;
use crate::recipe::model::state::{Content, Feed, LaunchPhase, State, Status};
use crate::recipe::model::symbols::SymbolTable;
use crate::recipe::record::enclosing::Enclosing;
use crate::recipe::record::launches::{LostTrack, Obstacle};
use crate::recipe::record::transcript::Transcript;
use crate::recipe::syntax::tree::Bytes;
use crate::recipe::{Duration, Part, RecipeLaunch, RefusalKind, ShellDialect, Stream};

const TIMED_OUT: u8 = 124;

/// What starting QEMU does to a state.
pub(crate) struct QemuModel<'a, 't> {
    dialect: &'a ShellDialect<'a>,
    context: Enclosing,
    space: &'a mut OutcomeSpace,
    symbols: &'a SymbolTable,
    transcript: &'a mut Transcript<'t>,
}

impl<'a, 't> QemuModel<'a, 't> {
    pub(crate) fn new(
        dialect: &'a ShellDialect<'a>,
        context: Enclosing,
        space: &'a mut OutcomeSpace,
        symbols: &'a SymbolTable,
        transcript: &'a mut Transcript<'t>,
    ) -> Self {
        Self { dialect, context, space, symbols, transcript }
    }

    pub(crate) fn is_launch(&self, call: &SimpleCommand) -> bool {
        let is_qemu = if call.name().contains(is_symbol) {
            let source =
                self.symbols.shell_source(call.name()).unwrap_or_else(|| call.name().replace(is_symbol, ""));
            let name = base_name(call.name());
            if name.contains(is_symbol) {
                self.dialect.mentions_qemu(&source) > 0
            } else {
                (self.dialect.is_qemu)(name)
            }
        } else {
            (self.dialect.is_qemu)(call.name())
        };
        is_qemu
            && (self.dialect.boots)(&Vec::from_iter(
                call.arguments().map(|word| self.symbols.unmark_globs(word)),
            ))
    }

    pub(crate) fn run(&mut self, call: &SimpleCommand, mut state: State) -> Vec<State> {
        self.transcript.arrive(state.guard, self.space.diagram());
        let is_repeat = state.has_launched();
        if is_repeat {
            self.transcript.refuse(RefusalKind::MultiBoot, "the recipe starts QEMU more than once");
        } else if self.context.in_loop {
            self.transcript.refuse(RefusalKind::MultiBoot, "the recipe starts QEMU in a loop");
        } else if call.arguments().any(|word| ["-daemonize", "--daemonize"].contains(&word)) {
            self.transcript.refuse(RefusalKind::Background, "the recipe starts QEMU in the background");
        } else if let Some(LostTrack { detail, .. }) = self.transcript.launches().lost_track().cloned() {
            self.transcript.refuse(RefusalKind::Unsupported, &format!("{detail} before the launch"));
        } else if let Err(obstacle) = self.record(call, &state) {
            self.transcript.refuse_for(obstacle);
        }
        state.progress = LaunchPhase::Launched;
        state.drain();
        leave_logs(call, &mut state);
        if is_repeat {
            state.spoil(|_| true);
            return vec![self.space.unknown_status(state, "another boot decides the verdict".into())];
        }
        state.status = Status::Of(self.space.atom(Meaning::Status, true));
        match &call.timeout {
            Some(timeout) if timeout.status != Some(TIMED_OUT) => self.time_out(timeout, state),
            _ => vec![state],
        }
    }

    /// Splits off the part of `state` in which the timeout ended the boot, and gives it the status that `timeout`
    /// returns.
    fn time_out(&mut self, timeout: &TimeoutWrapper, state: State) -> Vec<State> {
        let status = self.space.atom(Meaning::Status, true);
        let timed_out = self.space.diagram().within(status, TIMED_OUT.into()..=TIMED_OUT.into());
        let (ended, finished) = self.space.split(state, timed_out);
        let ended = ended.map(|state| match timeout.status {
            Some(status) => state.with_status(status),
            None => self
                .space
                .unknown_status(state, "`timeout` sends a signal whose effect on QEMU is not known".into()),
        });
        ended.into_iter().chain(finished).collect()
    }

    /// Applies the timeout of `timeout … sh -c` to the launch inside.
    pub(crate) fn limit_shell(&mut self, timeout: &TimeoutWrapper, states: Vec<State>) -> Vec<State> {
        if let Err(obstacle) =
            self.duration(timeout).and_then(|duration| self.transcript.set_timeout(duration))
        {
            self.transcript.refuse_for(obstacle);
        }
        // The shell dies of the signal, so its status is not QEMU's.
        let timeout =
            TimeoutWrapper { duration: String::new(), status: timeout.status.filter(|&status| status != 0) };
        let ended = states
            .into_iter()
            .flat_map(|state| if state.has_launched() { self.time_out(&timeout, state) } else { vec![state] })
            .collect();
        self.space.merge(ended)
    }

    /// Reads the duration. `timeout 0` sets no limit, and gives `None`.
    fn duration(&mut self, timeout: &TimeoutWrapper) -> Result<Option<Duration>, Obstacle> {
        let Some(duration) = timeout.duration() else {
            self.transcript.needed_probes().hides_launch(&timeout.duration);
            return Err(Obstacle::UnknownDuration);
        };
        Ok(Some(duration).filter(|duration| *duration != Duration::Seconds(0.0)))
    }

    fn record(&mut self, call: &SimpleCommand, state: &State) -> Result<(), Obstacle> {
        if let Some(obstacle) = call.obstacle {
            return Err(obstacle);
        }
        if self.context.is_detached {
            return Err(Obstacle::ComputedScript);
        }

        let (unknown, known): (Vec<_>, Vec<_>) =
            state.shell.variables.iter().partition(|(_, variable)| variable.value.contains(is_symbol));
        let launch = RecipeLaunch {
            words: call
                .words
                .iter()
                .map(|field| field.word(self.symbols, self.transcript.text()))
                .collect::<Option<_>>()
                .ok_or(Obstacle::ComputedValue)?,
            environment: call
                .added_environment(state, self.symbols, self.transcript.text())
                .ok_or(Obstacle::ComputedValue)?,
            directory: state
                .shell
                .route
                .iter()
                .cloned()
                .collect::<Option<_>>()
                .ok_or(Obstacle::ComputedValue)?,
            stdin: self.feed(state)?,
            temporary_folders: self.transcript.temporaries().folders(),
            span: self.transcript.text().span(&call.bytes),
            in_background: self.context.in_background,
            host_variables: unknown
                .into_iter()
                .filter_map(|(name, variable)| {
                    Some((name.clone(), self.symbols.shell_source(&variable.value)?))
                })
                .collect(),
            variables: known
                .into_iter()
                .map(|(name, variable)| (name.clone(), variable.value.clone()))
                .collect(),
            timeout: call.timeout.as_ref().map(|timeout| self.duration(timeout)).transpose()?.flatten(),
        };
        self.transcript.add_launch(launch, self.context)
    }

    fn feed(&self, state: &State) -> Result<Option<Vec<Part>>, Obstacle> {
        let (command, bytes): (&str, &Bytes) = match &state.shell.descriptors.feed {
            Feed::Nothing => return Ok(None),
            Feed::File(bytes) => ("cat ", bytes),
            Feed::Text(bytes) => ("printf '%s\\n' ", bytes),
            Feed::Script(bytes) => ("", bytes),
            Feed::Unknown => return Err(Obstacle::UnknownInput),
        };
        // The registry shows the input as a script of its own, so that script must set the variables that it uses.
        let source = self.transcript.text().source(bytes);
        let needs = source.contains('$') || !state.shell.functions.is_empty();
        let preamble = if needs {
            self.symbols.preamble(source, &state.shell).ok_or(Obstacle::ComputedValue)?
        } else {
            String::new()
        } + command;
        let preamble = (!preamble.is_empty()).then_some(Part::Glue(preamble));
        Ok(Some(preamble.into_iter().chain([Part::Source(self.transcript.text().span(bytes))]).collect()))
    }
}

/// Fills the files that QEMU writes, and those that its output is sent to.
fn leave_logs(call: &SimpleCommand, state: &mut State) {
    for pair in call.words.windows(2) {
        let (option, value) = (pair[0].text.trim_start_matches('-'), pair[1].text.as_str());
        let property = |key: &str| value.split(',').find_map(|property| property.strip_prefix(key));
        let file = match option {
            "D" => Some(value),
            "chardev" if value.starts_with("file,") || property("backend=") == Some("file") => {
                property("path=")
            }
            "chardev" => None,
            _ => value.strip_prefix("file:"),
        };
        let logfile = property("logfile=").filter(|_| option == "chardev");
        for (path, append) in [(file, "append="), (logfile, "logappend=")] {
            let Some(path) = path.filter(|path| !path.starts_with("/dev/")) else { continue };
            let is_fresh = property(append).is_none_or(|value| value == "off")
                || matches!(state.content(path), Some(content) if [Content::Missing, Content::EMPTY].contains(content));
            let is_usable = is_fresh
                && !path.contains(is_symbol)
                && !matches!(state.content(path), Some(Content::Log(_)));
            let key = state.key(path);
            state.files_mut().insert(
                key,
                if is_usable { Content::of(Stream::File(path.into())) } else { Content::Unknown },
            );
        }
    }
    let open = &state.shell.descriptors.open;
    if open.get(&1) == open.get(&2) {
        state.write(1, Content::of(Stream::Both));
    } else {
        state.write(1, Content::of(Stream::Stdout));
        state.write(2, Content::of(Stream::Stderr));
    }
}
