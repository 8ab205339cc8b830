//! Parses `cases` and the `case-` directives.

use super::fields::Fields;
use super::patterns;
use crate::markers::cases::{CaseRole, CaseRule, CaseVerdict, Cases};
use crate::markers::logs::Log;
use crate::markers::set::{Check, MarkerSet};
use crate::support::error::{Error, Result};

/// The word by which a directive names these logs.
pub(super) fn name(logs: &[Log]) -> String {
    match logs {
        [log] => log.to_string(),
        [_, _] => "either".into(),
        _ => "any".into(),
    }
}

pub(super) fn role(directive: &str) -> Option<CaseRole> {
    match directive {
        "case-start" => Some(CaseRole::Start),
        "case-pass" => Some(CaseRole::End(CaseVerdict::Passed)),
        "case-fail" => Some(CaseRole::End(CaseVerdict::Failed)),
        "case-skip" => Some(CaseRole::End(CaseVerdict::Skipped)),
        "suite-start" => Some(CaseRole::SuiteStart),
        "suite-end" => Some(CaseRole::SuiteEnd),
        _ => None,
    }
}

pub(super) fn tap(set: &MarkerSet, fields: &mut Fields<'_>) -> Result<Option<Check>> {
    let logs = patterns::logs(fields)?;
    if let Some((first, _)) = set.cases().find(|(_, cases)| cases.logs == logs && cases.rules.is_empty()) {
        return Err(fields
            .error(format!("the set already reads this log as TAP, at {}", set.location(first)))
            .remedy("keep one of the two"));
    }
    fields.choice("format", &[("tap", ())]).map_err(|error| {
        error.remedy(
            "write `tap` for TAP and KTAP; describe any other format with `case-pass` and `case-fail`",
        )
    })?;
    Ok(Some(Check::Cases(Cases { logs, rules: Vec::new() })))
}

/// The first rule for a log is a new assertion, and the others join it.
pub(super) fn rule(
    set: &mut MarkerSet,
    role: CaseRole,
    line: usize,
    fields: &mut Fields<'_>,
) -> Result<Option<Check>> {
    let logs = patterns::logs(fields)?;
    let (pattern, source) = (patterns::expression(fields)?, fields.source());
    let rule = CaseRule { role, pattern, line, directive: fields.directive(), source };
    for assertion in &mut set.assertions {
        if let Check::Cases(cases) = &mut assertion.check
            && cases.logs == logs
            && !cases.rules.is_empty()
        {
            cases.rules.push(rule);
            return Ok(None);
        }
    }
    Ok(Some(Check::Cases(Cases { logs, rules: vec![rule] })))
}

/// Refuses rules under which a case has no name, or no way to pass.
pub(super) fn check_rules(set: &MarkerSet) -> Result<()> {
    let error = |rule: &CaseRule, message: &str| {
        Error::new(message).at(&set.location_of_line(rule.line)).caret(&rule.source.0, rule.source.1)
    };
    for (_, Cases { rules, .. }) in set.cases().filter(|(_, cases)| !cases.rules.is_empty()) {
        let has = |role: CaseRole| rules.iter().any(|rule| rule.role == role);
        if let Some(start) =
            rules.iter().find(|rule| rule.role == CaseRole::SuiteStart && !has(CaseRole::SuiteEnd))
        {
            return Err(
                error(start, "no suite on this log can end").remedy("add a `suite-end` for its summary")
            );
        }
        match rules
            .iter()
            .filter(|rule| matches!(rule.role, CaseRole::Start | CaseRole::End(_)))
            .find(|rule| !rule.can_name() && (rule.role == CaseRole::Start || !has(CaseRole::Start)))
        {
            Some(rule) if rule.role == CaseRole::Start => {
                return Err(error(rule, "the pattern has no group to name the case")
                    .remedy("put the name in parentheses, as in '^test ([a-z]+):'"));
            }
            Some(rule) => {
                return Err(error(rule, "the pattern has no group to name the case, and no case starts")
                    .remedy("put the name in parentheses, or add a `case-start` for this log"));
            }
            None if !has(CaseRole::End(CaseVerdict::Passed)) => {
                return Err(error(&rules[0], "no case on this log can pass").remedy("add a `case-pass`"));
            }
            None => {}
        }
    }
    Ok(())
}
