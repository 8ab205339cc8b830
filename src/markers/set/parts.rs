//! The assertions and the inputs that a set is made of.

use std::ops::RangeInclusive;

use crate::markers::cases::Cases;
use crate::markers::logs::Log;
use crate::markers::matching::form::LogForm;
use crate::markers::matching::pattern::Pattern;
use crate::markers::measures::MeasureRule;

const EVERY_LOG: LogSelector = LogSelector { logs: &Log::ALL, form: LogForm::Raw };

#[derive(Clone, Debug)]
pub(crate) struct Assertion {
    /// The line of the parsed text. [`MarkerSet::location`] says where it was written.
    pub(crate) line: usize,
    /// With single blanks between its fields.
    pub(crate) directive: String,
    pub(crate) comment: Option<String>,
    pub(crate) check: Check,
    pub(crate) within: Option<Deadline>,
}

/// A `within` line.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Deadline {
    pub(crate) seconds: f64,
    pub(crate) line: usize,
    /// The index of the step above, from which the time counts. With none, it counts from the start.
    pub(crate) after: Option<usize>,
}

/// A `then` that the output of a command must meet.
#[derive(Clone, Debug)]
pub(crate) struct OutputStep {
    /// The command's number.
    pub(crate) command: usize,
    pub(crate) pattern: Pattern,
    /// The line as it was written, and the byte at which the pattern starts.
    pub(crate) source: (String, usize),
}

#[derive(Clone, Debug)]
pub(crate) enum Check {
    /// `written` is false where the set has no `exit-status` line.
    Status {
        accepted: Vec<u8>,
        written: bool,
    },
    File {
        logs: &'static [Log],
        nonempty: bool,
    },
    Marker(Marker),
    Cases(Cases),
    /// A `run`, by its number among the set's commands.
    Command(usize),
    Output(OutputStep),
    Measure(MeasureRule),
}

#[derive(Clone, Debug)]
pub(crate) struct Marker {
    pub(crate) sense: Sense,
    pub(crate) target: LogSelector,
    pub(crate) pattern: Pattern,
    /// For `then`: on each log, the index of the assertion that it follows there.
    pub(crate) follows: Vec<(Log, usize)>,
    /// The line as it was written, and the byte at which the pattern starts.
    pub(crate) source: (String, usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sense {
    Require,
    Then,
    Forbid,
    Count(Relation, u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Relation {
    Equal,
    NotEqual,
    AtLeast,
    Above,
    AtMost,
    Below,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LogSelector {
    pub(crate) logs: &'static [Log],
    pub(crate) form: LogForm,
}

/// Something that is done to the guest.
#[derive(Clone, Debug)]
pub(crate) struct Input {
    /// The index of the assertion that it waits for. Only a `run` may have none.
    pub(crate) after: Option<usize>,
    pub(crate) line: usize,
    /// With single blanks between its fields.
    pub(crate) directive: String,
    pub(crate) action: Action,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Action {
    Send(String),
    Press(Vec<Vec<String>>),
    /// The text, and the chords that type it.
    Type(String, Vec<Vec<String>>),
    /// It is an assertion too, which the steps after it follow.
    PowerCycle,
    /// By its number among the set's commands. It is an assertion too.
    Run(usize),
}

/// A `checkpoint` line.
#[derive(Clone, Debug)]
pub(crate) struct Checkpoint {
    pub(crate) line: usize,
    /// How many of each come above it.
    pub(crate) assertions: usize,
    pub(crate) inputs: usize,
    /// The last `prompt` above it, which it waits for.
    pub(crate) prompt: Option<String>,
}

/// An `enter` line.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Enter {
    pub(crate) line: usize,
    pub(crate) with_line_feed: bool,
}

impl Check {
    /// The logs on which a `then` or an input can follow it. There is none unless it is a step.
    pub(crate) fn step_logs(&self) -> &'static [Log] {
        match self {
            Self::Marker(marker) if marker.sense.is_step() => marker.target.logs,
            Self::Command(_) | Self::Output(_) => self.logs(),
            _ => &[],
        }
    }

    /// The number of the command that it is, or whose output it reads.
    pub(crate) fn command(&self) -> Option<usize> {
        match self {
            Self::Command(command) | Self::Output(OutputStep { command, .. }) => Some(*command),
            _ => None,
        }
    }

    /// The logs that it looks at.
    pub(crate) fn logs(&self) -> &'static [Log] {
        match self {
            Self::File { logs, .. }
            | Self::Cases(Cases { logs, .. })
            | Self::Measure(MeasureRule { logs, .. }) => logs,
            Self::Command(_) | Self::Output(_) => Log::Kernel.alone(),
            Self::Marker(marker) if !marker.is_power_cut() => marker.target.logs,
            Self::Status { .. } | Self::Marker(_) => &[],
        }
    }
}

impl Enter {
    pub(crate) fn line_end(self) -> &'static str {
        if self.with_line_feed { "\r\n" } else { "\r" }
    }
}

impl Sense {
    /// The fewest and the most matching lines that it accepts. `count-ne` has a hole between them.
    pub(crate) fn bounds(self) -> RangeInclusive<u64> {
        match self {
            Self::Require | Self::Then | Self::Count(Relation::NotEqual, 0) => 1..=u64::MAX,
            Self::Forbid => 0..=0,
            Self::Count(Relation::Equal, number) => number..=number,
            Self::Count(Relation::NotEqual, _) => 0..=u64::MAX,
            Self::Count(Relation::AtLeast, number) => number..=u64::MAX,
            Self::Count(Relation::Above, number) => number + 1..=u64::MAX,
            Self::Count(Relation::AtMost, number) => 0..=number,
            Self::Count(Relation::Below, number) => u64::from(number == 0)..=number.saturating_sub(1),
        }
    }

    pub(crate) fn accepts(self, count: u64) -> bool {
        self.bounds().contains(&count) && self != Self::Count(Relation::NotEqual, count)
    }

    /// Whether `then` and `send` can follow it.
    pub(crate) fn is_step(self) -> bool {
        matches!(self, Self::Require | Self::Then)
    }
}

impl Marker {
    /// A `require` that no set has written.
    pub(crate) fn on(logs: &'static [Log], pattern: Pattern) -> Self {
        let target = LogSelector { logs, form: LogForm::Raw };
        Self { sense: Sense::Require, target, pattern, follows: Vec::new(), source: Default::default() }
    }

    /// The step of a `power-cycle`. `previous` is the index of the one before it.
    pub(crate) fn power_cut(previous: Option<usize>) -> Self {
        Self {
            sense: if previous.is_some() { Sense::Then } else { Sense::Require },
            target: EVERY_LOG,
            pattern: Pattern::power_cut(),
            follows: previous.iter().flat_map(|&index| Log::ALL.map(|log| (log, index))).collect(),
            source: Default::default(),
        }
    }

    pub(crate) fn is_power_cut(&self) -> bool {
        self.target == EVERY_LOG
    }

    /// The assertion that a `then` follows on this log.
    pub(crate) fn predecessor(&self, log: Log) -> Option<usize> {
        self.follows.iter().find(|(on, _)| *on == log).map(|&(_, index)| index)
    }
}
