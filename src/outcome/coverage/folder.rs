//! Writes a run's coverage to its folder, and sums it up for the terminal.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use super::lines::{LineCounts, Statements};
use crate::outcome::sources::relative;
use crate::run::judge::Outcome;
use crate::run::record::{Boot, Inspection, SymbolTie};
use crate::support::error::{Context, Error, Exit, Result};
use crate::support::folders::{create_folder, read_json};
use crate::symbols::Elf;

const BY_TEST: &str = "lcov.info";
const TOTAL: &str = "total.info";

/// Why a boot is not counted, with the remedy.
const LOG_IS_TAKEN: &str = "QEMU has one log, and the launch uses it; leave out its -d, -D and -trace";
const NO_LINES: &str = "no ELF file with source lines was found; build with -g, or name the file in bootproof.toml: symbols = [\"PATH\"]";
const NOTHING_RAN: &str = "none of the code in its ELF files ran at the addresses that they give";
const NO_BOOT: &str = "no boot was seen";

#[derive(Clone, Debug)]
pub(crate) struct CoverageFolder {
    project: PathBuf,
    /// As the user has named it.
    name: PathBuf,
}

impl CoverageFolder {
    /// Empties an earlier run's files, so that none outlives an error, and refuses any others.
    pub(crate) fn prepare(project: &Path, name: &Path) -> Result<Self> {
        create_folder(&project.join(name))?;
        for file in [BY_TEST, TOTAL].map(|file| name.join(file)) {
            let (path, mut start) = (project.join(&file), Vec::new());
            if path.is_file() {
                File::open(&path)
                    .and_then(|old| old.take(3).read_to_end(&mut start))
                    .cannot("read", &file)?;
            }
            if (path.exists() && !path.is_file()) || !matches!(&start[..], b"" | b"TN:" | b"SF:") {
                return Err(Error::new(format!("{} exists, and is no lcov file", file.display()))
                    .remedy("name another folder with --coverage"));
            }
            fs::write(&path, "").cannot("write", &file)?;
        }
        Ok(Self { project: project.to_owned(), name: name.to_owned() })
    }

    /// Returns the lines of the summary. It is an error if no test could be counted.
    pub(crate) fn write<'a>(&self, outcomes: impl Iterator<Item = &'a Outcome>) -> Result<Vec<String>> {
        let [by_test, total_file] = [BY_TEST, TOTAL].map(|file| self.project.join(&self.name).join(file));
        let unwritable = |error: Error| error.exiting(Exit::EvidenceUnwritable);
        let mut file = File::create(&by_test).cannot("write", &by_test).map_err(unwritable)?;
        let (mut total, mut names, mut known) = (LineCounts::default(), BTreeSet::new(), HashMap::new());
        let mut gaps: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
        for outcome in outcomes {
            let boots =
                outcome.attempts.iter().flat_map(|attempt| &attempt.record.boots).filter(|boot| boot.started);
            let mut counts = LineCounts::default();
            let entered = Vec::from_iter(boots.map(|boot| self.enter(boot, &mut counts, &mut known)));
            for gap in entered
                .iter()
                .filter_map(|entered| entered.err())
                .chain(entered.is_empty().then_some(NO_BOOT))
            {
                gaps.entry(gap).or_default().insert(&outcome.target);
            }
            if !counts.0.is_empty() {
                let text = counts.to_lcov(&test_name(&outcome.target, &mut names));
                file.write_all(text.as_bytes()).cannot("write", &by_test).map_err(unwritable)?;
                total.add(counts);
            }
        }
        let gaps = gaps.into_iter().map(|(gap, tests)| format!("{}: {gap}", listed(&tests)));
        if total.0.is_empty() {
            let reasons = String::from_iter(gaps.map(|gap| format!("\n  {gap}")));
            return Err(Error::new(format!("no coverage could be measured{reasons}")));
        }
        fs::write(&total_file, total.to_lcov("")).cannot("write", &total_file).map_err(unwritable)?;
        let gaps = gaps.map(|gap| format!("warning: coverage leaves out {gap}"));
        Ok([String::new()].into_iter().chain(self.summary(&total)).chain(gaps).collect())
    }

    /// `known` has the statements of each ELF file that has been read. The error says why the boot is not counted.
    fn enter(
        &self,
        boot: &Boot,
        counts: &mut LineCounts,
        known: &mut HashMap<PathBuf, Statements>,
    ) -> Result<(), &'static str> {
        let inspection: Inspection =
            boot.inspection.as_deref().and_then(|path| read_json(path).ok()).ok_or(NO_BOOT)?;
        if inspection.is_log_taken {
            return Err(LOG_IS_TAKEN);
        }
        for file in &inspection.symbols {
            let linked = || Elf::open(&file.copy).filter(|elf| !elf.is_module);
            known.entry(file.copy.clone()).or_insert_with(|| {
                linked().map(|elf| Statements::of(&self.project, &elf)).unwrap_or_default()
            });
        }
        let files = Vec::from_iter(inspection.symbols.iter().filter(|file| !known[&file.copy].is_empty()));
        if files.iter().all(|file| file.executed.is_empty()) {
            return Err(if files.is_empty() { NO_LINES } else { NOTHING_RAN });
        }
        // A file that only has the right name must show that it is this guest's.
        let own =
            files.into_iter().filter(|file| file.tie != SymbolTie::Namesake || !file.executed.is_empty());
        own.for_each(|file| counts.enter(&known[&file.copy], &file.executed));
        Ok(())
    }

    fn summary(&self, total: &LineCounts) -> Vec<String> {
        let rows = Vec::from_iter(
            total.0.iter().map(|(file, counts)| (relative(&self.project, file), counts.figures())),
        );
        let sum = rows.iter().fold((0, 0), |sum, (_, (run, all))| (sum.0 + run, sum.1 + all));
        let width = sum.1.to_string().len();
        // Rounding down keeps 100% for a file that has run whole.
        let row = |(name, (run, all)): (String, (usize, usize))| {
            format!("  {:>3}%  {run:>width$} of {all:>width$}  {name}", 100 * run / all)
        };
        let heading = format!("lines that ran, as in {}:", self.name.join(BY_TEST).display());
        [heading].into_iter().chain(rows.into_iter().chain([("in all".into(), sum)]).map(row)).collect()
    }
}

/// lcov takes only letters, digits and `_`, and would merge two tests of one name.
fn test_name(target: &str, taken: &mut BTreeSet<String>) -> String {
    let plain = target.replace(|character: char| !character.is_ascii_alphanumeric(), "_");
    let numbered = (2..).map(|number| format!("{plain}_{number}"));
    [plain.clone()].into_iter().chain(numbered).find(|name| taken.insert(name.clone())).unwrap_or_default()
}

fn listed(tests: &BTreeSet<&str>) -> String {
    const MOST: usize = 3;
    let named = Vec::from_iter(tests.iter().take(MOST).copied()).join(", ");
    if tests.len() > MOST { format!("{named} and {} more", tests.len() - MOST) } else { named }
}
