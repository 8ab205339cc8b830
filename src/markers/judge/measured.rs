//! Says why a `measure` failed.

use super::finding::{Demand, Finding};
use crate::markers::measures::{MAX_READINGS, MeasureFault, MeasureRule};

pub(super) fn explain(rule: &MeasureRule, fault: &MeasureFault, finding: &mut Finding) {
    let why = match fault {
        MeasureFault::NoMatch => "no line matches".to_owned(),
        MeasureFault::Late => "no line matched before the prompt was back".to_owned(),
        MeasureFault::TooMany => format!("it is past the limit of {MAX_READINGS} matches"),
        MeasureFault::NotANumber(reading) => {
            finding.matches.push((reading.log, reading.line));
            format!("`{}` on {} log line {} is not a number", reading.text, reading.log, reading.line)
        }
        MeasureFault::OutOfBounds(reading, value) => {
            let bound = if value < rule.bounds.start() {
                format!("below the minimum of {}", rule.bounds.start())
            } else {
                format!("above the maximum of {}", rule.bounds.end())
            };
            finding.matches.push((reading.log, reading.line));
            finding.demand = Demand::Measure { name: rule.name.clone(), value: Some(*value) };
            format!("{} on {} log line {} is {bound}", reading.text, reading.log, reading.line)
        }
    };
    finding.explanation.push(why);
    finding.explanation.extend(rule.pattern.foreign_escape().map(|advice| format!("help: {advice}")));
}
