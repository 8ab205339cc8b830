//! GitHub's workflow commands, which pin a failure to the line that it comes from.

use std::collections::BTreeMap;
use std::path::Path;

use super::finished::FinishedRun;
use crate::outcome::explain::{Diagnosis, Explained, remarks};
use crate::run::judge::Verdict;
use crate::support::folders::resolved;
use crate::support::text::{clipped, printable};

const LONGEST_MESSAGE: usize = 4000;

/// GitHub names files from `workspace`, the root of the checkout.
pub(super) fn render(run: &FinishedRun, workspace: Option<&Path>) -> Vec<String> {
    let command = |level: &str, place: Option<(&str, usize)>, title: &str, message: &[String]| {
        let place = place.map_or(String::new(), |(file, line)| {
            let path = run.project_folder.join(file);
            let path = if file.starts_with("../") { resolved(&path) } else { path };
            let path = workspace.and_then(|root| path.strip_prefix(root).ok()).unwrap_or(Path::new(file));
            format!("file={},line={line},", property(&path.to_string_lossy()))
        });
        let message: Vec<String> = message.iter().map(|line| printable(line)).collect();
        let message = clipped(&message.join("\n"), LONGEST_MESSAGE).replace('%', "%25").replace('\n', "%0A");
        format!("::{level} {place}title={}::{message}", property(title))
    };
    let mut commands = Vec::new();
    for Explained { outcome, diagnosis, .. } in &run.results {
        let (target, place) = (&outcome.target, place(run, &outcome.target, diagnosis.as_ref()));
        if let Some(diagnosis) = diagnosis {
            let message =
                [diagnosis.headline.clone()].into_iter().chain(diagnosis.pointer()).chain(diagnosis.detail());
            commands.push(command("error", place, &format!("{target} failed"), &Vec::from_iter(message)));
        } else if outcome.verdict == Verdict::Flaky {
            commands.push(command("warning", place, &format!("{target} is flaky"), &remarks(outcome)));
        }
    }
    commands.extend(run.emptiness().map(|why| command("error", None, "nothing ran", &[why.into()])));
    let weaknesses = run.seal.plan.weaknesses.values().flatten();
    for weakness in
        BTreeMap::from_iter(weaknesses.map(|weakness| (weakness.to_string(), weakness))).into_values()
    {
        let place = weakness.location.as_ref().map(|location| (&*location.file, location.line));
        commands.push(command(
            "warning",
            place,
            "a check cannot fail",
            std::slice::from_ref(&weakness.detail),
        ));
    }
    commands
}

/// The guest's source line or the first failed marker, if that stands in a file of the project, or else where the verdict is written down.
fn place<'a>(
    run: &'a FinishedRun,
    target: &str,
    diagnosis: Option<&'a Diagnosis>,
) -> Option<(&'a str, usize)> {
    let marker =
        diagnosis.and_then(|diagnosis| diagnosis.marker.as_ref()).map(|marker| (&*marker.file, marker.line));
    let frame = diagnosis.and_then(|diagnosis| diagnosis.code.location.as_ref());
    let source = frame.and_then(|frame| Some((frame.file.as_deref()?, frame.line? as usize)));
    source
        .filter(|(file, _)| Path::new(file).is_relative())
        .into_iter()
        .chain(marker)
        .find(|(file, _)| run.project_folder.join(file).is_file())
        .or_else(|| run.seal.plan.locations.get(target).map(|(file, line)| (file.as_str(), *line)))
}

fn property(text: &str) -> String {
    printable(text).replace('%', "%25").replace(':', "%3A").replace(',', "%2C")
}
