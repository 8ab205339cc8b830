//! Parses marker sets.

use std::collections::HashMap;

use super::ending::{self, OUTCOMES, SingleLines};
use super::fields::{Fields, check_characters};
use super::nesting::Nesting;
use super::shell::ShellLines;
use super::{built_in, cases, keys, patterns};
use crate::markers::logs::Log;
use crate::markers::set::{
    Action, Assertion, Check, Checkpoint, Deadline, Enter, Input, Marker, MarkerSet, OutputStep, Places,
    Relation, Sense,
};
use crate::support::error::Result;

const MAX_DIRECTIVES: usize = 2000;
const MAX_COUNT: u64 = 1_000_000_000_000;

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
    "prompt",
    "shell",
    "run",
    "status",
    "within",
    "checkpoint",
    "measure",
    "use",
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
    "suite-start",
    "suite-end",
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
        commands: Vec::new(),
        checkpoint: None,
        enter: None,
        witnesses: Vec::new(),
        timeout: None,
        stop_after: None,
        keeps_recipe_checks: false,
        is_addition: false,
    };
    let mut parser = Parser {
        set,
        line: 0,
        is_outermost: true,
        outcome: None,
        settings: HashMap::new(),
        shell: ShellLines::default(),
        within: None,
    };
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
        (parser.line, parser.is_outermost) = (number, nesting.is_outermost());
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
            let is_awaited = !check.step_logs().is_empty() && name != "power-cycle";
            let within = parser.within.take_if(|_| is_awaited).map(|(deadline, _)| deadline);
            parser.set.assertions.push(Assertion { line: number, directive, comment, check, within });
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
    /// No include has brought that line in.
    is_outermost: bool,
    outcome: Option<u8>,
    settings: SingleLines<'a>,
    shell: ShellLines,
    /// A `within` whose step has not come yet.
    within: Option<(Deadline, Fields<'a>)>,
}

impl<'a> Parser<'a> {
    fn directive(&mut self, name: &'a str, fields: &mut Fields<'a>) -> Result<Option<Check>> {
        if matches!(name, "outcome" | "exit-status" | "timeout" | "stop-after" | "enter" | "checkpoint")
            && let Some((_, first)) = self.settings.insert(name, (self.line, fields.clone()))
            // A scenario may need more time than the boot that it includes.
            && !(name == "timeout" && self.is_outermost && first.location.file != fields.location.file)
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
            "exit-status" => {
                // A list of every status asserts nothing.
                let accepted =
                    Some(ending::statuses(fields)?).filter(|accepted| accepted.len() <= usize::from(u8::MAX));
                return Ok(accepted.map(|accepted| Check::Status { accepted, written: true }));
            }
            "prompt" => self.shell.prompt(&self.set, self.line, fields)?,
            "shell" => self.shell.shell(&self.set, fields)?,
            "run" => return self.run(fields),
            "status" => self.shell.status(&mut self.set, fields)?,
            "measure" => return self.shell.measure(&self.set, fields).map(Some),
            "within" => self.within(fields)?,
            "checkpoint" => self.checkpoint(fields)?,
            "use" => return Err(built_in::refusal(fields)),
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

    fn within(&mut self, fields: &mut Fields<'a>) -> Result<()> {
        if self.within.is_some() {
            return Err(fields.error("the step below has a `within` already").remedy("keep one of the two"));
        }
        let deadline =
            Deadline { seconds: timeout(fields)?, line: self.line, after: self.set.last_step(&Log::ALL) };
        self.within = Some((deadline, fields.clone()));
        Ok(())
    }

    fn checkpoint(&mut self, fields: &mut Fields<'_>) -> Result<()> {
        let (set, prompt) = (&self.set, self.shell.current_prompt());
        let last_step = set.last_step(&Log::ALL);
        // What the guest has not read yet is no part of a saved machine.
        let unanswered = set.inputs.last().filter(|input| input.after == last_step);
        if prompt.is_none() && (last_step.is_none() || unanswered.is_some()) {
            let remedy = match unanswered {
                Some(input) => format!("wait with `then` for the guest's answer to `{}`", input.directive),
                None => "put it below the `prompt`, or a `require` of the line that ends the boot".into(),
            };
            return Err(fields.error("`checkpoint` has nothing to wait for").remedy(remedy));
        }
        let (assertions, inputs) = (set.assertions.len(), set.inputs.len());
        self.set.checkpoint = Some(Checkpoint { line: self.line, assertions, inputs, prompt });
        self.shell.open = None;
        Ok(())
    }

    fn run(&mut self, fields: &mut Fields<'_>) -> Result<Option<Check>> {
        let (number, after) = (self.shell.run(&mut self.set, fields)?, self.set.last_step(&Log::ALL));
        self.set.inputs.push(Input {
            after,
            line: self.line,
            directive: fields.directive(),
            action: Action::Run(number),
        });
        Ok(Some(Check::Command(number)))
    }

    fn input(&mut self, name: &str, fields: &mut Fields<'_>) -> Result<Option<Check>> {
        let cut = self.last_power_cut();
        let after = self.set.last_step(&Log::ALL);
        if after.is_none() || after == cut {
            let remedy = match cut {
                Some(_) => "wait with `then` for what the guest prints after the `power-cycle`",
                None => "`require` the guest's prompt first",
            };
            return Err(fields.error(format!("`{name}` has nothing to wait for")).remedy(remedy));
        }
        let action = match name {
            "send" => Action::Send(fields.quoted()?.to_owned()),
            "press" => Action::Press(keys::pressed(fields)?),
            "type" => {
                let text = fields.quoted()?;
                Action::Type(text.to_owned(), keys::typed(text, fields)?)
            }
            _ => Action::PowerCycle,
        };
        self.shell.open = None;
        if let (Some(Action::Run(number)), Action::Send(text) | Action::Type(text, _)) =
            (self.set.inputs.last().map(|input| &input.action), &action)
        {
            self.set.commands[*number].next_typing = Some(text.clone());
        }
        let check = (action == Action::PowerCycle).then(|| Check::Marker(Marker::power_cut(cut)));
        self.set.inputs.push(Input { after, line: self.line, directive: fields.directive(), action });
        Ok(check)
    }

    fn last_power_cut(&self) -> Option<usize> {
        self.set.markers().rfind(|(_, marker)| marker.is_power_cut()).map(|cut| cut.0)
    }

    fn marker(&mut self, mut sense: Sense, fields: &mut Fields<'_>) -> Result<Option<Check>> {
        let target = patterns::target(fields)?;
        if sense.is_step() && target.logs.contains(&Log::Kernel) {
            // A `require` starts a new sequence.
            self.shell.open.take_if(|_| sense == Sense::Require);
            if let Some(command) = self.shell.open {
                let (pattern, source) = (patterns::pattern(fields)?, fields.source());
                return Ok(Some(Check::Output(OutputStep { command, pattern, source })));
            }
        }
        let mut follows = Vec::new();
        if sense == Sense::Then {
            follows.extend(target.logs.iter().filter_map(|&log| Some((log, self.set.last_step(&[log])?))));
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

    fn finish(mut self) -> Result<MarkerSet> {
        cases::check_rules(&self.set)?;
        self.shell.finish(&mut self.set);
        if let Some((_, fields)) = &self.within {
            return Err(fields
                .error("no step comes below this `within`")
                .remedy("put it above the `require`, `then` or `run` that it limits"));
        }
        if self.set.assertions.is_empty() {
            let start = Fields::new("", self.set.places.of(1));
            let place = self.settings.values().max_by_key(|setting| setting.0).map_or(&start, |last| &last.1);
            return Err(place
                .error("the set has no assertion, so any boot would pass")
                .remedy("add a `require` line, or list the statuses that pass after `exit-status`"));
        }
        ending::settle(&mut self.set, self.outcome, &self.settings)?;
        Ok(self.set)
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

fn timeout(fields: &mut Fields<'_>) -> Result<f64> {
    let seconds = fields.seconds()?;
    if seconds == 0.0 {
        return Err(fields
            .error("a timeout must be above 0")
            .remedy("write the seconds that a boot may take"));
    }
    Ok(seconds)
}
