//! The one account of a failure that every report shows.

use bstr::ByteSlice;

use super::code::CodeTrail;
use super::lines::{NamedLog, QuotedLine, plain};
use super::logs::{Shelf, named_logs};
use super::markers::{self, Lead, failed_cases, failed_findings};
use super::suspect::{self, SuspectBoot};
use super::tools::is_a_tools;
use super::words::{self, Cause, doubt_text};
use crate::markers::{Demand, Finding};
use crate::run::judge::{Attempt, Doubt, Fault, Outcome};
use crate::run::record::{Boot, Ending, Mishap, Record};
use crate::run::test::Criteria;
use crate::support::error::Location;
use crate::support::text::tail;

const OUTPUT_LINES: usize = 30;
const STDERR_LINES: usize = 10;
const GUEST_LINES: usize = 8;
const CASE_LINES: u64 = 20;

/// Why an outcome, or one attempt, did not pass.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Diagnosis {
    pub(crate) cause: Cause,
    /// The cause in plain words, with the summary.
    pub(crate) headline: String,
    /// What the judge found.
    pub(crate) summary: String,
    /// The line of a log that shows the cause best.
    pub(crate) line: Option<QuotedLine>,
    /// Where in its source the guest failed.
    pub(crate) code: CodeTrail,
    /// The first marker that failed.
    pub(crate) marker: Option<Location>,
    /// Whole lines that no log holds: a remedy, further broken gates, which boot or attempts it is about.
    pub(crate) advice: Vec<String>,
    /// The lines on each failed marker.
    pub(crate) markers: Vec<Vec<String>>,
    /// The end of the output of whatever failed.
    pub(crate) output: Vec<String>,
    /// Under a heading.
    pub(crate) stderr: Vec<String>,
    /// Under headings: a failed case's own lines, and the guest's last.
    pub(crate) excerpts: Vec<String>,
}

/// An outcome, with the diagnosis of each failure in it.
pub(crate) struct Explained {
    pub(crate) outcome: Outcome,
    /// `None` unless it fails the run.
    pub(crate) diagnosis: Option<Diagnosis>,
    /// For each attempt. A pass has `None`.
    pub(crate) attempts: Vec<Option<Diagnosis>>,
}

impl Explained {
    pub(crate) fn of(outcome: Outcome) -> Self {
        let attempts =
            Vec::from_iter(outcome.attempts.iter().map(|attempt| Diagnosis::of(&outcome.criteria, attempt)));
        let diagnosis = match &outcome.fault {
            _ if !outcome.verdict.is_failure() => None,
            Some(fault) => Some(Diagnosis::of_outcome(&outcome, fault)),
            None => {
                outcome.deciding_index().and_then(|index| attempts[index].clone()).map(|mut diagnosis| {
                    diagnosis.advice.extend(tally(&attempts));
                    diagnosis
                })
            }
        };
        Self { outcome, diagnosis, attempts }
    }
}

/// Where several attempts failed: a line for each cause and place, the commonest first.
fn tally(attempts: &[Option<Diagnosis>]) -> Vec<String> {
    const MOST_NUMBERS: usize = 10;
    /// Addresses, times and counts differ from boot to boot, and the words around them do not.
    fn likeness(diagnosis: &Diagnosis) -> (Cause, Option<&Location>, Option<&String>, Vec<&str>) {
        let text = diagnosis.line.as_ref().map_or(&diagnosis.headline, |line| &line.text);
        let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let steady = words.filter(|word| !word.starts_with(|c: char| c.is_ascii_digit()));
        let function = diagnosis.code.location.as_ref().and_then(|frame| frame.function.as_ref());
        (diagnosis.cause, diagnosis.marker.as_ref(), function, steady.collect())
    }
    let failures =
        Vec::from_iter((1..).zip(attempts).filter_map(|(number, failure)| Some((number, failure.as_ref()?))));
    let mut groups: Vec<(&Diagnosis, Vec<usize>)> = Vec::new();
    for &(number, failure) in failures.iter().filter(|_| failures.len() > 1) {
        match groups.iter_mut().find(|(first, _)| likeness(first) == likeness(failure)) {
            Some((_, numbers)) => numbers.push(number),
            None => groups.push((failure, vec![number])),
        }
    }
    groups.sort_by_key(|(_, numbers)| std::cmp::Reverse(numbers.len()));
    let line = |(first, numbers): (&Diagnosis, Vec<usize>)| {
        let mut listed = Vec::from_iter(numbers.iter().take(MOST_NUMBERS).map(usize::to_string));
        listed.extend((numbers.len() > MOST_NUMBERS).then(|| "…".into()));
        let unquoted = first.line.as_ref().filter(|line| !first.headline.contains(&line.text));
        let place = unquoted.map_or_else(String::new, |line| format!(", at `{}`", line.text));
        format!(
            "{} of {} attempts ({}): {}{place}",
            numbers.len(),
            attempts.len(),
            listed.join(", "),
            first.headline
        )
    };
    groups.into_iter().map(line).collect()
}

impl Diagnosis {
    /// Everything but the headline and the excerpts.
    pub(crate) fn detail(&self) -> Vec<String> {
        [&self.output, &self.markers.concat(), &self.code.lines, &self.advice, &self.stderr]
            .into_iter()
            .flatten()
            .cloned()
            .collect()
    }

    /// All that follows the headline, for a report that has room.
    pub(crate) fn whole(&self) -> Vec<String> {
        self.detail().into_iter().chain(self.excerpts.clone()).chain(self.pointer()).collect()
    }

    /// The line of the log, as reports quote it.
    pub(crate) fn pointer(&self) -> Option<String> {
        self.line.as_ref().map(|line| format!("see {line}"))
    }

    fn bare(fault: &Fault, criteria: &Criteria, record: &Record) -> Self {
        let (cause, summary) = (words::cause(fault, criteria), words::summary(fault, criteria, record));
        let (line, code, marker, markers, output, stderr, excerpts) = Default::default();
        let (headline, advice) = (summary.clone(), words::advice(fault, record));
        Self { cause, headline, summary, line, code, marker, advice, markers, output, stderr, excerpts }
    }

    fn of_outcome(outcome: &Outcome, fault: &Fault) -> Self {
        let mut diagnosis = Self::bare(fault, &outcome.criteria, &Record::default());
        if let Some(path) = &outcome.build_log {
            let log = NamedLog::of_build(path);
            let lead = if fault.is_of_a_build() { of_build(Some(&log)) } else { at(log.end()) };
            diagnosis.output = tail(path, OUTPUT_LINES);
            diagnosis.headline = headline(lead.words, &diagnosis.summary);
            diagnosis.line = lead.line;
        }
        diagnosis
    }

    /// `None` for a pass.
    pub(crate) fn of(criteria: &Criteria, attempt: &Attempt) -> Option<Self> {
        let (fault, record, shelf) = (attempt.fault.as_ref()?, &attempt.record, Shelf(named_logs(attempt)));
        let mut diagnosis = Self::bare(fault, criteria, record);
        let lead = diagnosis.follow(fault, attempt, &shelf);
        // What the monitor saw is often the true cause of a marker that is missing, and is then said first.
        let mut aside = diagnosis.summary.clone();
        for doubt in &attempt.doubts {
            let text = doubt_text(doubt, record);
            let is_the_cause = matches!((doubt, fault), (Doubt::Alarm(_), Fault::Crash(_)));
            if !is_the_cause {
                diagnosis.summary += &format!("; {text}");
                aside.extend((lead.words.as_ref() != Some(&text)).then(|| format!("; {text}")));
            }
        }
        diagnosis.marker = failed_findings(attempt).next().map(|finding| finding.location.clone());
        diagnosis.markers = markers::describe(attempt);
        diagnosis.stderr = record.boot().map(|boot| stderr(boot, &diagnosis.output)).unwrap_or_default();

        let boot = record
            .boot_index()
            .or(lead.boot)
            .or_else(|| diagnosis.suspect(record, &shelf, lead.line.as_ref()));
        let guests = boot.and_then(|boot| shelf.guests(&record.boots[boot]));
        if let Some(boot) = boot {
            let printed = lead.line.as_ref().filter(|_| lead.is_an_alarm);
            diagnosis.code = CodeTrail::of(&record.boots[boot], &shelf, printed);
        }
        diagnosis.headline = match (lead.words, &diagnosis.code.clause) {
            (Some(words), Some(clause)) => headline(Some(format!("{words}; {clause}")), &aside),
            (None, Some(clause)) => format!("{aside}; {clause}"),
            (words, None) => headline(words, &aside),
        };
        let end = || guests.or(shelf.get(record.output.as_deref()).filter(|_| !record.is_of_one_boot))?.end();
        diagnosis.line = lead.line.or_else(|| end().filter(|_| *fault != Fault::Gate));
        diagnosis.excerpts = excerpts(attempt, &shelf, boot.zip(guests));
        Some(diagnosis)
    }

    /// Takes from the logs what shows this kind of fault.
    fn follow(&mut self, fault: &Fault, attempt: &Attempt, shelf: &Shelf<'_>) -> Lead {
        let record = &attempt.record;
        let output = shelf.get(record.output.as_deref());
        let (shown, lead) = match *fault {
            Fault::Build | Fault::IgnoredBuild { .. } => (output, of_build(output)),
            Fault::Recipe => {
                let output_ended = output.filter(|_| record.recipe_status.is_some());
                let worded = markers::lead(attempt, shelf).filter(|lead| lead.words.is_some());
                let read = if record.tool_verdict.is_some() { under_a_tool } else { of_script };
                (output, worded.or_else(|| read(output_ended?)).unwrap_or_default())
            }
            Fault::NeverStarted { boot } | Fault::NoBoot { refused: Some(boot) } => {
                let Boot { stderr, stdout, .. } = &record.boots[boot];
                let [stderr, stdout] = [stderr, stdout].map(|log| shelf.get(log.as_deref()));
                // An error comes last, after any warnings. A list of what QEMU would have accepted comes on stdout.
                let error =
                    stderr.and_then(|log| log.last(|_, line| line.contains_str(": ")).or_else(|| log.end()));
                self.summary.extend(error.iter().map(|line| format!(": {}", line.text)));
                (if error.is_some() { stderr } else { stdout }, at(error))
            }
            Fault::NoBoot { refused: None } | Fault::Mishap(Mishap::KeeperKilled) => {
                (output, at(output.and_then(NamedLog::end)))
            }
            Fault::Killed { boot, .. } => (shelf.get(record.boots[boot].stderr.as_deref()), Lead::default()),
            Fault::Markers => {
                self.summary = markers::summary(attempt);
                (None, markers::lead(attempt, shelf).unwrap_or_default())
            }
            Fault::Stall if record.ending() != Ending::TimedOut || !attempt.doubts.is_empty() => {
                (None, markers::lead(attempt, shelf).unwrap_or_default())
            }
            _ => (None, Lead::default()),
        };
        self.output = shown.map(|log| tail(log.path, OUTPUT_LINES)).unwrap_or_default();
        lead
    }

    /// Says which of a script's boots is shown, and why, or that none can be.
    fn suspect(&mut self, record: &Record, shelf: &Shelf<'_>, said: Option<&QuotedLine>) -> Option<usize> {
        let started = record.boots.iter().filter(|boot| boot.started).count();
        let Some(SuspectBoot { boot, reason }) = suspect::find(record, shelf, said) else {
            let is_a_boots = started > 1 && self.cause == Cause::Command;
            self.advice
                .extend(is_a_boots.then(|| format!("nothing shows which of its {started} boots failed")));
            return None;
        };
        self.advice.extend(reason);
        Some(boot)
    }
}

fn headline(words: Option<String>, summary: &str) -> String {
    words.map_or_else(|| summary.to_owned(), |words| format!("{words} ({summary})"))
}

fn at(line: Option<QuotedLine>) -> Lead {
    Lead { line, ..Lead::default() }
}

fn of_build(output: Option<&NamedLog<'_>>) -> Lead {
    let line = output.and_then(|log| log.complaint().or_else(|| log.end()));
    let error = line.as_ref().map_or_else(String::new, |line| format!(": {}", line.text));
    Lead { words: Some(format!("the build failed{error}")), ..at(line) }
}

fn of_script(output: &NamedLog<'_>) -> Option<Lead> {
    let said = output.complaint().map(|line| ("the test said", line));
    // This may be only make's echo of the command.
    let (words, line) = said.or_else(|| Some(("the test failed after the line", output.end()?)))?;
    Some(Lead { words: Some(format!("{words} `{}`", line.text)), ..at(Some(line)) })
}

fn under_a_tool(output: &NamedLog<'_>) -> Option<Lead> {
    let complaint = output.complaint_besides(is_a_tools);
    let words = complaint.as_ref().map(|line| format!("the test said `{}`", line.text));
    // The tool's first word of it is its verdict.
    let verdict = || output.first(|_, line| line.contains_str("***") || line.contains_str("1/1 "));
    Some(Lead { words, ..at(complaint.or_else(verdict)) })
}

/// What QEMU said that is not `shown` already. The recipe may have sent it into the guest's log.
fn stderr(boot: &Boot, shown: &[String]) -> Vec<String> {
    let own = boot.stderr.as_deref().filter(|stderr| boot.logs.iter().all(|(_, log)| log != *stderr));
    let mut lines = own.map(|path| tail(path, STDERR_LINES)).unwrap_or_default();
    let is_our_signal = |line: &str| boot.ending != Ending::Exited && line.contains("terminating on signal");
    lines.retain(|line| !is_our_signal(line) && !shown.contains(line));
    under("QEMU's stderr:".into(), lines)
}

fn under(heading: String, lines: Vec<String>) -> Vec<String> {
    let lines = Vec::from_iter(lines.iter().filter(|line| !line.is_empty()).map(|line| format!("  {line}")));
    if lines.is_empty() { lines } else { [vec![heading], lines].concat() }
}

/// After a case that failed, the guest's last lines are another case's, unless the guest then died.
fn excerpts(attempt: &Attempt, shelf: &Shelf<'_>, guests: Option<(usize, &NamedLog<'_>)>) -> Vec<String> {
    let record = &attempt.record;
    let is_quoted = |finding: &Finding| {
        matches!(finding.demand, Demand::Command { status: Some(_), .. } | Demand::Output { .. })
    };
    if markers::failed_command(attempt).is_some_and(is_quoted) {
        return Vec::new();
    }
    let case = failed_cases(attempt).next().and_then(|case| {
        let first = case.first_line.max(case.last_line.saturating_sub(CASE_LINES - 1));
        let log = shelf.get(record.logs().path(case.log))?;
        let mut lines = log.lines(first, case.last_line);
        // Some guests explain a failure before its line, and others in comments after it.
        if first == case.last_line {
            lines.extend(
                log.lines(first + 1, first + CASE_LINES)
                    .into_iter()
                    .take_while(|line| line.starts_with(['#', ' '])),
            );
        }
        Some(under(format!("the lines of the case {}:", case.name), lines))
    });
    let has_died = markers::hung(attempt) || !attempt.doubts.is_empty();
    let last = guests.filter(|_| case.is_none() || has_died).map(|(boot, log)| {
        let heading = match record.boots.len() {
            1 => "the guest's last lines:".into(),
            _ => format!("the guest's last lines in boot {}:", boot + 1),
        };
        under(heading, tail(log.path, GUEST_LINES).iter().map(|line| plain(line.as_bytes())).collect())
    });
    case.into_iter().chain(last).flatten().collect()
}
