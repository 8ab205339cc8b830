//! What a command printed, and the ways to compare it.

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::{LazyLock, Mutex};

use expect_test::Expect;
use regex::Regex;

/// What differs from run to run, and what stands for it. A time takes the padding of its column with it.
static VARYING: LazyLock<[(Regex, &str); 5]> = LazyLock::new(|| {
    [
        (r"(/proc/self/root)?(/[\w.-]+)*/\.tmp\w{6}\b", "<temp>"),
        (r"\b\d{8}[-T]\d{6}\.\d{3}(-[0-9a-f]{4}|Z)", "<run>"),
        (r" on \d+ processors?\b", " on <processors>"),
        (r" +\d+\.\d+ ?m?s\b", " <time>"),
        (r"\b\d+\.\d+ ?m?s\b", "<time>"),
    ]
    .map(|(pattern, stand_in)| (Regex::new(pattern).unwrap(), stand_in))
});

#[derive(Debug)]
pub struct Output {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|cause| {
            panic!(
                "cannot run {:?}: {cause}; scripts/setup installs what the tests need",
                command.get_program()
            )
        });
        Self {
            status: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        }
    }

    /// The status, stdout, and stderr if there is any, with `<time>`, `<temp>` and `<run>` for what varies.
    pub fn whole(&self) -> String {
        let divider = if self.stderr.is_empty() { "" } else { "--- stderr\n" };
        let whole = format!("status {}\n{}{divider}{}", self.status, self.stdout, self.stderr);
        VARYING.iter().fold(whole, |text, (pattern, stand_in)| pattern.replace_all(&text, *stand_in).into())
    }

    /// Puts `stand_in` for each match of `pattern` on both streams, for what depends on the host.
    pub fn masking(self, pattern: &str, stand_in: &str) -> Self {
        let pattern = Regex::new(pattern).unwrap();
        let mask = |text: &str| pattern.replace_all(text, stand_in).into_owned();
        Self { stdout: mask(&self.stdout), stderr: mask(&self.stderr), ..self }
    }

    /// Compares [`Self::whole`]. With `UPDATE_EXPECT=1` it writes the output into the test instead.
    pub fn is(self, expected: Expect) -> Self {
        // A second update of one place, as in a loop, would garble the source.
        static UPDATED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
        if std::env::var_os("UPDATE_EXPECT").is_none()
            || UPDATED.lock().unwrap().insert(format!("{expected:?}"))
        {
            expected.assert_eq(&self.whole());
        }
        self
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "\n{}", self.text());
        self
    }

    #[track_caller]
    pub fn passes(self) -> Self {
        self.exits(0)
    }

    /// On stdout or stderr. A number must be whole, so `1 passed` is not found in `11 passed`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let (all, digit) = (self.text(), |character: char| character.is_ascii_digit());
        let is_whole = |(start, _): (usize, &str)| {
            !(text.starts_with(digit) && all[..start].ends_with(digit)
                || text.ends_with(digit) && all[start + text.len()..].starts_with(digit))
        };
        assert!(all.match_indices(text).any(is_whole), "expected {text:?} in:\n{all}");
        self
    }

    /// As a whole line.
    #[track_caller]
    pub fn says_line(self, line: &str) -> Self {
        let is_said = self.stdout.lines().chain(self.stderr.lines()).any(|said| said == line);
        assert!(is_said, "expected the line {line:?} in:\n{}", self.text());
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.text().contains(text), "did not expect {text:?} in:\n{}", self.text());
        self
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|cause| panic!("{cause} in:\n{}", self.text()))
    }

    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }
}
