//! Arguments and printing. Each command has its own file.

mod assert;
mod bench;
mod check;
mod completions;
mod debug;
mod doctor;
mod edge;
mod evidence;
mod explain;
mod init;
mod launch;
mod list;
mod log;
mod mutate;
mod ninja;
mod record;
mod refresh;
mod run;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::project::{Overrides, Project};
use crate::run::machine::stand_in;
use crate::support::error::{Context, Error, Exit, Result};
use crate::support::folders::resolved;
use crate::support::output::note;
use crate::support::text::printable;

/// Runs the QEMU boot tests of a Makefile in parallel, and never reports a false pass.
#[derive(Parser)]
#[command(name = "bootproof", version, after_help = "VAR=value after a command means what it means to make.")]
struct Cli {
    #[command(flatten)]
    place: Folders,
    #[command(subcommand)]
    command: Subcommands,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Project")]
struct Folders {
    /// Change to this folder first, as make does
    #[arg(short = 'C', long, global = true, value_name = "DIR")]
    directory: Vec<PathBuf>,
    /// Read this file as the Makefile
    #[arg(short = 'f', long, global = true, value_name = "FILE")]
    file: Vec<PathBuf>,
    /// The registry's path [default: proof-registry.toml]
    #[arg(long, global = true, value_name = "PATH")]
    registry: Option<PathBuf>,
    /// Keep logs, saved boots and evidence here [default: .bootproof]
    #[arg(long, global = true, value_name = "DIR")]
    work_dir: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Subcommands {
    Refresh(refresh::Args),
    Check(check::Args),
    List(list::Args),
    Explain(explain::Args),
    Launch(launch::Args),
    Ninja(ninja::Args),
    Run(run::Args),
    Log(log::Args),
    Debug(debug::Args),
    Record(record::Args),
    Assert(assert::Args),
    Mutate(mutate::Args),
    Bench(Box<bench::Args>),
    Evidence(evidence::Args),
    Init(init::Args),
    Doctor(doctor::Args),
    Completions(completions::Args),
    Man(completions::ManArgs),
}

impl Folders {
    /// The flags that lead another command to the same project.
    fn flags(&self) -> Vec<String> {
        let flags =
            [("-C", &self.directory[..]), ("-f", &self.file), ("--work-dir", self.work_dir.as_slice())];
        let pairs = flags.into_iter().flat_map(|(flag, paths)| {
            paths.iter().map(move |path| [flag.to_owned(), path.display().to_string()])
        });
        pairs.flatten().collect()
    }

    /// Splits positional arguments into the project's `VAR=value`s and the rest.
    fn project_and_words(&self, arguments: &[String]) -> Result<(Project, Vec<String>)> {
        let mut overrides = Overrides::new();
        let mut words = Vec::new();
        for argument in arguments {
            match argument.split_once('=') {
                Some((name, value)) => {
                    let name = name.trim();
                    if name.is_empty() || name.ends_with(['+', '?', '!', ':']) {
                        return Err(Error::new(format!("`{argument}` is not a plain assignment"))
                            .remedy("write VAR=value"));
                    }
                    overrides.insert(name.to_owned(), value.trim_start().to_owned());
                }
                None => words.push(argument.clone()),
            }
        }
        let mut project = Project::here(self.file.clone(), overrides)?;
        if let Some(registry) = &self.registry {
            project.settings.registry.clone_from(registry);
        }
        let mut reached = PathBuf::from(std::env::var_os("PWD").unwrap_or_default());
        reached.extend(&self.directory);
        project.linked_folder = Some(PathBuf::from_iter(reached.components()))
            .filter(|path| path.is_absolute() && *path != project.folder && resolved(path) == project.folder);
        project.other_work_folder =
            self.work_dir.as_ref().map(|folder| resolved(&project.folder.join(folder)));
        Ok((project, words))
    }

    /// For a command that takes one target among its `VAR=value`s.
    fn project_and_target(&self, arguments: &[String]) -> Result<(Project, String)> {
        let (project, words) = self.project_and_words(arguments)?;
        let [target] = words.try_into().map_err(|_| Error::new("name exactly one target"))?;
        Ok((project, target))
    }

    /// For a command whose positional arguments are all `VAR=value`s.
    fn project(&self, arguments: &[String]) -> Result<Project> {
        match self.project_and_words(arguments)? {
            (project, words) if words.is_empty() => Ok(project),
            (_, words) => Err(Error::new(format!("unexpected argument `{}`", words[0]))
                .remedy("this command takes only VAR=value")),
        }
    }
}

fn print_warnings(warnings: &[String]) {
    warnings.iter().for_each(|warning| note!("warning: {}", printable(warning)));
}

fn dispatch(Cli { place, command }: Cli) -> Result<Exit> {
    for folder in &place.directory {
        std::env::set_current_dir(folder).cannot("enter", folder)?;
    }
    match command {
        Subcommands::Refresh(args) => refresh::run(&place, args),
        Subcommands::Check(args) => check::run(&place, args),
        Subcommands::List(args) => list::run(&place, args),
        Subcommands::Explain(args) => explain::run(&place, args),
        Subcommands::Launch(args) => launch::run(&place, args),
        Subcommands::Ninja(args) => ninja::run(&place, args),
        Subcommands::Run(args) => run::run(&place, args),
        Subcommands::Log(args) => log::run(&place, args),
        Subcommands::Debug(args) => debug::run(&place, args),
        Subcommands::Record(args) => record::run(&place, args),
        Subcommands::Assert(args) => assert::run(&place, args),
        Subcommands::Mutate(args) => mutate::run(&place, args),
        Subcommands::Bench(args) => bench::run(&place, *args),
        Subcommands::Evidence(args) => evidence::run(&place, args),
        Subcommands::Init(args) => init::run(&place, args),
        Subcommands::Doctor(args) => doctor::run(&place, args),
        Subcommands::Completions(args) => completions::run(args),
        Subcommands::Man(_) => completions::man(),
    }
}

/// Moves each `-C DIR` in front of the command. clap would let a later one replace an earlier, and refuses one
/// between a command and its subcommand.
fn with_folders_first(mut words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let (mut front, mut rest) = (Vec::from_iter(words.next()), Vec::new());
    while let Some(word) = words.next() {
        match word.as_encoded_bytes() {
            b"--" => rest.extend([word].into_iter().chain(words.by_ref())),
            b"-C" | b"--directory" => match words.next() {
                Some(folder) => front.extend([word, folder]),
                None => rest.push(word),
            },
            joined if joined.starts_with(b"-C") || joined.starts_with(b"--directory=") => front.push(word),
            _ => rest.push(word),
        }
    }
    [front, rest].concat()
}

/// Expansion and shell parsing recurse. Their depth limits are sized for this stack.
fn on_a_large_stack(work: impl FnOnce() -> Result<Exit> + Send + 'static) -> Result<Exit> {
    let worker = std::thread::Builder::new().stack_size(crate::STACK_BYTES).spawn(work);
    worker
        .context(|| "cannot start a thread".into())?
        .join()
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Runs the `bootproof` command with this process's arguments.
pub fn main() -> ExitCode {
    let mut words = std::env::args_os().skip(1).peekable();
    let result = match words.peek() {
        Some(first) if first == stand_in::COMMAND => {
            let Err(error) = stand_in::act(words.skip(1));
            note!("{error}");
            // A shell gives this status to a program that it cannot start.
            return ExitCode::from(127);
        }
        Some(first) if first == edge::NAME => match edge::Args::parse_from(words) {
            args if args.step.needs_the_only_thread() => edge::run(args),
            args => on_a_large_stack(|| edge::run(args)),
        },
        _ => on_a_large_stack(|| dispatch(Cli::parse_from(with_folders_first(std::env::args_os())))),
    };
    let exit = result.unwrap_or_else(|error| {
        note!("{error}");
        error.exit()
    });
    ExitCode::from(exit as u8)
}
