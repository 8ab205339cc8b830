//! What a recorded set forbids.

use super::printed::{RecordedBoot, pattern};

/// The usual signs of a panic, as extended regular expressions for grep and for us alike.
const PANIC_SIGNS: [&str; 8] = [
    "[Kk]ernel [Pp]anic",
    "PANIC",
    "[Pp]anic(ked at|:|!)",
    "Oops",
    "(^|[^E])BUG:",
    "[Uu]nhandled (exception|interrupt|trap)",
    "[Dd]ouble [Ff]ault",
    "[Aa]ssertion .*failed",
];
/// After one of those signs, this makes it the name of something that the kernel has set up.
const PRECAUTION: &str = "[ _-]?(?i:handler|hook|stack|IST|TSS)";

/// The forms of `FAIL`, which are forbidden one by one because firmware and tallies say "failed" in a good boot.
pub(super) const FAILURE_SIGNS: [&str; 2] = ["(^|[^A-Za-z])FAIL([^A-Za-z]|$)", "FAILED"];

/// What they print when they give up.
const NO_KERNEL: &str = r"No bootable (device|option)|^grub( rescue)?>|you need to load the kernel first";

/// Each built-in set of crash signs, with what only its kind of guest prints. A quiet Linux shows no banner.
const KINDS_OF_GUEST: [(&str, &str); 2] = [
    ("linux", r"Linux version [0-9]|(?m:^)\[ *[0-9]+\.[0-9]{6}\] |BusyBox v[0-9]"),
    ("zephyr", "Booting Zephyr|Booting nRF Connect|(?m:^)uart:~\\$ "),
];

/// The built-in sets of crash signs that fit these boots. `known` fit for a reason that no log shows.
pub(super) fn crash_sets<'a>(samples: &[RecordedBoot], known: &[&'a str]) -> Vec<&'a str> {
    let shows =
        |sign: &str| samples.iter().flat_map(RecordedBoot::texts).any(|text| pattern(sign).is_match(&text));
    let shown = KINDS_OF_GUEST.iter().filter(|(name, sign)| !known.contains(name) && shows(sign));
    shown.map(|(name, _)| *name).chain(known.iter().copied()).collect()
}

/// The signs of a panic that a good boot does not print, or the reason why these boots are not good. Where a
/// built-in set has the guest covered, one that a boot printed in another letter case is left out, as it would warn in every run.
pub(super) fn panic_signs(samples: &[RecordedBoot], is_covered: bool) -> Result<String, String> {
    let logs = Vec::from_iter(samples.iter().flat_map(RecordedBoot::texts));
    let lines = || logs.iter().flat_map(|log| log.lines());
    let gave_up = pattern(NO_KERNEL);
    if let Some(line) = lines().find(|line| gave_up.is_match(line)) {
        return Err(format!("no kernel was started: `{}`", line.trim()));
    }
    let mut signs = Vec::new();
    for sign in PANIC_SIGNS {
        let (alarming, harmless) = (pattern(sign), pattern(&format!("{sign}{PRECAUTION}")));
        let printed = Vec::from_iter(lines().filter(|line| alarming.is_match(line)));
        if let Some(line) = printed.iter().find(|line| !harmless.is_match(line)) {
            return Err(format!("the guest panics: it printed `{}`", line.trim()));
        }
        let near = pattern(&format!("(?i){sign}"));
        signs.extend(
            (printed.is_empty() && !(is_covered && lines().any(|line| near.is_match(line)))).then_some(sign),
        );
    }
    Ok(signs.join("|"))
}

/// Those that no boot printed in any letter case, since a `forbid` that holds so narrowly warns in every run.
pub(super) fn failure_signs(samples: &[RecordedBoot]) -> String {
    let logs = Vec::from_iter(samples.iter().flat_map(RecordedBoot::texts));
    let is_absent = |sign: &&str| {
        let sign = pattern(&format!("(?i){sign}"));
        !logs.iter().any(|log| sign.is_match(log))
    };
    Vec::from_iter(FAILURE_SIGNS.into_iter().filter(is_absent)).join("|")
}
