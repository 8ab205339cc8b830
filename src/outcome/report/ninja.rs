//! One outcome, as an edge prints it under plain Ninja.

use crate::outcome::explain::{Explained, named_logs};
use crate::run::judge::{Outcome, Verdict};
use crate::run::test::Kind;
use crate::support::error::Exit;
use crate::support::output::say;
use crate::support::text::printable;

pub(crate) fn announce(outcome: Outcome) -> Exit {
    let Explained { outcome, diagnosis, .. } = Explained::of(outcome);
    let mut lines = if outcome.criteria.kind == Kind::Benchmark { outcome.notes.clone() } else { Vec::new() };
    let (exit, word) = match outcome.verdict {
        Verdict::Passed | Verdict::Flaky | Verdict::ExpectedFailure => (Exit::Passed, "passed"),
        Verdict::Skipped => {
            lines.push(format!("{} was skipped", outcome.target));
            (Exit::Passed, "skipped")
        }
        Verdict::Failed => (Exit::Failed, "failed"),
        Verdict::Stalled => (Exit::Stalled, "stalled"),
    };
    if let Some(diagnosis) = diagnosis {
        lines.push(format!("{} {word}: {}", outcome.target, diagnosis.headline));
        lines.extend(diagnosis.whole().iter().map(|line| format!("  {line}")));
        let logs = outcome.deciding().map(named_logs).unwrap_or_default();
        let logs = logs.iter().map(|log| log.path).chain(outcome.build_log.as_deref());
        lines.extend(logs.map(|log| format!("log: {}", log.display())));
    }
    lines.iter().for_each(|line| say!("{}", printable(line)));
    exit
}
