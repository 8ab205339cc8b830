//! The lines that synthetic logs are made of, and which goals each of them matches.

use std::collections::{BTreeMap, HashSet};

use super::commands::{self, ShellTrial};
use super::examples::{self, Effort, probes};
use super::trial::Trial;
use super::{cases, measures};
use crate::markers::logs::{CUT_LINE, Log};
use crate::markers::matching::form::LogForm;
use crate::markers::matching::grep::Matching;
use crate::markers::matching::pattern::{Pattern, PatternKind};
use crate::markers::set::{Check, Marker, MarkerSet, Sense};
use crate::support::error::Result;

/// How many markers are tried in pairs on one line.
const MAX_PAIRED: usize = 12;

pub(super) struct Pool {
    /// One for each assertion, with `require-file … nonempty` as a `require` of any line; then the sign of life.
    pub(super) goals: Vec<Option<Marker>>,
    pub(super) lines: Vec<String>,
    /// The line that stands for a power cut, in a set that has any.
    pub(super) cut: Option<usize>,
    /// By assertion on cases, and by measure. Their texts are made up apart from the other lines.
    pub(super) trials: BTreeMap<usize, Trial>,
    /// So is what a shell prints.
    pub(super) shell: ShellTrial,
    pub(super) matching: Matching,
    known: HashSet<String>,
    /// By line, in ascending order.
    goals_of_line: Vec<Vec<usize>>,
    /// By goal, in ascending order.
    lines_of_goal: Vec<Vec<usize>>,
}

impl Pool {
    pub(super) fn new(set: &MarkerSet, matching: &Matching) -> Result<Self> {
        let mut pool = Self::empty(set, matching);
        for (index, cases) in set.cases() {
            pool.trials.insert(index, cases::trial(set, index, cases, matching)?);
        }
        for (index, rule) in set.measures() {
            pool.trials.insert(index, measures::trial(set, index, rule, matching)?);
        }
        pool.shell = commands::trial(set, matching)?;
        let witnesses = set.witnesses.iter().flat_map(|(_, line)| [line.clone(), format!("{line}\r")]);
        pool.add(witnesses.chain(probes()).chain(pool.examples(Effort::Quick)), matching)?;
        Ok(pool)
    }

    /// A pool of these lines, and of none that are made up.
    pub(super) fn of(
        set: &MarkerSet,
        lines: impl Iterator<Item = String>,
        matching: &Matching,
    ) -> Result<Self> {
        let mut pool = Self::empty(set, matching);
        pool.add(lines, matching)?;
        Ok(pool)
    }

    fn empty(set: &MarkerSet, matching: &Matching) -> Self {
        let any_line = Pattern { kind: PatternKind::Text, fold: false, text: String::new() };
        let mut goals = Vec::from_iter(set.assertions.iter().map(|assertion| match &assertion.check {
            // A shell's lines are apart from these, so a step that follows a command may come anywhere among them.
            Check::Marker(marker)
                if marker.follows.iter().any(|step| set.assertions[step.1].check.command().is_some()) =>
            {
                Some(Marker { sense: Sense::Require, follows: Vec::new(), ..marker.clone() })
            }
            Check::Marker(marker) => Some(marker.clone()),
            Check::File { logs, nonempty: true } => Some(Marker::on(logs, any_line.clone())),
            _ => None,
        }));
        goals.push(Some(Marker::on(
            if set.can_stall() { set.signs_of_life() } else { Log::Kernel.alone() },
            matching.startup.as_deref().map_or(any_line, Pattern::extended),
        )));
        let lines_of_goal = vec![Vec::new(); goals.len()];
        Self {
            goals,
            lines: Vec::new(),
            cut: (set.power_cycles() > 0).then_some(0),
            trials: BTreeMap::new(),
            shell: ShellTrial::default(),
            matching: matching.clone(),
            known: HashSet::new(),
            goals_of_line: Vec::new(),
            lines_of_goal,
        }
    }

    /// The goal that a boot must reach not to be stalled.
    pub(super) fn sign_of_life(&self) -> usize {
        self.goals.len() - 1
    }

    pub(super) fn markers(&self) -> impl Iterator<Item = (usize, &Marker)> {
        self.goals.iter().enumerate().filter_map(|(index, goal)| Some((index, goal.as_ref()?)))
    }

    pub(super) fn index_of(&self, line: &str) -> Option<usize> {
        self.lines.iter().position(|known| known == line)
    }

    pub(super) fn lines_matching(&self, goal: usize) -> &[usize] {
        &self.lines_of_goal[goal]
    }

    pub(super) fn matches(&self, line: usize, goal: usize) -> bool {
        self.goals_of_line[line].binary_search(&goal).is_ok()
    }

    /// The goals that this line counts towards on this log.
    pub(super) fn goals_fed(&self, line: usize, log: Log) -> impl Iterator<Item = (usize, &Marker)> {
        let goals =
            self.goals_of_line[line].iter().filter_map(|&goal| Some((goal, self.goals[goal].as_ref()?)));
        goals.filter(move |(_, marker)| marker.target.logs.contains(&log))
    }

    /// Whether every line that matches one goal matches the other too.
    pub(super) fn includes(&self, wide: usize, narrow: usize) -> bool {
        let lines = self.lines_matching(narrow);
        !lines.is_empty() && lines.iter().all(|&line| self.matches(line, wide))
    }

    pub(super) fn add_examples(&mut self, effort: Effort, matching: &Matching) -> Result<()> {
        self.add(self.examples(effort), matching)
    }

    /// Where several markers all feed one limited count, they may have to share a line.
    pub(super) fn add_shared_lines(&mut self, matching: &Matching) -> Result<()> {
        let mut lines = Vec::new();
        for (limited, _) in
            self.markers().filter(|(_, marker)| (1..u64::MAX).contains(marker.sense.bounds().end()))
        {
            let feeds =
                |&(goal, marker): &(usize, &Marker)| !marker.sense.accepts(0) && self.includes(limited, goal);
            let mut parts = Vec::from_iter(self.markers().filter(feeds));
            parts.sort_by_key(|(_, marker)| {
                (!marker.pattern.text.starts_with('^'), !marker.pattern.survives_growth())
            });
            let parts = Vec::from_iter(parts.iter().map(|&(goal, _)| self.shortest_line(goal)));
            let paired = &parts[..parts.len().min(MAX_PAIRED)];
            for joint in [" ", ""] {
                lines.push(parts.join(joint));
                lines.extend(
                    paired.iter().flat_map(|left| paired.iter().map(move |right| [*left, right].join(joint))),
                );
            }
        }
        self.add(lines, matching)
    }

    fn shortest_line(&self, goal: usize) -> &str {
        let lines = self.lines_matching(goal).iter().map(|&line| self.lines[line].as_str());
        lines.min_by_key(|line| line.len()).unwrap_or("")
    }

    /// Each example bare, and also with the surroundings that tell anchors, whole lines and targets apart.
    fn examples(&self, effort: Effort) -> Vec<String> {
        let mut lines = Vec::new();
        for (_, marker) in self.markers().filter(|(_, marker)| !marker.is_power_cut()) {
            let examples = examples::of(&marker.pattern, effort);
            for line in examples.iter().take(if effort == Effort::Quick { 2 } else { 8 }) {
                let around = [
                    ("", ""),
                    ("~ ", ""),
                    ("", " ~"),
                    ("~ ", " ~"),
                    ("q", "q"),
                    ("", "7"),
                    ("", "\r"),
                    ("\x1b[1m", "\x1b[m"),
                ];
                lines.extend(around.map(|(before, after)| format!("{before}{line}{after}")));
            }
            lines.extend(examples);
        }
        lines
    }

    fn add(&mut self, lines: impl IntoIterator<Item = String>, matching: &Matching) -> Result<()> {
        let first = self.lines.len();
        let lines = self.cut.map(|_| CUT_LINE.to_owned()).into_iter().chain(lines);
        self.lines.extend(lines.filter(|line| self.known.insert(line.clone())));
        self.goals_of_line.resize(self.lines.len(), Vec::new());
        let text = bstr::concat(self.lines[first..].iter().flat_map(|line| [line.as_str(), "\n"]));
        let forms = LogForm::ALL.map(|form| form.of(&text));
        for (goal, marker) in self.goals.iter().enumerate() {
            let Some(marker) = marker else { continue };
            for line in
                marker.pattern.matcher(matching).lines(&forms[marker.target.form as usize], matching)?
            {
                if self.cut == Some(first + line as usize) && !marker.is_power_cut() {
                    continue;
                }
                self.goals_of_line[first + line as usize].push(goal);
                self.lines_of_goal[goal].push(first + line as usize);
            }
        }
        Ok(())
    }
}
