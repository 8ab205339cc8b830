//! Runs the scripts that a line holds besides its own: functions, traps, `sh -c` and `tmux new-session`.

use std::rc::Rc;

use super::SymbolicShell;
use crate::recipe::model::state::{Flow, Shell, ShellVariable, State};
use crate::recipe::programs::unknown::run_reader;
use crate::recipe::programs::wrappers::SimpleCommand;
use crate::recipe::syntax::parse::{self, Anchor};
use crate::recipe::syntax::tree::List;
use crate::recipe::words::field::Field;

const CALL_NESTING: usize = 8;

impl SymbolicShell<'_> {
    /// Whether another function or script may be entered.
    fn may_nest(&mut self) -> bool {
        if self.context.depth >= CALL_NESTING {
            self.space.exhaust();
        }
        !self.space.is_exhausted()
    }

    fn enter<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        let call = self.transcript.trail().position();
        self.within(
            |context| {
                context.call.get_or_insert(call);
                context.depth += 1;
            },
            run,
        )
    }

    pub(super) fn call_function(
        &mut self,
        function: usize,
        call: &SimpleCommand,
        mut state: State,
    ) -> Vec<State> {
        if !self.may_nest() {
            return Vec::new();
        }
        if !call.environment.is_empty() {
            self.transcript.lose_track("an assignment before a function call");
        }
        let body = self.definitions.function(function);
        let outer = state.shell_mut().arguments.replace(call.arguments().map(String::from).collect());
        let mut ended = self.enter(|machine| machine.run_command(&body, state));
        for state in &mut ended {
            state.shell_mut().arguments.clone_from(&outer);
            if state.flow == Flow::Return {
                state.flow = Flow::Running;
            }
        }
        ended
    }

    /// Parses the script in a word. The word must be one pair of quotes around it, so that the script's parts have
    /// bytes in the line.
    fn quoted_script(&mut self, word: &Field) -> Option<List> {
        let inside = word.bytes.start + 1..word.bytes.end.saturating_sub(1);
        let source = self.transcript.text().source(&inside);
        let is_spelled_out = !self.context.is_detached
            && !word.is_substituted
            && (source == word.text || source.replace("\\\n", "") == word.text);
        (is_spelled_out && self.may_nest()).then(|| parse::parse(source, Anchor::At(inside.start)).ok())?
    }

    /// Runs `list` in a new shell, which inherits only the environment, the folder and the descriptors.
    fn run_child(&mut self, mut shell: Shell, list: &List, call: &SimpleCommand, state: State) -> Vec<State> {
        let parent = &state.shell;
        shell.variables = parent.variables.clone();
        shell.variables.retain(|_, variable| variable.exported.is_some());
        for (name, field) in &call.environment {
            shell.variables.insert(
                name.clone(),
                ShellVariable { value: field.text.clone(), exported: Some(field.bytes.clone()) },
            );
        }
        (shell.directory, shell.route) = (parent.directory.clone(), parent.route.clone());
        shell.descriptors = parent.descriptors.clone();
        self.subshell(state, |machine, state| {
            machine.enter(|machine| {
                let state = State { shell: Rc::new(shell), ..state.with_status(0) };
                machine.within(
                    |context| context.is_condition = false,
                    |machine| machine.run_list(list, vec![state]),
                )
            })
        })
    }

    /// Runs `sh [OPTIONS] -c SCRIPT`.
    pub(super) fn run_shell(&mut self, call: &SimpleCommand, state: State) -> Vec<State> {
        let [.., option, script] = &call.words[..] else { return self.unknown_program().run(call, state) };
        let takes_script =
            option.text.starts_with('-') && !option.text.starts_with("--") && option.text.contains('c');
        let Some(list) = self.quoted_script(script).filter(|_| takes_script && call.obstacle.is_none())
        else {
            return self.unknown_program().run(call, state);
        };
        let shell =
            Shell::started_as(call.words[..call.words.len() - 1].iter().map(|field| field.text.as_str()));
        let (launches, calls) = (self.transcript.launches().arrivals(), self.transcript.make_calls().count());
        let ended = self.run_child(shell, &list, call, state);
        let Some(timeout) = &call.timeout else { return ended };
        self.transcript.make_calls().put_under_timeout(calls);
        if self.transcript.launches().arrivals() > launches {
            return self.qemu().limit_shell(timeout, ended);
        }
        self.each(ended, |machine, state| {
            vec![machine.space.unknown_status(state, "`timeout` decides the verdict".into())]
        })
    }

    /// `tmux new-session -d SCRIPT` runs its script in the background.
    pub(super) fn run_tmux(&mut self, call: &SimpleCommand, mut state: State) -> Vec<State> {
        let is_detached_session = matches!(
            call.arguments().collect::<Vec<_>>()[..],
            ["new" | "new-session", "-d", _]
                | ["new" | "new-session", "-d", "-s", _, _]
                | ["new" | "new-session", "-s", _, "-d", _]
        );
        let Some(list) =
            self.quoted_script(&call.words[call.words.len() - 1]).filter(|_| is_detached_session)
        else {
            return self.unknown_program().run(call, state);
        };
        let descriptors = std::mem::take(&mut state.shell_mut().descriptors);
        let ended = self.within(
            |context| context.in_background = true,
            |machine| machine.run_child(Shell::default(), &list, call, state),
        );
        self.each(ended, |machine, mut state| {
            state.shell_mut().descriptors.clone_from(&descriptors);
            state.spoil(|_| true);
            run_reader(call, state, &mut machine.space, &mut machine.transcript)
        })
    }

    /// Runs the `EXIT` trap, which keeps the shell's status unless it exits itself.
    pub(super) fn leave_shell(&mut self, mut state: State) -> Vec<State> {
        let Some(trap) = state.shell.exit_trap.clone() else { return vec![state] };
        state.shell_mut().exit_trap = None;
        let Some(handler) = self.definitions.trap(trap).filter(|_| self.may_nest()) else {
            state.spoil(|_| true);
            return vec![
                self.space.unknown_status(state, "a trap that cannot be read decides the verdict".into()),
            ];
        };
        let (status, before) = (state.status, self.transcript.trail().position());
        let ended = self.within(
            |context| {
                (context.is_detached, context.is_condition) = (true, false);
                context.depth += 1;
            },
            |machine| machine.run_list(&handler, vec![State { flow: Flow::Running, ..state }]),
        );
        self.transcript.trail().forget_effects_since(before);
        ended
            .into_iter()
            .map(|state| if state.flow == Flow::Exit { state } else { State { status, ..state } })
            .collect()
    }
}
