//! A QMP connection that QEMU inherits. It tells whether the machine started, and what became of it.
//!
//! Nothing here waits, because QEMU may itself be waiting for its tracer, which is the caller.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::os::fd::{BorrowedFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;

use serde_json::{Value, json};

use super::arguments::{has_option, option_name, options};
use super::survey::usage;
use super::usage::ConsoleOrigin;
use crate::host::descriptors;

/// A guest in a reboot loop has events without end.
const MOST_EVENTS: usize = 1000;

/// With one of these, someone else decides when the machine runs, or may ask whether it does.
const STEERING_OPTIONS: [&str; 11] = [
    "S",
    "s",
    "gdb",
    "qmp",
    "qmp-pretty",
    "mon",
    "monitor",
    "incoming",
    "preconfig",
    "daemonize",
    "readconfig",
];

/// Whether the machine can be held until the monitor is connected, without anyone noticing.
pub(crate) fn may_hold(arguments: &[String]) -> bool {
    let is_steering = |group: &Range<usize>| match option_name(&arguments[group.start]) {
        Some("monitor") if arguments[group.end - 1] == "none" => false,
        name => name.is_some_and(|name| STEERING_OPTIONS.contains(&name)),
    };
    !options(arguments).iter().any(is_steering)
}

const DEVICE: &str = "chardev:bootproof";

/// Whether the arguments have the options of [`connection`] already.
pub(crate) fn is_connected(arguments: &[String]) -> bool {
    arguments.windows(2).any(|pair| pair == ["-qmp", DEVICE])
}

/// Whether [`connection`] can leave the machine as it would have been.
pub(crate) fn can_connect(arguments: &[String]) -> bool {
    !has_default_monitor_on_stdio(arguments) || !has_option(arguments, &["readconfig"])
}

/// The options that connect the monitor. Any monitor takes the default one off `-nographic`'s stdio, so they put it back.
pub(crate) fn connection(arguments: &[String], descriptor: RawFd) -> Vec<String> {
    let mut added = Vec::new();
    if has_default_monitor_on_stdio(arguments) {
        let is_shared =
            usage(arguments).every_console.iter().any(|port| port.origin == ConsoleOrigin::Default);
        added.extend(
            if is_shared { ["-serial", "mon:stdio"] } else { ["-monitor", "stdio"] }.map(String::from),
        );
    }
    // QEMU numbers its monitors in this order, so ours comes last.
    added.extend([
        "-chardev".into(),
        format!("socket,id=bootproof,fd={descriptor}"),
        "-qmp".into(),
        DEVICE.into(),
    ]);
    added
}

/// Whether what is typed at QEMU's standard input can reach a monitor, as after Ctrl-A c.
pub(crate) fn shares_its_input(arguments: &[String]) -> bool {
    has_default_monitor_on_stdio(arguments) || arguments.iter().any(|word| word == "mon:stdio")
}

fn has_default_monitor_on_stdio(arguments: &[String]) -> bool {
    let is_a_monitor =
        |group: &Range<usize>| match (option_name(&arguments[group.start]), &arguments[group.end - 1]) {
            (Some("serial" | "parallel"), value) => value.starts_with("mon:"),
            (Some("object"), value) => value.contains("monitor-hmp") || value.contains("monitor-qmp"),
            (name, _) => matches!(name, Some("monitor" | "qmp" | "qmp-pretty" | "mon" | "nodefaults")),
        };
    has_option(arguments, &["nographic"]) && !options(arguments).iter().any(is_a_monitor)
}

pub(crate) struct Monitor {
    socket: UnixStream,
    unread: Vec<u8>,
    /// QEMU answers only from its main loop, which it reaches once the machine is built.
    answered: bool,
    /// By the name that [`Monitor::ask`] was given.
    answers: BTreeMap<String, Value>,
    /// By the same names: the first error that has not been taken.
    errors: BTreeMap<String, String>,
    event_count: usize,
    is_running: bool,
    /// A watchdog, a panic or a disk error has stopped the machine, so it is not ours to start.
    has_paused_itself: bool,
}

impl Monitor {
    /// Also returns QEMU's end. With `is_held`, QEMU is started with `-S`, and is told here to go on.
    pub(crate) fn new(is_held: bool) -> io::Result<(Self, OwnedFd)> {
        let (socket, theirs) = UnixStream::pair()?;
        socket.set_nonblocking(true)?;
        let (unread, answers, errors, answered, event_count, has_paused_itself) = Default::default();
        let mut monitor = Self {
            socket,
            unread,
            answered,
            answers,
            errors,
            event_count,
            is_running: !is_held,
            has_paused_itself,
        };
        monitor.ask("", "qmp_capabilities", json!({}));
        if is_held {
            monitor.ask("", "cont", json!({}));
        }
        Ok((monitor, theirs.into()))
    }

    /// The answer comes later, under `name`.
    pub(crate) fn ask(&mut self, name: &str, command: &str, arguments: Value) {
        let line = json!({ "execute": command, "arguments": arguments, "id": name }).to_string();
        // A QEMU that takes no more commands is about to end, or to time out.
        let _ = self.socket.write_all(line.as_bytes());
    }

    /// Gives QEMU a descriptor, which a later command can use by this name.
    pub(crate) fn hand_over(&mut self, name: &str, descriptor: BorrowedFd<'_>) -> io::Result<()> {
        let line = json!({ "execute": "getfd", "arguments": { "fdname": name }, "id": name }).to_string();
        let sent = descriptors::send(&self.socket, line.as_bytes(), &[descriptor])?;
        self.socket.write_all(&line.as_bytes()[sent..])
    }

    pub(crate) fn take_error(&mut self, name: &str) -> Option<String> {
        self.errors.remove(name)
    }

    /// For the human monitor, with the processor that it is about.
    pub(crate) fn ask_in_words(&mut self, name: &str, line: &str, processor: Option<usize>) {
        let mut arguments = json!({ "command-line": line });
        processor.into_iter().for_each(|index| arguments["cpu-index"] = index.into());
        self.ask(name, "human-monitor-command", arguments);
    }

    /// `Null` for a command that failed.
    pub(crate) fn take_answer(&mut self, name: &str) -> Option<Value> {
        self.answers.remove(name)
    }

    /// Takes in what QEMU has said. Returns a line for each new `reset`, `shutdown CAUSE` and `panic`.
    pub(crate) fn listen(&mut self) -> Vec<String> {
        let mut events = Vec::new();
        // The read ends with an error as soon as there is nothing more, and keeps what it has.
        let _ = self.socket.read_to_end(&mut self.unread);
        let complete = memchr::memrchr(b'\n', &self.unread).map_or(0, |end| end + 1);
        let lines: Vec<u8> = self.unread.drain(..complete).collect();
        for mut message in serde_json::Deserializer::from_slice(&lines).into_iter::<Value>().flatten() {
            if let Some(name) = message["id"].as_str().map(str::to_owned) {
                self.answered = true;
                if let Some(error) = message["error"]["desc"].as_str() {
                    self.errors.entry(name.clone()).or_insert_with(|| error.to_owned());
                }
                self.answers.insert(name, message["return"].take());
            }
            match message["event"].as_str() {
                Some("RESUME" | "WAKEUP") => (self.is_running, self.has_paused_itself) = (true, false),
                Some("STOP" | "SUSPEND") => self.is_running = false,
                _ => {
                    self.has_paused_itself |=
                        matches!(message["data"]["action"].as_str(), Some("pause" | "stop"))
                }
            }
            let event = match message["event"].as_str() {
                Some("RESET") if message["data"]["guest"] == true => "reset".to_owned(),
                Some("SHUTDOWN") => format!("shutdown {}", message["data"]["reason"].as_str().unwrap_or("")),
                Some("GUEST_PANICKED") => "panic".to_owned(),
                _ => continue,
            };
            self.event_count += 1;
            events.extend(Some(event).filter(|_| self.event_count <= MOST_EVENTS));
        }
        events
    }

    /// As far as QEMU has said by the last [`Self::listen`].
    pub(crate) fn is_running(&self) -> bool {
        self.is_running && !self.has_paused_itself
    }

    pub(crate) fn has_paused_itself(&self) -> bool {
        self.has_paused_itself
    }

    /// Ends a pause of ours.
    pub(crate) fn go_on(&mut self) {
        if !self.has_paused_itself {
            self.ask("", "cont", json!({}));
        }
    }

    pub(crate) fn has_started(&self) -> bool {
        self.answered
    }
}

/// Asks for the status port of a PC's keyboard controller, which reading does not change.
pub(crate) const KEYBOARD_STATUS: &str = "i /b 0x64";

/// Whether the answer to [`KEYBOARD_STATUS`] shows a byte that waits for the guest. With no controller it is all ones.
pub(crate) fn has_unread_key(answer: &str) -> bool {
    let status = answer.trim().rsplit_once("0x").and_then(|(_, digits)| u8::from_str_radix(digits, 16).ok());
    status.is_some_and(|status| status != u8::MAX && status & 1 == 1)
}
