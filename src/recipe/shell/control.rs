//! Runs lists, `&&` and `||`, conditionals and loops.

use super::SymbolicShell;
use super::choice::defer_choice;
use crate::recipe::characters::{OPAQUE, is_literal};
use crate::recipe::model::diagram::Set;
use crate::recipe::model::state::{Flow, LaunchPhase, State};
use crate::recipe::record::trail::Waypoint;
use crate::recipe::syntax::tree::{Arm, Chain, Connector, List, Token, extent};

impl SymbolicShell<'_> {
    pub(super) fn run_list(&mut self, list: &[Chain], mut states: Vec<State>) -> Vec<State> {
        let start = self.transcript.trail().position();
        for chain in list {
            let before = match &states[..] {
                [only] if !only.has_launched() && !self.context.is_detached => Some(only.clone()),
                _ => None,
            };
            states = if chain.background {
                self.run_background(chain, states)
            } else {
                self.run_chain(chain, states)
            };
            if let Some(state) = before.and_then(|before| {
                defer_choice(
                    chain,
                    &before,
                    &states,
                    &mut self.space,
                    &mut self.symbols,
                    self.transcript.text(),
                )
            }) {
                states = vec![state];
            }
            self.transcript
                .trail()
                .pass(Waypoint::Run { bytes: chain.bytes(), background: chain.background });
        }
        self.transcript.trail().rewind(start);
        states
    }

    fn run_background(&mut self, chain: &Chain, states: Vec<State>) -> Vec<State> {
        self.each(states, |machine, state| {
            if !state.is_running() {
                return vec![state];
            }
            let ended = machine.within(
                |context| context.in_background = true,
                |machine| {
                    machine.subshell(state.clone(), |machine, state| machine.run_chain(chain, vec![state]))
                },
            );
            // What a background command writes may or may not be there yet.
            let unsettle = |mut ended: State| {
                let files = ended.files.clone();
                ended.spoil(|key| state.files.get(key) != files.get(key));
                ended.with_status(0)
            };
            ended.into_iter().map(unsettle).collect()
        })
    }

    fn run_chain(&mut self, chain: &Chain, mut running: Vec<State>) -> Vec<State> {
        let mut stopped: Vec<_> = running.extract_if(.., |state| !state.is_running()).collect();
        let mut states = self.within(
            |context| context.is_condition |= !chain.rest.is_empty(),
            |machine| machine.run_pipeline(&chain.first, running),
        );
        let mut before = chain.first.bytes.clone();
        for (index, (connector, pipeline)) in chain.rest.iter().enumerate() {
            let (passed, failed) = self.sort(states, &mut stopped);
            let is_and = *connector == Connector::And;
            let (entering, mut bypassing) = if is_and { (passed, failed) } else { (failed, passed) };
            let launches = self.transcript.launches().arrivals();
            self.transcript.trail().pass(Waypoint::Guard { bytes: before.clone(), succeeds: is_and });
            states = self.within(
                |context| context.is_condition |= index + 1 < chain.rest.len(),
                |machine| machine.run_pipeline(pipeline, entering),
            );
            self.transcript.trail().step_back();
            if is_and && self.transcript.launches().arrivals() > launches {
                let skipping = bypassing.iter_mut().filter(|state| !state.has_launched());
                skipping.for_each(|state| state.progress = LaunchPhase::Skipped);
            }
            states.extend(bypassing);
            states = self.space.merge(states);
            before.end = pipeline.bytes.end;
        }
        states.extend(stopped);
        self.space.merge(states)
    }

    /// Sorts the running states into those that have succeeded and those that have failed. The others join
    /// `stopped`.
    fn sort(&mut self, states: Vec<State>, stopped: &mut Vec<State>) -> (Vec<State>, Vec<State>) {
        let (mut passed, mut failed) = (Vec::new(), Vec::new());
        for state in states {
            if state.is_running() {
                let (success, failure) = self.space.split_on_status(state);
                passed.extend(success);
                failed.extend(failure);
            } else {
                stopped.push(state);
            }
        }
        (passed, failed)
    }

    /// Runs the body of a branch. An empty body succeeds.
    fn run_body(&mut self, body: &[Chain], states: Vec<State>) -> Vec<State> {
        if body.is_empty() || states.is_empty() {
            return states.into_iter().map(|state| state.with_status(0)).collect();
        }
        self.run_list(body, states)
    }

    pub(super) fn run_if(&mut self, branches: &[(List, List)], otherwise: &List, state: State) -> Vec<State> {
        let (mut undecided, mut done) = (vec![state], Vec::new());
        for (condition, body) in branches {
            let tested = self.within(
                |context| context.is_condition = true,
                |machine| machine.run_list(condition, undecided),
            );
            let (passed, failed) = self.sort(tested, &mut done);
            self.transcript.trail().pass(Waypoint::Guard { bytes: extent(condition), succeeds: true });
            done.extend(self.run_body(body, passed));
            self.transcript.trail().step_back();
            self.transcript.trail().pass(Waypoint::Guard { bytes: extent(condition), succeeds: false });
            undecided = failed;
        }
        done.extend(self.run_body(otherwise, undecided));
        done
    }

    pub(super) fn run_case(&mut self, subject: &Token, arms: &[Arm], state: State) -> Vec<State> {
        self.transcript.add_effect();
        let mut done = Vec::new();
        for (state, captures) in self.capture([subject].into_iter(), state) {
            let value = self.expander().value(subject, &state, &captures);
            let start = self.transcript.trail().position();
            let mut undecided = Some(state);
            for arm in arms {
                let Some(state) = undecided.take() else { break };
                let mut matching = Set::NONE;
                for pattern in &arm.patterns {
                    let matches = self.conditions().matches(&value, pattern, &state);
                    matching = self.space.diagram().or(matching, matches);
                }
                let (matched, rest) = self.space.split(state, matching);
                let ends = arm.patterns.first().zip(arm.patterns.last());
                let patterns = ends.map_or(0..0, |(first, last)| first.bytes.start..last.bytes.end);
                let waypoint = |taken| Waypoint::Arm {
                    subject: subject.bytes.clone(),
                    patterns: patterns.clone(),
                    taken,
                };
                self.transcript.trail().pass(waypoint(true));
                done.extend(self.run_body(&arm.body, matched.into_iter().collect()));
                self.transcript.trail().step_back();
                self.transcript.trail().pass(waypoint(false));
                undecided = rest;
            }
            self.transcript.trail().rewind(start);
            done.extend(undecided.map(|state| state.with_status(0)));
        }
        done
    }

    pub(super) fn run_for(&mut self, name: &str, values: &[Token], body: &List, state: State) -> Vec<State> {
        let mut done = Vec::new();
        for (mut state, captures) in self.capture(values.iter(), state) {
            let fields = self.expander().fields(values, &state, &captures);
            if values.is_empty() && state.shell.arguments.is_some()
                || !fields.iter().all(|field| is_literal(&field.text))
            {
                state.assign(name, OPAQUE.into());
                done.extend(self.run_unknown_loop(body, state));
                continue;
            }
            let mut states = vec![if fields.is_empty() { state.with_status(0) } else { state }];
            for field in fields {
                states.iter_mut().for_each(|state| state.assign(name, field.text.clone()));
                let round =
                    self.within(|context| context.in_loop = true, |machine| machine.run_list(body, states));
                states = Vec::new();
                for state in round {
                    match state.flow {
                        Flow::Running | Flow::Continue => states.push(State { flow: Flow::Running, ..state }),
                        Flow::Break => done.push(State { flow: Flow::Running, ..state }),
                        Flow::Return | Flow::Exit => done.push(state),
                    }
                }
            }
            done.extend(states);
        }
        done
    }

    /// Runs one round to see what the loop touches, then forgets all that it may have changed.
    pub(super) fn run_unknown_loop(&mut self, body: &List, mut state: State) -> Vec<State> {
        const DETAIL: &str = "a loop whose rounds are not known decides the verdict";
        self.transcript.add_effect();
        let source = self.transcript.text().source(&extent(body));
        let assigned = state.shell.variables.keys().filter(|name| source.contains(&format!("{name}=")));
        for name in assigned.cloned().collect::<Vec<_>>() {
            state.assign(&name, OPAQUE.into());
        }
        let round = self
            .within(|context| context.in_loop = true, |machine| machine.run_list(body, vec![state.clone()]));
        let may_leave = round.iter().any(|after| matches!(after.flow, Flow::Exit | Flow::Return));
        for after in &round {
            for (name, variable) in &after.shell.variables {
                if state.shell.variables.get(name) != Some(variable) {
                    state.assign(name, OPAQUE.into());
                }
            }
            let before = state.files.clone();
            state.spoil(|key| before.get(key) != after.files.get(key));
            if after.has_launched() {
                state.progress = LaunchPhase::Launched;
            }
            if after.shell.directory != state.shell.directory {
                self.transcript.lose_track("`cd` in a loop");
            }
        }
        let state = self.space.unknown_status(state, DETAIL.into());
        if !may_leave {
            return vec![state];
        }
        let leaves = self.space.unknown_condition(&state, DETAIL);
        let (left, stayed) = self.space.split(state, leaves);
        let only_fails = |state: &State| !state.has_launched() && !source.contains("exit 0");
        let left = left.map(|state| if only_fails(&state) { state.with_status(1) } else { state });
        left.map(|state| State { flow: Flow::Exit, ..state }).into_iter().chain(stayed).collect()
    }
}
