//! Finds the members of a matrix that would test the same thing as the others, though their names say otherwise.

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

use super::mentions::words;
use super::steps::{BuildStep, Walk, Walker};
use crate::derive::Derivation;
use crate::derive::variants::{self, Variant};
use crate::derive::weakness::WeakCheck;
use crate::project::Project;
use crate::support::error::{Error, Result};

/// A makefile is generated once, in the project, so this fails if make would now generate one in a test's own way.
pub(crate) fn check_generated_makefiles(project: &Project, derivation: &Derivation) -> Result<()> {
    let skipped = derivation.registry.skipped.iter().filter(|(_, entry)| entry.delegated);
    let goals = skipped.map(|(goal, _)| goal.as_str()).chain(project.settings.named_targets());
    let goals = goals.filter(|goal| derivation.has_rule(goal));
    let delegated =
        goals.flat_map(|goal| variants::of(goal, &derivation.adopted, &project.settings, |_| false));
    let tests = derivation.registry.boots().map(|(name, proof)| Variant::of(name, proof)).chain(delegated);
    let reads_goals = derivation.makefile.reads_goals();
    let call = |test: &Variant| (test.variables.clone(), reads_goals.then(|| test.goal.clone()));
    let tests = tests.filter(|test| reads_goals || !test.variables.is_empty());
    let by_call = BTreeMap::from_iter(tests.map(|test| (call(&test), test)));
    let mut walker = Walker::new(derivation, &project.folder);
    for test in by_call.values() {
        if let Some(step) = own_makefiles(&mut walker, test).iter().find(|step| is_due(step, &project.folder))
        {
            return Err(Error::new(format!(
                "make generates {} differently for {}, but one file would serve every test",
                step.name, test.name
            ))
            .remedy("give each form of it a path of its own, or give its rule a FORCE prerequisite"));
        }
    }
    Ok(())
}

/// The steps towards generated makefiles that differ for this test's goal or variables, and that make goes by dates for.
fn own_makefiles(walker: &mut Walker<'_>, test: &Variant) -> Vec<Rc<BuildStep>> {
    let mut own = Vec::new();
    for generated in walker.derivation.generated_makefiles() {
        let walk = walker.walk_before(test, &generated);
        // A compiler's list of headers sets no variable.
        let lists_headers = |step: &BuildStep| words(&step.text()).any(|word| ["-M", "-MM"].contains(&word));
        if walk.forcing_targets(walker.project).is_empty() {
            let products = walk.steps().filter(|step| step.is_a_product() && !lists_headers(step));
            own.extend(products.filter(|step| differs(walker, step)).cloned());
        }
    }
    own
}

fn differs(walker: &mut Walker<'_>, step: &BuildStep) -> bool {
    walker.global_step(&step.name).is_some_and(|usual| usual.lines != step.lines)
}

fn is_due(step: &BuildStep, project: &Path) -> bool {
    let date = |name: &String| project.join(name).metadata().and_then(|file| file.modified()).ok();
    date(&step.name).is_none_or(|own| step.prerequisites.iter().any(|name| date(name) > Some(own)))
}

/// A script may read any variable, so only a proof is looked at.
pub(super) fn weaknesses(walker: &mut Walker<'_>, test: &Variant, walk: &Walk) -> Vec<WeakCheck> {
    let (derivation, project) = (walker.derivation, walker.project);
    let is_a_member = !test.variables.is_empty() && derivation.registry.boot(&test.name).is_some();
    let Some(rule) = derivation.location(&test.name).filter(|_| is_a_member) else { return Vec::new() };
    let mut found = Vec::new();

    let calls_make =
        walk.steps().any(|step| walker.mentions(step).calls_make || walker.mentions(step).runs_a_script);
    let is_mentioned = |name: &str| {
        let mut texts = derivation.makefile.files().iter().flat_map(|file| std::fs::read(project.join(file)));
        texts.any(|text| memchr::memmem::find(&text, name.as_bytes()).is_some())
    };
    for name in test.variables.keys().filter(|name| !calls_make && !is_mentioned(name)) {
        found.push(format!("the matrix sets {name}, which the Makefile never mentions"));
    }

    // make goes by dates alone, unless the Makefile has a way to force a build.
    let mut kept = walk.steps().filter(|step| step.is_a_product() && project.join(&step.name).exists());
    let differing =
        kept.find(|step| differs(walker, step)).filter(|_| walk.forcing_targets(project).is_empty());
    if let Some(step) = differing.cloned().or_else(|| own_makefiles(walker, test).pop()) {
        found.push(format!(
            "the matrix changes how {} is built, but make keeps the one in the tree while it is up to date; \
             remove it, or put the matrix's values in its path",
            step.name
        ));
    }
    found.into_iter().map(|detail| WeakCheck::new(rule.clone(), detail)).collect()
}
