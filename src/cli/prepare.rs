//! What a command does to the project before it plans any test.

use crate::derive::{self, Derivation};
use crate::project::Project;
use crate::run::test::locks::{self, TreeLock};
use crate::run::test::make;
use crate::suite::SuiteTool;
use crate::support::error::Result;
use crate::support::folders::Stamp;

/// Waits for any other run, builds what comes before all tests, and reads the Makefile. The tree is ours while the lock lives.
pub(super) fn build_and_derive(project: &Project) -> Result<(TreeLock, Option<Derivation>)> {
    let lock = locks::tree(&project.folder)?;
    make::run_build_command(project)?;
    project.build_folders().iter().try_for_each(|folder| make::update_build_folder(project, folder))?;
    derive_as_make_would(project).map(|derivation| (lock, derivation))
}

/// The same without the builds, for what starts no test.
pub(super) fn derive_for_run(project: &Project) -> Result<Option<Derivation>> {
    locks::tree(&project.folder).and_then(|_lock| derive_as_make_would(project))
}

/// Generated makefiles are brought up to date first. `None` for a project that needs no Makefile.
fn derive_as_make_would(project: &Project) -> Result<Option<Derivation>> {
    if project.needs_no_makefile() {
        return Ok(None);
    }
    project.makefiles().map_err(|error| match SuiteTool::of_sources(&project.folder) {
        Some(_) => error,
        None => error.remedy(
            "name the folder with -C DIR, or the file with -f FILE. Where the tests are a script, put \
             `[targets.NAME]` and `command = \"./SCRIPT\"` in bootproof.toml",
        ),
    })?;
    let derivation = derive::current(project)?;
    let generated = derivation.generated_makefiles();
    if generated.is_empty() {
        return Ok(Some(derivation));
    }
    let stamps = || Vec::from_iter(generated.iter().map(|name| Stamp::of(&project.folder.join(name))));
    let before = stamps();
    derive::plan::check_generated_makefiles(project, &derivation)?;
    make::remake_makefiles(project, &generated)?;
    let changed =
        generated.iter().zip(before.iter().zip(stamps())).filter(|(_, (before, after))| *before != after);
    let changed = Vec::from_iter(changed.map(|(name, _)| name.clone()));
    let mut derivation = if changed.is_empty() { derivation } else { derive::current(project)? };
    derivation.just_generated = changed;
    Ok(Some(derivation))
}
