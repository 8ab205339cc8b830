//! Runs a pipeline and its commands: expands each, applies its redirections, and hands it to whatever models it.

use super::SymbolicShell;
use super::pipeline::{PartialPipeline, PipelineStage};
use crate::recipe::characters::OPAQUE;
use crate::recipe::model::state::{Flow, State, Status};
use crate::recipe::programs::builtins::BuiltinModel;
use crate::recipe::programs::sub_make::MakeModel;
use crate::recipe::programs::tools::may_write;
use crate::recipe::programs::wrappers::{SimpleCommand, base_name};
use crate::recipe::record::data_flow::CommandRun;
use crate::recipe::syntax::tree::{Bytes, Command, CommandKind, Pipeline, RedirectOperator, Token};
use crate::recipe::words::captures::Captures;
use crate::recipe::words::field::Field;
use crate::recipe::words::redirect::redirect;

impl SymbolicShell<'_> {
    pub(super) fn run_pipeline(&mut self, pipeline: &Pipeline, states: Vec<State>) -> Vec<State> {
        // A compound command has already applied `set -e` to its parts.
        let is_whole = match &pipeline.commands[..] {
            [only] => matches!(
                only.kind,
                CommandKind::Simple { .. }
                    | CommandKind::Subshell(_)
                    | CommandKind::Test { .. }
                    | CommandKind::Arithmetic
            ),
            _ => true,
        };
        let ended = self.within(
            |context| context.is_condition |= pipeline.negated,
            |machine| {
                machine.each(states, |machine, state| match &pipeline.commands[..] {
                    [only] => {
                        let mut ended = machine.run_command(only, state);
                        let recorded = ended.iter_mut().filter(|state| is_whole && state.shell.is_bash);
                        recorded.for_each(|state| state.pipe_statuses = vec![state.status]);
                        ended
                    }
                    _ => machine.run_stages(pipeline, state),
                })
            },
        );
        let can_exit = is_whole && !self.context.is_condition;
        self.each(ended, |machine, state| {
            if !state.is_running() || !(pipeline.negated || can_exit && state.shell.errexit) {
                return vec![state];
            }
            let (passed, failed) = machine.space.split_on_status(state);
            if pipeline.negated {
                passed
                    .map(|state| state.with_status(1))
                    .into_iter()
                    .chain(failed.map(|state| state.with_status(0)))
                    .collect()
            } else {
                passed.into_iter().chain(failed.map(|state| State { flow: Flow::Exit, ..state })).collect()
            }
        })
    }

    fn run_stages(&mut self, pipeline: &Pipeline, state: State) -> Vec<State> {
        let mut partials = vec![PartialPipeline::new(state)];
        for (index, command) in pipeline.commands.iter().enumerate() {
            let stage = PipelineStage::new(pipeline, index, self.context.depth);
            for partial in std::mem::take(&mut partials) {
                let ended = self.subshell(partial.state().clone(), |machine, mut state| {
                    stage.connect(&mut state);
                    machine.within(
                        |context| context.is_piped |= stage.is_piped(),
                        |machine| machine.run_command(command, state),
                    )
                });
                partials.extend(ended.into_iter().map(|state| partial.after(&stage, state, &mut self.space)));
            }
        }
        partials.into_iter().flat_map(|partial| partial.finish(&mut self.space)).collect()
    }

    pub(super) fn run_command(&mut self, command: &Command, state: State) -> Vec<State> {
        self.space.count_command();
        if self.space.is_exhausted() {
            return Vec::new();
        }
        let (assignments, words): (&[_], &[_]) = match &command.kind {
            CommandKind::Simple { assignments, words } => (assignments, words),
            CommandKind::Test { operands, .. } => (&[], operands),
            _ => (&[], &[]),
        };
        let targets = command.redirects.iter().map(|redirect| &redirect.target);
        let tokens = words.iter().chain(targets).chain(assignments.iter().map(|(_, value)| value));
        let mut done = Vec::new();
        for (mut state, captures) in self.capture(tokens, state) {
            let before = state.shell.clone();
            let is_simple = matches!(command.kind, CommandKind::Simple { .. });
            let fields =
                if is_simple { self.expander().arguments(words, &state, &captures) } else { Vec::new() };
            redirect(&command.redirects, &mut state, &captures, &mut self.symbols, &mut self.transcript);
            let keeps_redirects = matches!(&fields[..], [only] if only.text == "exec");
            let had_launched = state.has_launched();
            let run = had_launched.then(|| command_run(&command.kind, &fields, &captures, &state)).flatten();
            let mut ended = if is_simple {
                self.run_simple(assignments, fields, &command.bytes, state, &captures)
            } else {
                self.within(|_| {}, |machine| machine.run_compound(command, state, &captures))
            };
            if let Some(run) = run {
                let status = ended.iter().find_map(|state| match state.status {
                    Status::Of(atom) => Some(atom),
                    Status::Known(_) => None,
                });
                self.transcript.add_run(&command.bytes, CommandRun { status, ..run });
            }
            if !command.redirects.is_empty() && !keeps_redirects {
                ended
                    .iter_mut()
                    .for_each(|state| state.shell_mut().descriptors.clone_from(&before.descriptors));
            }
            let needs_bash = command
                .redirects
                .iter()
                .any(|redirect| matches!(redirect.operator, RedirectOperator::Both { .. }));
            if needs_bash && !before.is_bash && !had_launched && ended.iter().any(State::has_launched) {
                self.transcript.lose_track("`&>`, which needs `SHELL := bash`");
            }
            done.extend(ended);
        }
        done
    }

    fn run_compound(&mut self, command: &Command, mut state: State, captures: &Captures) -> Vec<State> {
        match &command.kind {
            CommandKind::Group(list) => self.run_list(list, vec![state]),
            CommandKind::Subshell(list) => {
                self.subshell(state, |machine, state| machine.run_list(list, vec![state]))
            }
            CommandKind::If { branches, otherwise } => self.run_if(branches, otherwise, state),
            CommandKind::Case { subject, arms } => self.run_case(subject, arms, state),
            CommandKind::For { name, values, body } => self.run_for(name, values, body, state),
            CommandKind::Loop(list) => self.run_unknown_loop(list, state),
            CommandKind::Test { operator, operands } => {
                self.conditions().extended_test(operator, operands, &command.bytes, state, captures)
            }
            CommandKind::Function { name, body } => {
                let index = self.definitions.define_function(body);
                state.shell_mut().functions.insert(name.clone(), index);
                vec![state.with_status(0)]
            }
            CommandKind::Arithmetic | CommandKind::Simple { .. } => {
                self.transcript.lose_track("`(( ))`");
                vec![self.space.unknown_status(state, "`(( ))` decides the verdict".into())]
            }
        }
    }

    fn run_simple(
        &mut self,
        assignments: &[(String, Token)],
        fields: Vec<Field>,
        bytes: &Bytes,
        mut state: State,
        captures: &Captures,
    ) -> Vec<State> {
        if fields.is_empty() {
            for (name, token) in assignments {
                let value = self.expander().value(token, &state, captures);
                state.assign(name, value);
                if is_always_exported(name) {
                    state.export(name, &token.bytes);
                }
            }
            return vec![State { status: captures.status.unwrap_or(Status::Known(0)), ..state }];
        }
        let prefixes = assignments
            .iter()
            .map(|(name, token)| (name.clone(), self.expander().whole_field(token, &state, captures)));
        let call = SimpleCommand::unwrap(prefixes.collect(), fields, bytes.clone());
        let mut ended = self.dispatch(&call, state);
        if call.replaces_shell {
            for state in &mut ended {
                state.flow = Flow::Exit;
                state.shell_mut().exit_trap = None;
            }
        }
        ended
    }

    fn dispatch(&mut self, call: &SimpleCommand, state: State) -> Vec<State> {
        let name = call.name();
        if let Some(&function) = state.shell.functions.get(name) {
            return self.call_function(function, call, state);
        }
        if self.qemu().is_launch(call) {
            return self.qemu().run(call, state);
        }
        match base_name(name) {
            "make" | "gmake" => {
                MakeModel::new(self.context, &mut self.space, &self.symbols, &mut self.transcript)
                    .run(call, state)
            }
            "sh" | "bash" | "dash" => self.run_shell(call, state),
            "tmux" => self.run_tmux(call, state),
            _ if call.timeout.is_some() || call.obstacle.is_some() => self.unknown_program().run(call, state),
            _ => BuiltinModel::new(
                self.dialect,
                self.context,
                &mut self.space,
                &mut self.symbols,
                &mut self.transcript,
            )
            .run(call, state),
        }
    }
}

/// Notes what a command is given, before it runs. A compound command needs no note, because each of its parts gets
/// one.
fn command_run(
    kind: &CommandKind,
    fields: &[Field],
    captures: &Captures,
    state: &State,
) -> Option<CommandRun> {
    let mut words: Vec<String> =
        fields.iter().map(|field| &field.text).chain(captures.texts()).cloned().collect();
    match kind {
        CommandKind::Simple { .. } => {}
        CommandKind::Test { .. } => words.push(OPAQUE.into()),
        _ => return None,
    }
    let writes = fields.first().is_some_and(|name| may_write(base_name(&name.text)));
    Some(CommandRun { words, state: state.clone(), status: None, writes })
}

/// Whether the environment is sure to hold this variable already, so that assigning it needs no `export`.
fn is_always_exported(name: &str) -> bool {
    ["PATH", "HOME"].contains(&name)
}
