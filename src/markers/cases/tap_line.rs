//! What one line of TAP or KTAP says.

use std::sync::LazyLock;

use regex::Regex;

use super::report::CaseVerdict;

/// What a console puts in front of a line: SeaBIOS's unfinished message, a log level, a clock, and bracketed
/// fields with a digit in them, such as printk's time and caller.
static PREFIX: LazyLock<Regex> = LazyLock::new(|| {
    compile(concat!(
        r"^(?:Booting from [A-Za-z/ ]+\.\.\.?)?(?:<[0-9]+>)?",
        r"(?:(?:[0-9]{4}-[0-9]{2}-[0-9]{2}[T ])?[0-9]{2}:[0-9]{2}:[0-9]{2}[0-9.,:Z+-]* )?",
        r"(?:\[[^\]]*[0-9][^\]]*\] ?)*"
    ))
});
static VERSION: LazyLock<Regex> = LazyLock::new(|| compile(r"^([^#]*?)(K?)TAP version [0-9]+$"));
static PLAN: LazyLock<Regex> = LazyLock::new(|| compile(r"^1\.\.([0-9]+)(?:[ \t]*#(.*))?$"));
static RESULT: LazyLock<Regex> = LazyLock::new(|| compile(r"^(not )?ok(?:[ \t]+([0-9]+):?)?([ \t].*)?$"));
static DIRECTIVE: LazyLock<Regex> =
    LazyLock::new(|| compile(r"^[ \t]#[ \t]*((?i-u:skipped|skip|todo|xfail)|TIMEOUT|ERROR)(?:[ \t:]|$)"));

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

pub(super) enum TapLine<'a> {
    Version {
        is_ktap: bool,
    },
    /// `skip` is the reason of a `# SKIP`.
    Plan {
        count: u64,
        skip: Option<&'a str>,
    },
    Result(TestPoint<'a>),
    Subtest(&'a str),
    BailOut(&'a str),
    /// The `---` and the `...` around a block of YAML.
    YamlStart,
    YamlEnd,
    Other,
}

/// An `ok` or `not ok` line.
pub(super) struct TestPoint<'a> {
    pub(super) number: Option<u64>,
    /// It may be empty.
    pub(super) name: String,
    pub(super) verdict: CaseVerdict,
    /// A failure is expected, so those of its subtests are excused too.
    pub(super) is_todo: bool,
    /// It is an `ok` with no number and no dash, as any kernel might print by chance.
    pub(super) is_bare: bool,
    /// All that follows the `#`.
    pub(super) comment: &'a str,
}

/// kselftest puts `# ` before all that a program prints. Each counts for this much indentation, which is more than
/// any line can have of its own.
pub(super) const QUOTE_INDENT: usize = 1 << 20;

/// The line's indentation, and what it says. With `reads_quotes`, a report behind `# ` is more than a comment.
pub(super) fn read(line: &str, reads_quotes: bool) -> (usize, TapLine<'_>) {
    let line = &line[PREFIX.find(line).map_or(0, |prefix| prefix.end())..];
    let (indent, said) = unquoted(line);
    let inner = line.trim_start_matches("# ");
    let quotes = (line.len() - inner.len()) / 2;
    if !reads_quotes || quotes == 0 || !matches!(said, TapLine::Other) {
        return (indent, said);
    }
    match unquoted(inner) {
        (_, TapLine::Version { .. }) if !inner.trim_start().trim_start_matches('K').starts_with("TAP") => {
            (indent, said)
        }
        (_, TapLine::YamlStart | TapLine::YamlEnd | TapLine::Other) => (indent, said),
        (indent, said) => (quotes * QUOTE_INDENT + indent, said),
    }
}

fn unquoted(line: &str) -> (usize, TapLine<'_>) {
    let text = line.trim_start_matches([' ', '\t']);
    let (indent, text) = (line.len() - text.len(), text.trim_end());
    let said = if let Some(point) = test_point(text) {
        TapLine::Result(point)
    } else if let Some(plan) = PLAN.captures(text) {
        let comment = plan.get(2).map(|comment| comment.as_str().trim());
        let skip =
            comment.filter(|comment| comment.get(..4).is_some_and(|word| word.eq_ignore_ascii_case("skip")));
        TapLine::Plan { count: plan[1].parse().unwrap_or(u64::MAX), skip }
    } else if let Some(version) = VERSION.captures(text) {
        // A guest's first line lands behind whatever the firmware left unfinished.
        return (
            if version[1].is_empty() { indent } else { 0 },
            TapLine::Version { is_ktap: !version[2].is_empty() },
        );
    } else if let Some(name) = text.strip_prefix("# Subtest:") {
        TapLine::Subtest(name.trim())
    } else if text.get(..9).is_some_and(|start| start.eq_ignore_ascii_case("bail out!")) {
        TapLine::BailOut(text)
    } else {
        match text {
            "---" => TapLine::YamlStart,
            "..." => TapLine::YamlEnd,
            _ => TapLine::Other,
        }
    };
    (indent, said)
}

fn test_point(text: &str) -> Option<TestPoint<'_>> {
    let parts = RESULT.captures(text)?;
    let is_ok = parts.get(1).is_none();
    let number = parts.get(2).map(|digits| digits.as_str().parse().unwrap_or(u64::MAX));
    let rest = parts.get(3).map_or("", |rest| rest.as_str());
    // An escaped `#` has a backslash before it, and so no blank.
    let first = rest.find(" #").into_iter().chain(rest.find("\t#")).min();
    let directive = first.and_then(|start| DIRECTIVE.captures(&rest[start..]));
    let end = first.filter(|_| directive.is_some()).or(rest.find(" # "));
    let (name, comment) = rest.split_at(end.unwrap_or(rest.len()));
    let word = directive.map(|found| found[1].to_ascii_lowercase()).unwrap_or_default();
    let is_todo = ["todo", "xfail"].contains(&word.as_str());
    let verdict = match word.as_str() {
        "skip" | "skipped" => CaseVerdict::Skipped,
        "timeout" | "error" => CaseVerdict::Failed,
        _ if is_ok => CaseVerdict::Passed,
        _ if is_todo => CaseVerdict::Skipped,
        _ => CaseVerdict::Failed,
    };
    let name = name.trim();
    let dashed = name.strip_prefix("- ").or((name == "-").then_some(""));
    Some(TestPoint {
        number,
        name: dashed
            .unwrap_or(name)
            .trim()
            .split("\\\\")
            .map(|part| part.replace("\\#", "#"))
            .collect::<Vec<_>>()
            .join("\\"),
        verdict,
        is_todo,
        is_bare: is_ok && number.is_none() && dashed.is_none(),
        comment: comment.trim_start_matches([' ', '\t', '#']),
    })
}
