//! Makes up what a shell prints for a set's commands: a session that holds, and ones that break one assertion each.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::examples::{self, Effort};
use super::remark::{ASK_FOR_WITNESS, Remark};
use crate::markers::judge::dialogue::Dialogue;
use crate::markers::logs::{CUT_LINE, Log};
use crate::markers::matching::grep::Matching;
use crate::markers::matching::pattern::Pattern;
use crate::markers::set::{MarkerSet, Sense};
use crate::markers::shell::{STATUS_QUERY, ShellTranscript, status_answer};
use crate::support::error::Result;

/// What the gate makes of a set's commands.
#[derive(Default)]
pub(super) struct ShellTrial {
    pub(super) accepted: Rc<Dialogue>,
    /// By the assertion that each must fail, with what is special about it.
    pub(super) broken: BTreeMap<usize, Vec<(String, Rc<Dialogue>)>>,
    pub(super) defects: Vec<Remark>,
    pub(super) oddities: Vec<Remark>,
    /// The set's witnesses that a step matches.
    pub(super) witnesses: Vec<String>,
}

/// How a shell answers one command.
#[derive(Clone)]
struct Reply {
    output: Vec<String>,
    status: Option<u8>,
    comes_back: bool,
}

pub(super) fn trial(set: &MarkerSet, matching: &Matching) -> Result<ShellTrial> {
    let (mut trial, mut replies) = (ShellTrial::default(), Vec::new());
    for (number, command) in set.commands.iter().enumerate() {
        if let Some(forbid) = forbidding(set, &format!("{}{}", command.prompt, command.text), matching)? {
            let finding = format!(
                "cannot hold, so nothing can satisfy the set: its echo breaks {}",
                set.location(forbid)
            );
            let remedy = "have the guest put the text together, as in `echo BU''G`";
            trial.defects.push(Remark::on(set, set.index_of_command(number), finding, Some(remedy)));
        }
        let output = set
            .output_steps(number)
            .map(|(index, pattern)| example(set, index, pattern, &mut trial, matching));
        let output = output.collect::<Result<_>>()?;
        replies.push(Reply {
            output,
            status: command.statuses.as_ref().map(|accepted| accepted[0]),
            comes_back: true,
        });
    }
    let played = |replies: &[Reply]| {
        let mut transcript = ShellTranscript::new(set.commands.clone());
        transcript.push(session(set, replies).as_bytes());
        Dialogue::of(set, transcript.finish(), matching).map(Rc::new)
    };
    trial.accepted = played(&replies)?;
    for number in (0..replies.len()).filter(|_| trial.defects.is_empty()) {
        for (index, change, broken) in breakages(set, number, &replies, matching)? {
            trial.broken.entry(index).or_default().push((change, played(&broken)?));
        }
    }
    Ok(trial)
}

/// The `forbid` that this line of the kernel log would break.
fn forbidding(set: &MarkerSet, line: &str, matching: &Matching) -> Result<Option<usize>> {
    for (index, marker) in set.markers() {
        if marker.sense == Sense::Forbid
            && marker.target.logs.contains(&Log::Kernel)
            && matches(&marker.pattern, line, matching)?
        {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

fn matches(pattern: &Pattern, line: &str, matching: &Matching) -> Result<bool> {
    Ok(!pattern.matcher(matching).lines(format!("{line}\n").as_bytes(), matching)?.is_empty())
}

/// A line that meets the step, and that nothing forbids.
fn example(
    set: &MarkerSet,
    index: usize,
    pattern: &Pattern,
    trial: &mut ShellTrial,
    matching: &Matching,
) -> Result<String> {
    let escape = pattern.foreign_escape().map(|advice| format!("may not mean what it says: {advice}"));
    trial.oddities.extend(escape.map(|finding| Remark::on(set, index, finding, None)));
    let mut candidates = Vec::new();
    for (_, witness) in &set.witnesses {
        candidates.extend(matches(pattern, witness, matching)?.then(|| witness.clone()));
    }
    trial.witnesses.extend(candidates.clone());
    let mut cause = "no line was found that it matches".to_owned();
    for line in candidates.into_iter().chain(examples::of(pattern, Effort::Quick)) {
        if matches(pattern, &line, matching)? {
            let Some(forbid) = forbidding(set, &line, matching)? else { return Ok(line) };
            cause = format!("every line that was tried for it breaks {}", set.location(forbid));
        }
    }
    let finding = format!("cannot hold, so nothing can satisfy the set: {cause}");
    trial.defects.push(Remark::on(set, index, finding, Some(ASK_FOR_WITNESS)));
    Ok(String::new())
}

/// Sessions that end soon after this command, each with the assertion that it must fail and what was changed.
fn breakages(
    set: &MarkerSet,
    number: usize,
    replies: &[Reply],
    matching: &Matching,
) -> Result<Vec<(usize, String, Vec<Reply>)>> {
    let (index, reply) = (set.index_of_command(number), &replies[number]);
    let ending = |last: Reply| [&replies[..number], &[last]].concat();
    let mut broken = vec![
        (index, "no echo of it".to_owned(), replies[..number].to_vec()),
        (
            index,
            "no prompt after it".to_owned(),
            ending(Reply { output: Vec::new(), status: None, comes_back: false }),
        ),
    ];
    if let Some(accepted) = &set.commands[number].statuses {
        broken.push((index, "no status".into(), ending(Reply { status: None, ..reply.clone() })));
        let wrong = (0..=u8::MAX).find(|status| !accepted.contains(status));
        broken.extend(wrong.map(|wrong| {
            (index, format!("status {wrong}"), ending(Reply { status: Some(wrong), ..reply.clone() }))
        }));
    }
    for (position, (step, pattern)) in set.output_steps(number).enumerate() {
        let (earlier, line) = (&reply.output[..position], &reply.output[position]);
        let without = ending(Reply { output: earlier.to_vec(), ..reply.clone() });
        let mut moved = |change: &str, to: usize| {
            let mut session = [&without, &replies[number + 1..(number + 2).min(replies.len())]].concat();
            if let Some(reply) = session.get_mut(to) {
                reply.output.insert(0, line.clone());
                broken.push((step, change.to_owned(), session));
            }
        };
        moved("its line in the output of the next command", number + 1);
        moved("its line in the output of the command before", number.wrapping_sub(1));
        // A line that the step above matches too would only take that step's place.
        let mut is_distinct = position > 0;
        for (other, line) in set.output_steps(number).map(|(_, other)| other).zip(earlier) {
            is_distinct &=
                !matches(pattern, line, matching)? && !matches(other, &reply.output[position], matching)?;
        }
        if is_distinct {
            moved("its line out of order", number);
        }
        broken.push((step, "no matching line".into(), without));
    }
    Ok(broken)
}

/// The kernel log of a shell that gives these replies to the first commands.
fn session(set: &MarkerSet, replies: &[Reply]) -> String {
    let (mut text, mut boot) = (String::new(), 0);
    let mut showing = "";
    for (command, reply) in set.commands.iter().zip(replies) {
        let prompt = &command.prompt;
        if command.boot > boot || showing != prompt {
            text += &format!("\n{}{prompt}", format!("{CUT_LINE}\n").repeat(command.boot - boot));
        }
        (boot, showing) = (command.boot, prompt);
        text.extend([&command.text].into_iter().chain(&reply.output).map(|line| format!("{line}\r\n")));
        text.extend(
            reply.status.map(|status| format!("{prompt}{STATUS_QUERY}\r\n{}\r\n", status_answer(status))),
        );
        if reply.comes_back {
            text += prompt;
            text.extend(command.next_typing.iter().map(|typed| format!("{typed}\r\n{prompt}")));
        }
    }
    text
}
