//! Which of a script's boots its failure is about.

use super::lines::{QuotedLine, plain};
use super::logs::Shelf;
use crate::run::judge::Alarm;
use crate::run::record::{Boot, Record};
use crate::support::iterators::only;

/// A boot, by its index, and what singles it out from the others.
pub(super) struct SuspectBoot {
    pub(super) boot: usize,
    pub(super) reason: Option<String>,
}

/// `None` where nothing tells the boots apart. `said` is the line with which the script complained.
pub(super) fn find(record: &Record, shelf: &Shelf<'_>, said: Option<&QuotedLine>) -> Option<SuspectBoot> {
    let started = Vec::from_iter(record.boots.iter().enumerate().filter(|(_, boot)| boot.started));
    if let [(boot, _)] = started[..] {
        return Some(SuspectBoot { boot, reason: None });
    }
    let alone = |sign: &dyn Fn(&Boot) -> Option<String>| {
        let marked = started.iter().filter_map(|&(index, boot)| Some((index, sign(boot)?)));
        let (boot, what) = only(marked)?;
        Some(SuspectBoot { boot, reason: Some(format!("only boot {} {what}", boot + 1)) })
    };
    let printed_it = |boot: &Boot| {
        let said = said?;
        shelf.guests(boot)?.first(|_, line| plain(line).trim_start() == said.text)?;
        Some("printed that line".into())
    };
    let is_named = |boot: &Boot| {
        let is_its_own = |word: &&str| {
            let has_it =
                |boot: &Boot| boot.argv.iter().flat_map(|argument| names(argument)).any(|name| name == *word);
            has_it(boot) && started.iter().filter(|(_, other)| has_it(other)).count() == 1
        };
        names(&said?.text).find(is_its_own).map(|name| format!("has `{name}` in its command"))
    };
    let announced =
        |boot: &Boot| Some(format!("printed `{}`", shelf.guests(boot)?.announced_failure()?.text));
    let restarted = |boot: &Boot| Alarm::of(boot).map(|_| "reset or panicked".into());
    // Of two boots that differ, neither is the odd one.
    let has_odd_status = |boot: &Boot| {
        let is_alone = started.iter().filter(|(_, other)| other.status == boot.status).count() == 1;
        boot.status.filter(|_| is_alone).map(|status| format!("ended with status {status}"))
    };
    let was_ended = |boot: &Boot| {
        let is_signalled = boot.machine.iter().any(|event| event == "shutdown host-signal");
        (is_signalled || boot.killed_by.is_some()).then(|| "was ended by a signal".into())
    };
    let cut_off = || {
        let &(boot, _) = started.last().filter(|_| record.timed_out)?;
        Some(SuspectBoot {
            boot,
            reason: Some(format!("boot {} was the last to start before the timeout", boot + 1)),
        })
    };
    cut_off()
        .or_else(|| alone(&printed_it))
        .or_else(|| alone(&is_named))
        .or_else(|| alone(&announced))
        .or_else(|| alone(&restarted))
        .or_else(|| alone(&has_odd_status))
        .or_else(|| alone(&was_ended))
}

/// The words that may name a file or a test. A number in a message is more often a count.
fn names(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|character: char| !character.is_alphanumeric() && !"._-".contains(character));
    words.filter(|word| word.len() > 2 && word.contains(char::is_alphabetic))
}
