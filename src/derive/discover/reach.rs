//! Follows prerequisites and calls of make to the recipes that start QEMU.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::rc::Rc;

use super::flat::is_known;
use super::target::{Target, assume, may_boot, may_launch};
use crate::derive::skip::Skip;
use crate::make::{Invocation, Makefile, Rule};
use crate::project::{Overrides, Project};
use crate::recipe::{Analysis, BootRecipe, SubMake, Word, WordKind};
use crate::support::error::{Location, Result};
use crate::template::probe::Prober;
use crate::template::{Host, Value};

/// At most this many calls of make may lead from a target to its boot.
const MAX_REENTRIES: usize = 8;

/// Goals with the `VAR=value`s that make is called with.
pub(crate) type Calls = Vec<(Vec<String>, Overrides)>;

/// A recipe that ends by calling make for another target.
pub(crate) struct Caller {
    pub(crate) target: Target,
    pub(crate) call: SubMake,
}

pub(crate) enum Found {
    Nothing,
    Boot { callers: Vec<Caller>, target: Box<Target>, boot: Box<BootRecipe> },
    Skip { skip: Skip, cannot_fail: bool, obstacle: Option<Location> },
}

/// Whether building a target starts QEMU.
enum Reach {
    Boots,
    /// Its own recipe does not, but one of these prerequisites may.
    Needs(Vec<String>),
}

impl From<Skip> for Found {
    fn from(skip: Skip) -> Self {
        Self::Skip { skip, cannot_fail: false, obstacle: None }
    }
}

/// Finds what a target boots, and remembers it.
pub(crate) struct BootFinder<'a> {
    pub(super) project: &'a Project,
    inputs: Invocation,
    pub(super) makefile: Rc<Makefile>,
    pub(super) host: Rc<dyn Host>,
    /// What is known so far about whether building each target starts QEMU.
    reaches: RefCell<HashMap<String, Reach>>,
}

pub(crate) fn invocation(
    project: &Project,
    overrides: Overrides,
    environment: Overrides,
) -> Result<Invocation> {
    Ok(Invocation {
        folder: project.folder.clone(),
        makefiles: project.makefiles()?,
        overrides,
        environment,
        goals: Vec::new(),
        host: Rc::new(Prober::new(&project.folder)),
    })
}

impl<'a> BootFinder<'a> {
    pub(crate) fn new(project: &'a Project, inputs: Invocation) -> Result<Self> {
        let (makefile, host) = (Makefile::load(&inputs)?, inputs.host.clone());
        Ok(Self { project, inputs, makefile, host, reaches: RefCell::default() })
    }

    pub(crate) fn makefile(&self) -> &Rc<Makefile> {
        &self.makefile
    }

    /// Notes that the target boots, so that it need not be read again.
    pub(crate) fn note_boot(&self, name: &str) {
        self.reaches.borrow_mut().insert(name.to_owned(), Reach::Boots);
    }

    /// Finds what `make NAME` boots through the target's own recipe.
    pub(crate) fn find(&self, makefile: &Rc<Makefile>, rule: &Rule, depth: usize) -> Found {
        if !may_boot(makefile, rule) || depth > MAX_REENTRIES {
            return Found::Nothing;
        }
        let found = Target::read(makefile, &rule.target, &*self.host).and_then(|read| match read {
            Some((target, Analysis::Single(boot))) => {
                Ok(Found::Boot { callers: Vec::new(), target: Box::new(target), boot })
            }
            Some((target, Analysis::Refused(refusal))) if may_launch(makefile, rule) => {
                let mut refusal = refusal;
                refusal.detail = target.unknowns.show(&refusal.detail);
                Ok(Found::Skip {
                    skip: Skip::from(&refusal),
                    cannot_fail: refusal.cannot_fail,
                    obstacle: Some(target.location(refusal.line).clone()),
                })
            }
            Some((target, Analysis::NoLaunch(calls))) => self.follow(target, calls, depth),
            _ => Ok(Found::Nothing),
        });
        match found {
            Err(error) if may_launch(makefile, rule) => Skip::Unsupported(error.message().into()).into(),
            found => found.unwrap_or(Found::Nothing),
        }
    }

    /// Follows the calls of make in a recipe that starts no QEMU itself.
    fn follow(&self, mut target: Target, calls: Vec<SubMake>, depth: usize) -> Result<Found> {
        let is_plain = |call: &SubMake| {
            call.variables.is_empty()
                && call.environment.is_empty()
                && !call.is_checked
                && self.is_local(call)
        };
        // If every call is plain, it only matters whether more than one boots, so the search stops at two.
        let enough = if calls.iter().all(is_plain) { 2 } else { usize::MAX };
        let (mut booting, mut boots) = (Vec::new(), 0);
        for call in calls {
            let Some(callee) = self.callee(&mut target, &call)? else { continue };
            let goals: Vec<_> = goals(&callee, &call)
                .into_iter()
                .filter_map(|goal| callee.rule(&goal).ok()?)
                .map(|rule| (self.find(&callee, &rule, depth + 1), rule.target))
                .filter(|(found, _)| !matches!(found, Found::Nothing))
                .take(enough - boots)
                .collect();
            if !goals.is_empty() {
                boots += goals.len();
                booting.push((call, goals));
            }
        }
        if boots != 1 {
            // A list of plain calls only repeats targets that are in the registry already.
            return Ok(match booting.iter().all(|(call, _)| is_plain(call)) {
                true => Found::Nothing,
                false => Skip::MultiBoot(format!("the recipe has make boot QEMU {boots} times")).into(),
            });
        }
        let (mut call, mut goals) = booting.remove(0);
        let (found, goal) = goals.remove(0);
        Ok(match found {
            _ if call.is_checked => {
                Skip::CustomAssertion(format!("the recipe checks the result of `make {goal}`")).into()
            }
            _ if !self.is_local(&call) => {
                Skip::Unsupported(format!("`{goal}` boots from another Makefile")).into()
            }
            Found::Boot { mut callers, target: booter, boot }
                if call.tail_call.is_some() && call.goals.len() <= 1 =>
            {
                call.goals = vec![goal];
                callers.insert(0, Caller { target, call });
                Found::Boot { callers, target: booter, boot }
            }
            _ if is_plain(&call) && self.project.settings.tests.matches(&goal) => Found::Nothing,
            Found::Boot { .. } => {
                Skip::Unsupported(format!("`make {goal}` is not the recipe's last step")).into()
            }
            skipped => skipped,
        })
    }

    /// Gives the Makefile as this call of make would see it, or `None` if that is not known.
    pub(crate) fn callee(&self, caller: &mut Target, call: &SubMake) -> Result<Option<Rc<Makefile>>> {
        let mut values = |assignments: &[(String, Word)]| -> Result<BTreeMap<String, String>> {
            let known = assignments.iter().filter(|(_, word)| word.kind != WordKind::Dynamic);
            let values = known.map(|(name, word)| {
                let value = caller.unknowns.restore(&word.text);
                Ok((name.clone(), assume(&value, &*self.host, &mut caller.folded)?))
            });
            values.collect()
        };
        let (variables, environment) = (values(&call.variables)?, values(&call.environment)?);
        if self.is_local(call) && environment.is_empty() {
            return caller.makefile.with_overrides(&variables).map(Some);
        }
        let mut project = self.project.clone();
        if !self.is_local(call) {
            let directory = caller.unknowns.restore(call.directory.as_deref().unwrap_or("."));
            let Some(directory) = directory.known() else { return Ok(None) };
            project.folder.push(directory);
            project.named_makefiles = call.makefile.iter().map(Into::into).collect();
            // Only a call that is named like a test is worth reading another Makefile for.
            if !self.project.settings.tests.matches(&caller.rule.target) {
                return Ok(None);
            }
        }
        let overrides = self.inputs.overrides.clone().into_iter().chain(variables).collect();
        let environment = self.inputs.environment.clone().into_iter().chain(environment).collect();
        let loaded =
            invocation(&project, overrides, environment).and_then(|invocation| Makefile::load(&invocation));
        Ok(loaded.ok())
    }

    /// Whether the call reads this same Makefile. A sub-make does not inherit `-f`.
    pub(super) fn is_local(&self, call: &SubMake) -> bool {
        let named_makefiles = call.makefile.iter().map(Into::into).collect();
        let resolved =
            |files: &[PathBuf]| files.iter().map(|file| file.canonicalize().ok()).collect::<Vec<_>>();
        let is_ours = |files: Vec<PathBuf>| resolved(&files) == resolved(&self.inputs.makefiles);
        call.directory.as_deref().is_none_or(|directory| directory == ".")
            && ((call.makefile.is_none() && self.project.named_makefiles.is_empty())
                || Project { named_makefiles, ..self.project.clone() }.makefiles().is_ok_and(is_ours))
    }

    /// Finds the first of these targets, or of their prerequisites, whose recipe boots. The answer does not depend
    /// on earlier calls.
    pub(super) fn booting_among(&self, names: impl IntoIterator<Item = String>) -> Option<String> {
        let mut reaches = self.reaches.borrow_mut();
        let mut seen = BTreeSet::new();
        for name in names {
            let mut pending = vec![name];
            while let Some(name) = pending.pop() {
                if seen.insert(name.clone()) {
                    match reaches.entry(name.clone()).or_insert_with(|| self.reach(&name)) {
                        Reach::Boots => return Some(name),
                        Reach::Needs(prerequisites) => pending.extend(prerequisites.iter().rev().cloned()),
                    }
                }
            }
        }
        reaches.extend(seen.into_iter().map(|name| (name, Reach::Needs(Vec::new()))));
        None
    }

    fn reach(&self, name: &str) -> Reach {
        let Ok(Some(rule)) = self.makefile.rule(name) else { return Reach::Needs(Vec::new()) };
        match self.find(&self.makefile, &rule, 0) {
            Found::Nothing => Reach::Needs(known_prerequisites(&rule).collect()),
            _ => Reach::Boots,
        }
    }

    /// Finds a target that boots before this one does.
    pub(crate) fn earlier_boot(
        &self,
        callers: &[Caller],
        target: &Target,
        boot: &BootRecipe,
    ) -> Option<String> {
        let rules = callers.iter().map(|caller| &caller.target.rule).chain([&target.rule]);
        let goals = boot
            .sub_makes
            .iter()
            .filter(|call| self.is_local(call))
            .flat_map(|call| goals(&target.makefile, call));
        self.booting_among(rules.flat_map(known_prerequisites).chain(goals))
    }

    /// Lists the calls of make that build something for this proof in the same Makefile, each with the variables
    /// that it inherits.
    pub(crate) fn calls_of_make(&self, callers: &[Caller], target: &Target, boot: &BootRecipe) -> Calls {
        let mut inherited = BTreeMap::new();
        let mut calls = Calls::new();
        let reentries = callers.iter().map(|caller| (&caller.call, true));
        for (call, is_reentry) in reentries.chain(boot.sub_makes.iter().map(|call| (call, false))) {
            let mut overrides = inherited.clone();
            overrides.extend(known_variables(call));
            if is_reentry {
                inherited.clone_from(&overrides);
            }
            if self.is_local(call) {
                calls.push((goals(&target.makefile, call), overrides));
            }
        }
        calls
    }
}

pub(super) fn known_prerequisites(rule: &Rule) -> impl Iterator<Item = String> {
    rule.prerequisites.iter().filter_map(Value::known)
}

/// The call's `VAR=value` arguments, without those that hold a probe.
pub(super) fn known_variables(call: &SubMake) -> impl Iterator<Item = (String, String)> {
    let known = call.variables.iter().filter(|(_, word)| is_known(&word.text));
    known.map(|(name, word)| (name.clone(), word.text.clone()))
}

pub(crate) fn goals(callee: &Makefile, call: &SubMake) -> Vec<String> {
    match &call.goals[..] {
        [] => callee.default_goal().into_iter().collect(),
        goals => goals.iter().filter(|goal| is_known(goal)).cloned().collect(),
    }
}
