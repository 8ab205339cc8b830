//! Finds cases by a set's `case-start`, `case-pass`, `case-fail` and `case-skip` lines.

use std::collections::HashMap;
use std::rc::Rc;

use super::report::{CaseReport, CaseVerdict, short};
use crate::markers::matching::grep::Matching;
use crate::markers::matching::groups::Grouper;
use crate::markers::matching::pattern::Pattern;
use crate::support::error::Result;

/// One `case-` line of a set.
#[derive(Clone, Debug)]
pub(crate) struct CaseRule {
    pub(crate) role: CaseRole,
    pub(crate) pattern: Pattern,
    pub(crate) line: usize,
    /// With single blanks between its fields.
    pub(crate) directive: String,
    /// The line as it was written, and the byte at which the pattern starts.
    pub(crate) source: (String, usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum CaseRole {
    Start,
    End(CaseVerdict),
    SuiteStart,
    /// The summary, without which a report is not whole.
    SuiteEnd,
}

impl CaseRule {
    /// Whether its pattern has a group to take a name from.
    pub(crate) fn can_name(&self) -> bool {
        self.pattern.reading().is_some_and(|reading| reading.groups > 0)
    }
}

/// Says which rules a line of a log meets.
pub(crate) struct Classifier(Vec<(CaseRole, Grouper)>);

/// A rule that a line meets.
pub(crate) struct Hit {
    /// The rule's index.
    pub(crate) rule: usize,
    pub(crate) name: Option<String>,
}

impl Classifier {
    pub(crate) fn new(rules: &[CaseRule], matching: &Matching) -> Result<Self> {
        let compiled = rules.iter().map(|rule| Ok((rule.role, Grouper::new(&rule.pattern, matching)?)));
        compiled.collect::<Result<_>>().map(Self)
    }

    pub(crate) fn start(&self, line: &[u8]) -> Option<Hit> {
        self.first(CaseRole::Start, line)
    }

    /// A line that says several things counts as the worst of them.
    pub(crate) fn end(&self, line: &[u8]) -> Option<(CaseVerdict, Hit)> {
        [CaseVerdict::Failed, CaseVerdict::Skipped, CaseVerdict::Passed]
            .into_iter()
            .find_map(|verdict| Some((verdict, self.first(CaseRole::End(verdict), line)?)))
    }

    pub(crate) fn first(&self, role: CaseRole, line: &[u8]) -> Option<Hit> {
        self.0.iter().enumerate().filter(|(_, rule)| rule.0 == role).find_map(|(rule, (_, grouper))| {
            let name = short(String::from_utf8_lossy(grouper.first_group(line)?).trim());
            Some(Hit { rule, name: (!name.is_empty()).then_some(name) })
        })
    }
}

pub(super) struct ByPatterns {
    classifier: Rc<Classifier>,
    /// By name, the index in the report of the latest case that started.
    started: HashMap<String, usize>,
    latest: Option<usize>,
    /// The cases that have started and not ended, each with the line before the next start, if there was one.
    open: HashMap<usize, Option<u64>>,
    /// The first line of a suite whose summary has not come.
    suite: Option<u64>,
}

impl ByPatterns {
    pub(super) fn new(classifier: Rc<Classifier>) -> Self {
        Self { classifier, started: HashMap::new(), latest: None, open: HashMap::new(), suite: None }
    }

    pub(super) fn read(&mut self, text: &[u8], line: u64, report: &mut CaseReport) {
        if self.classifier.first(CaseRole::SuiteStart, text).is_some() {
            self.suite.replace(line).into_iter().for_each(|first| report.complain(cut_short(first)));
        }
        let known = report.cases.len();
        self.read_case(text, line, report);
        if report.cases.len() > known && self.classifier.0.iter().any(|rule| rule.0 == CaseRole::SuiteEnd) {
            self.suite.get_or_insert(line);
        }
        self.suite.take_if(|_| self.classifier.first(CaseRole::SuiteEnd, text).is_some());
    }

    fn read_case(&mut self, text: &[u8], line: u64, report: &mut CaseReport) {
        if let Some(Hit { name, .. }) = self.classifier.start(text) {
            let (index, name) =
                (report.cases.len(), name.unwrap_or_else(|| (report.cases.len() + 1).to_string()));
            if let Some(end) = self.latest.replace(index).and_then(|previous| self.open.get_mut(&previous)) {
                *end = Some(line - 1);
            }
            report.add(&name, CaseVerdict::Failed, line..=line, "it started and never ended");
            self.started.insert(name, index);
            self.open.insert(index, None);
        }
        let Some((verdict, Hit { name, .. })) = self.classifier.end(text) else { return };
        let said = String::from_utf8_lossy(text);
        let detail = if verdict == CaseVerdict::Passed { "" } else { said.trim() };
        match (name.as_ref().map_or(self.latest, |name| self.started.get(name).copied()), name) {
            (Some(index), _) => {
                let case = &mut report.cases[index];
                // What is said of a case that has ended can only make it fail.
                if self.open.remove(&index).is_some() || (verdict == CaseVerdict::Failed && !case.failed()) {
                    (case.verdict, case.last_line) = (verdict, line);
                    case.explain(detail);
                }
            }
            (None, Some(name)) => {
                let since = report.cases.last().map_or(line, |previous| previous.last_line + 1);
                report.add(&name, verdict, since..=line, detail);
            }
            (None, None) if verdict == CaseVerdict::Failed => {
                report.complain(format!("line {line} reports a failure outside any case: {}", short(detail)));
            }
            (None, None) => {}
        }
    }

    pub(super) fn has_begun(&self, report: &CaseReport) -> bool {
        self.suite.is_some() || !report.cases.is_empty() || !report.problems.is_empty()
    }

    pub(super) fn is_complete(&self, report: &CaseReport) -> bool {
        self.open.is_empty() && self.suite.is_none() && !report.cases.is_empty()
    }

    pub(super) fn finish(self, last_line: u64, report: &mut CaseReport) {
        for (index, end) in self.open {
            let case = &mut report.cases[index];
            case.last_line = end.unwrap_or(last_line).max(case.first_line);
        }
        self.suite.into_iter().for_each(|first| report.complain(cut_short(first)));
        if report.cases.is_empty() {
            report.complain("no line of the log starts or names a case".to_owned());
        }
    }
}

fn cut_short(first_line: u64) -> String {
    format!("the report from line {first_line} on is cut off before its summary")
}
