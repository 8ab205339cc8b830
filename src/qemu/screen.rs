//! The text that a PC's VGA card shows.

use serde::{Deserialize, Serialize};
use similar::{Algorithm, DiffTag};

/// Where the guest sees the screen, and how large that is: each character is followed by its colours.
pub(crate) const TEXT_ADDRESS: u64 = 0xb8000;
pub(crate) const TEXT_BYTES: usize = 2 * COLUMNS * ROWS;

const COLUMNS: usize = 80;
const ROWS: usize = 25;
/// Fewer new rows than this are no sign of scrolling.
const FEWEST_SCROLLED: usize = 10;
/// A heading and a status bar may stay where they are.
const FIXED_ROWS: usize = 2;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Screen {
    /// Those that are not blank, without their trailing blanks.
    rows: Vec<String>,
    /// The text goes down to where a console begins to scroll.
    is_full: bool,
}

impl Screen {
    /// From the bytes at [`TEXT_ADDRESS`].
    pub(crate) fn read(memory: &[u8]) -> Self {
        Self::of_rows(memory.chunks(2 * COLUMNS).map(|row| row.iter().copied().step_by(2).collect()))
    }

    pub(super) fn of_rows(rows: impl Iterator<Item = Vec<u8>>) -> Self {
        // Memory that no card answers for reads as all ones.
        let shown = |byte: &u8| match byte {
            0 | 0xff => ' ',
            b' '..=b'~' => char::from(*byte),
            _ => '.',
        };
        let mut rows =
            Vec::from_iter(rows.map(|row| String::from_iter(row.iter().map(shown)).trim_end().to_owned()));
        let is_full = rows.iter().rev().take(2).any(|row| !row.is_empty());
        rows.retain(|row| !row.is_empty());
        Self { rows, is_full }
    }

    /// A line for each row that `earlier` did not show. A row that has only scrolled is not among them. An empty line
    /// comes first if so little is left of `earlier` that rows may have scrolled by between the two.
    pub(crate) fn news_since(&self, earlier: &Self) -> String {
        let changes = similar::capture_diff_slices(Algorithm::Myers, &earlier.rows, &self.rows).into_iter();
        let changes = changes.filter(|change| change.tag() != DiffTag::Equal);
        let new = Vec::from_iter(changes.flat_map(|change| &self.rows[change.new_range()]));
        let has_gap =
            self.is_full && new.len() >= FEWEST_SCROLLED && new.len() + FIXED_ROWS >= self.rows.len();
        has_gap.then_some("\n").into_iter().chain(new.into_iter().flat_map(|row| [row, "\n"])).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn showing(rows: &[&str]) -> Screen {
        let text: String = rows.iter().map(|row| format!("{row:COLUMNS$}")).collect();
        Screen::read(&Vec::from_iter(text.bytes().flat_map(|character| [character, 7])))
    }

    #[test]
    fn only_rows_that_are_new_or_changed_are_news() {
        let (before, after) = (showing(&["one", "two", "", "> "]), showing(&["two", "", "> ls", "three"]));
        assert_eq!([after.news_since(&before), after.news_since(&after)], ["> ls\nthree\n", ""]);
    }

    #[test]
    fn a_screen_that_has_scrolled_by_its_whole_height_begins_with_a_gap() {
        let numbers = Vec::from_iter((0..60).map(|number| number.to_string()));
        let from =
            |first: usize| showing(&Vec::from_iter(numbers[first..first + ROWS].iter().map(String::as_str)));
        assert_eq!([10, 30].map(|first| from(first).news_since(&from(0)).starts_with('\n')), [false, true]);
    }
}
