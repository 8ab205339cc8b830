//! Takes `timeout`, `env`, `exec` and their like off the front of a command.

use crate::recipe::characters::first_unknown;
use crate::recipe::model::state::State;
use crate::recipe::model::symbols::SymbolTable;
use crate::recipe::model::text::RecipeText;
use crate::recipe::record::launches::Obstacle;
use crate::recipe::syntax::tree::Bytes;
use crate::recipe::words::field::{Field, assignment};
use crate::recipe::{Duration, Word};

/// A simple command without its wrappers.
pub(crate) struct SimpleCommand {
    /// The program and its arguments. This is never empty.
    pub(crate) words: Vec<Field>,
    pub(crate) environment: Vec<(String, Field)>,
    pub(crate) timeout: Option<TimeoutWrapper>,
    pub(crate) replaces_shell: bool,
    /// This is set if a wrapper does something that the registry cannot describe.
    pub(crate) obstacle: Option<Obstacle>,
    /// The bytes of the whole command, with its wrappers.
    pub(crate) bytes: Bytes,
}

pub(crate) struct TimeoutWrapper {
    pub(crate) duration: String,
    /// What `timeout` returns when it has ended QEMU, if that is known.
    pub(crate) status: Option<u8>,
}

/// Each entry holds a wrapper, its options that take the next word, and the number of operands before the command.
const WRAPPERS: [(&str, &[&str], usize); 12] = [
    ("timeout", &["-s", "--signal", "-k", "--kill-after", "-t"], 1),
    ("gtimeout", &["-s", "--signal", "-k", "--kill-after"], 1),
    ("env", &["-u", "--unset", "-C", "--chdir"], 0),
    ("exec", &["-a"], 0),
    ("command", &[], 0),
    ("time", &["-f", "--format", "-o", "--output"], 0),
    ("nice", &["-n", "--adjustment"], 0),
    ("ionice", &["-c", "--class", "-n", "--classdata"], 0),
    ("stdbuf", &["-i", "-o", "-e", "--input", "--output", "--error"], 0),
    ("nohup", &[], 0),
    ("setsid", &[], 0),
    ("taskset", &[], 1),
];

pub(crate) fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl SimpleCommand {
    pub(crate) fn unwrap(environment: Vec<(String, Field)>, words: Vec<Field>, bytes: Bytes) -> Self {
        let mut call =
            Self { words, environment, timeout: None, replaces_shell: false, obstacle: None, bytes };
        for _ in 0..WRAPPERS.len() {
            let Some(length) = call.take_wrapper() else { break };
            call.words.drain(..length);
        }
        call
    }

    pub(crate) fn name(&self) -> &str {
        &self.words[0].text
    }

    pub(crate) fn arguments(&self) -> impl Iterator<Item = &str> + Clone {
        self.words[1..].iter().map(|field| field.text.as_str())
    }

    /// Gives what the recipe adds to a command's environment: the exported variables, and then its own prefixes.
    pub(crate) fn added_environment(
        &self,
        state: &State,
        symbols: &SymbolTable,
        recipe: RecipeText<'_>,
    ) -> Option<Vec<(String, Word)>> {
        let exported = state.shell.variables.iter().filter_map(|(name, variable)| {
            let bytes = variable.exported.clone()?;
            let is_substituted = recipe.source(&bytes) != variable.value;
            Some((name.clone(), Field { text: variable.value.clone(), bytes, is_substituted }))
        });
        let mut environment: Vec<(String, Word)> = Vec::new();
        for (name, field) in exported.chain(self.environment.iter().cloned()) {
            environment.retain(|earlier| earlier.0 != name);
            environment.push((name, field.word(symbols, recipe)?));
        }
        Some(environment)
    }

    /// Notes what the first wrapper does, and gives its number of words.
    fn take_wrapper(&mut self) -> Option<usize> {
        let is_busybox = base_name(self.name()) == "busybox";
        let first = usize::from(is_busybox);
        let program = base_name(&self.words.get(first)?.text);
        let &(name, valued, operands) = WRAPPERS.iter().find(|wrapper| wrapper.0 == program)?;
        let (options, taken) = options(&self.words[first + 1..], valued)?;
        let next = first + 1 + taken;
        // Before version 1.30, busybox's `timeout` took its duration as an option.
        let old_duration = options.iter().rfind(|option| name == "timeout" && option.0 == "-t");
        let operands = if old_duration.is_some() { 0 } else { operands };
        let assignments: Vec<_> =
            self.words[next..].iter().take_while(|_| name == "env").map_while(assignment).collect();
        let length = next + operands + assignments.len();
        self.words.get(length)?;
        match name {
            "command" if options.iter().any(|option| option.0 != "-p") => return None,
            "env" if !options.is_empty() => self.obstacle = Some(Obstacle::OptionsOfEnv),
            "setsid" if options.iter().any(|option| option.0 == "-f" || abbreviates(&option.0, "--fork")) => {
                return None;
            }
            "exec" => self.replaces_shell = true,
            "timeout" | "gtimeout" if self.timeout.is_some() => self.obstacle = Some(Obstacle::TwoTimeouts),
            "timeout" | "gtimeout" => {
                self.timeout = Some(TimeoutWrapper {
                    duration: old_duration.map_or(&*self.words[next].text, |option| option.1).to_owned(),
                    status: timeout_status(&options, is_busybox || old_duration.is_some()),
                });
            }
            _ => {}
        }
        self.environment.extend(assignments);
        Some(length)
    }
}

/// An option with its dashes, and its value.
type Given<'a> = (String, &'a str);

/// Reads the leading options as getopt does, with clusters and abbreviations, and counts their words.
fn options<'a>(words: &'a [Field], valued: &[&str]) -> Option<(Vec<Given<'a>>, usize)> {
    let mut options = Vec::new();
    let mut rest = words.iter().map(|field| field.text.as_str());
    while let Some(word) = rest.clone().next().filter(|word| word.starts_with('-')) {
        rest.next();
        if word == "--" {
            break;
        }
        if word == "-" || word.starts_with("--") {
            let (name, value) =
                word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
            options.push(match valued.iter().find(|long| abbreviates(name, long)) {
                Some(long) => (long.to_string(), value.or_else(|| rest.next())?),
                None => (name.to_owned(), ""),
            });
            continue;
        }
        for (at, letter) in word.char_indices().skip(1) {
            let name = format!("-{letter}");
            if valued.contains(&name.as_str()) {
                let attached = Some(&word[at + 1..]).filter(|value| !value.is_empty());
                options.push((name, attached.or_else(|| rest.next())?));
                break;
            }
            options.push((name, ""));
        }
    }
    Some((options, words.len() - rest.len()))
}

fn abbreviates(given: &str, long: &str) -> bool {
    given.len() > "--".len() && long.starts_with(given)
}

/// busybox's `timeout` becomes the program that it runs, so it returns that program's status and never 124.
fn timeout_status(options: &[Given<'_>], is_busybox: bool) -> Option<u8> {
    let signal = options
        .iter()
        .rfind(|option| ["-s", "--signal"].contains(&option.0.as_str()))
        .map_or("TERM", |option| option.1);
    let preserves = is_busybox
        || options.iter().any(|option| option.0 == "-p" || abbreviates(&option.0, "--preserve-status"));
    match signal.to_ascii_uppercase().trim_start_matches("SIG") {
        "KILL" | "9" => Some(128 + 9),
        // QEMU shuts down cleanly on these.
        "TERM" | "15" | "INT" | "2" | "HUP" | "1" => Some(if preserves { 0 } else { 124 }),
        _ => None,
    }
}

impl TimeoutWrapper {
    pub(crate) fn duration(&self) -> Option<Duration> {
        let text = self.duration.as_str();
        if let Some(unknown) = first_unknown(text) {
            let is_seconds = text.strip_suffix('s').unwrap_or(text).parse() == Ok(unknown);
            return is_seconds.then_some(Duration::Unknown(unknown));
        }
        let units = [('s', 1.0), ('m', 60.0), ('h', 3_600.0), ('d', 86_400.0)];
        let scaled = units.iter().find_map(|&(unit, seconds)| Some((text.strip_suffix(unit)?, seconds)));
        let (number, scale) = scaled.unwrap_or((text, 1.0));
        let seconds = number.parse::<f64>().ok()? * scale;
        (seconds.is_finite() && seconds >= 0.0).then_some(Duration::Seconds(seconds))
    }
}
