//! The rules for a set's commands, and for the steps that their output must meet.

use std::collections::BTreeMap;

use super::fault::MarkerFault;
use crate::markers::matching::grep::Matching;
use crate::markers::set::MarkerSet;
use crate::markers::shell::{Exchange, ShellCommand};
use crate::support::error::Result;

/// How all the commands of one boot went.
#[derive(Debug, Default)]
pub(crate) struct Dialogue {
    /// By command. One that was never echoed has none.
    pub(crate) exchanges: Vec<Exchange>,
    /// By assertion.
    faults: BTreeMap<usize, MarkerFault>,
}

impl Dialogue {
    pub(crate) fn of(set: &MarkerSet, exchanges: Vec<Exchange>, matching: &Matching) -> Result<Self> {
        let mut faults = BTreeMap::new();
        for command in 0..set.commands.len() {
            match exchanges.get(command) {
                Some(exchange) => faults.extend(faults_of(set, command, exchange, matching)?),
                None => {
                    let index = set.index_of_command(command);
                    faults.insert(index, MarkerFault::NotTyped);
                    faults.extend(
                        set.output_steps(command).map(|(step, _)| (step, MarkerFault::Unreached(index))),
                    );
                }
            }
        }
        Ok(Self { exchanges, faults })
    }

    pub(crate) fn fault(&self, index: usize) -> Option<MarkerFault> {
        self.faults.get(&index).copied()
    }
}

/// The failed assertions of one command, by their index.
pub(crate) fn faults_of(
    set: &MarkerSet,
    command: usize,
    exchange: &Exchange,
    matching: &Matching,
) -> Result<Vec<(usize, MarkerFault)>> {
    let own = ending_fault(&set.commands[command], exchange);
    let mut faults = Vec::from_iter(own.map(|fault| (set.index_of_command(command), fault)));
    let output = exchange.text();
    let (mut from, mut failed) = (0, None);
    for (index, pattern) in set.output_steps(command) {
        if let Some(failed) = failed {
            faults.push((index, MarkerFault::Unreached(failed)));
            continue;
        }
        let lines = pattern.matcher(matching).lines(&output, matching)?;
        match lines.into_iter().map(|line| line as usize).find(|line| *line >= from) {
            Some(line) => from = line + 1,
            None => faults.push((*failed.insert(index), MarkerFault::NotInOutput(from))),
        }
    }
    Ok(faults)
}

fn ending_fault(command: &ShellCommand, exchange: &Exchange) -> Option<MarkerFault> {
    match (&command.statuses, exchange.status) {
        _ if exchange.is_cut => Some(MarkerFault::OutputPastLimit),
        (Some(accepted), Some(status)) => {
            (!accepted.contains(&status)).then_some(MarkerFault::CommandStatus(status))
        }
        _ if exchange.end.is_none() => Some(MarkerFault::Unfinished),
        (Some(_), None) => Some(MarkerFault::NoStatus),
        (None, _) => None,
    }
}
