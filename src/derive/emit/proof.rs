//! Assembles one proof's entry from its recipe.

use std::collections::{BTreeMap, BTreeSet};

use super::arguments::{self, LaunchProfile};
use super::symbols::{Keep, Symbols, Variables};
use super::writer::EntryWriter;
use crate::derive::discover::flat::is_known;
use crate::derive::discover::reach::Caller;
use crate::derive::discover::target::Target;
use crate::derive::variants::Variant;
use crate::derive::verdict::judge::VerdictSource;
use crate::derive::verdict::logs::LogStreams;
use crate::markers::MarkerSet;
use crate::qemu::Usage;
use crate::recipe::{BootRecipe, Duration, RecipeLaunch, Stream};
use crate::registry::{KERNEL_LOG, LogSource, Proof, Reentry, TERMINAL_LOG, Timeout};
use crate::support::error::Result;
use crate::template::{Piece, Temporary};

const DEFAULT_SHELL: [&str; 2] = ["/bin/sh", "-c"];

/// A proof before its profile and variables have joined the shared tables.
pub(crate) struct Draft {
    pub(crate) proof: Proof,
    pub(super) profile: Option<LaunchProfile>,
    pub(crate) variables: Variables,
    /// The variables that a target-specific assignment sets.
    pub(crate) scoped: BTreeSet<String>,
}

pub(crate) fn draft(
    variant: &Variant,
    callers: &[Caller],
    target: &Target,
    boot: &BootRecipe,
    usage: &Usage,
    judge: &VerdictSource,
) -> Result<Draft> {
    let mut variables = Variables::default();
    let mut fixed = BTreeSet::from_iter(variant.variables.keys().cloned());
    // The proof's own target comes first, and each call of make adds the target that it enters.
    let mut stages = vec![Reentry::default()];
    for Caller { target, call } in callers {
        let symbols = Symbols::new(&target.makefile, &target.scope, &fixed, &mut variables);
        let mut writer = EntryWriter { target, symbols, temporaries: BTreeMap::new() };
        let caller = stages.len() - 1;
        stages[caller].prerequisites = writer.prerequisites();
        stages[caller].setup = writer.setup(call.tail_call.as_deref().unwrap_or_default(), Keep::Probed);
        stages.push(Reentry {
            target: call.goals.concat(),
            variables: writer.assignments(&call.variables),
            env: writer.assignments(&call.environment),
            ..Reentry::default()
        });
        writer.symbols.fold_the_rest(target);
        fixed.extend(call.variables.iter().map(|(name, _)| name.clone()));
    }

    let launch = &boot.launch;
    let symbols = Symbols::new(&target.makefile, &target.scope, &fixed, &mut variables);
    let mut writer = EntryWriter { target, symbols, temporaries: temporaries(launch, &judge.logs) };
    let arguments = arguments::write(&mut writer, &launch.words, usage);
    // A shell variable can carry a make variable's value from the set-up into the launch, where it is plain text.
    let feeds_launch = launch.variables.values().any(|value| !Temporary::starts(value) && value != "0");
    let booter = stages.len() - 1;
    stages[booter].prerequisites = writer.prerequisites();
    stages[booter].setup = writer.setup(&boot.setup, if feeds_launch { Keep::Probed } else { Keep::All });
    let own = stages.remove(0);
    let mut log = |stream: &Option<Stream>| stream.as_ref().map(|stream| log_source(&mut writer, stream));
    let (kernel_log, terminal_log) = (log(&judge.logs.kernel), log(&judge.logs.terminal));
    let proof = Proof {
        target: (variant.name != variant.goal).then(|| variant.goal.clone()),
        variables: variant.variables.clone(),
        iso: arguments.iso,
        qemu: arguments.qemu,
        args: arguments.args,
        recipe_timeout: Some(recipe_timeout(&mut writer, launch)),
        harness: judge.harness.clone(),
        markers: judge.markers.clone(),
        inline_markers: judge.lifted.iter().map(|(line, _)| line.clone()).collect(),
        prerequisites: own.prerequisites,
        setup: own.setup,
        shell: if target.recipe.shell == DEFAULT_SHELL { Vec::new() } else { target.recipe.shell.clone() },
        reenters: stages,
        directory: directory(&mut writer, launch),
        env: environment(&mut writer, launch)?,
        stdin: launch.stdin.as_ref().map(|parts| writer.script(parts, Keep::Probed)),
        kernel_log,
        terminal_log,
        locks: usage.locks.iter().filter(|lock| is_known(lock)).cloned().collect(),
        ..Proof::default()
    };
    let scoped = define_scoped(&mut writer)?;
    writer.symbols.fold_the_rest(target);
    Ok(Draft { proof, profile: arguments.profile, variables, scoped })
}

impl Proof {
    /// Takes the statuses from the marker set. The timeout is the set's, or else the recipe's, or else the default.
    pub(crate) fn apply(&mut self, set: Option<&MarkerSet>) {
        self.statuses = set.and_then(MarkerSet::statuses).map(<[u8]>::to_vec);
        let recipe = self.recipe_timeout.clone().filter(|timeout| *timeout != Timeout::Whole(0));
        self.timeout = set.and_then(MarkerSet::timeout).map(Timeout::from).or(recipe).unwrap_or_default();
        self.recipe_timeout.take_if(|recipe| *recipe == self.timeout);
    }
}

fn temporaries(launch: &RecipeLaunch, logs: &LogStreams) -> BTreeMap<String, String> {
    let folders =
        launch.temporary_folders.iter().map(|name| (name.to_string(), name.as_folder().to_string()));
    let logs =
        [(&logs.terminal, TERMINAL_LOG), (&logs.kernel, KERNEL_LOG)].into_iter().filter_map(
            |log| match log {
                (Some(Stream::File(path)), name) if Temporary::is_all_of(path) => {
                    Some((path.clone(), name.to_owned()))
                }
                _ => None,
            },
        );
    folders.chain(logs).collect()
}

fn log_source(writer: &mut EntryWriter<'_>, stream: &Stream) -> LogSource {
    match stream {
        Stream::Stdout => LogSource::Stdout,
        Stream::Stderr => LogSource::Stderr,
        Stream::Both => LogSource::StdoutAndStderr,
        Stream::File(path) => LogSource::File(writer.text(path)),
    }
}

fn recipe_timeout(writer: &mut EntryWriter<'_>, launch: &RecipeLaunch) -> Timeout {
    match launch.timeout {
        None => Timeout::Whole(0),
        Some(Duration::Seconds(seconds)) => seconds.into(),
        Some(Duration::Unknown(symbol)) => Timeout::Probed(writer.text(&symbol.to_string())),
    }
}

fn directory(writer: &mut EntryWriter<'_>, launch: &RecipeLaunch) -> Option<String> {
    // A probed or absolute folder starts the path again.
    let start = launch.directory.iter().rposition(|word| word.text.starts_with('/') || !is_known(&word.text));
    let steps: Vec<_> =
        launch.directory[start.unwrap_or(0)..].iter().map(|word| writer.value(word)).collect();
    (!steps.is_empty()).then(|| steps.join("/"))
}

/// Gives the variables that the recipe sets for QEMU, and those of the Makefile's exports that QEMU reads.
fn environment(writer: &mut EntryWriter<'_>, launch: &RecipeLaunch) -> Result<BTreeMap<String, String>> {
    let target = writer.target;
    let mut environment: BTreeMap<_, _> = (target.makefile.exports(&target.rule, &target.scope)?.into_iter())
        .filter(|(name, _)| name.starts_with("QEMU_") || name == "TZ")
        .map(|(name, value)| (name, writer.symbols.expression(&value, Keep::All)))
        .collect();
    environment.extend(writer.assignments(&launch.environment));
    Ok(environment)
}

/// Adds the target's own variables, including those that only its prerequisites read.
fn define_scoped(writer: &mut EntryWriter<'_>) -> Result<BTreeSet<String>> {
    let target = writer.target;
    let mut names = BTreeSet::new();
    for (name, value) in target.makefile.scoped_variables(&target.rule, &target.scope)? {
        if !writer.symbols.variables.definitions.contains_key(&name) {
            let value = match &value.pieces[..] {
                [Piece::Variable(binding)] if *binding.name == *name => &binding.value,
                _ => &value,
            };
            let definition = writer.symbols.definition(&name.as_str().into(), value);
            writer.symbols.variables.definitions.insert(name.clone(), definition);
        }
        names.insert(name);
    }
    Ok(names)
}
