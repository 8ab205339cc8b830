//! What a recorded boot printed, and the parts of it that are the guest's own and the same each time.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::markers::matching::form::LogForm;
use crate::markers::shell::split_message;

/// How a guest says that one of its own tests has failed.
pub(super) const FAILURE: &str = "FAIL";
/// What firmware and boot loaders print.
const FIRMWARE: &str = r"SeaBIOS|iPXE|Booting from |Boot failed|Press Ctrl-B|^Boot HART |^Domain0 |^OpenSBI |BdsDxe:|GNU GRUB|GRUB loading|Welcome to GRUB|Booting `|executed automatically|ISOLINUX|Starting kernel \.\.\.|Machine UUID";
/// Each is searched for in every log.
const MOST_CANDIDATES: usize = 200;
/// A shorter text could come from anywhere.
const FEWEST_LETTERS: usize = 4;
const LONGEST_TEXT: usize = 60;

/// What one boot did.
pub(crate) struct RecordedBoot {
    pub(crate) serial: String,
    /// What each of the other consoles printed.
    pub(crate) consoles: Vec<String>,
    /// The screen's log, then a blank line, then the screen as the boot left it.
    pub(crate) screen: String,
    /// Whether a reset would have been seen.
    pub(crate) is_monitored: bool,
    /// `None` if the guest did not end by itself.
    pub(crate) status: Option<u8>,
    pub(crate) seconds: f64,
}

/// What one boot printed in one place.
pub(super) struct PrintedText {
    /// As a marker sees it.
    pub(super) whole: String,
    /// The lines that a marker may be made from.
    pub(super) guests: Vec<String>,
    firmware: String,
}

pub(super) fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

pub(super) fn plain(text: &str) -> String {
    String::from_utf8_lossy(&LogForm::Plain.of(text.as_bytes())).into_owned()
}

fn is_firmware(line: &str) -> bool {
    static THEIRS: LazyLock<Regex> = LazyLock::new(|| pattern(FIRMWARE));
    THEIRS.is_match(line)
}

impl RecordedBoot {
    /// Whatever comes before the firmware's last line is not the guest's.
    pub(super) fn on_serial(&self) -> PrintedText {
        let mut lines = Vec::from_iter(self.serial.split(['\n', '\r', '\0']).map(plain));
        let own =
            lines.split_off(lines.iter().rposition(|line| is_firmware(line)).map_or(0, |last| last + 1));
        // A guest's first words can land on the firmware's last line.
        let joined = lines.last_mut().and_then(|last| Some(last.split_off(last.rfind("..")? + 2)));
        let guests = joined.into_iter().chain(own).collect();
        PrintedText { whole: plain(&self.serial), guests, firmware: lines.join("\n") }
    }

    pub(super) fn on_other_consoles(&self) -> PrintedText {
        let whole = plain(&self.consoles.join("\n"));
        let (theirs, guests): (Vec<_>, Vec<_>) =
            whole.split(['\n', '\0']).map(str::to_owned).partition(|line| is_firmware(line));
        PrintedText { whole, guests, firmware: theirs.join("\n") }
    }

    /// Each log that `any` reads.
    pub(super) fn texts(&self) -> impl Iterator<Item = String> {
        self.consoles.iter().chain([&self.serial, &self.screen]).map(|text| plain(text))
    }

    /// The last line of the serial port, if the guest waits there and the line ends as a shell's prompt does.
    pub(super) fn prompt(&self) -> Option<String> {
        let mut line = Vec::new();
        for printed in plain(&self.serial).as_bytes().split_inclusive(|byte| *byte == b'\n') {
            match split_message(printed) {
                (own, None) if own.ends_with(b"\n") => line.clear(),
                (own, _) => line.extend_from_slice(own),
            }
        }
        let line = String::from_utf8(line)
            .ok()
            .filter(|line| self.status.is_none() && !line.contains(char::is_control))?;
        (line.trim_end().ends_with(['$', '#', '>', '%']) && line.len() <= LONGEST_TEXT).then_some(line)
    }

    /// Only the last screen counts, since a row that came and went may be missed next time. A guest may have written
    /// anywhere among the firmware's rows.
    pub(super) fn on_screen(&self) -> PrintedText {
        let last = self.screen.rsplit("\n\n").next().unwrap_or_default();
        let rows = last.lines().filter(|row| !is_firmware(row) && !last.contains("GNU GRUB"));
        let firmware = Vec::from_iter(self.screen.lines().filter(|row| is_firmware(row))).join("\n");
        PrintedText { whole: last.to_owned(), guests: rows.map(str::to_owned).collect(), firmware }
    }
}

/// The longest stretch of a line that holds no address, time or size.
fn phrase(line: &str) -> Option<&str> {
    static VOLATILE: LazyLock<Regex> = LazyLock::new(|| {
        let month = r"\b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|Mon|Tue|Wed|Thu|Fri|Sat|Sun)\b";
        pattern(&format!(r"(?-u:\b\d\w*|\bv\d\w*|\b[0-9a-fA-F]{{6,}}\b|{month})|[^ -~]|'"))
    });
    let letters = |text: &&str| text.chars().filter(char::is_ascii_alphabetic).count();
    let best = VOLATILE.split(line).max_by_key(letters).filter(|text| letters(text) >= FEWEST_LETTERS)?;
    let best =
        best.trim_start_matches([' ', ']', ')', ',', '.', ':']).trim_end_matches([' ', '[', '(', '=', '-']);
    Some(best[..best.len().min(LONGEST_TEXT)].trim_end())
}

/// At most so many, at even distances, with the first and the last.
pub(super) fn spread<T: Clone>(all: Vec<T>, most: usize) -> Vec<T> {
    if all.len() <= most {
        return all;
    }
    (0..most).map(|index| all[index * (all.len() - 1) / (most - 1)].clone()).collect()
}

/// The phrases that every boot printed, in the order of the first.
pub(super) fn common_phrases(boots: &[PrintedText]) -> Vec<&str> {
    let Some((first, others)) = boots.split_first() else { return Vec::new() };
    let others = Vec::from_iter(
        others.iter().map(|boot| boot.guests.iter().filter_map(|line| phrase(line)).collect::<HashSet<_>>()),
    );
    let mut seen = HashSet::new();
    // To require the report of a failure would fail the kernel that mends it.
    let lines = first.guests.iter().enumerate().filter(|(_, line)| !line.contains(FAILURE));
    let lines = lines.filter_map(|(index, line)| Some((index, phrase(line)?)));
    let shared =
        lines.filter(|(_, phrase)| seen.insert(*phrase) && others.iter().all(|boot| boot.contains(phrase)));
    // A phrase that an earlier line holds too would be met before the guest has come as far.
    let is_its_own = |(index, phrase): &(usize, &str)| {
        first.guests[..*index].iter().chain([&first.firmware]).all(|earlier| !earlier.contains(phrase))
    };
    let candidates = spread(shared.collect(), MOST_CANDIDATES).into_iter();
    let own = Vec::from_iter(candidates.filter(is_its_own).map(|(_, phrase)| phrase));
    let adds_something = |phrase: &&str| own.iter().all(|other| other == phrase || !other.contains(phrase));
    own.iter().copied().filter(adds_something).collect()
}

/// Whether one boot printed a text on its serial port that another did not.
pub(crate) fn vary(samples: &[RecordedBoot]) -> bool {
    let phrases = |sample: &RecordedBoot| -> HashSet<String> {
        sample.on_serial().guests.iter().filter_map(|line| phrase(line)).map(str::to_owned).collect()
    };
    samples.windows(2).any(|pair| phrases(&pair[0]) != phrases(&pair[1]))
}

/// The last new thing that one boot printed, if another never came to it.
pub(super) fn uneven_end(boots: &[PrintedText]) -> Option<&str> {
    let ends = boots.iter().filter_map(|boot| {
        let mut seen = HashSet::new();
        boot.guests.iter().filter_map(|line| phrase(line)).filter(|phrase| seen.insert(*phrase)).last()
    });
    ends.into_iter().find(|end| boots.iter().any(|boot| !boot.whole.contains(end)))
}
