//! `bootproof doctor`

use std::collections::BTreeMap;
use std::path::Path;

use super::Folders;
use crate::derive;
use crate::derive::plan::Plan;
use crate::host::kvm::open_kvm;
use crate::host::packages::installing;
use crate::host::view;
use crate::project::doctor::{FoundProgram, Needs};
use crate::project::{Overrides, Project};
use crate::registry::Registry;
use crate::suite::SuiteTool;
use crate::support::error::{Error, Exit, Result};
use crate::support::output::say;

/// Each program that a run needs, what its banner must hold, and its oldest usable version.
const TOOLS: [(&str, &str, [u32; 2]); 3] =
    [("make", "GNU Make", [4, 0]), ("ninja", "", [1, 10]), ("grep", "GNU grep", [3, 0])];

/// The same for a build folder. These are the first with `--output-junit`, and with `meson-test-prereq`.
const CMAKE: [(&str, &str, [u32; 2]); 2] = [("cmake", "", [3, 21]), ("ctest", "", [3, 21])];
const MESON: [(&str, &str, [u32; 2]); 1] = [("meson", "", [0, 63])];

/// Check make, Ninja, grep, CMake or Meson, each QEMU that the proofs need, the pins and KVM
#[derive(clap::Args)]
pub(super) struct Args {
    /// Variables, as for make
    #[arg(value_name = "VAR=value")]
    variables: Vec<String>,
}

pub(super) fn run(place: &Folders, args: Args) -> Result<Exit> {
    let project = place.project(&args.variables)?;
    let mut healthy = true;
    let mut tools = Vec::from(TOOLS);
    tools.retain(|(name, ..)| *name != "make" || !project.needs_no_makefile());
    for folder in project.build_folders() {
        tools.extend(if folder.tool == SuiteTool::Ctest { &CMAKE[..] } else { &MESON });
    }
    for &(name, flavour, oldest) in &tools {
        healthy &= report(name, tool(&project, name, flavour, oldest));
    }

    let needs = needs(&project).unwrap_or_else(|error| {
        healthy &= report("registry", Err(error));
        Needs::default()
    });
    let mut others = needs.pinned(&project);
    others.extend(needs.emulators.keys().cloned());
    others.retain(|command| !tools.iter().any(|(name, ..)| command == Path::new(name)));
    for command in others {
        let name = match needs.emulators.get(&command) {
            Some(target) => format!("{} (for {target})", command.display()),
            None => command.display().to_string(),
        };
        healthy &= report(&name, FoundProgram::inspect(&project, &command).map(|program| describe(&program)));
    }
    let scripts = named_by_scripts(&project).unwrap_or_else(|error| {
        healthy &= report("tests", Err(error));
        BTreeMap::new()
    });
    // A script may name several and start only one, so none of these is a failure.
    for (name, test) in scripts.into_iter().filter(|(name, _)| !needs.emulators.contains_key(Path::new(name)))
    {
        let label = format!("{name} (named by {test})");
        match FoundProgram::inspect(&project, Path::new(&name)) {
            Ok(program) => _ = report(&label, Ok(describe(&program))),
            Err(error) => show("absent", &label, &error),
        }
    }
    for (target, error) in needs.unresolved {
        healthy &= report(&target, Err(error));
    }

    match (open_kvm(Path::new("/dev/kvm")), needs.kvm) {
        (Ok(()), _) => say!("ok      KVM: /dev/kvm opens and answers"),
        (Err(error), Some(target)) => healthy &= report(&format!("KVM (for {target})"), Err(error)),
        (Err(error), None) => show("absent", "KVM (no proof needs it)", &error),
    }
    healthy &= views(&project);
    Ok(if healthy { Exit::Passed } else { Exit::Failed })
}

/// Says how tests will be kept apart. Returns false where none could start.
fn views(project: &Project) -> bool {
    const ALLOWING: &str = "on Ubuntu 24.04: `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`; in Docker: \
        `--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined`; \
        elsewhere, raise `user.max_user_namespaces` above 0";
    match view::require_start(&project.folder).and_then(|()| view::offer(&project.folder).map(Result::err)) {
        Err(error) => return report("views", Err(error)),
        Ok(None) => {
            say!("ok      views: with namespaces, so each test has its own files, /tmp, ports and processes")
        }
        Ok(Some(reason)) => {
            let effect = "each test runs in a copy of the project, and a test that is no proof runs alone";
            let error = Error::new(format!("{reason}; {effect}")).remedy(ALLOWING);
            show("absent", "views with namespaces", &error);
        }
    }
    true
}

/// Each QEMU that a test which is no proof names, with one such test.
fn named_by_scripts(project: &Project) -> Result<BTreeMap<String, String>> {
    let derivation = derive::current(project).ok();
    // A Makefile that cannot be read has been reported, and its tables would now seem to match no test.
    if derivation.is_none() && !project.needs_no_makefile() {
        return Ok(BTreeMap::new());
    }
    let (plan, _) = Plan::before_any_build(project, derivation)?;
    let tests = plan.tests.iter().rev().filter(|(test, _)| plan.delegated.contains_key(*test));
    let named = tests
        .flat_map(|(name, test)| test.hints.emulators.iter().map(move |word| (word.clone(), name.clone())));
    let is_a_program = |word: &str| {
        let name = word.rsplit('/').next().filter(|_| word.starts_with('/')).unwrap_or(word);
        name.starts_with("qemu-system-") && !word.contains(['$', '{', '%']) && !word.ends_with('-')
    };
    Ok(named.filter(|(word, _)| is_a_program(word)).collect())
}

fn needs(project: &Project) -> Result<Needs> {
    if project.makefiles().is_ok() {
        Ok(Needs::of(project, &derive::current(project)?.registry, &Overrides::new()))
    } else if project.settings.registry.exists() {
        Ok(Needs::of(project, &Registry::load(&project.settings.registry)?, &project.overrides))
    } else if project.needs_no_makefile() {
        Ok(Needs::default())
    } else {
        say!("absent  QEMU: there is no Makefile or registry here to say which one is needed");
        Ok(Needs::default())
    }
}

fn tool(project: &Project, name: &str, flavour: &str, oldest: [u32; 2]) -> Result<String> {
    let program = FoundProgram::inspect(project, Path::new(name))?;
    let numbers: Vec<u32> = program.version().split('.').map_while(|number| number.parse().ok()).collect();
    if program.banner.contains(flavour) && numbers[..] >= oldest[..] {
        return Ok(describe(&program));
    }
    let wanted = if flavour.is_empty() { name } else { flavour };
    let [major, minor] = oldest;
    Err(Error::new(format!("{} is not {wanted} {major}.{minor} or later", describe(&program)))
        .remedy(installing(name)))
}

fn describe(program: &FoundProgram) -> String {
    format!("{} at {}", program.version(), program.path.display())
}

/// Prints one finding, and says whether it is good.
fn report(name: &str, finding: Result<String>) -> bool {
    match &finding {
        Ok(description) => say!("ok      {name}: {description}"),
        Err(error) => show("FAILED", name, error),
    }
    finding.is_ok()
}

fn show(state: &str, name: &str, error: &Error) {
    let text = error.to_string();
    say!("{state:<7} {name}: {}", text.trim_start_matches("error: ").replace('\n', "\n        "));
}
