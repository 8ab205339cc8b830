//! Writes the lines of a recorded set.

use std::collections::HashSet;

use super::printed::{FAILURE, RecordedBoot, common_phrases, spread, uneven_end};
use super::signs::{crash_sets, failure_signs, panic_signs};
use crate::support::text::printable;

const MOST_MARKERS: usize = 6;
const NO_RESET: &str = "# A triple fault resets the machine.\nforbid machine regex 'reset|panic'";
/// Seconds, however quick the boots were, so that a busy host does not fail the set.
const SHORTEST_TIMEOUT: f64 = 20.0;

/// The built-in sets that fit a guest, as far as its project and its launch show them.
#[derive(Default)]
pub(crate) struct FittingSets {
    pub(crate) crashes: Vec<&'static str>,
    pub(crate) reports: Vec<&'static str>,
}

/// The prompt at which every boot ended.
pub(crate) fn common_prompt(samples: &[RecordedBoot]) -> Option<String> {
    samples
        .first()?
        .prompt()
        .filter(|prompt| samples.iter().all(|sample| sample.prompt().as_ref() == Some(prompt)))
}

/// The text of the set without its timeout, or why no set should be made from these boots.
pub(crate) fn marker_text(
    target: &str,
    samples: &[RecordedBoot],
    fitting: &FittingSets,
) -> Result<String, String> {
    let (crash_sets, prompt) = (crash_sets(samples, &fitting.crashes), common_prompt(samples));
    let signs = panic_signs(samples, crash_sets.contains(&"linux"))?;
    let [serial, consoles, screen] =
        [RecordedBoot::on_serial, RecordedBoot::on_other_consoles, RecordedBoot::on_screen]
            .map(|place| Vec::from_iter(samples.iter().map(place)));
    let [mut on_serial, mut on_consoles, mut on_screen] =
        [&serial, &consoles, &screen].map(|boots| common_phrases(boots));
    // The others often carry a trace, which changes with the kernel.
    on_consoles.retain(|_| on_serial.is_empty());
    // A kernel may start on its serial port and go on on its screen.
    on_screen.retain(|phrase| serial.iter().chain(&consoles).all(|boot| !boot.whole.contains(phrase)));
    if on_serial.is_empty() && on_consoles.is_empty() && on_screen.is_empty() && prompt.is_none() {
        return Err(
            "the guest shows nothing that is the same each time, on a console or on a text screen".into()
        );
    }
    let judged = [(&on_serial, &serial), (&on_consoles, &consoles)]
        .into_iter()
        .find(|(phrases, _)| !phrases.is_empty());
    let judged = judged.map_or(&screen, |(_, boots)| boots);
    // What such boots have in common would pass the one that failed.
    if let Some(end) = uneven_end(judged) {
        return Err(format!(
            "the guest does not get equally far each time: only some boots end with `{end}`"
        ));
    }
    if samples.iter().any(|sample| sample.status != samples[0].status) {
        return Err("the guest does not end in the same way each time".into());
    }

    let most_rows = if on_serial.is_empty() && on_consoles.is_empty() { MOST_MARKERS } else { 2 };
    on_serial.retain(|phrase| prompt.as_ref().is_none_or(|prompt| !prompt.contains(phrase)));
    let logs = [
        ("kernel-plain", spread(on_serial, MOST_MARKERS)),
        ("any", spread(on_consoles, MOST_MARKERS)),
        ("screen", spread(on_screen, most_rows)),
    ];
    let mut lines = vec![
        format!("# Recorded from {} boots of `{target}`. Edit it freely.\n", samples.len()),
        // Lines of several processors or tasks change places, so no order is asked for.
        "# The guest printed these each time.".into(),
    ];
    for (log, phrases) in &logs {
        lines.extend(phrases.iter().map(|phrase| format!("require {log} text '{phrase}'")));
    }
    let mut printed = serial.iter().chain(&consoles).chain(&screen).flat_map(|boot| &boot.guests);
    if let Some(line) = printed.find(|line| line.contains(FAILURE)) {
        lines.push(format!("# Make sure that this was a good boot. It printed: {}", printable(line.trim())));
    }
    lines.extend(prompt.iter().flat_map(|prompt| prompt_lines(prompt, crash_sets.contains(&"linux"))));
    lines.extend(forbidding_lines(samples, &signs, &crash_sets, &fitting.reports));
    lines.extend(samples.iter().all(|sample| sample.is_monitored).then(|| NO_RESET.into()));
    lines.push(match samples[0].status {
        Some(status) => format!("\n# The guest ends QEMU by itself.\nexit-status {status}"),
        None => "\n# The guest does not end, so it is stopped a second after the last of those lines.\nstop-after 1".into(),
    });
    Ok(lines.join("\n") + "\n")
}

/// The text of a set for a script, given the boots of each of its runs. `resets` says that a good boot does so.
pub(crate) fn addition_text(
    target: &str,
    runs: Vec<Vec<RecordedBoot>>,
    resets: bool,
) -> Result<String, String> {
    let mut lines = vec![format!(
        "# Recorded from {} runs of `{}`. It adds to the test's own verdict. Edit it freely.",
        runs.len(),
        printable(target)
    )];
    let boots = runs.iter().map(Vec::len).min().unwrap_or(0);
    let mut seen = HashSet::new();
    for boot in 0..boots {
        let [serial, consoles, screen] =
            [RecordedBoot::on_serial, RecordedBoot::on_other_consoles, RecordedBoot::on_screen]
                .map(|place| Vec::from_iter(runs.iter().map(|run| place(&run[boot]))));
        let places = [("kernel-plain", &serial), ("any", &consoles), ("screen", &screen)];
        let mut places = places.into_iter().map(|(log, texts)| (log, common_phrases(texts)));
        let Some((log, mut phrases)) = places.find(|(_, phrases)| !phrases.is_empty()) else { continue };
        // The markers read all boots as one log, so an earlier boot would meet what it has printed too.
        let earlier = Vec::from_iter(runs[0][..boot].iter().flat_map(RecordedBoot::texts));
        phrases.retain(|phrase| earlier.iter().all(|text| !text.contains(phrase)));
        let phrases = spread(phrases, (MOST_MARKERS / boots).max(2));
        let required = phrases.iter().map(|phrase| format!("require {log} text '{phrase}'"));
        let required = Vec::from_iter(required.filter(|line| seen.insert(line.clone())));
        lines.extend(
            (!required.is_empty()).then(|| format!("\n# Boot {} printed these each time.", boot + 1)),
        );
        lines.extend(required);
    }
    if seen.is_empty() {
        return Err("its guests show nothing that is the same each time".into());
    }
    let samples = Vec::from_iter(runs.into_iter().flatten());
    let crash_sets = crash_sets(&samples, &[]);
    let signs = panic_signs(&samples, crash_sets.contains(&"linux"))?;
    lines.extend(forbidding_lines(&samples, &signs, &crash_sets, &[]));
    lines.extend((!resets && samples.iter().all(|sample| sample.is_monitored)).then(|| NO_RESET.into()));
    Ok(lines.join("\n") + "\n")
}

fn forbidding_lines(
    samples: &[RecordedBoot],
    signs: &str,
    crash_sets: &[&str],
    reports: &[&str],
) -> Vec<String> {
    let mut lines =
        vec![format!("\n# The usual signs of a panic, on every console.\nforbid any regex '{signs}'")];
    lines.extend(crash_sets.iter().map(|name| format!("use {name}")));
    lines.extend(reports.iter().map(|name| format!("# The guest reports its own tests.\nuse {name}")));
    let failures = failure_signs(samples);
    if !failures.is_empty() {
        lines.push(format!(
            "# A test of the guest's own can fail without ending the boot.\nforbid any regex '{failures}'"
        ));
    }
    lines
}

fn prompt_lines(line: &str, is_linux: bool) -> Vec<String> {
    // A prompt that shows the current folder changes with it, all but its last sign.
    let prompt = if line.contains(['/', '~']) { &line[line.trim_end().len() - 1..] } else { line };
    let mut lines = vec![format!("\n# It then waits at a prompt, where `run` can type.\nprompt '{prompt}'")];
    lines.extend(is_linux.then(|| "shell posix".to_owned()));
    lines
}

/// The last line of a set whose boot takes this many seconds.
pub(crate) fn timeout_line(seconds: f64) -> String {
    format!("timeout {}\n", (4.0 * seconds).max(SHORTEST_TIMEOUT).ceil())
}
