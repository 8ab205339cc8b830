//! Real grep supplies the expected values for the shortcuts, the streaming and the regex reader.

use std::process::Command;

use super::{Saved, cases, jumble};
use crate::markers::matching::file::{LogFile, PIECE_BYTES};
use crate::markers::matching::form::LogForm;
use crate::markers::matching::pattern::{Pattern, PatternKind};
use crate::markers::matching::regex::RegexDialect;
use crate::markers::matching::search::Search;
use crate::markers::{Log, Matching};

const LOG_PIECES: &[&[u8]] = &[
    b"s",
    b"k",
    b"sk",
    b"SK",
    b"i",
    b" ",
    b"\n",
    b"\n",
    b"\n",
    b"\r",
    b"\xff",
    b"\xc3",
    b"\xa9",
    b"\xe2\x84",
    b"\\",
    b"-",
    b".",
    "é".as_bytes(),
    "É".as_bytes(),
];
const RARE_PIECES: &[&str] = &["", "", "\0", "ſ", "\u{212a}", "ı", "İ"];
const PATTERN_PIECES: &[&str] = &["s", "k", "sk", "I", "é", " ", "\r", "\\", "-", "."];
const REGEX_PIECES: &[&str] = &[
    "s",
    "k",
    "sk",
    "sk",
    "é",
    " ",
    ".",
    "*",
    "+",
    "?",
    "|",
    "(",
    ")",
    "^",
    "$",
    "{",
    "}",
    "{2}",
    "{,1}",
    "{1,}",
    "{0}",
    "[",
    "]",
    "[^",
    "-",
    ":",
    "\\",
    "\\(",
    "\\)",
    "\\|",
    "\\?",
    "\\{0,1\\}",
    "\\b",
    "\\<",
    "\\w",
    "\\1",
    "\\d",
    "[[:alpha:]]",
    "[a-z]",
    "[:upper:]",
    "[!-z]",
    "[0-_]",
    "(s|k)",
    "[.s.]",
    "\\S",
    "\\W",
    "[[:punct:]]",
    "[^[:print:]]",
    "[[:space:][:cntrl:]]",
    "(|k)",
];

/// What the plain command prints: `None` if it fails.
fn grep_count(pattern: &Pattern, saved: &Saved, form: LogForm, locale: &str) -> Option<u64> {
    let kind = match pattern.kind {
        PatternKind::Line => "-Fx",
        PatternKind::Text => "-F",
        PatternKind::Regex(RegexDialect::Extended) => "-E",
        PatternKind::Regex(RegexDialect::Basic) => "-G",
    };
    let flags = format!("{kind}c{}", if pattern.fold { "i" } else { "" });
    let script =
        if form == LogForm::Raw { r#"exec grep "$@" <"$0""# } else { r#"tr -d '\r' <"$0" | grep "$@""# };
    let mut shell = Command::new("sh");
    shell
        .args(["-c", script])
        .arg(saved.path(Log::Kernel))
        .args([&flags, "-e", &pattern.text])
        .env("LC_ALL", locale);
    String::from_utf8(shell.output().unwrap().stdout).unwrap().trim().parse().ok()
}

fn random_log(random: &mut fastrand::Rng) -> Vec<u8> {
    let rare = random.choice(RARE_PIECES).unwrap().as_bytes();
    let mut log = jumble(random, &[LOG_PIECES, &[rare, rare]].concat(), 120);
    if random.u8(..8) == 0 {
        // Some matches now lie across the end of a piece, or of a long line's part.
        let filler =
            if random.bool() { "x".repeat(127) + "\n" } else { "x".repeat(128) }.repeat(PIECE_BYTES / 128);
        log = [&log, &filler.as_bytes()[log.len() + random.usize(..20)..], &log].concat();
    }
    log
}

#[track_caller]
fn agrees(pattern: &Pattern, random: &mut fastrand::Rng, seed: u64) {
    let saved = Saved::kernel(random_log(random));
    let matching =
        Matching { locale: random.choice(["C", "C.UTF-8", "C.UTF-8"]).unwrap().into(), startup: None };
    let form = random.choice([LogForm::Raw, LogForm::Raw, LogForm::Clean]).unwrap();
    let case = format!("seed {seed}: {pattern:?} {form:?} {}", matching.locale);
    let Some(expected) = grep_count(pattern, &saved, form, &matching.locale) else {
        return assert!(pattern.doubt(&matching).is_some(), "grep rejects {case}");
    };
    let log = LogFile::open(saved.path(Log::Kernel)).unwrap().unwrap();
    let search = Search { log: &log, form, matching: &matching };
    let count = search.count(&[(pattern, u64::MAX)]).unwrap()[0];
    assert_eq!(count.lines, expected, "{case}");
    assert_eq!(search.find(pattern, count.earliest, u64::MAX).unwrap().len() as u64, expected, "{case}");
}

#[test]
fn fixed_strings_count_as_grep_counts_them() {
    for seed in cases(250) {
        let mut random = fastrand::Rng::with_seed(seed);
        let text = String::from_utf8(jumble(&mut random, PATTERN_PIECES, 2)).unwrap();
        let kind = if random.bool() { PatternKind::Line } else { PatternKind::Text };
        agrees(&Pattern { kind, fold: random.bool(), text }, &mut random, seed);
    }
}

#[test]
fn regexes_count_as_grep_counts_them_and_none_is_wrongly_trusted() {
    for seed in cases(250) {
        let mut random = fastrand::Rng::with_seed(seed);
        let text = String::from_utf8(jumble(&mut random, REGEX_PIECES, 6)).unwrap();
        let kind =
            PatternKind::Regex(if random.bool() { RegexDialect::Extended } else { RegexDialect::Basic });
        agrees(&Pattern { kind, fold: random.u8(..4) == 0, text }, &mut random, seed);
    }
}

#[test]
fn the_regex_reader_survives_anything() {
    let deep =
        ["(", "a*", "(a", "[[:", "\\(", "(a)\\1"].map(|piece| piece.repeat(4096 / piece.len()).into_bytes());
    let random = cases(3000).map(|seed| jumble(&mut fastrand::Rng::with_seed(seed), REGEX_PIECES, 30));
    for text in random.chain(deep).map(|text| String::from_utf8(text).unwrap()) {
        for dialect in [RegexDialect::Extended, RegexDialect::Basic] {
            let reading = crate::markers::matching::regex::read(&text, dialect);
            assert!(
                reading.doubt.is_none_or(|byte| text.is_char_boundary(byte)) && reading.tree.size() > 0,
                "{text}"
            );
        }
    }
}

/// In a long log some line nearly always needs grep, so this asks about single lines.
#[test]
fn each_line_that_a_shortcut_decides_is_decided_as_grep_would() {
    let symbols = "skskskSKé d{}()|+?*^$][2\\:-.!_~\r\t\x0b\x1b\x7f";
    let pieces = Vec::from_iter(symbols.split_inclusive(|_| true));
    let mut matches = 0;
    for seed in cases(400) {
        let mut random = fastrand::Rng::with_seed(seed);
        let matching = Matching { locale: random.choice(["C", "C.UTF-8"]).unwrap().into(), startup: None };
        let text = String::from_utf8(jumble(&mut random, REGEX_PIECES, 6)).unwrap();
        let kind =
            PatternKind::Regex(if random.bool() { RegexDialect::Extended } else { RegexDialect::Basic });
        let pattern = Pattern { kind, fold: random.u8(..4) == 0, text };
        let matcher = pattern.matcher(&matching);
        let lines = Vec::from_iter((0..400).map(|_| jumble(&mut random, &pieces, 5)));
        for answer in [vec![], vec![0]] {
            let decided =
                Vec::from_iter(lines.iter().filter(|line| matcher.shortcut(line).as_ref() == Some(&answer)));
            if !decided.is_empty() {
                let expected = (decided.len() * answer.len()) as u64;
                let saved = Saved::kernel(bstr::join("\n", decided));
                let found = grep_count(&pattern, &saved, LogForm::Raw, &matching.locale);
                assert_eq!(found, Some(expected), "seed {seed}: {pattern:?}");
                matches += expected;
            }
        }
    }
    assert!(matches > 100, "only {matches} lines were found to match");
}

#[test]
fn a_part_of_a_long_line_is_not_taken_for_a_line() {
    let saved = Saved::kernel(format!("{}ok\n", "x".repeat(2 * PIECE_BYTES)));
    assert!(!saved.passes("require kernel regex '^x{0,1000}ok'"));
    assert!(!saved.passes("require kernel regex 'xx$'"));
    assert!(saved.passes("require kernel regex '^x+ok$'"));
}
