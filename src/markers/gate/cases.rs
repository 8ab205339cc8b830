//! Makes up reports of cases: one that holds, and ones that break it in each way that it can break.

use super::examples::{self, Effort, probes};
use super::remark::{ASK_FOR_WITNESS, Remark};
use super::trial::{TextSample, Trial};
use crate::markers::cases::{CaseRole, CaseRule, CaseVerdict, Cases, Classifier};
use crate::markers::matching::grep::Matching;
use crate::markers::set::MarkerSet;
use crate::support::error::Result;

const PASS: CaseRole = CaseRole::End(CaseVerdict::Passed);
const FAIL: CaseRole = CaseRole::End(CaseVerdict::Failed);

/// Each with whether the assertion holds on it. The first is the accepted one.
const TAP: &[(&str, &str, bool)] = &[
    ("passing cases", "KTAP version 1\n1..2\nok 1 a\nok 2 b\n", true),
    ("a skipped case and a late plan", "ok 1 a\nnot ok 2 b # SKIP\n1..2\n", true),
    ("a failed case", "1..2\nok 1 a\nnot ok 2 b\n", false),
    ("a failed subtest", "1..1\n  1..1\n  not ok 1 a\nok 1 b\n", false),
    ("a missing case", "1..2\nok 1 a\n", false),
    ("a failed result behind `# `", "1..1\n# not ok 1 a\nok 1 b\n", false),
    ("no plan", "ok 1 a\n", false),
    ("KTAP that has no plan and no end", "KTAP version 1\nok 1 a\n", false),
    ("a `Bail out!`", "1..1\nok 1 a\nBail out!\n", false),
    ("no case", "", false),
];

pub(super) fn trial(set: &MarkerSet, index: usize, cases: &Cases, matching: &Matching) -> Result<Trial> {
    let rules = &cases.rules;
    if rules.is_empty() {
        let sample = |&(change, text, holds): &(&str, &str, bool)| TextSample {
            change: change.into(),
            text: text.into(),
            holds,
        };
        return Ok(Trial { samples: TAP.iter().map(sample).collect(), ..Trial::default() });
    }
    let classifier = Classifier::new(rules, matching)?;
    let mut trial = Trial { oddities: oddities(set, index, rules), ..Trial::default() };
    let witnesses = set.witnesses.iter().map(|(_, line)| line.clone());
    let lines = Lines { classifier: &classifier, rules };
    trial.witnesses = witnesses.filter(|line| (0..rules.len()).any(|rule| lines.meets(line, rule))).collect();
    let examples = rules.iter().flat_map(|rule| examples::of(&rule.pattern, Effort::Thorough));
    let candidates = Vec::from_iter(trial.witnesses.iter().cloned().chain(examples));
    let start = candidates.iter().filter(|line| classifier.start(line.as_bytes()).is_some());
    let start = start.min_by_key(|line| classifier.end(line.as_bytes()).map(|(verdict, _)| verdict));
    let is_summary = |line: &&String| classifier.first(CaseRole::SuiteEnd, line.as_bytes()).is_some();
    let summary = candidates.iter().find(is_summary).map(|line| format!("{line}\n")).unwrap_or_default();
    let mut reports = Vec::new();
    for (number, rule) in rules.iter().enumerate() {
        let report = candidates.iter().filter_map(|line| lines.report(line, number, start, &summary));
        match report.min_by_key(|(_, holds)| {
            *holds == [CaseRole::Start, CaseRole::SuiteStart, FAIL].contains(&rule.role)
        }) {
            _ if probes()
                .iter()
                .filter(|line| !line.trim().is_empty())
                .all(|line| lines.meets(line, number)) =>
            {
                trial.defects.push(remark(
                    set,
                    rule,
                    "takes any line for a case",
                    Some("make the pattern need some text"),
                ));
            }
            Some(report) => reports.push((rule, report)),
            None => {
                let finding =
                    "has no effect: no line was found that it matches and no other `case-` line takes";
                trial.defects.push(remark(set, rule, finding, Some(ASK_FOR_WITNESS)));
            }
        }
    }
    let accepted = reports.iter().find(|(rule, (_, holds))| rule.role == PASS && *holds);
    match accepted {
        _ if !trial.defects.is_empty() => {}
        None => {
            trial.defects.push(Remark::on(set, index, "cannot hold: no case can pass", Some(ASK_FOR_WITNESS)))
        }
        Some((_, (accepted, _))) => {
            trial.samples.push(TextSample {
                change: "a passing case".into(),
                text: accepted.clone(),
                holds: true,
            });
            trial.samples.push(TextSample { change: "no case".into(), text: String::new(), holds: false });
            if let Some(cut) = accepted.strip_suffix(&summary).filter(|_| !summary.is_empty()) {
                trial.samples.push(TextSample {
                    change: "no summary".into(),
                    text: cut.to_owned(),
                    holds: false,
                });
            }
            trial.samples.extend(reports.iter().map(|(rule, (text, holds))| TextSample {
                change: format!("a last line that meets `{}`", rule.directive),
                text: format!("{accepted}{text}"),
                holds: *holds,
            }));
        }
    }
    Ok(trial)
}

struct Lines<'a> {
    classifier: &'a Classifier,
    rules: &'a [CaseRule],
}

impl Lines<'_> {
    /// Whether it is this rule that gives the line its meaning.
    fn meets(&self, line: &str, rule: usize) -> bool {
        let hit = match self.rules[rule].role {
            CaseRole::End(_) => self.classifier.end(line.as_bytes()).map(|(_, hit)| hit),
            role => self.classifier.first(role, line.as_bytes()),
        };
        hit.is_some_and(|hit| hit.rule == rule)
    }

    /// What a report may end with, if this line meets the rule, and whether that leaves the report sound.
    fn report(
        &self,
        line: &str,
        rule: usize,
        start: Option<&String>,
        summary: &str,
    ) -> Option<(String, bool)> {
        match self.rules[rule].role {
            _ if !self.meets(line, rule) => None,
            role @ (CaseRole::SuiteStart | CaseRole::SuiteEnd) => {
                Some((format!("{line}\n"), role == CaseRole::SuiteEnd))
            }
            _ => self.case(line, start).map(|(text, holds)| (text + summary, holds)),
        }
    }

    /// One case whose last line is this one. A line that names no case comes after `start`.
    fn case(&self, line: &str, start: Option<&String>) -> Option<(String, bool)> {
        let started = self.classifier.start(line.as_bytes());
        let Some((verdict, end)) = self.classifier.end(line.as_bytes()) else {
            return Some((format!("{line}\n"), false));
        };
        let is_sound = verdict != CaseVerdict::Failed;
        Some(match (started, end.name) {
            (Some(started), name) => {
                (format!("{line}\n"), is_sound && (name.is_none() || name == started.name))
            }
            (None, Some(_)) => (format!("{line}\n"), is_sound),
            (None, None) => {
                let start = start?;
                let failed =
                    self.classifier.end(start.as_bytes()).is_some_and(|end| end.0 == CaseVerdict::Failed);
                (format!("{start}\n{line}\n"), is_sound && !failed)
            }
        })
    }
}

fn oddities(set: &MarkerSet, index: usize, rules: &[CaseRule]) -> Vec<Remark> {
    let mut remarks = Vec::new();
    if !rules.iter().any(|rule| [CaseRole::Start, FAIL].contains(&rule.role)) {
        let remedy = "add a `case-fail`, or a `case-start` so that a case must end";
        remarks.push(Remark::on(set, index, "passes as soon as one case does", Some(remedy)));
    }
    let awaited = set.inputs.last().and_then(|input| input.after);
    let has_summary = rules.iter().any(|rule| rule.role == CaseRole::SuiteEnd);
    if set.stop_after.is_some()
        && !has_summary
        && set.commands.is_empty()
        && !set.markers().any(|(step, marker)| !marker.sense.accepts(0) && Some(step) > awaited)
    {
        let remedy = "`require` the line that the guest prints after its last case";
        remarks.push(Remark::on(
            set,
            index,
            "has no known end, so `stop-after` may cut it short",
            Some(remedy),
        ));
    }
    for rule in rules {
        let finding =
            rule.pattern.foreign_escape().map(|advice| format!("may not mean what it says: {advice}"));
        remarks.extend(finding.map(|finding| remark(set, rule, &finding, None)));
    }
    remarks
}

fn remark(set: &MarkerSet, rule: &CaseRule, finding: &str, remedy: Option<&'static str>) -> Remark {
    let message = format!("`{}` {finding}", rule.directive);
    Remark { location: set.location_of_line(rule.line), message, remedy }
}
