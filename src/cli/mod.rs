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
mod guest;
mod init;
mod launch;
mod list;
mod log;
mod mutate;
mod ninja;
mod prepare;
mod refresh;
mod run;
mod shared;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::shared::folders::Folders;
use self::shared::warnings::print_warnings;
use crate::run::machine::stand_in;
use crate::support::error::{Context, Exit, Result};
use crate::support::output::note;
use crate::support::stack::on_a_large_stack;

/// Runs the QEMU boot tests of a Makefile in parallel, and never reports a false pass.
#[derive(Parser)]
#[command(name = "bootproof", version, after_help = "VAR=value after a command means what it means to make.")]
struct Cli {
    #[command(flatten)]
    place: Folders,
    #[command(subcommand)]
    command: Subcommands,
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
    Record(guest::record::Args),
    Exec(guest::exec::Args),
    Assert(assert::Args),
    Mutate(mutate::Args),
    Bench(Box<bench::Args>),
    Evidence(evidence::Args),
    Init(init::Args),
    Doctor(doctor::Args),
    Completions(completions::Args),
    Man(completions::ManArgs),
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
        Subcommands::Record(args) => guest::record::run(&place, args),
        Subcommands::Exec(args) => guest::exec::run(&place, args),
        Subcommands::Assert(args) => assert::run(&place, args),
        Subcommands::Mutate(args) => mutate::run(&place, args),
        Subcommands::Bench(args) => bench::run(&place, *args),
        Subcommands::Evidence(args) => evidence::run(&place, args),
        Subcommands::Init(args) => init::run(&place, args),
        Subcommands::Doctor(args) => doctor::run(&place, args),
        Subcommands::Completions(args) => completions::run(args, Cli::command()),
        Subcommands::Man(_) => completions::man(Cli::command()),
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
        // An edge forks, so it keeps to one thread.
        Some(first) if first == edge::NAME => edge::run(edge::Args::parse_from(words)),
        _ => on_a_large_stack(|| dispatch(Cli::parse_from(with_folders_first(std::env::args_os())))),
    };
    let exit = result.unwrap_or_else(|error| {
        note!("{error}");
        error.exit()
    });
    ExitCode::from(exit as u8)
}
