//! Runs the parts of a command's words that can branch: command substitutions and arithmetic.

use super::SymbolicShell;
use crate::recipe::characters::OPAQUE;
use crate::recipe::model::outcomes::STATES;
use crate::recipe::model::state::{CapturedLog, Content, State, pipe_key};
use crate::recipe::model::symbols::Symbol;
use crate::recipe::syntax::tree::{Bytes, FragmentKind, List, Token};
use crate::recipe::words::arithmetic::split_by_value;
use crate::recipe::words::captures::Captures;
use crate::recipe::words::expand::WordExpander;
use crate::template::Temporary;

impl SymbolicShell<'_> {
    /// Runs the substitutions in `tokens` ahead of time, so that expanding the tokens cannot split the state.
    pub(super) fn capture<'t>(
        &mut self,
        tokens: impl Iterator<Item = &'t Token>,
        state: State,
    ) -> Vec<(State, Captures)> {
        let mut ways = vec![(state, Captures::default())];
        for piece in tokens.flat_map(|token| &token.pieces) {
            if ways.len() > STATES {
                self.space.exhaust();
                return Vec::new();
            }
            match &piece.kind {
                FragmentKind::Substitution { script, source, bytes, detached } => {
                    for (state, captures) in std::mem::take(&mut ways) {
                        let results = self.within(
                            |context| context.is_detached |= detached,
                            |machine| machine.substitute(script, source, bytes, &state),
                        );
                        for (after, value) in results {
                            let mut captures = captures.clone().with(piece, value);
                            captures.status = Some(after.status);
                            let pipe_statuses = state.pipe_statuses.clone();
                            ways.push((State { status: state.status, pipe_statuses, ..after }, captures));
                        }
                    }
                }
                FragmentKind::Arithmetic(source) => {
                    for (state, captures) in std::mem::take(&mut ways) {
                        let mut expander = WordExpander::new(&mut self.symbols, &mut self.transcript);
                        let Some(results) = split_by_value(source, &state, &mut expander, &mut self.space)
                        else {
                            ways.push((state, captures));
                            continue;
                        };
                        ways.extend(
                            results
                                .into_iter()
                                .map(|(state, value)| (state, captures.clone().with(piece, value))),
                        );
                    }
                }
                FragmentKind::Process(list) => {
                    for (state, _) in &mut ways {
                        let after = self.within(
                            |context| context.is_detached = true,
                            |machine| machine.run_list(list, vec![state.clone()]),
                        );
                        let before = state.files.clone();
                        state.spoil(|key| after.iter().any(|after| after.files.get(key) != before.get(key)));
                    }
                }
                _ => {}
            }
        }
        ways
    }

    fn substitute(
        &mut self,
        script: &List,
        source: &str,
        bytes: &Bytes,
        state: &State,
    ) -> Vec<(State, String)> {
        let pipe = pipe_key(bytes.start + (self.context.depth << 40) + (1 << 39));
        let temporaries = self.transcript.temporaries().count();
        let ended = self.subshell(state.clone(), |machine, mut state| {
            state.files_mut().insert(pipe.clone(), Content::EMPTY);
            let shell = state.shell_mut();
            shell.descriptors.open.insert(1, pipe.clone());
            // bash drops `set -e` here, and dash applies it even inside a condition.
            shell.errexit &= !shell.is_bash;
            let is_bash = shell.is_bash;
            machine.within(
                |context| context.is_condition &= is_bash,
                |machine| machine.run_list(script, vec![state]),
            )
        });
        let mut results: Vec<(State, String)> = Vec::new();
        for mut state in ended {
            let value = match state.files_mut().remove(&pipe) {
                Some(Content::Text(text)) => text.trim_end_matches('\n').into(),
                Some(Content::Log(log)) => {
                    self.symbols.character(Symbol::Output(CapturedLog { captured: true, ..log })).into()
                }
                _ => OPAQUE.into(),
            };
            results.push((state, value));
        }
        match &results[..] {
            [(_, value)]
                if self.transcript.temporaries().count() > temporaries && Temporary::starts(value) =>
            {
                self.transcript.replace(bytes, value);
            }
            [(_, value)] if !value.contains(OPAQUE) => {}
            _ if results.iter().any(|(state, _)| state.has_launched()) => {}
            _ => {
                let state = self
                    .space
                    .unknown_status(state.clone(), "a command substitution decides the verdict".into());
                let value = self.expander().host(source, &state, state.horizon);
                return vec![(state, value)];
            }
        }
        results
    }
}
