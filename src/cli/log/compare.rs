//! `bootproof log --diff`: the last boot against the last pass, without what differs from boot to boot anyway.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use similar::{DiffTag, TextDiff};

use crate::run::stored::PASSES;
use crate::support::error::{Error, Result};
use crate::support::files;
use crate::support::output::say;
use crate::support::text::printable;

/// After this long, a comparison settles for a difference that is not the shortest.
const PATIENCE: Duration = Duration::from_secs(5);
const VARIES: &str = "<varies>";

/// `job` is the folder that holds the target's passes.
pub(super) fn print(job: &Path, logs: Vec<PathBuf>, target: &str) -> Result<()> {
    let [last, earlier] = PASSES.map(|name| job.join(name));
    if !last.exists() {
        let message = format!("`{target}` has not passed here yet, so there is nothing to compare with");
        return Err(Error::new(message).remedy("leave out --diff"));
    }
    let logs_in = |folder: &Path| {
        Vec::from_iter(
            (0..).map(|index: usize| folder.join(index.to_string())).take_while(|log| log.exists()),
        )
    };
    let has_headings = logs_in(&last).len().max(logs.len()) > 1;
    let text = |logs: Vec<PathBuf>| -> Result<String> {
        let part = |(log, number): (&PathBuf, usize)| {
            let heading = if has_headings { format!("==> boot {number}\n") } else { String::new() };
            Ok(heading + &steady(&String::from_utf8_lossy(&files::read_bytes(log)?)))
        };
        logs.iter().zip(1..).map(part).collect()
    };
    let (mut before, mut now) = (text(logs_in(&last))?, text(logs)?);
    let mut aside = "timestamps and addresses";
    if earlier.exists() && before != now {
        let noise = Noise::between(&text(logs_in(&earlier))?, &before);
        (before, now, aside) =
            (noise.out_of(&before), noise.out_of(&now), "what differs between two passes too");
    }
    if before == now {
        say!("the last boot printed the same as the last pass, but for {aside}");
    }
    let difference = TextDiff::configure().timeout(PATIENCE).diff_lines(&before, &now);
    let difference = difference.unified_diff().header("last pass", "last boot").to_string();
    difference.lines().for_each(|line| say!("{}", printable(line)));
    Ok(())
}

/// The log without colours, and with a word in the place of each time and address.
fn steady(log: &str) -> String {
    static VOLATILE: LazyLock<[(Regex, &str); 2]> = LazyLock::new(|| {
        let time = r"\[ *\d+(?:[.:]\d+)+\]|\b\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d(?:\.\d+)?|\b\d+(?:\.\d+)? ?(?:[num]?s|cycles|ticks)\b";
        let address = r"\b0[xX][0-9a-fA-F]{4,}\b|\b[0-9a-fA-F]{8}(?:[0-9a-fA-F]{8})?\b";
        [(time, "<time>"), (address, "<address>")]
            .map(|(pattern, word)| (Regex::new(pattern).expect("the pattern is valid"), word))
    });
    let plain = anstream::adapter::strip_str(log).to_string();
    let lines = plain.lines().map(|line| {
        VOLATILE
            .iter()
            .fold(line.to_owned(), |line, (pattern, word)| pattern.replace_all(&line, *word).into())
    });
    lines.map(|line| line + "\n").collect()
}

/// What two passes differ in.
#[derive(Default)]
struct Noise {
    /// The words of lines that both have, with [`VARIES`] where they differ.
    patterns: HashSet<Vec<String>>,
    /// The lines that only one has, or that came in another order.
    strays: HashSet<String>,
}

/// Runs of letters and digits, and what stands between them.
fn words(line: &str) -> Vec<&str> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\w+|\W+").expect("the pattern is valid"));
    WORD.find_iter(line).map(|word| word.as_str()).collect()
}

/// `None` unless the lines have one shape, and some word in common.
fn pattern(one: &str, other: &str) -> Option<Vec<String>> {
    let (one, other) = (words(one), words(other));
    let pairs = || one.iter().zip(&other);
    let is_alike =
        one.len() == other.len() && pairs().any(|(a, b)| a == b && a.contains(char::is_alphabetic));
    is_alike.then(|| pairs().map(|(a, b)| if a == b { a } else { VARIES }.to_owned()).collect())
}

impl Noise {
    fn between(one: &str, other: &str) -> Self {
        let (one, other, mut noise) =
            (Vec::from_iter(one.lines()), Vec::from_iter(other.lines()), Self::default());
        let difference = TextDiff::configure().timeout(PATIENCE).diff_slices(&one, &other);
        for change in difference.ops().iter().filter(|change| change.tag() != DiffTag::Equal) {
            let mut unpaired = Vec::from(&other[change.new_range()]);
            for line in &one[change.old_range()] {
                match unpaired.iter().enumerate().find_map(|(at, other)| Some((at, pattern(line, other)?))) {
                    Some((at, pattern)) => _ = (unpaired.remove(at), noise.patterns.insert(pattern)),
                    None => _ = noise.strays.insert((*line).to_owned()),
                }
            }
            noise.strays.extend(unpaired.into_iter().map(str::to_owned));
        }
        noise
    }

    fn out_of(&self, log: &str) -> String {
        let calm = |line: &str| {
            let words = words(line);
            let fits = |pattern: &&Vec<String>| {
                pattern.len() == words.len() && pattern.iter().zip(&words).all(|(a, b)| a == b || a == VARIES)
            };
            self.patterns
                .iter()
                .filter(fits)
                .min()
                .map_or_else(|| line.to_owned(), |pattern| pattern.concat())
                + "\n"
        };
        log.lines().filter(|line| !self.strays.contains(*line)).map(calm).collect()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn times_and_addresses_are_set_aside_and_other_numbers_are_not() {
        let log = "[   1.250] \x1b[1mmapped\x1b[0m 0xffff8000 at 10:02:03, deadbeef in 3.5 ms, status 0x1, 12 pages\r\n";
        assert_eq!(
            super::steady(log),
            "<time> mapped <address> at <time>, <address> in <time>, status 0x1, 12 pages\n"
        );
    }

    #[test]
    fn only_what_two_passes_differ_in_is_noise() {
        let noise = super::Noise::between(
            "seed 12, 4 disks\nhart 1\nup\nhart 2\n",
            "seed ab, 4 disks\nup\nhart 2\nhart 1\n",
        );
        assert_eq!(
            noise.out_of("seed 7, 4 disks\nseed 7, 3 disks\nhart 1\nhart 3\n"),
            "seed <varies>, 4 disks\nseed 7, 3 disks\nhart 3\n"
        );
    }
}
