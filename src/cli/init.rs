//! `bootproof init`

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::rc::Rc;

use super::Folders;
use crate::make::{Invocation, Makefile};
use crate::project::{Overrides, Project};
use crate::support::error::{Context, Error, Exit, Result};
use crate::support::files;
use crate::support::output::{note, say};
use crate::template::Host;
use crate::template::probe::Prober;

const PLUGIN: &str = "bootproof.mk";
/// Make resolves a plain name in the folder where it runs, so this looks beside each makefile first. Neither end of
/// `MAKEFILE_LIST` would do alone: the Makefile may include others, and may itself be included.
const INCLUDE: &str = "include $(firstword $(wildcard $(addsuffix bootproof.mk,$(dir $(MAKEFILE_LIST)) ./)))";
/// Each target of the plugin, with the command that it runs.
const TARGETS: [(&str, &str); 6] = [
    ("proof-registry-refresh", "refresh"),
    ("proof-registry-check", "check"),
    ("proof-ninja", "ninja"),
    ("proof-run", "run"),
    ("proof-marker-mutation-check", "mutate"),
    ("proof-bench", "bench"),
];
const SHIM: &str = "tools/qemu-marker-proof.sh";
const IGNORED: [&str; 2] = [".bootproof/", "/build.ninja"];

/// Install the make targets and the harness shim, and have git ignore the working files
#[derive(clap::Args)]
pub(super) struct Args {
    /// Replace an installed file that differs from this version's
    #[arg(long)]
    force: bool,
}

pub(super) fn run(place: &Folders, args: Args) -> Result<Exit> {
    let project = place.project(&[])?;
    if project.needs_no_makefile() {
        ignore_working_files()?;
        say!("there is no Makefile to add targets to; next: `bootproof run`");
        return Ok(Exit::Passed);
    }
    let makefile = project.makefiles()?.remove(0);
    let makefile_text = text_of(&makefile)?;
    let taken = taken_targets(&project)?;

    install(PLUGIN, include_str!("../../integration/bootproof.mk"), 0o644, args.force)?;
    install(SHIM, include_str!("../../integration/qemu-marker-proof.sh"), 0o755, args.force)?;

    match makefile_text.lines().find(|line| includes_plugin(line)) {
        None => add_include(&makefile, &makefile_text, &taken)?,
        Some(line) if line.split_whitespace().eq(["include", PLUGIN]) => {
            note!("note: `include {PLUGIN}` fails when make runs in another folder; this does not:");
            note!("  {INCLUDE}");
        }
        Some(_) => {}
    }
    ignore_working_files()?;
    let [refresh, run] = ["refresh", "run"].map(|wanted| {
        match TARGETS.iter().find(|(target, command)| *command == wanted && !taken.contains(target)) {
            Some((target, _)) => format!("make {target}"),
            None => format!("bootproof {wanted}"),
        }
    });
    say!("next: `{refresh}`, then `{run}`");
    Ok(Exit::Passed)
}

fn add_include(makefile: &Path, text: &str, taken: &[&str]) -> Result<()> {
    let omit = format!("BOOTPROOF_OMIT = {}", taken.join(" "));
    // The empty line ends a continuation that the last line may have left open.
    let lines: &[&str] = if taken.is_empty() { &["", INCLUDE] } else { &["", &omit, INCLUDE] };
    append(makefile, text, lines)?;
    say!("added `include {PLUGIN}` to {}", makefile.display());
    for (target, command) in TARGETS.iter().filter(|(target, _)| taken.contains(target)) {
        say!("kept your own `{target}` target; run `bootproof {command}` for bootproof's");
    }
    Ok(())
}

/// The plugin's target names that the project's own makefiles use. Make cannot ask this while it reads them.
fn taken_targets(project: &Project) -> Result<Vec<&'static str>> {
    let invocation = Invocation {
        folder: project.folder.clone(),
        makefiles: project.makefiles()?,
        overrides: project.make_variables(),
        environment: Overrides::new(),
        goals: Vec::new(),
        host: Rc::new(FilesOnly(Prober::new(&project.folder))),
    };
    // A Makefile that cannot be evaluated yet is still searched as text.
    let makefile = Makefile::load(&invocation).ok();
    let files = makefile.as_ref().map_or(&invocation.makefiles[..], |makefile| makefile.files());
    let own_files = files.iter().filter(|file| !file.ends_with(PLUGIN));
    let texts = own_files.map(|file| text_of(file)).collect::<Result<Vec<_>>>()?;
    // Evaluation finds a computed name, and the text a rule under a condition that is false today.
    let mut names: Vec<&str> = texts.iter().flat_map(|text| text.lines()).flat_map(written_targets).collect();
    // Once the plugin is included, the evaluated targets hold its own too.
    if let Some(makefile) = makefile.as_ref().filter(|_| texts.len() == files.len()) {
        names.extend(makefile.targets());
    }
    Ok(TARGETS.into_iter().map(|(target, _)| target).filter(|target| names.contains(target)).collect())
}

/// Keeps the promise that `init` executes nothing of the project's.
struct FilesOnly(Prober);

impl Host for FilesOnly {
    fn probe(&self, function: &str, arguments: &[String]) -> Result<String> {
        match function {
            "shell" => Err(Error::new("`init` runs no $(shell)")),
            _ => self.0.probe(function, arguments),
        }
    }
}

/// The words before the colon, if the line looks like a rule.
fn written_targets(line: &str) -> impl Iterator<Item = &str> {
    let rule = line.split_once(':').filter(|(targets, rest)| {
        !targets.starts_with('\t') && !targets.contains(['#', '=']) && !rest.starts_with('=')
    });
    rule.into_iter().flat_map(|(targets, _)| targets.split_whitespace())
}

fn install(name: &str, content: &str, mode: u32, force: bool) -> Result<()> {
    let path = Path::new(name);
    if path.exists() {
        if files::read_bytes(path)? == content.as_bytes() {
            return Ok(());
        }
        if !force {
            note!("warning: kept your {name}, which differs from this version's; `--force` replaces it");
            return Ok(());
        }
    }
    files::replace(path, content.as_bytes())?;
    fs::set_permissions(path, Permissions::from_mode(mode)).cannot("write", path)?;
    say!("wrote {name}");
    Ok(())
}

fn includes_plugin(line: &str) -> bool {
    let mut words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
    matches!(words.next(), Some("include" | "-include" | "sinclude"))
        && words.flat_map(|word| word.split(['/', ',', ')', '}'])).any(|part| part == PLUGIN)
}

fn ignore_working_files() -> Result<()> {
    let path = Path::new(".gitignore");
    let text = if path.exists() { text_of(path)? } else { String::new() };
    let missing: Vec<_> = IGNORED
        .into_iter()
        .filter(|entry| {
            !text.lines().any(|line| line.trim_end().trim_matches('/') == entry.trim_matches('/'))
        })
        .collect();
    if !missing.is_empty() {
        append(path, &text, &missing)?;
        say!("added {} to .gitignore", missing.join(" and "));
    }
    Ok(())
}

/// For searching only: the file's own bytes are never written back.
fn text_of(path: &Path) -> Result<String> {
    Ok(String::from_utf8_lossy(&files::read_bytes(path)?).trim_start_matches('\u{feff}').to_owned())
}

/// Adds lines after `text`, the file's present content, in its style of line ending.
fn append(path: &Path, text: &str, lines: &[&str]) -> Result<()> {
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let opening = if text.is_empty() || text.ends_with('\n') { "" } else { newline };
    let addition = format!("{opening}{}{newline}", lines.join(newline));
    File::options()
        .append(true)
        .create(true)
        .open(path)
        .and_then(|mut file| file.write_all(addition.as_bytes()))
        .cannot("write", path)
}
