//! The one way in which commands write down what they do.

use super::data_flow::{CommandRun, DataFlow};
use super::enclosing::Enclosing;
use super::launches::{Launches, Obstacle};
use super::make_calls::{CallId, MakeCalls};
use super::needed_probes::NeededProbes;
use super::observations::{Act, Observations};
use super::temporaries::Temporaries;
use super::trail::Trail;
use crate::recipe::model::diagram::{Diagram, Set};
use crate::recipe::model::state::State;
use crate::recipe::model::text::RecipeText;
use crate::recipe::syntax::tree::Bytes;
use crate::recipe::{Duration, RecipeLaunch, RefusalKind, ShellLine, SubMake};

/// All that has been written down.
#[derive(Default)]
pub(crate) struct Recorded {
    pub(crate) trail: Trail,
    pub(crate) launches: Launches,
    pub(crate) make_calls: MakeCalls,
    pub(crate) observations: Observations,
    pub(crate) data_flow: DataFlow,
    pub(crate) temporaries: Temporaries,
    pub(crate) needed_probes: NeededProbes,
}

/// Files each entry under the line that is being run. Observations and the flow of data cannot be read back before
/// the run has ended.
pub(crate) struct Transcript<'t> {
    text: RecipeText<'t>,
    recorded: Recorded,
}

impl<'t> Transcript<'t> {
    pub(crate) fn new(lines: &'t [ShellLine<'t>]) -> Self {
        Self { text: RecipeText::new(lines), recorded: Recorded::default() }
    }

    pub(crate) fn finish(self) -> Recorded {
        self.recorded
    }

    pub(crate) fn begin_line(&mut self, line: usize) {
        self.text.go_to(line);
    }

    pub(crate) fn end_line(&mut self) {
        self.recorded.trail.end_line();
        self.recorded.launches.end_line();
    }

    pub(crate) fn text(&self) -> RecipeText<'t> {
        self.text
    }

    pub(crate) fn launches(&self) -> &Launches {
        &self.recorded.launches
    }

    pub(crate) fn trail(&mut self) -> &mut Trail {
        &mut self.recorded.trail
    }

    pub(crate) fn make_calls(&mut self) -> &mut MakeCalls {
        &mut self.recorded.make_calls
    }

    pub(crate) fn temporaries(&mut self) -> &mut Temporaries {
        &mut self.recorded.temporaries
    }

    pub(crate) fn needed_probes(&mut self) -> &mut NeededProbes {
        &mut self.recorded.needed_probes
    }

    /// Notes a command that a set-up cannot leave out.
    pub(crate) fn add_effect(&mut self) {
        self.recorded.trail.add_effect();
    }

    /// Has every set-up show `text` in place of these bytes.
    pub(crate) fn replace(&mut self, bytes: &Bytes, text: &str) {
        self.recorded.trail.replace(self.text.span(bytes), text);
    }

    /// Notes what the command at `bytes` does when `state` runs it.
    pub(crate) fn observe(&mut self, act: Act, bytes: &Bytes, state: &State, diagram: &mut Diagram) {
        self.recorded.observations.add(act, self.text.span(bytes), state, diagram);
    }

    /// Notes what the command at `bytes` was given.
    pub(crate) fn add_run(&mut self, bytes: &Bytes, run: CommandRun) {
        self.recorded.data_flow.add(self.text.span(bytes), run);
    }

    /// Notes that the line uses a construct whose effect on the shell is not known.
    pub(crate) fn lose_track(&mut self, construct: &str) {
        self.add_effect();
        self.recorded.launches.lose_track(construct, self.text.line());
    }

    pub(crate) fn refuse(&mut self, kind: RefusalKind, detail: &str) {
        self.recorded.launches.refuse(kind, detail, self.text.line());
    }

    pub(crate) fn refuse_for(&mut self, obstacle: Obstacle) {
        self.recorded.launches.refuse_for(obstacle, self.text.line());
    }

    /// Notes that a state with this guard has come to a launch.
    pub(crate) fn arrive(&mut self, guard: Set, diagram: &mut Diagram) {
        self.recorded.launches.arrive(guard, diagram);
    }

    /// Keeps the launch, together with the way that led to it.
    pub(crate) fn add_launch(&mut self, launch: RecipeLaunch, context: Enclosing) -> Result<(), Obstacle> {
        let Recorded { launches, trail, .. } = &mut self.recorded;
        launches.record(launch, context.is_piped, || trail.approach(self.text.line(), context.call))
    }

    /// Gives the launch the timeout of a command around it.
    pub(crate) fn set_timeout(&mut self, duration: Option<Duration>) -> Result<(), Obstacle> {
        self.recorded.launches.set_timeout(duration)
    }

    /// Keeps the call of make, together with the way that led to it.
    pub(crate) fn add_make_call(&mut self, make: SubMake, context: Enclosing) -> CallId {
        let Recorded { make_calls, trail, .. } = &mut self.recorded;
        make_calls.find_or_add(make, || trail.approach(self.text.line(), context.call))
    }
}
