//! The cases that a log reports, and what is wrong with the report itself.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::markers::logs::Log;
use crate::support::text::clipped;

const MAX_CASES: usize = 100_000;
/// The longest name or detail, in characters.
const MAX_TEXT: usize = 200;
/// How many problems are kept, and how many failed cases an explanation names.
const MAX_LISTED: usize = 20;

/// One test case of a boot. Its strings hold raw log text: whoever shows them escapes them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Case {
    /// It is unique in its judgement. A nested case is `suite/case`.
    pub(crate) name: String,
    pub(crate) verdict: CaseVerdict,
    pub(crate) log: Log,
    /// Its own lines of the log, as an editor numbers them.
    pub(crate) first_line: u64,
    pub(crate) last_line: u64,
    /// Why it failed or was skipped, where that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) detail: Option<String>,
}

/// They are in order from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum CaseVerdict {
    Passed,
    Skipped,
    Failed,
}

#[derive(Clone, Debug)]
pub(crate) struct CaseReport {
    log: Log,
    pub(crate) cases: Vec<Case>,
    /// Each of these fails the report, whatever its cases say.
    pub(super) problems: Vec<String>,
    /// The guest gave up, or a limit was passed, so no later line can mend the report.
    pub(super) is_hopeless: bool,
}

impl Case {
    pub(crate) fn new(name: &str, verdict: CaseVerdict, log: Log, lines: RangeInclusive<u64>) -> Self {
        let (first_line, last_line) = (*lines.start().min(lines.end()).max(&1), *lines.end().max(&1));
        Self { name: short(name), verdict, log, first_line, last_line, detail: None }
    }

    pub(crate) fn failed(&self) -> bool {
        self.verdict == CaseVerdict::Failed
    }

    /// Numbers the second and later cases of one name, as reports tell cases apart by name.
    pub(crate) fn make_names_unique(cases: &mut [Self]) {
        let mut uses = HashMap::new();
        for case in cases {
            while let Some(count) = uses.get_mut(&case.name) {
                *count += 1;
                case.name = format!("{} ({count})", case.name);
            }
            uses.insert(case.name.clone(), 1_usize);
        }
    }

    pub(crate) fn explain(&mut self, detail: &str) {
        self.detail = (!detail.is_empty()).then(|| short(detail));
    }
}

pub(super) fn short(text: &str) -> String {
    clipped(text, MAX_TEXT)
}

impl CaseReport {
    pub(super) fn new(log: Log) -> Self {
        Self { log, cases: Vec::new(), problems: Vec::new(), is_hopeless: false }
    }

    pub(crate) fn holds(&self) -> bool {
        self.problems.is_empty() && !self.cases.iter().any(Case::failed)
    }

    /// Names the failed cases, and then the problems.
    pub(crate) fn explanation(&self) -> Vec<String> {
        let failed = Vec::from_iter(self.cases.iter().filter(|case| case.failed()));
        let mut lines = Vec::from_iter(failed.iter().take(MAX_LISTED).map(|case| {
            let place = match (case.first_line, case.last_line) {
                (first, last) if first == last => format!("line {first}"),
                (first, last) => format!("lines {first}-{last}"),
            };
            let detail = case.detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default();
            format!("case `{}` failed, on {} log {place}{detail}", case.name, case.log)
        }));
        lines.extend((failed.len() > MAX_LISTED).then(|| format!("and {} more", failed.len() - MAX_LISTED)));
        lines.extend(self.problems.iter().cloned());
        lines
    }

    pub(super) fn add(&mut self, name: &str, verdict: CaseVerdict, lines: RangeInclusive<u64>, detail: &str) {
        let mut case = Case::new(name, verdict, self.log, lines);
        case.explain(detail);
        self.cases.push(case);
        if self.cases.len() == MAX_CASES + 1 {
            self.give_up(format!("the log is past the limit of {MAX_CASES} cases, and was read no further"));
        }
    }

    /// Adds what another console reported.
    pub(super) fn merged(mut self, other: Self) -> Self {
        self.cases.extend(other.cases);
        self.problems
            .extend(other.problems.iter().map(|problem| format!("in the {} log, {problem}", other.log)));
        self
    }

    pub(super) fn is_full(&self) -> bool {
        self.cases.len() > MAX_CASES
    }

    pub(super) fn complain(&mut self, problem: String) {
        self.problems.extend((self.problems.len() < MAX_LISTED).then_some(problem));
    }

    pub(super) fn give_up(&mut self, problem: String) {
        self.complain(problem);
        self.is_hopeless = true;
    }
}

impl CaseVerdict {
    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Skipped => "skipped",
            Self::Failed => "failed",
        }
    }
}
