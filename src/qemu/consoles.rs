//! Which character devices carry the guest's text.

use std::collections::BTreeMap;

use super::properties::Properties;
use super::usage::{ConsoleKind, ConsoleOrigin, GuestConsole, Sink};

pub(super) enum Port {
    Direct(Sink, ConsoleOrigin),
    /// The id of a `-chardev`, which may come later.
    Named(String),
}

#[derive(Default)]
pub(super) struct Consoles {
    pub(super) no_graphics: bool,
    pub(super) no_default: bool,
    /// By id, each with the argument that defines it.
    pub(super) chardevs: BTreeMap<String, (Sink, usize)>,
    pub(super) serial: Vec<Port>,
    /// Added with `-device`, so they come after those of `-serial`.
    added: Vec<Port>,
    pub(super) debug: Vec<Port>,
    pub(super) semihosting: Option<Port>,
}

impl Consoles {
    pub(super) fn device(&mut self, driver: &str, properties: &Properties) {
        let port = properties.text("chardev").map(|id| Port::Named(id.to_owned()));
        self.no_default |= driver == "isa-serial";
        match driver {
            "isa-serial" | "pci-serial" | "pci-serial-2x" | "pci-serial-4x" | "usb-serial"
            | "virtconsole" | "sclpconsole" | "spapr-vty" => {
                let more = (1..=4).filter_map(|number| properties.text(&format!("chardev{number}")));
                self.added.extend(port.into_iter().chain(more.map(|id| Port::Named(id.to_owned()))));
            }
            "isa-debugcon" => self.debug.extend(port),
            _ => {}
        }
    }

    pub(super) fn all(&self) -> Vec<GuestConsole> {
        let resolve = |kind, port: &Port| {
            let (sink, origin) = match port {
                Port::Direct(sink, origin) => (sink.clone(), *origin),
                Port::Named(id) => match self.chardevs.get(id) {
                    Some((sink, argument)) => (sink.clone(), ConsoleOrigin::Chardev(*argument)),
                    None => (Sink::Elsewhere(format!("chardev:{id}")), ConsoleOrigin::Unknown),
                },
            };
            GuestConsole { kind, sink, origin }
        };
        let default = if self.no_graphics { Sink::Stdio } else { Sink::Elsewhere("vc".into()) };
        let default = (!self.no_default).then_some(Port::Direct(default, ConsoleOrigin::Default));
        let ports = default
            .iter()
            .chain(&self.serial)
            .chain(&self.added)
            .map(|port| resolve(ConsoleKind::Port, port));
        let debug = self.debug.iter().map(|port| resolve(ConsoleKind::Debug, port));
        ports
            .chain(debug)
            .chain(self.semihosting.iter().map(|port| resolve(ConsoleKind::Semihosting, port)))
            .collect()
    }

    /// The ports, or the other consoles if no port can be read. A default port in a window gives way to an added one.
    pub(super) fn sinks(&self) -> Vec<Sink> {
        let is_readable = |console: &GuestConsole| !matches!(console.sink, Sink::Elsewhere(_));
        let (mut ports, mut others): (Vec<_>, Vec<_>) =
            self.all().into_iter().partition(|console| console.kind == ConsoleKind::Port);
        ports.retain(|port| {
            port.origin != ConsoleOrigin::Default || self.no_graphics || self.added.is_empty()
        });
        others.retain(is_readable);
        let chosen = if ports.iter().any(is_readable) || others.is_empty() { ports } else { others };
        chosen.into_iter().map(|console| console.sink).collect()
    }
}
