//! Makes up lines for a `measure`: one within its bounds, and one past each of them.

use super::examples::{self, Effort};
use super::remark::{ASK_FOR_WITNESS, Remark};
use super::trial::{TextSample, Trial};
use crate::markers::matching::grep::Matching;
use crate::markers::matching::groups::Grouper;
use crate::markers::measures::{MeasureRule, number};
use crate::markers::set::MarkerSet;
use crate::support::error::Result;

pub(super) fn trial(set: &MarkerSet, index: usize, rule: &MeasureRule, matching: &Matching) -> Result<Trial> {
    let grouper = Grouper::new(&rule.pattern, matching)?;
    let value = |line: &str| match Vec::from_iter(grouper.groups(line.as_bytes()))[..] {
        [ref group] => number(line.get(group.clone())?.trim()),
        _ => None,
    };
    let witnesses = set.witnesses.iter().map(|(_, line)| line.clone()).filter(|line| value(line).is_some());
    let mut trial = Trial { witnesses: witnesses.collect(), ..Trial::default() };
    let mut lines = [trial.witnesses.clone(), examples::of(&rule.pattern, Effort::Thorough)].concat();
    let (least, most) = (*rule.bounds.start(), *rule.bounds.end());
    if let Some((line, group)) =
        lines.iter().find_map(|line| Some((line.clone(), grouper.groups(line.as_bytes()).next()?)))
    {
        let (before, after) = (line.get(..group.start).unwrap_or(""), line.get(group.end..).unwrap_or(""));
        lines.extend(numbers_around(least, most).map(|number| format!("{before}{number}{after}")));
    }
    let find = |fits: &dyn Fn(f64) -> bool| lines.iter().find(|line| value(line).is_some_and(fits));
    let Some(accepted) = find(&|value| least <= value && value <= most) else {
        let finding = "cannot hold: no line was found whose first group is a number within the bounds";
        trial.defects.push(Remark::on(set, index, finding, Some(ASK_FOR_WITNESS)));
        return Ok(trial);
    };
    let sample = |change: &str, text: String, holds| TextSample { change: change.into(), text, holds };
    trial.samples = vec![
        sample("a number within bounds", format!("{accepted}\n"), true),
        sample("no number", String::new(), false),
    ];
    for (name, bound, past) in
        [("min", least, find(&|value| value < least)), ("max", most, find(&|value| value > most))]
    {
        match past {
            Some(line) => trial.samples.push(sample(
                &format!("a second number past `{name}`"),
                format!("{accepted}\n{line}\n"),
                false,
            )),
            None if bound.is_finite() => {
                let finding = format!("matched no number past its `{name}`, of those that were tried");
                trial.oddities.push(Remark::on(set, index, finding, Some(ASK_FOR_WITNESS)));
            }
            None => {}
        }
    }
    let escape = rule.pattern.foreign_escape().map(|advice| format!("may not mean what it says: {advice}"));
    trial.oddities.extend(escape.map(|finding| Remark::on(set, index, finding, None)));
    Ok(trial)
}

/// Each bound and its neighbours, in the spellings that guests use.
fn numbers_around(least: f64, most: f64) -> impl Iterator<Item = String> {
    let values = [least, most, least - 1.0, most + 1.0, least / 2.0, least.midpoint(most), 0.0, 1.0];
    values.into_iter().filter(|value| value.is_finite()).flat_map(|value| {
        let decimals = (0..=9).map(move |digits| format!("{value:.digits$}"));
        decimals.chain([format!("{:#x}", value as u64), format!("{:#X}", value as u64)])
    })
}
