//! Parses marker sets.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;

use super::fields::{Fields, OWN_LINE, check_characters};
use super::nesting::Nesting;
use super::{cases, keys, patterns};
use crate::markers::logs::{Log, TIMED_OUT};
use crate::markers::set::{
    Action, Assertion, Check, Enter, Input, Marker, MarkerSet, Places, Relation, Sense,
};
use crate::support::error::Result;

const MAX_DIRECTIVES: usize = 2000;
const MAX_COUNT: u64 = 1_000_000_000_000;

const STALL_GUARD: &str = "qemu-startup-stall-guard.sh";
/// Each with the status that it stands for.
const OUTCOMES: &[(&str, u8)] = &[("qemu-proof-outcome.sh", 1), (STALL_GUARD, TIMED_OUT)];
const DIRECTIVES: &[&str] = &[
    "require",
    "then",
    "forbid",
    "count-eq-N",
    "require-file",
    "exit-status",
    "outcome",
    "timeout",
    "stop-after",
    "send",
    "enter",
    "press",
    "type",
    "power-cycle",
    "witness",
    "cases",
    "case-start",
    "case-pass",
    "case-fail",
    "case-skip",
    "include",
    "keep-recipe-checks",
];
/// The text of a set with includes must have them written out.
pub(super) fn parse(text: &str, origin: &str) -> Result<MarkerSet> {
    let text = text.trim_start_matches('\u{feff}');
    check_characters(text, origin)?;
    let set = MarkerSet {
        places: Places::new(origin),
        lifted_from: Vec::new(),
        assertions: Vec::new(),
        inputs: Vec::new(),
        enter: None,
        witnesses: Vec::new(),
        timeout: None,
        stop_after: None,
        keeps_recipe_checks: false,
        is_addition: false,
    };
    let mut parser = Parser { set, line: 0, outcome: None, settings: HashMap::new() };
    let (mut comment, mut nesting) = (Vec::new(), Nesting::new(origin));
    let mut directives = 0;
    for (line, number) in text.lines().zip(1..) {
        if let Some(remark) = line.trim_start().strip_prefix('#') {
            comment.push(remark.trim());
            continue;
        }
        let mut fields = Fields::new(line, parser.set.places.of(number));
        let Some(name) = fields.word() else { continue };
        if nesting.read(name, number, &mut fields, &mut parser.set.places)? {
            comment.clear();
            continue;
        }
        parser.line = number;
        directives += 1;
        if directives > MAX_DIRECTIVES {
            return Err(fields
                .error(format!("the set is past the limit of {MAX_DIRECTIVES} directives"))
                .remedy("count similar lines with one `count-` marker, or split the proof"));
        }
        let remarks = std::mem::take(&mut comment).join("\n");
        if let Some(check) = parser.directive(name, &mut fields)? {
            let comment = (!remarks.is_empty()).then_some(remarks);
            let directive = match &check {
                Check::Cases(cases) if !cases.rules.is_empty() => {
                    format!("cases {} (by patterns)", cases::name(cases.logs))
                }
                _ => fields.directive(),
            };
            parser.set.assertions.push(Assertion { line: number, directive, comment, check });
        }
        fields.finish()?;
    }
    nesting.finish()?;
    parser.finish()
}

struct Parser<'a> {
    set: MarkerSet,
    /// The line of the text that is being read.
    line: usize,
    outcome: Option<u8>,
    /// The directives that a set may have only once, each with its line of the text.
    settings: HashMap<&'a str, (usize, Fields<'a>)>,
}

impl<'a> Parser<'a> {
    fn directive(&mut self, name: &'a str, fields: &mut Fields<'a>) -> Result<Option<Check>> {
        if matches!(name, "outcome" | "exit-status" | "timeout" | "stop-after" | "enter")
            && let Some((_, first)) = self.settings.insert(name, (self.line, fields.clone()))
        {
            let place = match first.location {
                first if first.file == fields.location.file => format!("on line {}", first.line),
                first => format!("at {first}"),
            };
            return Err(fields
                .error(format!("the set already has `{name}`, {place}"))
                .remedy("keep one of the two"));
        }
        if let Some(role) = cases::role(name) {
            return cases::rule(&mut self.set, role, self.line, fields);
        }
        match name {
            "cases" => return cases::tap(&self.set, fields),
            "require" => return self.marker(Sense::Require, fields),
            "then" => return self.marker(Sense::Then, fields),
            "forbid" => return self.marker(Sense::Forbid, fields),
            _ if name.starts_with("count-") => return self.marker(count(name, fields)?, fields),
            "exit-status" => return statuses(fields),
            "require-file" => {
                let logs = patterns::logs(fields)?;
                let nonempty = fields.choice("file test", &[("exists", false), ("nonempty", true)])?;
                return Ok(Some(Check::File { logs, nonempty }));
            }
            "outcome" => self.outcome = Some(fields.choice("outcome", OUTCOMES)?),
            "timeout" => self.set.timeout = Some(timeout(fields)?),
            "stop-after" => self.set.stop_after = Some(fields.seconds()?),
            "witness" => self.set.witnesses.push((self.line, fields.quoted()?.to_owned())),
            "keep-recipe-checks" => self.set.keeps_recipe_checks = true,
            "include" => {
                return Err(fields
                    .error("`include` needs a set that is read from a file")
                    .remedy("write the included lines out here"));
            }
            "enter" => {
                let with_line_feed = fields.choice("line end", &[("cr", false), ("crlf", true)])?;
                self.set.enter = Some(Enter { line: self.line, with_line_feed });
            }
            "send" | "press" | "type" | "power-cycle" => return self.input(name, fields),
            _ => return Err(fields.unknown("directive", Some(name), DIRECTIVES)),
        }
        Ok(None)
    }

    fn input(&mut self, name: &str, fields: &mut Fields<'_>) -> Result<Option<Check>> {
        let cut = self.last_power_cut();
        let after = self.last_step(&Log::ALL).filter(|&step| Some(step) != cut).ok_or_else(|| {
            let remedy = match cut {
                Some(_) => "wait with `then` for what the guest prints after the `power-cycle`",
                None => "`require` the guest's prompt first",
            };
            fields.error(format!("`{name}` has nothing to wait for")).remedy(remedy)
        })?;
        let action = match name {
            "send" => Action::Send(fields.quoted()?.to_owned()),
            "press" => Action::Press(keys::pressed(fields)?),
            "type" => {
                let text = fields.quoted()?;
                Action::Type(text.to_owned(), keys::typed(text, fields)?)
            }
            _ => Action::PowerCycle,
        };
        let check = (action == Action::PowerCycle).then(|| Check::Marker(Marker::power_cut(cut)));
        self.set.inputs.push(Input { after, line: self.line, directive: fields.directive(), action });
        Ok(check)
    }

    fn last_power_cut(&self) -> Option<usize> {
        self.set.markers().rfind(|(_, marker)| marker.is_power_cut()).map(|cut| cut.0)
    }

    fn marker(&self, mut sense: Sense, fields: &mut Fields<'_>) -> Result<Option<Check>> {
        let target = patterns::target(fields)?;
        let mut follows = Vec::new();
        if sense == Sense::Then {
            follows.extend(target.logs.iter().filter_map(|&log| Some((log, self.last_step(&[log])?))));
            if follows.is_empty() {
                return Err(fields
                    .error("no `require` or `then` on this log comes before this `then`")
                    .remedy("start the sequence with `require`; lines of two logs have no order"));
            }
        } else if let (Sense::Require, Some(cut)) = (sense, self.last_power_cut()) {
            // A line from before the cut would prove nothing about the boot after it.
            sense = Sense::Then;
            follows.extend(target.logs.iter().map(|&log| (log, cut)));
        }
        let (pattern, source) = (patterns::pattern(fields)?, fields.source());
        Ok(Some(Check::Marker(Marker { sense, target, pattern, follows, source })))
    }

    fn last_step(&self, logs: &[Log]) -> Option<usize> {
        let on_these = |marker: &Marker| marker.target.logs.iter().any(|log| logs.contains(log));
        self.set.markers().rfind(|(_, marker)| marker.sense.is_step() && on_these(marker)).map(|step| step.0)
    }

    fn finish(mut self) -> Result<MarkerSet> {
        cases::check_rules(&self.set)?;
        if self.set.assertions.is_empty() {
            let start = Fields::new("", self.set.places.of(1));
            let place = self.settings.values().max_by_key(|setting| setting.0).map_or(&start, |last| &last.1);
            return Err(place
                .error("the set has no assertion, so any boot would pass")
                .remedy("add a `require` line, or list the statuses that pass after `exit-status`"));
        }
        let lists_timeout = |set: &MarkerSet| set.statuses().map(|accepted| accepted.contains(&TIMED_OUT));
        match self.settings.get("exit-status") {
            None if self.set.keeps_recipe_checks => {}
            None => self.imply_statuses(),
            Some((_, fields))
                if lists_timeout(&self.set) == Some(true) && self.outcome != Some(TIMED_OUT) =>
            {
                return Err(fields
                    .error("a set that accepts status 124 must declare the stall guard")
                    .remedy(format!("write `outcome {STALL_GUARD}`")));
            }
            Some(_) => {}
        }
        match self.settings.get("stop-after") {
            Some((_, fields)) if lists_timeout(&self.set) == Some(false) => Err(fields
                .error("`stop-after` ends the boot with status 124, which the set does not accept")
                .remedy(format!("add 124 to `exit-status`, and write `outcome {STALL_GUARD}`"))),
            _ => Ok(self.set),
        }
    }

    /// Without `exit-status`, a hang passes only where the set says that the boot ends that way.
    fn imply_statuses(&mut self) {
        let (accepted, directive) = match self.outcome.or(self.set.stop_after.map(|_| TIMED_OUT)) {
            Some(status) => (vec![status], format!("exit-status {status} (implied)")),
            None => (
                (0..=u8::MAX).filter(|&status| status != TIMED_OUT).collect(),
                "exit-status other than 124 (implied)".to_owned(),
            ),
        };
        let cause = self.settings.get("outcome").or(self.settings.get("stop-after"));
        let line = cause.map_or(1, |setting| setting.0);
        let check = Check::Status { accepted, written: false };
        self.set.assertions.push(Assertion { line, directive, comment: None, check });
    }
}

fn count(name: &str, fields: &Fields<'_>) -> Result<Sense> {
    let read = || {
        let (comparison, digits) = name.strip_prefix("count-")?.split_once('-')?;
        let comparison = match comparison {
            "eq" => Relation::Equal,
            "ne" => Relation::NotEqual,
            "ge" => Relation::AtLeast,
            "gt" => Relation::Above,
            "le" => Relation::AtMost,
            "lt" => Relation::Below,
            _ => return None,
        };
        Some(Sense::Count(comparison, digits.parse().ok().filter(|&number| number <= MAX_COUNT)?))
    };
    read().ok_or_else(|| {
        fields.error("this is not a count").remedy(format!(
            "write count-OP-N, where OP is eq, ne, ge, gt, le or lt, and N is from 0 to the limit of {MAX_COUNT}"
        ))
    })
}

/// `any` asserts nothing, and neither does a list of every status.
fn statuses(fields: &mut Fields<'_>) -> Result<Option<Check>> {
    let mut word = fields.word();
    if word == Some("any") {
        return Ok(None);
    }
    let mut accepted = BTreeSet::new();
    while word.is_some() || accepted.is_empty() {
        accepted.extend(word.and_then(status_range).ok_or_else(|| {
            let remedy = match word {
                Some(word) if word.starts_with('#') => OWN_LINE,
                _ => "write numbers or ranges such as 0-3 with blanks between them, or `any` alone",
            };
            fields.error("expected an exit status from 0 to 255").remedy(remedy)
        })?);
        word = fields.word();
    }
    let accepted = Vec::from_iter(accepted);
    Ok((accepted.len() <= usize::from(u8::MAX)).then_some(Check::Status { accepted, written: true }))
}

fn status_range(word: &str) -> Option<RangeInclusive<u8>> {
    let (low, high) = word.split_once('-').unwrap_or((word, word));
    Some(low.parse().ok()?..=high.parse().ok()?).filter(|range| !range.is_empty())
}

fn timeout(fields: &mut Fields<'_>) -> Result<f64> {
    let seconds = fields.seconds()?;
    if seconds == 0.0 {
        return Err(fields
            .error("a timeout must be above 0")
            .remedy("write the seconds that a boot may take"));
    }
    Ok(seconds)
}
