//! Finds the line of a log that comes nearest to matching a marker. Nothing here affects a verdict.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::io;

use bstr::ByteSlice;
use similar::{Algorithm, DiffTag};

use crate::markers::logs::{CUT_LINE, Log};
use crate::markers::matching::file::LogFile;
use crate::markers::matching::form::LogForm;
use crate::markers::matching::grep::Matching;
use crate::markers::matching::pattern::{Pattern, PatternKind};
use crate::markers::matching::regex::RegexNode;
use crate::markers::set::Marker;
use crate::support::error::Result;

/// How much of each end of a log is looked through.
const END_BYTES: usize = 512 << 10;
/// How much of a line is compared or shown.
pub(crate) const LINE_BYTES: usize = 400;

/// The lines of a log, or of both ends of a large one, each with its offset.
pub(crate) struct SampledLines(Vec<(u64, Vec<u8>)>);

#[derive(Clone, Copy, PartialEq)]
enum Interference {
    CarriageReturn,
    Ansi,
    InvalidByte,
    Case,
}

const OBSTACLES: [Interference; 4] =
    [Interference::CarriageReturn, Interference::Ansi, Interference::InvalidByte, Interference::Case];

/// A line that would match without its obstacles.
pub(crate) struct NearMiss {
    pub(crate) offset: u64,
    pub(crate) line: Vec<u8>,
    obstacles: Vec<Interference>,
}

pub(crate) struct Likeness {
    pub(crate) score: (usize, Reverse<usize>),
    pub(crate) offset: u64,
    pub(crate) line: Vec<u8>,
}

impl SampledLines {
    pub(crate) fn of(log: &LogFile) -> io::Result<Self> {
        let ends = match log.size.checked_sub(END_BYTES as u64).filter(|&tail| tail > END_BYTES as u64) {
            Some(tail) => vec![(0, END_BYTES), (tail, END_BYTES)],
            None => vec![(0, 2 * END_BYTES)],
        };
        let mut lines = Vec::new();
        for (start, length) in ends {
            let mut offset = start;
            for line in log.bytes(start, length)?.split(|&byte| byte == b'\n' || byte == 0) {
                let end = offset + line.len() as u64;
                let cut = (offset == start && start > 0) || (end == start + length as u64 && end < log.size);
                if !cut && !line.is_empty() && line != CUT_LINE.as_bytes() {
                    lines.push((offset, line.to_vec()));
                }
                offset = end + 1;
            }
        }
        Ok(Self(lines))
    }

    /// Lines that are not a log's own, each with a number that stands for its offset.
    pub(super) fn numbered<'a>(lines: impl Iterator<Item = (u64, &'a [u8])>) -> Self {
        Self(lines.map(|(number, line)| (number, line[..line.len().min(LINE_BYTES)].to_vec())).collect())
    }

    fn from(&self, offset: u64) -> &[(u64, Vec<u8>)] {
        &self.0[self.0.partition_point(|line| line.0 < offset)..]
    }

    pub(crate) fn near_miss(
        &self,
        marker: &Marker,
        from: u64,
        matching: &Matching,
    ) -> Result<Option<NearMiss>> {
        let lines = self.from(from);
        let mut almost = matches_without(&OBSTACLES, marker, lines, matching)?;
        if !almost.is_empty() {
            let exact = matches_without(&[], marker, lines, matching)?;
            almost.retain(|line| exact.binary_search(line).is_err());
        }
        let Some(&first) = almost.first() else { return Ok(None) };
        let line = std::slice::from_ref(&lines[first as usize]);
        let mut obstacles = OBSTACLES.to_vec();
        for obstacle in OBSTACLES.into_iter().rev() {
            let others = Vec::from_iter(obstacles.iter().copied().filter(|&other| other != obstacle));
            if !matches_without(&others, marker, line, matching)?.is_empty() {
                obstacles = others;
            }
        }
        let (offset, line) = line[0].clone();
        Ok(Some(NearMiss { offset, line, obstacles }))
    }

    /// The line that begins as the pattern does, where one of the next few ends as it does. Another message has
    /// then most likely been printed into the middle of it.
    pub(crate) fn cut_in_two(&self, marker: &Marker, from: u64) -> Option<(u64, &[u8])> {
        const NEARBY: usize = 5;
        let (wanted, lines) = (literal_text(&marker.pattern), self.from(from));
        let wanted = wanted.as_bytes();
        let cuts = lines.iter().enumerate().filter_map(|(index, (offset, line))| {
            let cut = (1..wanted.len()).take_while(|end| line.contains_str(&wanted[..*end])).last()?;
            let mut later = lines[index + 1..].iter().take(NEARBY);
            // The message may begin with the very letters that the pattern goes on with.
            let goes_on = |line: &[u8]| {
                (cut.saturating_sub(2).max(1)..=cut).any(|start| line.starts_with(&wanted[start..]))
            };
            later.any(|(_, line)| goes_on(line)).then_some((cut, *offset, &line[..]))
        });
        cuts.filter(|(cut, ..)| *cut >= 3)
            .max_by_key(|(cut, ..)| *cut)
            .map(|(_, offset, line)| (offset, line))
    }

    /// The line that has most of the pattern's pairs of letters, if it has a fair share of them.
    pub(crate) fn most_similar(&self, marker: &Marker, from: u64) -> Option<Likeness> {
        let wanted = Vec::from_iter(BTreeSet::from_iter(pairs(literal_text(&marker.pattern).as_bytes())));
        let likenesses = self.from(from).iter().rev().map(|(offset, line)| {
            let line = LogForm::Plain.of(&line[..line.len().min(LINE_BYTES)]);
            let mut shared = Vec::from_iter(pairs(&line).filter(|pair| wanted.binary_search(pair).is_ok()));
            shared.sort_unstable();
            shared.dedup();
            let score = (shared.len(), Reverse(line.len().abs_diff(marker.pattern.text.len())));
            Likeness { score, offset: *offset, line }
        });
        likenesses.max_by_key(|likeness| likeness.score).filter(|best| best.score.0 * 3 > wanted.len())
    }
}

impl NearMiss {
    pub(crate) fn obstacles(&self) -> String {
        let names = self.obstacles.iter().map(|obstacle| match obstacle {
            Interference::CarriageReturn => "a carriage return",
            Interference::Ansi => "an ANSI colour or control sequence",
            Interference::InvalidByte => "an invalid byte",
            Interference::Case => "letter case",
        });
        Vec::from_iter(names).join(" and ")
    }

    pub(crate) fn remedies(&self, log: Log) -> String {
        let coloured = self.obstacles.contains(&Interference::Ansi);
        let remedies = self.obstacles.iter().filter_map(|obstacle| match (obstacle, log) {
            (Interference::CarriageReturn, _) if coloured => None,
            (Interference::CarriageReturn, Log::Kernel) => Some("use the target `kernel-clean`"),
            (Interference::Ansi, Log::Kernel) => Some("use the target `kernel-plain`"),
            (Interference::Case, _) => Some("add `-i` to the match kind"),
            _ => Some("match a part of the line with `text`"),
        });
        Vec::from_iter(remedies).join("; ")
    }
}

/// The indexes of the lines that match once these obstacles are out of the way.
fn matches_without(
    obstacles: &[Interference],
    marker: &Marker,
    lines: &[(u64, Vec<u8>)],
    matching: &Matching,
) -> Result<Vec<u64>> {
    let mut text =
        marker.target.form.of(&bstr::concat(lines.iter().flat_map(|(_, line)| [&line[..], b"\n"])));
    if obstacles.contains(&Interference::CarriageReturn) {
        text = LogForm::Clean.of(&text);
    }
    if obstacles.contains(&Interference::Ansi) {
        text = bstr::join("\r", text.split_str("\r").map(|part| LogForm::Plain.of(part)));
    }
    let fold = marker.pattern.fold || obstacles.contains(&Interference::Case);
    let pattern = Pattern { fold, ..marker.pattern.clone() };
    // Ignoring case can make a range such as [Z-a] invalid.
    let invalid = pattern.doubt(matching).is_some() && matching.complaint(&pattern)?.is_some();
    let matcher = (if invalid { &marker.pattern } else { &pattern }).matcher(matching);
    if !obstacles.contains(&Interference::InvalidByte) || text.is_utf8() {
        return matcher.lines(&text, matching);
    }
    // Such a byte is noise between two characters, or stands where the pattern takes any character.
    let dropped = bstr::concat(text.utf8_chunks().map(|chunk| chunk.valid().as_bytes()));
    let mut found = BTreeSet::from_iter(matcher.lines(&dropped, matching)?);
    found.extend(matcher.lines(String::from_utf8_lossy(&text).as_bytes(), matching)?);
    Ok(Vec::from_iter(found))
}

fn pairs(text: &[u8]) -> impl Iterator<Item = [u8; 2]> {
    text.windows(2).map(|pair| [pair[0].to_ascii_lowercase(), pair[1].to_ascii_lowercase()])
}

fn literal_text(pattern: &Pattern) -> String {
    match pattern.reading().map(|reading| reading.tree) {
        Some(RegexNode::Sequence(nodes)) => nodes.iter().map(RegexNode::needed_text).collect(),
        _ => pattern.text.clone(),
    }
}

/// How the line departs from the pattern.
pub(crate) fn difference(pattern: &Pattern, line: &[u8], matching: &Matching) -> Result<Option<String>> {
    if !matches!(pattern.kind, PatternKind::Regex(_)) {
        return Ok(Some(format!(
            "the difference, [-expected-]{{+found+}}: {}",
            marked(pattern, &shown(line))
        )));
    }
    let ends = Vec::from_iter(pattern.text.char_indices().map(|(end, _)| end).filter(|&end| {
        end > 0
            && Pattern { text: pattern.text[..end].to_owned(), ..pattern.clone() }.doubt(matching).is_none()
    }));
    let (mut low, mut high) = (0, ends.len());
    while low < high {
        let middle = low.midpoint(high);
        let start = Pattern { text: pattern.text[..ends[middle]].to_owned(), ..pattern.clone() };
        if start.matcher(matching).lines(line, matching)?.is_empty() {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    let (matched, rest) = pattern.text.split_at(low.checked_sub(1).map_or(0, |last| ends[last]));
    Ok(Some(format!("the difference, from where it [-stops matching-]: {matched}[-{rest}-]")))
}

fn marked(pattern: &Pattern, line: &str) -> String {
    let (expected, found) = (words(&pattern.text), words(line));
    let keys = |words: &[&str]| {
        Vec::from_iter(
            words.iter().map(|word| if pattern.fold { word.to_lowercase() } else { (*word).to_owned() }),
        )
    };
    let changes = similar::capture_diff_slices(Algorithm::Myers, &keys(&expected), &keys(&found));
    let parts = changes.iter().enumerate().map(|(index, change)| {
        let (tag, old, new) = change.as_tag_tuple();
        // What surrounds a substring is no difference.
        let surplus = if pattern.kind == PatternKind::Text { new.len().saturating_sub(old.len()) } else { 0 };
        let (start, end) = match index {
            _ if tag == DiffTag::Equal => return found[new].concat(),
            _ if index == changes.len() - 1 => (new.start, new.end - surplus),
            0 => (new.start + surplus, new.end),
            _ => (new.start, new.end),
        };
        let mark = |open: &str, words: &[&str], close: &str| match words {
            [] => String::new(),
            _ => format!("{open}{}{close}", words.concat()),
        };
        let (removed, added) = (mark("[-", &expected[old], "-]"), mark("{+", &found[start..end], "+}"));
        [found[new.start..start].concat(), removed, added, found[end..new.end].concat()].concat()
    });
    parts.collect()
}

/// Runs of letters and digits, and every other character alone.
fn words(text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    let mut start = 0;
    for (at, separator) in text.match_indices(|character: char| !character.is_alphanumeric()) {
        words.extend([&text[start..at], separator]);
        start = at + separator.len();
    }
    words.push(&text[start..]);
    words.retain(|word| !word.is_empty());
    words
}

/// The start of a line, with invalid bytes spelled out.
pub(crate) fn shown(line: &[u8]) -> String {
    let chunks = line[..line.len().min(LINE_BYTES)].utf8_chunks();
    let text: String =
        chunks.map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect();
    if line.len() >= LINE_BYTES { text + "…" } else { text }
}
