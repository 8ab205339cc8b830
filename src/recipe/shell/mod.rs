//! Runs the tree symbolically, by the shell's own grammar.

mod capture;
mod choice;
mod command;
mod control;
mod definitions;
mod pipeline;
mod script;

use std::rc::Rc;

use self::definitions::Definitions;
use super::model::diagram::Set;
use super::model::outcomes::OutcomeSpace;
use super::model::state::{Flow, LaunchPhase, Shell, State, Status};
use super::model::symbols::SymbolTable;
use super::programs::condition::ConditionModel;
use super::programs::launch::QemuModel;
use super::programs::unknown::UnknownProgram;
use super::record::enclosing::Enclosing;
use super::record::finished::FinishedRecipe;
use super::record::transcript::Transcript;
use super::syntax::parse::{self, Anchor};
use super::words::expand::WordExpander;
use super::{RefusalKind, ShellDialect, ShellLine};

/// The symbolic shell. It follows the shell's grammar on [`State`]s, and lends its parts to whatever expands or models
/// a simple command. Only this folder sees its fields.
pub(super) struct SymbolicShell<'a> {
    dialect: &'a ShellDialect<'a>,
    space: OutcomeSpace,
    symbols: SymbolTable,
    transcript: Transcript<'a>,
    definitions: Definitions,
    /// Only [`SymbolicShell::within`] changes this, and it puts the old value back.
    context: Enclosing,
}

impl<'a> SymbolicShell<'a> {
    /// Runs the recipe to its end. If it `is_searching`, it takes no condition before the launch as settled.
    pub(super) fn run(
        lines: &'a [ShellLine<'a>],
        dialect: &'a ShellDialect<'a>,
        is_searching: bool,
    ) -> FinishedRecipe<'a> {
        let mut machine = Self {
            dialect,
            space: OutcomeSpace::new(is_searching),
            symbols: SymbolTable::default(),
            transcript: Transcript::new(lines),
            definitions: Definitions::default(),
            context: Enclosing::default(),
        };
        let states = machine.run_recipe();
        let Self { space, symbols, transcript, definitions, .. } = machine;
        let (diagram, atoms, budget) = space.into_parts();
        let (recorded, has_functions) = (transcript.finish(), definitions.has_functions());
        FinishedRecipe {
            lines,
            dialect,
            is_searching,
            has_functions,
            states,
            recorded,
            diagram,
            atoms,
            symbols,
            budget,
        }
    }

    fn expander(&mut self) -> WordExpander<'_, 'a> {
        WordExpander::new(&mut self.symbols, &mut self.transcript)
    }

    fn conditions(&mut self) -> ConditionModel<'_, 'a> {
        ConditionModel::new(&mut self.space, &mut self.symbols, &mut self.transcript)
    }

    fn qemu(&mut self) -> QemuModel<'_, 'a> {
        QemuModel::new(self.dialect, self.context, &mut self.space, &self.symbols, &mut self.transcript)
    }

    fn unknown_program(&mut self) -> UnknownProgram<'_, 'a> {
        UnknownProgram::new(self.dialect, &mut self.space, &self.symbols, &mut self.transcript)
    }

    /// Runs every line, and gives the states in which the whole recipe succeeds.
    fn run_recipe(&mut self) -> Vec<State> {
        let shell = Rc::new(Shell::started_as(self.dialect.shell.iter().map(String::as_str)));
        let mut states = vec![State {
            guard: Set::ALL,
            horizon: 0,
            flow: Flow::Running,
            progress: LaunchPhase::Before,
            status: Status::Known(0),
            pipe_statuses: Vec::new(),
            shell: shell.clone(),
            files: Rc::default(),
        }];
        for (index, line) in self.transcript.text().lines().iter().enumerate() {
            self.transcript.begin_line(index);
            self.space.go_to(index);
            let launches = self.transcript.launches().arrivals();
            let mut next = Vec::new();
            for state in self.run_line(line.text, states) {
                let missed_launch = self.transcript.launches().arrivals() > launches && !state.has_launched();
                let (passed, failed) = self.space.split_on_status(state);
                next.extend(
                    passed.into_iter().chain(failed.filter(|_| line.ignore_errors && !missed_launch)),
                );
            }
            let fresh = |state: State| State {
                flow: Flow::Running,
                shell: shell.clone(),
                pipe_statuses: Vec::new(),
                ..state.with_status(0)
            };
            states = self.space.merge(next.into_iter().map(fresh).collect());
            self.transcript.end_line();
        }
        states
    }

    fn run_line(&mut self, text: &str, states: Vec<State>) -> Vec<State> {
        match parse::parse(text, Anchor::At(0)) {
            Ok(list) => {
                let states = self.run_list(&list, states);
                self.each(states, Self::leave_shell)
            }
            Err(detail) => {
                if self.dialect.mentions_qemu(text) > 0 {
                    self.transcript.refuse(RefusalKind::Unsupported, &detail);
                    self.transcript.needed_probes().hides_launch(text);
                }
                self.transcript.add_effect();
                self.each(states, |machine, mut state| {
                    state.spoil(|_| true);
                    vec![machine.space.unknown_status(state, detail.clone())]
                })
            }
        }
    }

    fn each(
        &mut self,
        mut states: Vec<State>,
        mut run: impl FnMut(&mut Self, State) -> Vec<State>,
    ) -> Vec<State> {
        let results = match states.len() {
            1 => run(self, states.remove(0)),
            _ => states.into_iter().flat_map(|state| run(self, state)).collect(),
        };
        self.space.merge(results)
    }

    fn subshell(&mut self, mut state: State, run: impl FnOnce(&mut Self, State) -> Vec<State>) -> Vec<State> {
        let parent = state.shell.clone();
        if parent.exit_trap.is_some() {
            state.shell_mut().exit_trap = None;
        }
        let ended = run(self, state);
        let ended = ended.into_iter().flat_map(|state| self.leave_shell(state));
        let resumed =
            ended.map(|state| State { flow: Flow::Running, shell: Rc::clone(&parent), ..state }).collect();
        self.space.merge(resumed)
    }

    /// Runs something in a changed context. Afterwards the context and the trail's waypoints are as they were.
    fn within<T>(&mut self, change: impl FnOnce(&mut Enclosing), run: impl FnOnce(&mut Self) -> T) -> T {
        let (context, start) = (self.context, self.transcript.trail().position());
        change(&mut self.context);
        if self.context.is_condition && !context.is_condition {
            self.transcript.trail().suspend_errexit();
        }
        let result = run(self);
        self.context = context;
        self.transcript.trail().rewind(start);
        result
    }
}
