//! `bootproof completions` and `bootproof man`

use std::collections::BTreeSet;

use clap_complete::Shell;

use crate::support::error::{Context, Exit, Result};
use crate::support::output::say;

/// The commands that take the names of targets.
const WITH_TARGETS: &str = "run bench log debug record explain launch list mutate";

/// Print a shell's completion script
#[derive(clap::Args)]
pub(super) struct Args {
    shell: Shell,
}

/// Print the manual page
#[derive(clap::Args)]
pub(super) struct ManArgs {}

pub(super) fn run(args: Args, command: clap::Command) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command.clone(), "bootproof", &mut script);
    let script = String::from_utf8_lossy(&script);
    say!("{}", with_targets(args.shell, &script, &command));
    Ok(Exit::Passed)
}

/// Has the script also offer what `bootproof list --names` prints.
fn with_targets(shell: Shell, script: &str, command: &clap::Command) -> String {
    let (names, any) = ("bootproof list --names 2>/dev/null", WITH_TARGETS.replace(' ', "|"));
    match shell {
        // `compgen -W` would expand the names, and a Makefile chooses those.
        Shell::Bash => format!(
            r#"{}
_bootproof() {{
    _bootproof_flags "$@"
    local name index place=() typed=${{COMP_WORDS[COMP_CWORD]}}
    [[ $typed == -* ]] && return 0
    case ${{COMP_WORDS[COMP_CWORD-1]}} in {with_values}) return 0 ;; esac
    for ((index = 1; index < COMP_CWORD; index++)); do
        case ${{COMP_WORDS[index]}} in -C|--directory|-f|--file) place+=("${{COMP_WORDS[@]:index:2}}") ;; esac
    done
    if [[ " ${{COMP_WORDS[*]:1:COMP_CWORD-1}} " =~ \ ({any})\  ]]; then
        while IFS= read -r name; do
            [[ $name == "$typed"* ]] && COMPREPLY+=("$(printf %q "$name")")
        done < <({names} "${{place[@]}}")
    fi
    return 0
}}"#,
            script.replacen("_bootproof() {", "_bootproof_flags() {", 1),
            with_values = Vec::from_iter(flags_with_values(command)).join("|"),
        ),
        Shell::Fish => {
            format!(
                "{script}complete -c bootproof -n '__fish_seen_subcommand_from {WITH_TARGETS}' -f -a '({names})'"
            )
        }
        Shell::Zsh => {
            let function = format!(
                "_bootproof_targets() {{\n    compadd -- ${{(f)\"$({names})\"}}\n}}\n\n_bootproof() {{"
            );
            let lines = script.replacen("_bootproof() {", &function, 1);
            let is_target =
                |line: &str| ["::arguments", "::words", ":target"].iter().any(|name| line.contains(name));
            let lines = lines.lines().map(|line| {
                if is_target(line) { line.replace(":_default'", ":_bootproof_targets'") } else { line.into() }
            });
            Vec::from_iter(lines).join("\n")
        }
        _ => script.to_owned(),
    }
}

/// The flags whose value is no target.
fn flags_with_values(command: &clap::Command) -> BTreeSet<String> {
    let flags =
        command.get_arguments().filter(|flag| flag.get_action().takes_values() && flag.get_id() != "exclude");
    let spellings = flags.flat_map(|flag| {
        [flag.get_short().map(|short| format!("-{short}")), flag.get_long().map(|long| format!("--{long}"))]
    });
    spellings.flatten().chain(command.get_subcommands().flat_map(flags_with_values)).collect()
}

pub(super) fn man(command: clap::Command) -> Result<Exit> {
    let mut page = Vec::new();
    clap_mangen::Man::new(command).render(&mut page).context(|| "cannot render the manual page".into())?;
    say!("{}", String::from_utf8_lossy(&page));
    Ok(Exit::Passed)
}
