//! The launch that the registry describes, held against the one that really happens.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::qemu::{self, Access, Sink, Usage};
use crate::registry::{Launch, LogSource};
use crate::template::Temporary;

#[derive(Clone)]
pub(crate) struct ExpectedLaunch {
    /// With placeholders for the files that the recipe makes with `mktemp`.
    pub(crate) argv: Vec<String>,
    /// The kernel's, then the terminal's.
    logs: [Option<LogSource>; 2],
    /// Seconds, not yet scaled.
    pub(crate) timeout: f64,
    /// Seconds; 0 where the recipe has none.
    pub(crate) recipe_timeout: f64,
    pub(crate) probed: BTreeMap<String, String>,
}

pub(crate) struct LaunchComparison {
    /// Each placeholder, with the path that the recipe gave it this time.
    pub(crate) temporaries: Vec<(String, String)>,
    pub(crate) difference: Option<Difference>,
}

/// The words that two launches have in one place. The shorter launch has none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Difference {
    pub(crate) real: Option<String>,
    pub(crate) expected: Option<String>,
}

impl From<Launch> for ExpectedLaunch {
    fn from(launch: Launch) -> Self {
        let Launch { argv, kernel_log, terminal_log, timeout, recipe_timeout, probed, .. } = launch;
        Self { argv, logs: [kernel_log, terminal_log], timeout, recipe_timeout, probed }
    }
}

fn is_temporary(name: &str) -> bool {
    matches!(name, "kernel_log" | "terminal_log") || Temporary::is_all_of(&format!("{{{name}}}"))
}

/// What the placeholders of `expected` stand for in `real`. `None` if the two differ in anything else.
fn bind(expected: &str, real: &str) -> Option<Vec<(String, String)>> {
    let placeholder = expected.match_indices('{').find_map(|(start, _)| {
        let (name, rest) = expected[start + 1..].split_once('}')?;
        is_temporary(name).then_some((&expected[..start], name, rest))
    });
    let Some((before, name, after)) = placeholder else { return (expected == real).then(Vec::new) };
    let real = real.strip_prefix(before)?;
    // The shortest path that fits, which holds no comma.
    let mut characters = real.char_indices().take_while(|(_, character)| *character != ',');
    characters.find_map(|(start, character)| {
        let (path, rest) = real.split_at(start + character.len_utf8());
        let mut bound = bind(after, rest)?;
        bound.insert(0, (format!("{{{name}}}"), path.to_owned()));
        Some(bound)
    })
}

impl ExpectedLaunch {
    pub(crate) fn arguments(&self) -> &[String] {
        self.argv.get(1..).unwrap_or_default()
    }

    pub(crate) fn compare(&self, arguments: &[String]) -> LaunchComparison {
        let mut comparison = LaunchComparison { temporaries: Vec::new(), difference: None };
        for index in 0..arguments.len().max(self.arguments().len()) {
            let [expected, real] = [self.arguments(), arguments].map(|words| words.get(index));
            match expected.zip(real).and_then(|(expected, real)| bind(expected, real)) {
                Some(temporaries) => comparison.temporaries.extend(temporaries),
                None => {
                    comparison
                        .difference
                        .get_or_insert(Difference { real: real.cloned(), expected: expected.cloned() });
                }
            }
        }
        comparison
    }

    /// The registry's logs, as the real launch names them. A file is known by its place among those that QEMU writes.
    pub(crate) fn logs(&self, real: &Usage) -> [Option<LogSource>; 2] {
        let written = |usage: &Usage| -> Vec<String> {
            let files = usage.files.iter().filter(|(_, access)| *access == Access::Write);
            files.map(|(mention, _)| mention.path.clone()).collect()
        };
        let (expected_files, real_files) = (written(&qemu::usage(self.arguments())), written(real));
        let mut logs = consoles(real);
        for (log, expected) in logs.iter_mut().zip(&self.logs) {
            match expected {
                Some(LogSource::File(path)) if expected_files.len() == real_files.len() => {
                    if let Some(index) = expected_files.iter().position(|file| file == path) {
                        *log = Some(LogSource::File(real_files[index].clone()));
                    }
                }
                Some(LogSource::File(_)) => {}
                stream => log.clone_from(stream),
            }
        }
        logs
    }
}

/// The first two serial ports.
pub(crate) fn consoles(usage: &Usage) -> [Option<LogSource>; 2] {
    [0, 1].map(|index| match usage.consoles.get(index)? {
        Sink::Stdio => Some(LogSource::Stdout),
        Sink::Stderr => Some(LogSource::Stderr),
        Sink::File(mention) => Some(LogSource::File(mention.path.clone())),
        Sink::Elsewhere(_) => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<String> {
        line.split(' ').map(str::to_owned).collect()
    }

    #[test]
    fn temporary_files_are_bound_and_any_other_change_is_a_difference() {
        let expected = ExpectedLaunch {
            argv: words("q -serial file:{temp_1} -serial file:{kernel_log} -hda {temp_dir_2}/d -name {x}"),
            logs: [Some(LogSource::File("{kernel_log}".into())), None],
            timeout: 1.0,
            recipe_timeout: 1.0,
            probed: BTreeMap::new(),
        };
        let real = words("-serial file:/t/a -serial file:/t/b -hda /t/c/d -name {x}");
        let comparison = expected.compare(&real);
        assert_eq!(comparison.difference, None);
        assert_eq!(comparison.temporaries[2], ("{temp_dir_2}".into(), "/t/c".into()));
        assert_eq!(expected.logs(&qemu::usage(&real)), [Some(LogSource::File("/t/b".into())), None]);
        assert_eq!(
            expected.compare(&real[..7]).difference.unwrap(),
            Difference { real: None, expected: Some("{x}".into()) }
        );
    }
}
