//! Joins the commands of a pipeline, and works out its status from theirs.

use crate::recipe::model::outcomes::OutcomeSpace;
use crate::recipe::model::state::{Content, Feed, State, Status, pipe_key};
use crate::recipe::syntax::tree::{Bytes, Pipeline};

/// The pipes on either side of one command of a pipeline.
pub(super) struct PipelineStage {
    /// The pipe that it reads, and the commands that fill that.
    input: Option<(String, Bytes)>,
    output: Option<String>,
}

impl PipelineStage {
    /// `depth` keeps the pipes of a function apart from those of its caller.
    pub(super) fn new(pipeline: &Pipeline, index: usize, depth: usize) -> Self {
        let commands = &pipeline.commands;
        let pipe = |index: usize| pipe_key(commands[index].bytes.end + (index << 20) + (depth << 40));
        Self {
            input: index
                .checked_sub(1)
                .map(|last| (pipe(last), commands[0].bytes.start..commands[last].bytes.end)),
            output: (index + 1 < commands.len()).then(|| pipe(index)),
        }
    }

    pub(super) fn is_piped(&self) -> bool {
        self.output.is_some()
    }

    pub(super) fn connect(&self, state: &mut State) {
        if let Some((pipe, writers)) = &self.input {
            let descriptors = &mut state.shell_mut().descriptors;
            descriptors.open.insert(0, pipe.clone());
            descriptors.feed = Feed::Script(writers.clone());
        }
        if let Some(pipe) = &self.output {
            state.files_mut().insert(pipe.clone(), Content::EMPTY);
            state.shell_mut().descriptors.open.insert(1, pipe.clone());
        }
    }
}

/// A pipeline that has run up to some command.
#[derive(Clone)]
pub(super) struct PartialPipeline {
    state: State,
    statuses: Vec<Status>,
    /// The commands so far that a closed pipe would kill. QEMU ignores SIGPIPE, so it is never among them.
    /// `written` holds the files that they wrote.
    killable: Vec<usize>,
    written: Vec<String>,
}

impl PartialPipeline {
    pub(super) fn new(state: State) -> Self {
        Self { state, statuses: Vec::new(), killable: Vec::new(), written: Vec::new() }
    }

    /// The state in which the next command begins.
    pub(super) fn state(&self) -> &State {
        &self.state
    }

    /// Takes in a state in which the command of `stage` has ended.
    pub(super) fn after(&self, stage: &PipelineStage, mut state: State, space: &mut OutcomeSpace) -> Self {
        let (before, mut next) = (&self.state, self.clone());
        let unread = stage.input.as_ref().and_then(|(pipe, _)| state.files_mut().remove(pipe));
        if unread.is_some_and(|content| !matches!(content, Content::Text(_))) {
            next.break_pipe(&mut state, space);
        }
        if state.has_launched() == before.has_launched() {
            next.killable.push(next.statuses.len());
            let changed = state.files.iter().filter(|(key, content)| before.files.get(*key) != Some(content));
            next.written.extend(changed.map(|(key, _)| key.clone()));
        }
        next.statuses.push(state.status);
        // Every command of a pipeline sees the `$?` from before it.
        Self {
            state: State { status: before.status, pipe_statuses: before.pipe_statuses.clone(), ..state },
            ..next
        }
    }

    /// A reader stopped early, so the commands before it may have died of SIGPIPE with their files half written.
    fn break_pipe(&mut self, state: &mut State, space: &mut OutcomeSpace) {
        state.spoil(|key| self.written.iter().any(|written| written == key));
        if state.shell.pipefail || state.shell.is_bash {
            for &index in &self.killable {
                let detail = "the verdict depends on whether a reader closes its pipe early";
                self.statuses[index] = Status::Of(space.unknown_atom(state, detail.into()));
            }
        }
    }

    /// Gives the pipeline its status.
    pub(super) fn finish(self, space: &mut OutcomeSpace) -> Vec<State> {
        let Self { mut state, statuses, .. } = self;
        if state.shell.is_bash {
            state.pipe_statuses.clone_from(&statuses);
        }
        if !state.shell.pipefail {
            return vec![State { status: statuses.last().copied().unwrap_or(Status::Known(0)), ..state }];
        }
        let (mut undecided, mut done) = (Some(state), Vec::new());
        for &status in statuses.iter().rev() {
            let Some(state) = undecided else { break };
            let (passed, failed) = space.split_on_status(State { status, ..state });
            done.extend(failed);
            undecided = passed;
        }
        done.extend(undecided);
        done
    }
}
