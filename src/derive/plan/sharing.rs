//! Works out which steps are worth trying to build once for several tests, and for the project itself.
//!
//! A test shares the first steps of its build, in make's order, up to the first that any test would build
//! differently or that looks as if it did more than build. Whatever follows is made in the test's own view. The text
//! of a recipe can only stop a step from being shared: the run observes whether one that gets this far may be.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::rc::Rc;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::mentions::words;
use super::pattern::pattern;
use super::steps::{BuildStep, Visit, Walk, Walker};
use crate::template::PercentPattern;

#[derive(Clone)]
pub(super) struct SharedStep {
    pub(super) step: Rc<BuildStep>,
    /// The nearest shared step that asks for it.
    parent: Option<Rc<BuildStep>>,
    /// The Makefile names it. Naming an intermediate file as a goal would change what make does with it.
    is_named: bool,
    /// Asking make whether it is up to date runs nothing, and can be answered with yes.
    can_be_asked: bool,
    /// The test's goal, where the Makefile may read which was named.
    goal_seen: Option<Rc<BuildStep>>,
}

/// Steps that follow each other, and that the same tests need. One make builds them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Segment {
    pub(crate) steps: Vec<SegmentStep>,
    /// Asking make whether it is up to date can be answered with yes.
    pub(crate) can_be_asked: bool,
    /// Every test of the run needs it, and gives make the same variables.
    pub(crate) is_for_all: bool,
    /// A member of a matrix needs it. The member's variables may reach any recipe, so no one build of it is right for
    /// the project.
    pub(crate) serves_a_matrix: bool,
    /// Names its tests on the timeline.
    pub(crate) label: String,
    /// The goal that the Makefile must see, where it reads which was named.
    pub(crate) goal_seen: Option<String>,
    /// A makefile spells out the project's path, so a name with that path is the same in a copy.
    pub(crate) is_tied_to_its_path: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SegmentStep {
    pub(crate) name: String,
    /// The nearest step with a recipe that asks for it.
    parent: Option<String>,
    is_named: bool,
}

impl Segment {
    /// The steps that are no intermediate files.
    pub(crate) fn named(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().filter(|step| step.is_named).map(|step| step.name.as_str())
    }

    pub(crate) fn unnamed(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().filter(|step| !step.is_named).map(|step| step.name.as_str())
    }

    /// What make is asked for, in order to build all of the steps.
    pub(crate) fn goals(&self) -> impl Iterator<Item = &str> {
        let names: HashSet<&String> = self.steps.iter().map(|step| &step.name).collect();
        let is_top =
            move |step: &&SegmentStep| step.parent.as_ref().is_none_or(|parent| !names.contains(parent));
        self.steps.iter().filter(is_top).filter(|step| step.is_named).map(|step| step.name.as_str())
    }

    /// There are none of a single step.
    pub(crate) fn halves(&self) -> Vec<Self> {
        let halves = self.steps.chunks(self.steps.len().div_ceil(2).max(1)).filter(|_| self.steps.len() > 1);
        halves.map(|steps| Self { steps: steps.to_vec(), ..self.clone() }).collect()
    }
}

/// A line that changes nothing but folders, however often it runs.
pub(super) fn is_harmless(line: &str) -> bool {
    static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"^\s*(?:#.*|(?:(?:mkdir -p|echo|printf|true|:)(?:\s(?:'[^']*'|"[^"`$]*"|[^;&|<>`$'"\n])*)?)?)$"#,
        )
    });
    HARMLESS.is_match(line)
}

/// A line that is one call of a build tool, which keeps its own record of what is up to date.
fn calls_a_build_tool(line: &str) -> bool {
    static CALL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^\s*(?:cd \S+ && )?(?:\w+=\S* +)*(?:make|ninja|cmake|cargo(?: \+\S+)? build|zig build|go build)(?:\s(?:\$\(shell [^)]*\)|[^;&|`])*)?$",
        )
    });
    CALL.is_match(line)
}

/// For each test, the steps that the image edges may make for it.
pub(super) fn prefixes(
    walker: &mut Walker<'_>,
    walks: &BTreeMap<String, Walk>,
) -> BTreeMap<String, Vec<SharedStep>> {
    let private = private_targets(walker, walks);
    let explicit = HashSet::from_iter(walker.derivation.makefile.targets());
    walks.iter().map(|(name, walk)| (name.clone(), prefix(walker, walk, &private, &explicit))).collect()
}

/// The targets that are never built in the project itself.
fn private_targets(walker: &mut Walker<'_>, walks: &BTreeMap<String, Walk>) -> HashSet<String> {
    let goals = walks.values().filter_map(Walk::goal).map(|goal| goal.name.as_str());
    let tests = goals.chain(walks.keys().map(String::as_str)).chain(walker.derivation.registry.targets());
    let mut private: HashSet<String> = tests.map(str::to_owned).collect();
    let mut seen = HashSet::new();
    let steps =
        Vec::from_iter(walks.values().flat_map(Walk::steps).filter(|step| seen.insert(Rc::as_ptr(step))));
    for step in steps {
        if !walker.global_step(&step.name).is_some_and(|global| global.is_built_like(step)) {
            private.insert(step.name.clone());
        }
    }
    private
}

fn prefix(
    walker: &mut Walker<'_>,
    walk: &Walk,
    private: &HashSet<String>,
    explicit: &HashSet<&str>,
) -> Vec<SharedStep> {
    let makefile = &walker.derivation.makefile;
    let is_named = |Visit { step, parent }: &Visit| {
        let mut listed = parent.iter().flat_map(|parent| makefile.listed_prerequisites(&parent.name));
        explicit.contains(&*step.name)
            || listed.any(|name| PercentPattern::new(name).stem(&step.name).is_some())
    };
    // make runs the recipe of each `::` rule before it turns to the next one's prerequisites.
    let in_turns =
        Vec::from_iter((0..walk.own.len()).filter(|index| walk.own[*index].step.has_several_recipes));
    let is_below = |index: usize| in_turns.iter().any(|top| index < *top && walk.leads_to(*top, index));
    let mut is_shareable = |(index, visit): &(usize, &Visit)| {
        !private.contains(&visit.step.name) && !is_below(*index) && only_builds(walker, &visit.step)
    };
    let active = walk.own.iter().enumerate().filter(|(_, visit)| visit.step.does_something());
    let mut visits: Vec<&Visit> =
        active.take_while(|visit| is_shareable(visit)).map(|(_, visit)| visit).collect();
    let forcing = walk.forcing_targets(walker.project);
    while visits.pop_if(|visit| is_repeated_in_the_view(&visit.step, &forcing)).is_some() {}

    let shared: HashSet<&str> = visits.iter().map(|visit| &*visit.step.name).collect();
    let mut own_steps = walk.own.iter().map(|visit| &visit.step).filter(|step| !shared.contains(&*step.name));
    if !visits.is_empty() && own_steps.any(|step| relies_on_a_listing(walker, walk, step, &shared)) {
        return Vec::new();
    }

    let never_current = never_current(walker, walk);
    let parents: HashMap<&str, &Rc<BuildStep>> =
        walk.own.iter().filter_map(|visit| Some((&*visit.step.name, visit.parent.as_ref()?))).collect();
    let shared = visits.into_iter().map(|visit| {
        let mut ancestors =
            std::iter::successors(visit.parent.as_ref(), |parent| parents.get(&*parent.name).copied());
        SharedStep {
            step: visit.step.clone(),
            parent: ancestors.find(|ancestor| ancestor.does_something()).cloned(),
            is_named: is_named(visit),
            can_be_asked: can_be_asked(walker, &visit.step, &never_current),
            goal_seen: walk.goal().filter(|_| makefile.reads_goals()).cloned(),
        }
    });
    shared.collect()
}

/// make remembers each folder as it first found it. So one make may miss a file that it has built, where a second
/// finds it: in a `$(wildcard)`, or as the source of a pattern rule.
fn relies_on_a_listing(walker: &Walker<'_>, walk: &Walk, step: &BuildStep, shared: &HashSet<&str>) -> bool {
    static WILDCARD: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\(wildcard ([^)]*)"));
    let is_inside = |word: &str| !word.starts_with('/') || Path::new(word).starts_with(walker.project);
    let looks_inside =
        |line: &String| WILDCARD.captures_iter(line).any(|found| found[1].split_whitespace().any(is_inside));
    let has_no_rule = |name: &String| {
        !shared.contains(&**name)
            && !walker.project.join(name).exists()
            && walk.own.iter().all(|visit| visit.step.name != *name)
    };
    step.lines.iter().any(looks_inside) || step.prerequisites.iter().any(has_no_rule)
}

fn only_builds(walker: &mut Walker<'_>, step: &BuildStep) -> bool {
    // A recipe that does not name its target is phony in all but name, unless the target is there.
    let makes_its_file =
        !step.phony && (step.text().contains(&step.name) || walker.project.join(&step.name).exists());
    let leaves_it_to_a_tool = || step.lines.iter().all(|line| is_harmless(line) || calls_a_build_tool(line));
    (makes_its_file || leaves_it_to_a_tool()) && !may_boot(walker, step)
}

/// Making such a step in the project only helps the steps after it.
fn is_repeated_in_the_view(step: &BuildStep, forcing: &HashSet<&str>) -> bool {
    let is_forced = step.prerequisites.iter().any(|name| forcing.contains(&**name));
    is_forced || (step.phony && step.lines.iter().all(|line| is_harmless(line)))
}

/// The targets that make never finds up to date.
fn never_current<'a>(walker: &Walker<'_>, walk: &'a Walk) -> HashSet<&'a str> {
    let is_never_made =
        |step: &BuildStep| !step.does_something() && !walker.project.join(&step.name).exists();
    let steps = walk.own.iter().map(|visit| &visit.step);
    steps.filter(|step| step.phony || is_never_made(step)).map(|step| &*step.name).collect()
}

fn can_be_asked(walker: &mut Walker<'_>, step: &BuildStep, never_current: &HashSet<&str>) -> bool {
    !step.phony
        && !step.prerequisites.iter().any(|name| never_current.contains(&**name))
        && !walker.mentions(step).calls_make
        && !step.lines.iter().any(|line| calls_a_build_tool(line))
}

fn may_boot(walker: &mut Walker<'_>, step: &BuildStep) -> bool {
    let registry = &walker.derivation.registry;
    let is_a_test = |word: &str| registry.has_goal(word);
    let calls_a_test =
        step.lines.iter().any(|line| calls_a_build_tool(line)) && words(&step.text()).any(is_a_test);
    let mentions = walker.mentions(step);
    calls_a_test || mentions.may_boot || !mentions.emulators.is_empty()
}

/// A step in the one order that serves all tests.
struct Placed<'a> {
    /// It sorts the step among the others, with room to put a later one between any two.
    rank: Vec<usize>,
    shared: &'a SharedStep,
    tests: BTreeSet<&'a String>,
}

/// Merges the tests' prefixes into one order, and cuts that wherever the tests that need it change. Gives each
/// segment with its tests.
pub(super) fn segments<'a>(
    prefixes: impl Iterator<Item = (&'a String, &'a [SharedStep])>,
) -> Vec<(Segment, BTreeSet<&'a String>)> {
    let mut placed: HashMap<&str, Placed<'a>> = HashMap::new();
    for (number, (test, prefix)) in prefixes.enumerate() {
        let mut next = vec![usize::MAX];
        for (index, shared) in in_order(prefix, &placed).iter().enumerate().rev() {
            let step = match placed.entry(&shared.step.name) {
                Entry::Occupied(known) => {
                    next = known.get().rank.clone();
                    known.into_mut()
                }
                Entry::Vacant(new) => {
                    // Ranks end in the greatest number, so a longer one with the same start sorts just before.
                    let rank = [&next[..next.len() - 1], &[number, index, usize::MAX]].concat();
                    new.insert(Placed { rank, shared, tests: BTreeSet::new() })
                }
            };
            step.tests.insert(test);
        }
    }
    let mut order = Vec::from_iter(placed.into_values());
    order.sort_by(|one, other| one.rank.cmp(&other.rank));
    let runs = order.chunk_by(|one, other| one.tests == other.tests);
    runs.map(|run| (segment(run), run[0].tests.clone())).collect()
}

/// Where other tests have fixed a different order, a test builds the rest of its prefix by itself.
fn in_order<'a>(prefix: &'a [SharedStep], placed: &HashMap<&str, Placed<'_>>) -> &'a [SharedStep] {
    let mut latest: &[usize] = &[];
    for (index, shared) in prefix.iter().enumerate() {
        match placed.get(&*shared.step.name) {
            Some(known) if *known.rank <= *latest => return &prefix[..index],
            Some(known) => latest = &known.rank,
            None => {}
        }
    }
    prefix
}

fn segment(run: &[Placed<'_>]) -> Segment {
    let step = |Placed { shared, .. }: &Placed<'_>| SegmentStep {
        name: shared.step.name.clone(),
        parent: shared.parent.as_ref().map(|parent| parent.name.clone()),
        is_named: shared.is_named,
    };
    Segment {
        steps: run.iter().map(step).collect(),
        can_be_asked: run.iter().all(|placed| placed.shared.can_be_asked),
        goal_seen: run[0].shared.goal_seen.as_ref().map(|goal| goal.name.clone()),
        label: match (run[0].tests.first(), run[0].tests.len()) {
            (Some(only), 1) => (*only).clone(),
            (_, count) => format!("{count} images"),
        },
        ..Segment::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each prefix is a string of steps with one-letter names. The result reads `GOALS for TESTS`.
    fn merged(prefixes: &[&str]) -> Vec<String> {
        let shared = |name: char| {
            let mut step = BuildStep::default();
            step.name = name.into();
            SharedStep {
                step: Rc::new(step),
                parent: None,
                is_named: true,
                can_be_asked: true,
                goal_seen: None,
            }
        };
        let tests: Vec<(String, Vec<SharedStep>)> = prefixes
            .iter()
            .zip(1..)
            .map(|(steps, n)| (n.to_string(), steps.chars().map(shared).collect()))
            .collect();
        let segments = segments(tests.iter().map(|(name, prefix)| (name, &prefix[..])));
        segments
            .into_iter()
            .map(|(s, tests)| {
                format!(
                    "{} for {}",
                    String::from_iter(s.goals()),
                    String::from_iter(tests.into_iter().cloned())
                )
            })
            .collect()
    }

    #[test]
    fn every_test_keeps_its_own_order() {
        assert_eq!(merged(&["kxa", "kxb"]), ["kx for 12", "a for 1", "b for 2"]);
        assert_eq!(merged(&["al", "bcl"]), ["a for 1", "bc for 2", "l for 12"]);
        assert_eq!(merged(&["xy", "yxz"]), ["x for 1", "y for 12"]);
    }

    #[test]
    fn only_a_plain_call_or_a_message_counts_as_one() {
        assert!(
            calls_a_build_tool("cd kernel && V=1 cargo +nightly build --release")
                && calls_a_build_tool("make -C a b")
        );
        assert!(!calls_a_build_tool("make; ./serve &") && !calls_a_build_tool("cargo run"));
        assert!(is_harmless("mkdir -p out/a") && is_harmless("echo 'a > b; c' done") && is_harmless(""));
        assert!(
            !is_harmless("echo 1 > config")
                && !is_harmless("echo \"$(./check)\"")
                && !is_harmless("mkdir once")
        );
    }
}
