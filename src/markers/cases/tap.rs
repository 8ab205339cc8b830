//! Turns lines of TAP or KTAP into cases, and holds each level of nesting to its plan.
//!
//! Indentation gives the nesting. A parent's result comes after its subtests, so they are reported at once under
//! their own names, and get the parent's in front when it is known.

use std::collections::BTreeSet;

use super::report::{Case, CaseReport, CaseVerdict, short};
use super::tap_line::{self, QUOTE_INDENT, TapLine, TestPoint};

const MAX_DEPTH: usize = 32;

#[derive(Default)]
pub(super) struct Tap {
    /// The levels that are open, outermost first.
    levels: Vec<Level>,
    /// KTAP numbers every result.
    is_ktap: bool,
    /// The name in a `# Subtest:` line that no level has taken yet.
    announced: Option<String>,
    /// The indentation of the line before, if that was a result. Only there can a block of YAML start.
    after_result: Option<usize>,
    /// The indentation of the block of YAML that is being passed over.
    yaml: Option<usize>,
}

/// The results at one indentation.
#[derive(Default)]
struct Level {
    indent: usize,
    name: Option<String>,
    first_line: u64,
    plan: Option<TapPlan>,
    results: u64,
    numbers: BTreeSet<u64>,
    has_numbers: bool,
    has_version: bool,
    /// KTAP may leave out its plan.
    is_ktap: bool,
    /// The line at which the next case starts.
    since: u64,
    /// The index in the report of its first case.
    first_case: usize,
    /// Subtests that have ended, and wait for their parent's result.
    subtests: Option<Subtests>,
}

struct TapPlan {
    count: u64,
    line: u64,
    /// It came after the results, and so ends them.
    is_late: bool,
}

struct Subtests {
    parent: Option<String>,
    first_case: usize,
    first_line: u64,
}

impl Tap {
    pub(super) fn read(&mut self, text: &str, line: u64, report: &mut CaseReport) {
        let (indent, said) = tap_line::read(
            text,
            self.yaml.is_none() && self.levels.first().is_some_and(|top| !top.is_complete()),
        );
        let after_result = self.after_result.take();
        if self.yaml.is_some_and(|yaml| indent >= yaml || matches!(said, TapLine::Other)) {
            self.yaml.take_if(|yaml| *yaml == indent && matches!(said, TapLine::YamlEnd));
            return;
        }
        self.yaml = None;
        match said {
            TapLine::Version { is_ktap } => {
                self.is_ktap = if indent < QUOTE_INDENT { is_ktap } else { self.is_ktap };
                self.close_deeper(indent, true, line, report);
                let level = self.enter(indent, line, report, |level| !level.is_blank());
                (level.has_version, level.is_ktap, level.since) = (true, is_ktap, line + 1);
            }
            TapLine::Plan { count, skip } => self.plan(indent, count, skip, line, report),
            TapLine::Result(point) if point.is_bare && !self.takes_bare_result(indent) => {}
            TapLine::Result(point) => {
                // A program that skips itself leaves the rest of its plan unmet.
                if point.verdict == CaseVerdict::Skipped {
                    let quoted = self
                        .levels
                        .iter_mut()
                        .filter(|level| level.indent / QUOTE_INDENT > indent / QUOTE_INDENT);
                    quoted.for_each(|level| level.plan = None);
                }
                self.enter(indent, line, report, |level| {
                    level.plan.as_ref().is_some_and(|plan| plan.is_late)
                })
                .record(&point, line, report);
                (self.announced, self.after_result) = (None, Some(indent));
            }
            TapLine::Subtest(name) => match &mut self.levels[..] {
                // KTAP names a level from inside, after its version line.
                [_, .., level] if level.indent == indent && level.is_blank() && level.name.is_none() => {
                    level.name = Some(short(name));
                }
                _ => self.announced = Some(short(name)),
            },
            // Only that program gives up, and the runner goes on to the next.
            TapLine::BailOut(text) if indent >= QUOTE_INDENT => {
                report.complain(format!("a program gave up on line {line}: {}", short(text)));
            }
            TapLine::BailOut(text) => {
                report.give_up(format!("the guest gave up on line {line}: {}", short(text)))
            }
            TapLine::YamlStart => self.yaml = after_result.filter(|&result| indent > result).map(|_| indent),
            TapLine::YamlEnd | TapLine::Other => {}
        }
    }

    pub(super) fn has_begun(&self, report: &CaseReport) -> bool {
        !self.levels.is_empty() || report.is_hopeless
    }

    pub(super) fn is_complete(&self, end: u64) -> bool {
        matches!(&self.levels[..], [level] if level.is_complete()) || self.ends_without_plan(end)
    }

    /// Whether it is KTAP with no plan, whose results all come before the line `end`.
    fn ends_without_plan(&self, end: u64) -> bool {
        let is_over =
            |level: &Level| level.plan.is_none() && level.is_ktap && level.results > 0 && level.since <= end;
        matches!(&self.levels[..], [level] if is_over(level))
    }

    pub(super) fn finish(mut self, last_line: u64, end: u64, report: &mut CaseReport) {
        if self.levels.is_empty() {
            return report.complain("the log has no TAP: no version line, no plan and no result".to_owned());
        }
        if self.ends_without_plan(end) {
            let level = &mut self.levels[0];
            level.plan = Some(TapPlan { count: level.results, line: last_line, is_late: true });
        }
        while !self.levels.is_empty() {
            self.close(true, last_line, report);
        }
        if report.cases.is_empty() && report.problems.is_empty() {
            report.complain("the plan has no case".to_owned());
        }
    }

    fn takes_bare_result(&self, indent: usize) -> bool {
        !self.is_ktap && self.levels.iter().any(|level| level.indent == indent && !level.has_numbers)
    }

    fn plan(&mut self, indent: usize, count: u64, skip: Option<&str>, line: u64, report: &mut CaseReport) {
        let level = self.enter(indent, line, report, |level| level.plan.is_some());
        level.plan = Some(TapPlan { count, line, is_late: level.results > 0 });
        level.since = line + 1;
        if let (0, Some(reason), [_]) = (count, skip, &self.levels[..]) {
            report.add("all", CaseVerdict::Skipped, line..=line, reason);
        }
    }

    /// The level that a line belongs to. One that `is_over` makes way for a new one.
    fn enter(
        &mut self,
        indent: usize,
        line: u64,
        report: &mut CaseReport,
        is_over: fn(&Level) -> bool,
    ) -> &mut Level {
        let subtests = self.close_deeper(indent, false, line, report);
        if self.levels.last().is_some_and(|level| level.indent == indent && is_over(level)) {
            self.close(true, line - 1, report);
        }
        if self.levels.len() == MAX_DEPTH && self.levels[MAX_DEPTH - 1].indent < indent {
            report.give_up(format!("line {line} is past the limit of {MAX_DEPTH} levels of subtests"));
        } else if self.levels.last().is_none_or(|level| level.indent < indent) {
            let (first_case, since) = subtests
                .as_ref()
                .map_or((report.cases.len(), line), |inner| (inner.first_case, inner.first_line));
            let name = self.announced.take();
            self.levels.push(Level {
                indent,
                name,
                first_line: since,
                since,
                first_case,
                subtests,
                ..Level::default()
            });
        }
        self.levels.last_mut().expect("a level is open")
    }

    /// Ends the levels that are indented further. It returns the last of them if its parent's level is not open
    /// yet, as happens where plans come late.
    fn close_deeper(
        &mut self,
        indent: usize,
        may_be_top: bool,
        line: u64,
        report: &mut CaseReport,
    ) -> Option<Subtests> {
        while self.levels.last().is_some_and(|level| level.indent > indent) {
            let parent_is_open =
                self.levels.iter().rev().nth(1).is_some_and(|parent| parent.indent >= indent);
            if !parent_is_open && !may_be_top {
                return self.levels.pop().map(|level| level.end(false, None, line - 1, report));
            }
            self.close(may_be_top, line - 1, report);
        }
        None
    }

    /// Ends the innermost level, and hands its cases to the one around it.
    fn close(&mut self, may_be_top: bool, last_line: u64, report: &mut CaseReport) {
        let Some(level) = self.levels.pop() else { return };
        let is_top = may_be_top && self.levels.is_empty();
        let subtests = level.end(is_top, self.announced.as_deref(), last_line, report);
        if let Some(parent) = self.levels.last_mut() {
            parent.subtests.get_or_insert(subtests);
        }
    }
}

impl Level {
    fn is_blank(&self) -> bool {
        self.plan.is_none() && self.results == 0 && self.subtests.is_none()
    }

    /// Indented results with no version line are subtests, even if nothing has come before them.
    fn can_be_top(&self) -> bool {
        self.indent == 0 || self.has_version
    }

    fn is_complete(&self) -> bool {
        self.can_be_top() && self.plan.as_ref().is_some_and(|plan| plan.is_late || self.results >= plan.count)
    }

    /// A parent is a case of its own only where its subtests do not already tell its verdict.
    fn record(&mut self, point: &TestPoint<'_>, line: u64, report: &mut CaseReport) {
        self.results += 1;
        self.has_numbers |= point.number.is_some();
        let number = point.number.unwrap_or(self.results);
        if !self.numbers.insert(number) {
            report.complain(format!("line {line} gives case {number} a second result"));
        }
        let subtests = self.subtests.take();
        let first = subtests.as_ref().map_or(report.cases.len(), |subtests| subtests.first_case);
        let is_hollow = subtests.is_some() && first == report.cases.len();
        let name = Some(point.name.clone()).filter(|name| !name.is_empty());
        let name =
            name.or(subtests.and_then(|subtests| subtests.parent)).unwrap_or_else(|| number.to_string());
        let inner = &mut report.cases[first..];
        put_under(&name, inner);
        for case in inner.iter_mut().filter(|case| point.is_todo && case.failed()) {
            case.verdict = CaseVerdict::Skipped;
            case.explain(point.comment);
        }
        if is_hollow && point.verdict == CaseVerdict::Passed {
            report.add(&name, CaseVerdict::Skipped, self.since..=line, "it ran no subtest");
        } else if inner.is_empty()
            || (point.verdict == CaseVerdict::Failed && !inner.iter().any(Case::failed))
        {
            let detail = if point.verdict == CaseVerdict::Passed { "" } else { point.comment };
            report.add(&name, point.verdict, self.since..=line, detail);
        }
        self.since = line + 1;
    }

    /// The first case that has no result fails, and gets the lines after the last result, where a crash shows.
    /// Only the top level needs a plan: KUnit prints none for a test with parameters.
    fn end(self, is_top: bool, announced: Option<&str>, last_line: u64, report: &mut CaseReport) -> Subtests {
        if is_top && !self.can_be_top() {
            report.complain(format!("the subtests from line {} on have no parent's result", self.first_line));
        }
        let expected = self.plan.as_ref().map_or(self.results, |plan| plan.count);
        let missing = (1..).find(|number| !self.numbers.contains(number)).unwrap_or(u64::MAX);
        if missing <= expected || self.subtests.is_some() {
            let first = self.subtests.as_ref().map_or(report.cases.len(), |subtests| subtests.first_case);
            let name = self.subtests.map_or(announced.map(String::from), |subtests| subtests.parent);
            let name = name.unwrap_or_else(|| missing.to_string());
            put_under(&name, &mut report.cases[first..]);
            if !report.cases[first..].iter().any(Case::failed) {
                report.add(&name, CaseVerdict::Failed, self.since..=last_line, "it has no result");
            }
        }
        match self.plan {
            Some(TapPlan { count, line, .. }) if count != self.results => {
                let results =
                    if self.results == 1 { "1 has".into() } else { format!("{} have", self.results) };
                report.complain(format!("line {line} plans 1..{count}, and {results} a result"));
            }
            None if is_top => {
                let other = if self.is_ktap {
                    ", and neither the set's last step nor the exit status shows that it ended"
                } else {
                    ""
                };
                report.complain(format!(
                    "the TAP from line {} on has no plan, such as 1..3{other}",
                    self.first_line
                ));
            }
            _ => {}
        }
        Subtests { parent: self.name, first_case: self.first_case, first_line: self.first_line }
    }
}

fn put_under(parent: &str, cases: &mut [Case]) {
    for case in cases {
        case.name = short(&format!("{parent}/{}", case.name));
    }
}
