//! Reads any other kind of cost line, through the user's pattern with named groups.

use regex::{Captures, Regex};
use regex_syntax::hir::{Hir, HirKind};
use serde::{Deserialize, Serialize};

use super::log::{Taken, UNFINISHED, VerifierLine, VerifierLog};
use super::program::{VerifiedProgram, count, duration};

const SIZES: [&str; 2] = ["n", "insns"];
const COUNTS: [&str; 3] = ["states", "wcet", "cycles"];
const TIMES: [&str; 4] = ["ns", "us", "ms", "s"];
const NAMES: [&str; 2] = ["shape", "prog_id"];
/// Less fixed text than this does not tell a cost line from any other.
const TELLING_BYTES: usize = 3;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct CostPattern {
    whole: Regex,
    /// The pattern as far as its first number. A line that matches this but not the whole pattern was cut off.
    opening: Option<Regex>,
    /// The fixed text that the pattern starts with. It is enough to tell that a log ends inside a cost line.
    marker: Option<String>,
}

impl CostPattern {
    pub(super) fn take(&self, log: &mut VerifierLog, line: &VerifierLine<'_>) -> Taken {
        let mut matches = 0;
        for groups in self.whole.captures_iter(line.text) {
            let at_the_end = |name| groups.name(name).is_some_and(|group| group.end() == line.text.len());
            if !line.ended && self.whole.capture_names().flatten().any(at_the_end) {
                return Err(UNFINISHED.into());
            }
            log.add(program(&groups, line.number)?)?;
            matches += 1;
        }
        match &self.opening {
            Some(opening) if opening.find_iter(line.text).count() > matches => {
                Err("it is cut off or garbled: it matches only the start of the pattern".into())
            }
            _ if matches > 0 => Ok(true),
            _ if !line.ended && self.marker.as_ref().is_some_and(|marker| line.text.contains(marker)) => {
                Err(UNFINISHED.into())
            }
            _ => Ok(false),
        }
    }
}

fn program(groups: &Captures<'_>, line: usize) -> Result<VerifiedProgram, String> {
    let number = |name| groups.name(name).map(|group| count(name, group.as_str())).transpose();
    let time = TIMES.iter().find_map(|unit| Some(duration(groups.name(unit)?.as_str(), unit)));
    if time.is_none() && COUNTS.iter().all(|name| groups.name(name).is_none()) {
        return Err("it is cut off: it has no cost".into());
    }
    let (n, states) = (number("n")?, number("states")?);
    let size = number("insns")?.or(n).ok_or("it is cut off: it has no size")?;
    Ok(VerifiedProgram {
        line,
        prog_id: number("prog_id")?,
        shape: groups.name("shape").map(|shape| shape.as_str().to_owned()),
        n,
        insns: Some(size),
        states,
        wcet: number("wcet")?,
        cycles: number("cycles")?.filter(|&cycles| cycles > 0),
        nanoseconds: time.transpose()?.flatten(),
        exec_cycles: Vec::new(),
    })
}

fn parts(pattern: &str) -> Vec<Hir> {
    match regex_syntax::parse(pattern).map(Hir::into_kind) {
        Ok(HirKind::Concat(parts)) => parts,
        _ => Vec::new(),
    }
}

fn marker(parts: &[Hir]) -> Option<String> {
    match parts.iter().map(Hir::kind).find(|part| !matches!(part, HirKind::Look(_)))? {
        HirKind::Literal(text) if text.0.len() >= TELLING_BYTES => {
            Some(String::from_utf8_lossy(&text.0).trim_end().to_owned())
        }
        _ => None,
    }
}

fn opening(parts: &[Hir]) -> Option<Regex> {
    let mut fixed_bytes = 0;
    let first_number = parts.iter().position(|part| match part.kind() {
        HirKind::Literal(text) => {
            fixed_bytes += text.0.len();
            false
        }
        HirKind::Capture(group) => {
            fixed_bytes >= TELLING_BYTES && group.name.as_deref().is_some_and(|name| name != "shape")
        }
        _ => false,
    })?;
    Regex::new(&Hir::concat(parts[..=first_number].to_vec()).to_string()).ok()
}

impl std::str::FromStr for CostPattern {
    type Err = String;

    fn from_str(pattern: &str) -> Result<Self, String> {
        let whole = Regex::new(pattern).map_err(|cause| cause.to_string())?;
        let groups: Vec<&str> = whole.capture_names().flatten().collect();
        let costs = [&COUNTS[..], &TIMES].concat();
        let known = [&NAMES[..], &SIZES, &costs].concat();
        if let Some(group) = groups.iter().find(|group| !known.contains(group)) {
            return Err(format!("unknown group `{group}`, expected one of `{}`", known.join("`, `")));
        }
        for (what, names) in [("size", &SIZES[..]), ("cost", &costs)] {
            if !names.iter().any(|name| groups.contains(name)) {
                return Err(format!("the pattern has no {what}: name a group {}", names.join(" or ")));
            }
        }
        let parts = parts(pattern);
        Ok(Self { whole, opening: opening(&parts), marker: marker(&parts) })
    }
}

impl TryFrom<String> for CostPattern {
    type Error = String;

    fn try_from(pattern: String) -> Result<Self, String> {
        pattern.parse()
    }
}

impl From<CostPattern> for String {
    fn from(pattern: CostPattern) -> Self {
        pattern.whole.as_str().to_owned()
    }
}

/// A pattern whose one group is the verifier's version.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(super) struct VersionPattern(Regex);

impl VersionPattern {
    pub(super) fn find(&self, line: &str) -> Option<String> {
        Some(self.0.captures(line)?.get(1)?.as_str().to_owned())
    }
}

impl TryFrom<String> for VersionPattern {
    type Error = String;

    fn try_from(pattern: String) -> Result<Self, String> {
        match Regex::new(&pattern).map_err(|cause| cause.to_string())? {
            regex if regex.captures_len() == 2 => Ok(Self(regex)),
            _ => Err("the pattern must have one group, around the version".into()),
        }
    }
}

impl From<VersionPattern> for String {
    fn from(pattern: VersionPattern) -> Self {
        pattern.0.as_str().to_owned()
    }
}
