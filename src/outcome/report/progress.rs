//! A line for each verdict as it comes, and on a terminal a bar beneath them.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::style::{Console, DIM, label, line};
use crate::markers::CaseVerdict;
use crate::outcome::explain::{Explained, notes, remarks, time_spent};
use crate::run::events::{Event, Planned};
use crate::run::judge::Outcome;
use crate::run::test::Kind;
use crate::support::text::{counted, printable};

const BAR: &str = "{spinner} {elapsed:>3} [{bar:24}] {pos}/{len} {prefix}{wide_msg}";
const TICK: Duration = Duration::from_millis(200);

pub(super) struct Progress {
    stream: Console,
    /// Hidden unless stderr is a terminal, and cleared when it is dropped.
    bar: ProgressBar,
    running: BTreeSet<String>,
    failed: usize,
    causes: HashSet<String>,
}

impl Progress {
    pub(super) fn new(stream: Console) -> Self {
        let style = ProgressStyle::with_template(BAR).expect("the template is valid").progress_chars("=> ");
        let bar = ProgressBar::new(0).with_style(style).with_finish(ProgressFinish::AndClear);
        Self { stream, bar, running: BTreeSet::new(), failed: 0, causes: HashSet::new() }
    }

    pub(super) fn show(&mut self, event: &Event) {
        match event {
            Event::Planned(plan) => self.begin(plan),
            Event::Launching { target, .. } => _ = self.running.insert(target.clone()),
            Event::Exited { target, .. } => _ = self.running.remove(target),
            Event::Judged(outcome) if !outcome.is_unfinished() => _ = self.running.remove(&outcome.target),
            _ => return,
        }
        if !self.bar.is_hidden() {
            let running: Vec<String> = self.running.iter().map(|target| printable(target)).collect();
            self.bar.set_message(running.join(", "));
        }
    }

    pub(super) fn guest_line(&self, target: Option<&str>, text: &str) {
        let name = target.map_or_else(String::new, |target| format!("{DIM}{} |{DIM:#} ", printable(target)));
        let text = printable(&anstream::adapter::strip_str(text).to_string().replace('\r', ""));
        self.bar.suspend(|| self.stream.print(&format!("{name}{text}")));
    }

    fn begin(&self, plan: &Planned) {
        let count = plan.targets.len();
        let shard = plan.shard.map(|shard| format!(" as shard {shard}")).unwrap_or_default();
        let are_timed = plan.targets.values().all(|kind| *kind == Kind::Benchmark);
        let pace = match plan.processors {
            _ if are_timed => ", 1 at a time".into(),
            Some(processors) => format!(" on {}", crate::support::text::counted(processors, "processor")),
            None => format!(", {} at a time", plan.jobs),
        };
        let plural = if count == 1 { "" } else { "s" };
        self.stream.print(&format!("running {count} target{plural}{shard}{pace}"));
        self.bar.set_length(count as u64);
        if !self.bar.is_hidden() {
            self.bar.enable_steady_tick(TICK);
        }
    }

    /// The targets that have started and not ended.
    pub(super) fn into_running(self) -> BTreeSet<String> {
        self.running
    }

    pub(super) fn verdict(&mut self, Explained { outcome, diagnosis, .. }: &Explained) {
        // The summary names these. A line for each would push the real failures off the screen.
        if outcome.is_unfinished() {
            return;
        }
        let (word, style) = label(outcome.verdict);
        let has_time =
            (!outcome.is_reused() || outcome.criteria.kind == Kind::Script) && !outcome.attempts.is_empty();
        let time =
            if has_time { format!("{:.2}s", time_spent(outcome).as_secs_f64()) } else { String::new() };
        let mut text =
            format!("{style}{word:<5}{style:#} {DIM}{time:>7}{DIM:#}  {}", printable(&outcome.target));
        let remarks = remarks(outcome);
        if !remarks.is_empty() {
            text += &format!(" {DIM}({}){DIM:#}", remarks.join(", "));
        }
        // A cause that many share, such as a failed build, is told with the first of them.
        let cause = diagnosis.as_ref().map(|diagnosis| diagnosis.headline.clone());
        let cause = cause.filter(|cause| self.causes.insert(cause.clone()));
        let notes = notes(outcome);
        let notes = notes.iter().flat_map(|note| note.lines()).map(str::to_owned);
        for remark in cause.into_iter().chain(notes).chain(contents(outcome)) {
            text += &format!("\n{:15}{}", "", line(&remark));
        }
        if outcome.verdict.is_failure() {
            self.failed += 1;
            self.bar.set_prefix(format!("({} failed) ", self.failed));
        }
        self.bar.inc(1);
        self.bar.suspend(|| self.stream.print(&text));
    }
}

/// What a test held: how many boots, if it is a script, and each case. Of very many cases only the failures are named.
fn contents(outcome: &Outcome) -> Vec<String> {
    const MOST_CASES: usize = 200;
    let Some(attempt) = outcome.deciding() else { return Vec::new() };
    let boots =
        attempt.record.boots.iter().filter(|boot| boot.started && !attempt.record.is_of_one_boot).count();
    let cases = attempt.judgement.as_ref().map_or(&[][..], |judgement| &judgement.cases);
    let named = cases.iter().filter(|case| cases.len() <= MOST_CASES || case.verdict == CaseVerdict::Failed);
    let lines = named.take(MOST_CASES).map(|case| format!("case {}: {}", case.verdict.word(), case.name));
    let count = |verdict: CaseVerdict| {
        format!("{} {}", cases.iter().filter(|case| case.verdict == verdict).count(), verdict.word())
    };
    let tally = [CaseVerdict::Passed, CaseVerdict::Failed, CaseVerdict::Skipped].map(count).join(", ");
    let tally = (!cases.is_empty()).then(|| format!("{}: {tally}", counted(cases.len(), "case")));
    (boots > 0).then(|| counted(boots, "boot")).into_iter().chain(lines).chain(tally).collect()
}
