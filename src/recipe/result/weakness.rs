//! Finds the checks whose results never reach the recipe's status.

use std::collections::BTreeSet;

use crate::recipe::model::atoms::Meaning;
use crate::recipe::model::diagram::{Atom, Diagram, Set};
use crate::recipe::record::finished::FinishedRecipe;
use crate::recipe::record::observations::{Act, Observation};
use crate::recipe::record::transcript::Recorded;
use crate::recipe::{Span, Weakness};

/// Lists the weak checks. `passing` holds the outcomes in which the recipe boots and passes.
pub(super) fn find_weaknesses(
    run: &mut FinishedRecipe<'_>,
    passing: Set,
    launch: &Span,
    is_piped: bool,
) -> Vec<Weakness> {
    let FinishedRecipe { lines, diagram, atoms, symbols, recorded, .. } = run;
    let Recorded { launches, observations, data_flow, .. } = recorded;
    let cannot_fail = passing == launches.reached();
    let carried = data_flow.carried_to(passing, atoms, symbols, diagram);
    let mut accounted = &diagram.atoms(passing) | &carried;
    let mut found: Vec<(&str, &Span)> = Vec::new();
    let status = atoms.intern(Meaning::Status, true, launch.line);
    if is_piped && accounted.insert(status) {
        found.push(("QEMU's status is lost in a pipe", launch));
    }

    for Observation { span, guard, .. } in
        observations.iter().filter(|observation| observation.act == Act::Complaint)
    {
        // A message that every passing run prints is a summary, such as "0 failed".
        if diagram.overlap(passing, *guard)
            && diagram.minus(passing, *guard) != Set::NONE
            && !denies_failure(lines[span.line].text.get(span.bytes.clone()).unwrap_or_default())
            && !is_carried(diagram, *guard, passing, &carried)
        {
            found.push(("the recipe prints a failure and exits 0", span));
            accounted.extend(diagram.atoms(*guard));
        }
    }
    for Observation { act, span, guard } in observations.iter() {
        match *act {
            Act::Check { atom, is_silent }
                if (is_silent || cannot_fail)
                    && diagram.overlap(passing, *guard)
                    && accounted.insert(atom) =>
            {
                found.push((dropped(atoms.meaning(atom)), span));
            }
            Act::Build(atom) => {
                let failing = diagram.within(atom, 1..=u64::MAX);
                let failing = diagram.and(failing, *guard);
                if diagram.overlap(failing, launches.reached()) {
                    found.push(("a failure of this build is ignored, so an old image may boot", span));
                }
            }
            _ => {}
        }
    }
    found.sort_by_key(|(_, span)| (span.line, span.bytes.start));
    found.dedup();
    found.into_iter().map(|(detail, span)| Weakness { detail: detail.into(), span: span.clone() }).collect()
}

/// Whether the checks behind `guard` may still fail the recipe later, for example through a file of results.
fn is_carried(diagram: &Diagram, guard: Set, passing: Set, carried: &BTreeSet<Atom>) -> bool {
    let unenforced = &diagram.atoms(guard) - &diagram.atoms(passing);
    !unenforced.is_disjoint(carried)
}

/// Whether a message that names failure says that there was none.
fn denies_failure(message: &str) -> bool {
    let message = message.to_lowercase();
    ["no fail", "no error", " 0 fail", "without fail", "expected fail", "as expected"]
        .iter()
        .any(|phrase| message.contains(phrase))
}

fn dropped(meaning: &Meaning) -> &'static str {
    match meaning {
        Meaning::Count { .. } => "the result of this grep never reaches the recipe's status",
        Meaning::Harness { .. } => "the harness's verdict never reaches the recipe's status",
        _ => "the result of this test never reaches the recipe's status",
    }
}
