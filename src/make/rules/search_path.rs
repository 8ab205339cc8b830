//! The folders that `vpath` and `VPATH` give make to search.

use super::store::Rules;
use crate::make::syntax::text::plain_name;
use crate::template::PercentPattern;
use crate::template::functions::is_space;

impl Rules {
    /// Does what `vpath PATTERN FOLDERS` does. Without folders it forgets the pattern, and without both, all of them.
    pub(crate) fn set_search_path(&mut self, pattern: &str, folders: &str) {
        if folders.is_empty() {
            self.search_paths.retain(|(old, _)| !pattern.is_empty() && *old != PercentPattern::new(pattern));
        } else {
            self.search_paths.push((PercentPattern::new(pattern), folders.to_owned()));
        }
    }

    /// Lists the other paths at which make looks for a file. They may hold marks.
    pub(crate) fn places(&self, name: &str) -> Vec<String> {
        let paths = self
            .search_paths
            .iter()
            .filter(|(pattern, _)| !name.starts_with('/') && pattern.stem(name).is_some());
        let folders =
            paths.flat_map(|(_, folders)| folders.split(|character| character == ':' || is_space(character)));
        let place = |folder: &str| plain_name(&format!("{}/{name}", folder.trim_end_matches('/'))).to_owned();
        folders.filter(|folder| !folder.is_empty()).map(place).collect()
    }
}
