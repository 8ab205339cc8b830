//! What the asserter found.

use serde::{Deserialize, Serialize};

use crate::markers::cases::Case;
use crate::markers::logs::Log;
use crate::support::error::Location;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Judgement {
    /// Decided before any marker is read; `assertions` is then empty.
    pub(crate) stalled: bool,
    /// Every assertion in the set's order. `exit-status any` is none, and an implied `exit-status` comes last.
    pub(crate) assertions: Vec<Finding>,
    pub(crate) warnings: Vec<String>,
    /// The cases that the logs report. One that failed fails the assertion that read it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) cases: Vec<Case>,
    /// Each number that a `measure` took, in the set's order and then in the log's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) measures: Vec<Measure>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Measure {
    pub(crate) name: String,
    pub(crate) value: f64,
}

/// What an assertion asks for. Reports go by this, and never by the words of a finding.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub(crate) enum Demand {
    Status,
    /// That no line matches.
    Absence,
    /// That a line matches. `log` is the first of those that it may be on.
    Line {
        pattern: String,
        log: Log,
        is_in_order: bool,
    },
    Cases,
    /// That a command ends well. `status` is the wrong one that it gave.
    Command {
        command: String,
        status: Option<u8>,
    },
    /// That the prompt comes, at first or after a command.
    Prompt {
        prompt: String,
        after: Option<String>,
    },
    /// That a line of a command's output matches.
    Output {
        command: String,
        pattern: String,
    },
    /// `value` is one that is out of bounds.
    Measure {
        name: String,
        value: Option<f64>,
    },
    /// It belongs to a command, and failed only because a step above it did.
    Unreached,
    #[default]
    Other,
}

/// How one assertion fared. Its strings hold raw log text: whoever shows them escapes them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Finding {
    pub(crate) location: Location,
    pub(crate) directive: String,
    pub(crate) comment: Option<String>,
    pub(crate) held: bool,
    /// Why it failed, on as many lines as that takes. Empty if it held.
    pub(crate) explanation: Vec<String>,
    /// The first few lines that matched (from 1), where the assertion failed.
    pub(crate) matches: Vec<(Log, u64)>,
    #[serde(default)]
    pub(crate) demand: Demand,
    /// The line (from 1) that says most about a failure with no match.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) nearest: Option<(Log, u64)>,
}

impl Judgement {
    pub(crate) fn passed(&self) -> bool {
        !self.stalled && !self.assertions.is_empty() && self.assertions.iter().all(|finding| finding.held)
    }

    /// Every failed assertion with its comment and explanation, then the warnings. Raw log text, as in [`Finding`].
    pub(crate) fn describe(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if self.stalled {
            lines.push("the boot stalled: it timed out before the guest's first sign of life".to_owned());
        }
        for finding in
            self.assertions.iter().filter(|finding| !finding.held && finding.demand != Demand::Unreached)
        {
            lines.push(format!("{}: {}", finding.location, finding.directive));
            let comment = finding.comment.iter().flat_map(|comment| comment.lines());
            lines.extend(comment.map(|line| format!("  # {line}")));
            lines.extend(finding.explanation.iter().map(|line| format!("  {line}")));
        }
        lines.extend(self.warnings.iter().map(|warning| format!("warning: {warning}")));
        lines
    }
}
