//! The ports, sockets and tap devices that two boots cannot hold at once.

use super::arguments::is_unknown;
use super::properties::Properties;
use super::survey::Survey;
use crate::template::Temporary;

const FIRST_VNC_PORT: u32 = 5900;

impl Survey {
    /// A name that a probe hides is not fixed, and one that `mktemp` makes is private.
    pub(super) fn lock(&mut self, kind: &str, name: &str) {
        if !name.is_empty() && !name.contains(is_unknown) && Temporary::find(name).is_none() {
            self.usage.locks.push(format!("{kind}:{name}"));
        }
    }

    /// `[HOST:]PORT`. The host is dropped, because two spellings of it may be one address.
    pub(super) fn lock_port(&mut self, protocol: &str, address: &str) {
        let port = address.rsplit(':').next().unwrap_or_default();
        // Port 0 asks for any free one.
        self.lock(protocol, port.trim_start_matches('0'));
    }

    pub(super) fn network(&mut self, kind: &str, properties: &Properties) {
        self.usage.uses_host_network |= matches!(kind, "tap" | "bridge");
        for property in &properties.0 {
            let value = property.value.path.as_str();
            match property.key.as_str() {
                "hostfwd" | "hostfwd.str" => self.forward(value),
                "listen" | "connect" | "addr.port" => self.lock_port("tcp", value),
                "mcast" | "localaddr" | "local.port" if value.contains(':') || kind == "dgram" => {
                    self.lock_port("udp", value);
                }
                "addr.path" | "local.path" => self.lock("unix", value),
                "ifname" => self.lock("tap", value),
                _ => {}
            }
        }
    }

    /// `[PROTOCOL]:[HOST]:PORT-[GUEST]:PORT`
    fn forward(&mut self, rule: &str) {
        let host_side = rule.rsplit_once('-').map_or(rule, |(host_side, _)| host_side);
        match host_side.split_once(':') {
            Some(("unix", path)) => self.lock("unix", path),
            Some(("udp", address)) => self.lock_port("udp", address),
            _ => self.lock_port("tcp", host_side),
        }
    }

    /// VNC and SPICE.
    pub(super) fn display(&mut self, properties: &Properties) {
        for key in ["port", "tls-port", "websocket"] {
            self.lock_port(
                "tcp",
                properties.text(key).filter(|port| port.parse::<u16>().is_ok()).unwrap_or_default(),
            );
        }
        // With `to`, QEMU looks for a free display.
        let Some(display) = properties.text("vnc").filter(|_| properties.text("to").is_none()) else {
            return;
        };
        if let Some(path) = display.strip_prefix("unix:") {
            self.lock("unix", path);
        } else if let Some(number) = display.rsplit(':').next().and_then(|number| number.parse::<u16>().ok())
        {
            self.lock_port("tcp", &(FIRST_VNC_PORT + u32::from(number)).to_string());
        }
    }
}
