//! Writes the built-in sets out in place of `use`, so that stored text means the same to every later version.

use std::borrow::Cow;
use std::collections::HashSet;

use super::fields::Fields;
use crate::support::error::Error;

pub(super) const BEGIN_USE: &str = "begin-use";
pub(super) const END_USE: &str = "end-use";

const SETS: &[(&str, &str)] = &[
    ("gtest", include_str!("../../../profiles/gtest.markers")),
    ("kselftest", include_str!("../../../profiles/kselftest.markers")),
    ("linux", include_str!("../../../profiles/linux.markers")),
    ("rust-panic", include_str!("../../../profiles/rust-panic.markers")),
    ("rust-test", include_str!("../../../profiles/rust-test.markers")),
    ("unity", include_str!("../../../profiles/unity.markers")),
    ("zephyr", include_str!("../../../profiles/zephyr.markers")),
    ("ztest", include_str!("../../../profiles/ztest.markers")),
];

/// A text with no `use` comes back as it is. A set that is used twice is written out once.
pub(super) fn write_out(text: &str) -> Cow<'_, str> {
    let (mut written, mut used, mut has_changed) = (String::new(), HashSet::new(), false);
    for line in text.trim_start_matches('\u{feff}').split_inclusive('\n') {
        let words = Vec::from_iter(line.split_whitespace().take(3));
        match (&words[..], SETS.iter().find(|(name, _)| words.get(1) == Some(name))) {
            (["use", _], Some((name, lines))) => {
                written +=
                    &format!("{BEGIN_USE} {name}\n{}{END_USE}\n", if used.insert(name) { lines } else { "" });
                has_changed = true;
            }
            _ => written += line,
        }
    }
    if has_changed { written.into() } else { text.into() }
}

/// Why a `use` line was not written out.
pub(super) fn refusal(fields: &mut Fields<'_>) -> Error {
    match fields.choice("built-in set", SETS).and_then(|_| fields.finish()) {
        Err(error) if fields.line.contains(['\'', '"']) => {
            error.remedy("name a built-in set without quotes, or a file with `include 'FILE'`")
        }
        Err(error) => error,
        Ok(()) => fields.error("this `use` cannot be read").remedy("write it as `use linux`"),
    }
}
