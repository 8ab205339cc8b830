//! Says why a command failed, and makes a case of each.

use bstr::ByteSlice;

use super::fault::MarkerFault;
use super::finding::{Demand, Finding};
use super::nearest::{self, SampledLines, shown};
use super::saved::SavedBoot;
use super::verdict::BootFacts;
use crate::markers::cases::{Case, CaseVerdict};
use crate::markers::logs::Log;
use crate::markers::matching::form::LogForm;
use crate::markers::set::{Check, Marker, OutputStep};
use crate::markers::shell::{Exchange, ShellCommand};
use crate::support::error::{Context, Result};

const LINES_SHOWN: usize = 20;
/// How much of the end of the log is searched for a prompt at which nothing was entered.
const END_BYTES: u64 = 16 << 10;

/// `earlier` are the findings of the assertions above it.
pub(super) fn explain(
    boot: &SavedBoot<'_>,
    index: usize,
    fault: MarkerFault,
    earlier: &[Finding],
    finding: &mut Finding,
) -> Result<()> {
    let (set, check) = (boot.set, &boot.set.assertions[index].check);
    let number = check.command().unwrap_or_default();
    let command = &set.commands[number];
    let Some(exchange) = boot.dialogue()?.exchanges.get(number) else {
        let holds_up = |(before, finding): &(usize, &Finding)| {
            let check = &set.assertions[*before].check;
            let is_awaited = matches!(check, Check::Measure(rule) if rule.command.is_some())
                || !check.step_logs().is_empty();
            is_awaited && !finding.held
        };
        return match earlier.iter().enumerate().find(holds_up) {
            Some((_, cause)) => {
                finding.demand = Demand::Unreached;
                finding.explanation.push(format!("it was not reached, as {} failed", cause.location));
                Ok(())
            }
            None => not_typed(boot, command, finding),
        };
    };
    finding.nearest = Some((Log::Kernel, last_line(exchange)));
    match (fault, check) {
        (MarkerFault::Unreached(before), _) => {
            finding.demand = Demand::Unreached;
            finding.explanation.push(format!("it follows {}, which has no match", set.location(before)));
            return Ok(());
        }
        (MarkerFault::NotInOutput(from), Check::Output(step)) => {
            missing(boot, step, exchange, from, finding)?
        }
        (MarkerFault::CommandStatus(status), _) => {
            finding.demand = Demand::Command { command: command.text.clone(), status: Some(status) };
            finding
                .explanation
                .push(format!("it ended with status {status}, and must end with {}", listed(command)));
        }
        (MarkerFault::NoStatus, _) if !exchange.is_asked => {
            finding.explanation.push("the boot ended before the shell was asked for its status".into());
        }
        (MarkerFault::NoStatus, _) => finding.explanation.extend([
            "its prompt came back, but the shell gave no status".into(),
            "help: leave `shell posix` out for a shell that does not know `$?`".into(),
        ]),
        (MarkerFault::OutputPastLimit, _) => finding.explanation.extend([
            "its output is past the limit of 1 MiB for a line, or of 64 MiB for all commands".into(),
            "help: have the guest filter it, or type the command with `send`".into(),
        ]),
        _ => {
            finding.demand =
                Demand::Prompt { prompt: command.prompt.clone(), after: Some(command.text.clone()) };
            finding.explanation.push(format!("the prompt '{}' did not come back", command.prompt));
        }
    }
    let is_quoted = earlier
        .iter()
        .zip(&set.assertions)
        .any(|(finding, other)| !finding.held && other.check.command() == Some(number));
    finding.explanation.extend(quoted(command, exchange).into_iter().filter(|_| !is_quoted));
    Ok(())
}

fn listed(command: &ShellCommand) -> String {
    let statuses = command.statuses.as_deref().unwrap_or_default();
    let ranges = statuses.chunk_by(|low, high| high - low == 1).map(|run| match run {
        [low, _, .., high] => format!("{low}-{high}"),
        _ => Vec::from_iter(run.iter().map(u8::to_string)).join(" or "),
    });
    Vec::from_iter(ranges).join(" or ")
}

fn last_line(exchange: &Exchange) -> u64 {
    exchange.output.last().map_or(*exchange.echo.end(), |line| line.number)
}

fn quoted(command: &ShellCommand, exchange: &Exchange) -> Vec<String> {
    let skipped = exchange.output.len().saturating_sub(LINES_SHOWN);
    let heading = match (exchange.output.len(), skipped) {
        (0, _) => format!("`{}` printed nothing", command.text),
        (_, 0) => format!("`{}` printed:", command.text),
        (all, _) => format!("`{}` printed {all} lines, and these last:", command.text),
    };
    let lines =
        exchange.output[skipped..].iter().map(|line| format!("  {:>5} | {}", line.number, shown(&line.text)));
    [heading].into_iter().chain(lines).collect()
}

fn missing(
    boot: &SavedBoot<'_>,
    step: &OutputStep,
    exchange: &Exchange,
    from: usize,
    finding: &mut Finding,
) -> Result<()> {
    finding.explanation.push(match from.checked_sub(1) {
        Some(before) => format!(
            "no line of its output matches after line {}, which met the step above",
            exchange.output[before].number
        ),
        None => "no line of its output matches".to_owned(),
    });
    let lines =
        SampledLines::numbered(exchange.output[from..].iter().map(|line| (line.number, &line.text[..])));
    if let Some(likeness) = lines.most_similar(&Marker::on(Log::Kernel.alone(), step.pattern.clone()), 0) {
        finding.nearest = Some((Log::Kernel, likeness.offset));
        finding.explanation.push(format!(
            "the nearest is kernel log line {}: {}",
            likeness.offset,
            shown(&likeness.line)
        ));
        finding.explanation.extend(nearest::difference(&step.pattern, &likeness.line, boot.matching)?);
    }
    finding.explanation.extend(step.pattern.foreign_escape().map(|advice| format!("help: {advice}")));
    Ok(())
}

fn not_typed(boot: &SavedBoot<'_>, command: &ShellCommand, finding: &mut Finding) -> Result<()> {
    let Some((_, file)) = boot.consoles(Log::Kernel.alone()).next() else { return Ok(()) };
    let end =
        file.bytes(file.size.saturating_sub(END_BYTES), END_BYTES as usize).cannot("read", &file.path)?;
    let end = LogForm::Plain.of(&end);
    let last = end.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
    let prompt = &command.prompt;
    finding.explanation.extend(match last.split_once_str(prompt).map(|(_, rest)| rest.trim()) {
        Some(b"") => [
            "the guest did not echo the command".into(),
            "help: `run` needs a shell that echoes; type at another with `send`".into(),
        ],
        Some(rest) if command.text.as_bytes().starts_with(rest) => {
            let advice = match boot.set.enter {
                None if boot.dialogue()?.exchanges.is_empty() => {
                    "if its Enter is a carriage return, add `enter cr`"
                }
                _ => "see whether the guest hung, or whether the line is too long for it",
            };
            [format!("the guest did not take the line: {}", shown(last)), format!("help: {advice}")]
        }
        _ => {
            finding.demand = Demand::Prompt { prompt: prompt.clone(), after: None };
            [
                format!("the guest never waited at the prompt '{prompt}'; its last line is: {}", shown(last)),
                "help: `prompt` must be the end of what the shell prints, with any blank after it".into(),
            ]
        }
    });
    Ok(())
}

/// One for each command. It fails with any assertion on that command.
pub(super) fn cases(boot: &SavedBoot<'_>, findings: &[Finding]) -> Result<Vec<Case>> {
    let (set, exchanges) = (boot.set, &boot.dialogue()?.exchanges);
    let end = boot
        .consoles(Log::Kernel.alone())
        .next()
        .map(|(_, file)| file.shown_line_at(file.size.saturating_sub(1)));
    let end = end.transpose()?.unwrap_or(1);
    let cases = set.commands.iter().enumerate().map(|(number, command)| {
        let is_its = |check: &Check| {
            check.command() == Some(number)
                || matches!(check, Check::Measure(rule) if rule.command == Some(number))
        };
        let failed = findings
            .iter()
            .zip(&set.assertions)
            .find(|(finding, assertion)| !finding.held && is_its(&assertion.check));
        let verdict = match failed {
            None => CaseVerdict::Passed,
            Some((finding, _)) if finding.demand == Demand::Unreached => CaseVerdict::Skipped,
            Some(_) => CaseVerdict::Failed,
        };
        let (first_line, last_line) = exchanges
            .get(number)
            .map_or((end, end), |exchange| (*exchange.echo.start(), last_line(exchange)));
        let mut case = Case::new(&command.text, verdict, Log::Kernel, first_line..=last_line);
        if let Some((finding, assertion)) = failed {
            let step = if matches!(assertion.check, Check::Command(_)) {
                String::new()
            } else {
                format!("`{}`: ", finding.directive)
            };
            case.explain(&format!("{step}{}", finding.explanation.first().map_or("", String::as_str)));
        }
        case
    });
    Ok(cases.collect())
}
