//! The program counter and the backtrace that a guest has printed as it crashed.

use super::resolver::SymbolResolver;
use crate::outcome::explain::lines::NamedLog;
use crate::symbols::Frame;
use crate::symbols::printed::{self, AddressForm, PrintedAddress};

/// A crash that no marker has pointed out is looked for in this many of a log's last lines.
const LAST_LINES: u64 = 80;
/// Its report may begin this many lines before the one that is known, and go on for this many.
const LINES_BEFORE: u64 = 30;
const LINES_AFTER: u64 = 100;
/// A backtrace has ended after this many lines without an address.
const LONGEST_GAP: usize = 3;

#[derive(Default)]
pub(super) struct PrintedCrash {
    /// The program counter as it was printed, and its frames.
    pub(super) counter: Option<(String, Vec<Frame>)>,
    /// The innermost first.
    pub(super) backtrace: Vec<Frame>,
    /// It has printed a program counter, whether or not that could be resolved.
    pub(super) has_a_counter: bool,
}

impl PrintedCrash {
    /// `known` is the number of a line that is known to tell of it.
    pub(super) fn find(resolver: &SymbolResolver<'_>, log: &NamedLog<'_>, known: Option<u64>) -> Self {
        let first = known
            .map_or_else(|| log.length().saturating_sub(LAST_LINES), |line| line.saturating_sub(LINES_BEFORE))
            .max(1);
        let lines = log.lines(first, known.map_or(u64::MAX, |line| line + LINES_AFTER));
        let last_sign = || lines.iter().rposition(|line| printed::is_sign_of_a_crash(line));
        let Some(anchor) = known.map(|line| (line - first) as usize).or_else(last_sign) else {
            return Self::default();
        };
        let printed = lines
            .iter()
            .enumerate()
            .flat_map(|(index, line)| printed::addresses(line).into_iter().map(move |found| (index, found)));
        let (counters, others): (Vec<_>, Vec<_>) = printed.partition(|(_, found)| found.is_counter);

        // An earlier counter may be that of a fault which the guest has handled, so only those of one report are tried.
        let nearest = counters.iter().map(|(index, _)| *index).min_by_key(|index| index.abs_diff(anchor));
        let mut of_the_report = Vec::from_iter(counters.iter().filter(|(index, found)| {
            Some(*index) == nearest || matches!(found.target, AddressForm::Named { .. })
        }));
        of_the_report.sort_by_key(|(index, _)| index.abs_diff(anchor));
        let counter = of_the_report
            .into_iter()
            .find_map(|(_, found)| Some((found.text.clone(), frames(resolver, found)?)));

        let resolved = others.iter().filter_map(|(index, found)| Some((*index, frames(resolver, found)?)));
        let resolved = Vec::from_iter(resolved);
        let is_doubtful = |line: &String| line.contains("? ") || line.contains('<');
        let chains = resolved.chunk_by(|(one, _), (next, _)| {
            lines[*one..*next].iter().filter(|line| !is_doubtful(line)).count() <= LONGEST_GAP
        });
        let chain = chains.min_by_key(|chain| chain.iter().map(|(index, _)| index.abs_diff(anchor)).min());
        let backtrace = chain.into_iter().flatten().flat_map(|(_, frames)| frames.clone()).collect();
        Self { counter, backtrace, has_a_counter: !counters.is_empty() }
    }
}

/// A number that is no counter is believed only if a call leads to it. It then stands for that call.
fn frames(resolver: &SymbolResolver<'_>, found: &PrintedAddress) -> Option<Vec<Frame>> {
    let frames = match &found.target {
        AddressForm::Number(address) => {
            let back = u64::from(!found.is_counter);
            let info = resolver.holding(address.checked_sub(back)?)?;
            (found.is_counter || info.elf.follows_a_call(*address)).then_some(())?;
            resolver.frames(info, info.elf.without_mode(*address).checked_sub(back)?)
        }
        AddressForm::Named { function, offset, size, module } => {
            let back = u64::from(!found.is_counter && *offset > 0);
            let known = resolver.naming(function, *size, module.as_deref()).filter(|_| offset <= size);
            let by_name = || vec![Frame { function: Some(function.clone()), ..Frame::default() }];
            known.map_or_else(by_name, |(info, start)| {
                resolver.frames(info, start.wrapping_add(offset - back))
            })
        }
    };
    (!frames.is_empty()).then_some(frames)
}
