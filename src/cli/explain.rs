//! `bootproof explain`

use super::Folders;
use super::launch::command_line;
use crate::derive::plan::Plan;
use crate::derive::{self, Notes};
use crate::project::{Overrides, Project};
use crate::qemu;
use crate::qemu::secrets::Secrets;
use crate::registry::{self, LogSource, Proof, Reason, Registry};
use crate::support::error::{Error, Exit, Result};
use crate::support::output::say;
use crate::support::text::printable;
use crate::template::probe::Prober;

/// A first marker file for a guest that never ends by itself.
const STARTER: &str = "require kernel text 'a line that a good boot prints'\nstop-after 0.5";

/// Show what was understood about one target, or why it is skipped
#[derive(clap::Args)]
pub(super) struct Args {
    /// Print only its marker set, ready to save as a file
    #[arg(long)]
    markers: bool,
    /// One target, and any VAR=value
    #[arg(value_name = "TARGET", required = true)]
    words: Vec<String>,
}

pub(super) fn run(place: &Folders, args: Args) -> Result<Exit> {
    let (project, target) = place.project_and_target(&args.words)?;
    let derivation = (!project.needs_no_makefile()).then(|| derive::current(&project)).transpose()?;
    let notes =
        derivation.as_ref().and_then(|derivation| derivation.notes(&target)).cloned().unwrap_or_default();
    let Plan { registry, delegated, skipped, tests, .. } = &Plan::new(&project, derivation, &[])?;
    let (notes, entry) = (&notes, delegated.get(&target).or(skipped.get(&target)));
    if registry.boot(&target).is_none() && entry.is_none() {
        let names = registry.targets().chain(delegated.keys().map(String::as_str));
        return Err(registry::unknown_target(&target, names));
    }
    if args.markers {
        print_markers(&project, registry, &target)?;
        return Ok(Exit::Passed);
    }
    match (registry.boot(&target), entry) {
        (Some(proof), _) => {
            say!(
                "{}: {}",
                printable(&target),
                if registry.proofs.contains_key(&target) { "proof" } else { "benchmark" }
            );
            print_lines(notes);
            print_build(proof);
            print_launch(&project, registry, &target)?;
            print_verdict(proof, notes);
        }
        (None, Some(skip)) => {
            let kind =
                if skip.delegated { "script test".into() } else { format!("skipped ({})", skip.reason) };
            say!("{}: {kind}", printable(&target));
            print_lines(notes);
            field(if skip.delegated { "why no proof" } else { "why" }, [&skip.detail]);
            field("at", &notes.obstacle);
            field("remedy", [&skip.remedy]);
            field("for example", (skip.reason == Reason::NoAssertion).then_some(STARTER));
            let call = tests.get(&target).and_then(|test| test.call.as_ref()).filter(|_| skip.delegated);
            field("command", call.map(|call| command_line(&call.by_hand())));
            let judge = call.map_or("its own exit status", |call| call.folder.tool.program());
            field("judged by", skip.delegated.then_some(judge));
        }
        (None, None) => {}
    }
    field("warning", &notes.weaknesses);
    Ok(Exit::Passed)
}

fn print_markers(project: &Project, registry: &Registry, target: &str) -> Result<()> {
    let (none, host) = (Overrides::new(), Prober::new(&project.folder));
    let proof = registry.resolver(target, &none, &host)?.proof;
    let (text, _) = proof.marker_source(target, &project.folder)?.ok_or_else(|| {
        Error::new(format!("{target} has no marker set: it is judged by {}", super::list::judge(proof)))
    })?;
    say!("{}", text.trim_end_matches('\n'));
    Ok(())
}

/// One line for each value; nothing if there is none.
fn field(label: &str, values: impl IntoIterator<Item = impl ToString>) {
    let values: Vec<String> = values.into_iter().map(|value| value.to_string()).collect();
    for (index, line) in values.iter().flat_map(|value| value.lines()).enumerate() {
        say!("  {:13} {}", if index == 0 { label } else { "" }, printable(line));
    }
}

fn print_lines(notes: &Notes) {
    field("rule", &notes.rule);
    field("launch line", &notes.launch);
}

fn print_build(proof: &Proof) {
    let assignment = |(name, value): (&String, &String)| format!("{name}={value}");
    field("manifest", &proof.manifest);
    field("iso", &proof.iso);
    field("overrides", proof.overrides.iter().map(assignment));
    field("prerequisites", &proof.prerequisites);
    field("set-up", &proof.setup);
    for step in &proof.reenters {
        let variables: Vec<String> = step.variables.iter().map(assignment).collect();
        field("re-enters", [format!("make {} {}", step.target, variables.join(" "))]);
        field("prerequisites", &step.prerequisites);
        field("set-up", &step.setup);
    }
    field("profile", &proof.profile);
}

fn print_launch(project: &Project, registry: &Registry, target: &str) -> Result<()> {
    let (none, host) = (Overrides::new(), Prober::new(&project.folder));
    let mut launch = registry.resolver(target, &none, &host)?.launch()?;
    if let Some(mask) = Secrets::of(launch.argv.get(1..)).mask() {
        let values = launch.probed.values_mut().chain(launch.env.values_mut());
        launch.argv.iter_mut().chain(values).for_each(|text| mask.cover(text));
    }
    let place = |log: &LogSource| match log {
        LogSource::Stdout => "standard output".to_owned(),
        LogSource::Stderr => "standard error".to_owned(),
        LogSource::StdoutAndStderr => "standard output and standard error".to_owned(),
        LogSource::File(path) => path.clone(),
    };
    field("command", [command_line(&launch.argv)]);
    field("in folder", &launch.directory);
    field("environment", launch.env.iter().map(|(name, value)| format!("{name}={value}")));
    field("input", &launch.stdin);
    field("probed here", launch.probed.iter().map(|(name, value)| format!("{name}={value}")));
    field("timeout", [format!("{} s", launch.timeout)]);
    field("kernel log", [launch.kernel_log.as_ref().map_or("none".into(), place)]);
    field("terminal log", launch.terminal_log.as_ref().map(place));
    let usage = qemu::usage(&launch.argv[1..]);
    for (label, access) in
        [("reads", qemu::Access::Read), ("disks", qemu::Access::ReadWrite), ("writes", qemu::Access::Write)]
    {
        field(label, usage.files.iter().filter(|(_, used)| *used == access).map(|(file, _)| &file.path));
    }
    field("binds", &usage.locks);
    field("never reused", &usage.untracked);
    Ok(())
}

fn print_verdict(proof: &Proof, notes: &Notes) {
    field("judged by", [super::list::judge(proof)]);
    field(
        "",
        proof.inline_markers.iter().zip(&notes.markers).map(|(marker, line)| format!("{line}: {marker}")),
    );
    field(
        "statuses",
        proof.statuses.as_deref().filter(|_| proof.markers.is_some()).map(derive::spell_statuses),
    );
    field("replaces", &notes.replaced);
}
