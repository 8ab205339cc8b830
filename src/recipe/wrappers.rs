//! Takes `timeout`, `env`, `exec` and their like off the front of a command.

use super::Duration;
use super::command::assignment;
use super::expand::Field;
use super::state::first_unknown;
use super::syntax::Bytes;

/// A simple command without its wrappers.
pub(super) struct Invocation {
    /// Never empty.
    pub(super) words: Vec<Field>,
    pub(super) environment: Vec<(String, Field)>,
    pub(super) timeout: Option<Timeout>,
    pub(super) replaces_shell: bool,
    /// A clause about a wrapper whose effect cannot be repeated.
    pub(super) obstacle: Option<&'static str>,
    /// The whole command.
    pub(super) bytes: Bytes,
}

pub(super) struct Timeout {
    pub(super) duration: String,
    /// What `timeout` returns when it has ended QEMU, if that is known.
    pub(super) status: Option<u8>,
}

/// Each wrapper, its options that take the next word, and how many operands precede the command.
const WRAPPERS: [(&str, &[&str], usize); 12] = [
    ("timeout", &["-s", "--signal", "-k", "--kill-after"], 1),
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

pub(super) fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl Invocation {
    pub(super) fn unwrap(environment: Vec<(String, Field)>, words: Vec<Field>, bytes: Bytes) -> Self {
        let mut call =
            Self { words, environment, timeout: None, replaces_shell: false, obstacle: None, bytes };
        for _ in 0..WRAPPERS.len() {
            let Some(length) = call.take_wrapper() else { break };
            call.words.drain(..length);
        }
        call
    }

    pub(super) fn name(&self) -> &str {
        &self.words[0].text
    }

    pub(super) fn arguments(&self) -> impl Iterator<Item = &str> + Clone {
        self.words[1..].iter().map(|field| field.text.as_str())
    }

    /// Notes what the first wrapper does, and gives its number of words.
    fn take_wrapper(&mut self) -> Option<usize> {
        let program = base_name(self.name());
        let &(name, valued, operands) = WRAPPERS.iter().find(|wrapper| wrapper.0 == program)?;
        let mut options = Vec::new();
        let mut next = 1;
        while let Some(option) =
            self.words.get(next).map(|field| field.text.as_str()).filter(|text| text.starts_with('-'))
        {
            next += 1;
            match option.split_once('=') {
                _ if option == "--" => break,
                _ if valued.contains(&option) => {
                    options.push((option, self.words.get(next)?.text.as_str()));
                    next += 1;
                }
                Some(pair) => options.push(pair),
                None if option.starts_with("--") => options.push((option, "")),
                None => options.push(option.split_at_checked(2).unwrap_or((option, ""))),
            }
        }
        let assignments: Vec<_> =
            self.words[next..].iter().take_while(|_| name == "env").map_while(assignment).collect();
        let length = next + operands + assignments.len();
        self.words.get(length)?;
        match name {
            "command" if options.iter().any(|option| option.0 != "-p") => return None,
            "env" if !options.is_empty() => self.obstacle = Some("`env` is given options"),
            "setsid" if options.iter().any(|option| ["-f", "--fork"].contains(&option.0)) => return None,
            "exec" => self.replaces_shell = true,
            "timeout" | "gtimeout" if self.timeout.is_some() => {
                self.obstacle = Some("the launch has two timeouts")
            }
            "timeout" | "gtimeout" => {
                self.timeout = Some(Timeout {
                    duration: self.words[next].text.clone(),
                    status: timeout_status(&options),
                });
            }
            _ => {}
        }
        self.environment.extend(assignments);
        Some(length)
    }
}

fn timeout_status(options: &[(&str, &str)]) -> Option<u8> {
    let signal = options
        .iter()
        .rfind(|option| ["-s", "--signal"].contains(&option.0))
        .map_or("TERM", |option| option.1);
    let preserves = options.iter().any(|option| option.0 == "-p" || option.0.starts_with("--pre"));
    match signal.to_ascii_uppercase().trim_start_matches("SIG") {
        "KILL" | "9" => Some(128 + 9),
        // QEMU shuts down cleanly on these.
        "TERM" | "15" | "INT" | "2" | "HUP" | "1" => Some(if preserves { 0 } else { 124 }),
        _ => None,
    }
}

impl Timeout {
    pub(super) fn duration(&self) -> Option<Duration> {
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
