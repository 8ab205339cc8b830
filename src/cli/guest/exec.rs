//! `bootproof exec`

use std::io::{self, Write};

use super::trial;
use crate::cli::shared::folders::Folders;
use crate::derive;
use crate::markers::one_command::{answer, set_for};
use crate::markers::{Log, MarkerSet};
use crate::run::test::Policy;
use crate::support::error::{Context, Error, Exit, Result};
use crate::support::output::note;
use crate::support::text::printable;

/// The status when the command never ended, as `timeout` and `env` have it for a failure of their own.
const NO_ANSWER: u8 = 125;

/// Boot a target, run one command at its prompt, print the output, and exit with the command's status
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Multiply the set's timeout by X, for a slow host or a long command
    #[arg(long, value_name = "X", value_parser = crate::run::test::positive)]
    timeout_scale: Option<f64>,
    /// The target, then the command as one word, and any VAR=value before or after the two
    #[arg(value_name = "TARGET COMMAND | VAR=value", required = true)]
    arguments: Vec<String>,
}

pub(crate) fn run(place: &Folders, mut args: Args) -> Result<Exit> {
    let usage = || {
        Error::new("name one target and one command")
            .remedy("quote the command, as in `bootproof exec qemu 'ls /'`")
    };
    // A command may hold a `=` too, so it is known by its place.
    let position = args.arguments.iter().position(|word| !word.contains('=')).map(|target| target + 1);
    let command = args
        .arguments
        .remove(position.filter(|position| *position < args.arguments.len()).ok_or_else(usage)?);
    let (mut project, words) = place.project_and_words(&args.arguments)?;
    let [goal] = &words[..] else { return Err(usage()) };

    let derivation = derive::current(&project)?;
    let target = trial::booting_goal(&derivation, goal)?;
    let file = derivation.marker_file_for(&target);
    if !file.exists() {
        if !derivation.registry.targets().any(|name| name == target) {
            trial::check_is_a_proof(&derivation, &target, "run a command")?;
        }
        return Err(Error::new(format!("{target} has no marker file to say what its prompt is"))
            .remedy(format!("`bootproof record {target}` writes {}", file.display())));
    }
    let name = file.to_string_lossy();
    let text = set_for(&MarkerSet::expand(&project.folder, &file)?.0, &name, &command)?;
    let stand_in = project.try_markers(&target, &text)?;
    trial::check_is_a_proof(&derive::current(&project)?, &target, "run a command")?;

    let policy =
        Policy { repeat: Some(1), asks: true, timeout_scale: args.timeout_scale, ..Policy::default() };
    let explained = trial::boot(&project, &target, policy)?;
    let log = explained.outcome.attempts.last().and_then(|attempt| attempt.record.logs().path(Log::Kernel));
    let set = MarkerSet::parse(&text, &name)?;
    let answer = log.map(|log| answer(&set, log)).transpose()?.unwrap_or_default();
    match io::stdout().write_all(&answer.output).and_then(|()| io::stdout().flush()) {
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => {}
        written => written.context(|| "cannot write to standard output".into())?,
    }
    String::from_utf8_lossy(&answer.kernel_messages).lines().for_each(|line| note!("{}", printable(line)));
    if let Some(diagnosis) = explained.diagnosis.filter(|_| answer.status.is_none()) {
        let respelled = |line: &str| printable(&line.replace(&*stand_in.path().to_string_lossy(), &name));
        note!("error: {}", respelled(&diagnosis.headline));
        diagnosis.whole().iter().for_each(|line| note!("  {}", respelled(line)));
    }
    drop(stand_in);
    std::process::exit(answer.status.unwrap_or(NO_ANSWER).into())
}
