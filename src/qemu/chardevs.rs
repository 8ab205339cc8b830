//! Reads character devices, in their short and their long form.

use super::consoles::Port;
use super::properties::Properties;
use super::survey::Survey;
use super::usage::{Access, ConsoleOrigin, Mention, Sink};

impl Survey {
    pub(super) fn semihosting(&mut self, chardev: Option<&str>) {
        self.usage.semihosting = true;
        match chardev {
            Some(id) => self.consoles.semihosting = Some(Port::Named(id.to_owned())),
            None => {
                _ = self
                    .consoles
                    .semihosting
                    .get_or_insert(Port::Direct(Sink::Stderr, ConsoleOrigin::Unknown))
            }
        }
    }

    /// The short form that `-serial` and its like take.
    pub(super) fn character_device(&mut self, option: &str, device: &Mention) {
        let device = device.after("mon:").unwrap_or_else(|| device.clone());
        let port = match device.path.strip_prefix("chardev:") {
            Some(id) => Some(Port::Named(id.to_owned())),
            None => (device.path != "none").then(|| {
                Port::Direct(self.short_sink(option, &device), ConsoleOrigin::Short(device.argument))
            }),
        };
        self.consoles.no_default |= option == "serial";
        match option {
            "serial" => self.consoles.serial.extend(port),
            "debugcon" => self.consoles.debug.extend(port),
            _ => {}
        }
    }

    fn short_sink(&mut self, option: &str, device: &Mention) -> Sink {
        if let Some(file) = device.after("file:") {
            return self.file_sink(&file);
        }
        let (backend, address) = device.path.split_once(':').unwrap_or((&device.path, ""));
        match backend {
            "stdio" => return Sink::Stdio,
            "/dev/stdout" | "/dev/stderr" | "/dev/null" => return self.file_sink(device),
            "null" | "vc" | "msmouse" | "testdev" => return Sink::Elsewhere(backend.to_owned()),
            "tcp" | "telnet" | "tn3270" | "websocket" | "unix" => self.short_socket(option, backend, address),
            "udp" => self.lock_port("udp", address.split_once('@').map_or("", |(_, local)| local)),
            "pipe" => self.lock("pipe", address),
            _ if backend.starts_with("/dev/") => self.lock("device", backend),
            _ => {}
        }
        // A debugger's port is idle unless the machine waits for it.
        if option != "gdb" {
            self.untracked(format!("-{option} is connected to {}", device.path));
        }
        Sink::Elsewhere(device.path.clone())
    }

    fn short_socket(&mut self, option: &str, backend: &str, address: &str) {
        let Some(properties) = Properties::parse(&Mention::whole(0, address), "address") else { return };
        let address = properties.text("address").unwrap_or_default();
        let listens = option == "gdb" || properties.switch("server") == Some(true);
        self.usage.waits_for_client |= listens && properties.switch("wait").unwrap_or(option != "gdb");
        if backend == "unix" { self.lock("unix", address) } else { self.lock_port("tcp", address) }
    }

    fn file_sink(&mut self, file: &Mention) -> Sink {
        match file.path.as_str() {
            "/dev/stdout" | "/dev/fd/1" | "/proc/self/fd/1" => Sink::Stdio,
            "/dev/stderr" | "/dev/fd/2" | "/proc/self/fd/2" => Sink::Stderr,
            _ if self.file(file, Access::Write) => Sink::File(file.clone()),
            path => Sink::Elsewhere(path.to_owned()),
        }
    }

    pub(super) fn chardev(&mut self, backend: &str, properties: &Properties, argument: usize) {
        let path = properties.text("path").unwrap_or_default();
        match backend {
            "socket" => {
                self.lock("unix", path);
                self.lock_port("tcp", properties.text("port").unwrap_or_default());
                self.usage.waits_for_client |=
                    properties.switch("server") == Some(true) && properties.switch("wait") != Some(false);
            }
            "udp" => self.lock_port("udp", properties.text("localport").unwrap_or_default()),
            "pipe" => self.lock("pipe", path),
            "serial" | "tty" | "parallel" | "parport" => self.lock("device", path),
            _ => {}
        }
        let copy = properties.mention("logfile").filter(|file| !file.path.starts_with("/dev/"));
        let sink = match (backend, properties.mention("path")) {
            ("stdio", _) => Sink::Stdio,
            ("file", Some(file)) => self.file_sink(file),
            _ => copy.map_or_else(|| Sink::Elsewhere(backend.to_owned()), |file| Sink::File(file.clone())),
        };
        self.consoles.chardevs.insert(properties.text("id").unwrap_or_default().to_owned(), (sink, argument));
    }
}
