//! Walks a command line with the table, and gathers its [`Usage`].

use super::arguments::{is_unknown, option_name, options};
use super::consoles::Consoles;
use super::properties::{Properties, Property, is_scalar, items};
use super::secrets::Secrets;
use super::table::{self, Family, OptionRole};
use super::usage::{Access, Mention, Usage};

/// Devices that hold nothing a boot could depend on.
const EMPTY_DEVICES: [&str; 4] = ["/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"];

/// What may be booted from, the likeliest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Medium {
    Cdrom,
    CdromDrive,
    Kernel,
    Disk,
    Loader,
    Firmware,
}

#[derive(Default)]
pub(super) struct Survey {
    pub(super) usage: Usage,
    pub(super) consoles: Consoles,
    media: Vec<(Medium, Mention)>,
    accelerators: Vec<String>,
    snapshot: bool,
}

/// Arguments exclude the binary. Text that is not understood lands in `untracked`.
pub(crate) fn usage(arguments: &[String]) -> Usage {
    let groups = options(arguments);
    let snapshot = groups.iter().any(|group| option_name(&arguments[group.start]) == Some("snapshot"));
    let mut survey = Survey { snapshot, ..Survey::default() };
    if arguments.iter().any(|word| word.contains(is_unknown)) {
        survey.untracked("part of its command is not known".into());
    }
    // A saved boot may be shared, and QEMU repeats its options in its warnings.
    if Secrets::of([arguments]).has_secret() {
        survey.untracked("it is given a secret".into());
    }
    for group in groups {
        let word = &arguments[group.start];
        let last = Mention::whole(group.end - 1, &arguments[group.end - 1]);
        match option_name(word).map(|name| (name, table::role(name))) {
            None if word.starts_with(is_unknown) => {}
            None => survey.option("hda", OptionRole::Disk, &last),
            Some((_, None)) => survey.untracked(format!("{word} is an unknown option")),
            Some((name, Some(role))) if !role.takes_value() => survey.switch(name, role),
            Some(_) if group.len() == 1 => survey.untracked(format!("{word} has no value")),
            Some((name, Some(role))) => survey.option(name, role, &last),
        }
    }
    survey.finish()
}

impl Survey {
    pub(super) fn untracked(&mut self, clause: String) {
        if !self.usage.untracked.contains(&clause) {
            self.usage.untracked.push(clause);
        }
    }

    /// Whether it is a file of the project's, and no device.
    pub(super) fn file(&mut self, file: &Mention, access: Access) -> bool {
        let path = file.path.as_str();
        let is_device = path.starts_with("/dev/") && !path.starts_with("/dev/shm/");
        if is_device && access != Access::Write && !EMPTY_DEVICES.contains(&path) {
            self.untracked(format!("it opens the host device {path}"));
        }
        if is_device || path.is_empty() {
            return false;
        }
        if access == Access::Folder {
            self.untracked(format!("it looks into the folder {path}"));
        }
        self.usage.files.push((file.clone(), access));
        true
    }

    fn medium(&mut self, file: &Mention, access: Access, medium: Medium) {
        if self.file(file, access) {
            self.media.push((medium, file.clone()));
        }
    }

    fn switch(&mut self, name: &str, role: OptionRole) {
        match (name, role) {
            (_, OptionRole::Pause) => self.usage.waits_for_client = true,
            (_, OptionRole::UntrackedSwitch) => self.untracked(format!("it uses -{name}")),
            ("daemonize", _) => self.usage.detaches = true,
            ("enable-kvm", _) => self.accelerators.push("kvm".into()),
            ("s", _) => self.lock_port("tcp", "1234"),
            ("nographic", _) => self.consoles.no_graphics = true,
            ("nodefaults", _) => self.consoles.no_default = true,
            ("semihosting", _) => self.semihosting(None),
            _ => {}
        }
    }

    /// The value of an option, or of a key in one.
    fn option(&mut self, name: &str, role: OptionRole, value: &Mention) {
        match (role, name) {
            (OptionRole::Read, "kernel") => self.medium(value, Access::Read, Medium::Kernel),
            (OptionRole::Firmware, "bios") if matches!(value.path.as_str(), "none" | "default") => {}
            (OptionRole::Firmware, "bios" | "firmware") => {
                self.medium(value, Access::Firmware, Medium::Firmware)
            }
            (OptionRole::Read, _) => _ = self.file(value, Access::Read),
            (OptionRole::Firmware, _) => _ = self.file(value, Access::Firmware),
            (OptionRole::Write, _) => _ = self.file(value, Access::Write),
            (OptionRole::Folder, _) => _ = self.file(value, Access::Folder),
            (OptionRole::ReadEach, _) => {
                let mut start = 0;
                for path in value.path.split(':') {
                    self.file(&value.part(start..start + path.len()), Access::Read);
                    start += path.len() + 1;
                }
            }
            (OptionRole::Modules, _) => self.modules(value),
            (OptionRole::Cdrom, _) => self.image(value, false, Medium::Cdrom),
            (OptionRole::Disk, "pflash") => self.image(value, !self.snapshot, Medium::Firmware),
            (OptionRole::Disk, _) => self.image(value, !self.snapshot, Medium::Disk),
            (OptionRole::Configuration, _) => {
                self.file(value, Access::Read);
                self.untracked(format!("it takes further options from {}", value.path));
                self.usage.has_unlisted_disk = true;
            }
            (OptionRole::CharacterDevice, _) => self.character_device(name, value),
            (OptionRole::Untracked, _) => {
                self.untracked(format!("it uses `{name} {}`", value.path));
                self.usage.has_unlisted_disk |= ["set", "add-fd"].contains(&name);
            }
            (OptionRole::Properties(number), _) => self.properties(name, Family::numbered(number), value),
            (
                OptionRole::Plain
                | OptionRole::Switch
                | OptionRole::Pause
                | OptionRole::Query
                | OptionRole::UntrackedSwitch,
                _,
            ) => {}
        }
    }

    fn modules(&mut self, list: &Mention) {
        for module in items(list) {
            // Only the kernel's format says whether a blank starts a module's arguments or is part of a path.
            let continues =
                |word: &str| word.contains('/') && !word.starts_with(['/', '-']) && !word.contains('=');
            let end = match module.path.split_once(' ') {
                Some((path, rest)) if !rest.split(' ').any(continues) => path.len(),
                Some(_) => {
                    self.untracked(format!("`{}` may be a path, or one with arguments", module.path));
                    module.path.len()
                }
                None => module.path.len(),
            };
            self.file(&module.part(0..end), Access::Read);
        }
    }

    fn image(&mut self, image: &Mention, writable: bool, medium: Medium) {
        let access = if writable { Access::ReadWrite } else { Access::Read };
        let known = self.usage.untracked.len();
        match image.path.split_once(':').filter(|(protocol, _)| !protocol.contains('/')) {
            None => self.medium(image, access, medium),
            Some(("file", _)) => self.medium(&image.part("file:".len()..image.path.len()), access, medium),
            Some(("fat", _)) => {
                let start = image.path.rfind(':').map_or(0, |colon| colon + 1);
                self.medium(&image.part(start..image.path.len()), Access::Folder, medium);
            }
            Some(("null-co" | "null-aio", _)) => {}
            Some(_) => self.untracked(format!("the disk {} is no plain file", image.path)),
        }
        self.usage.has_unlisted_disk |= writable && self.usage.untracked.len() > known;
    }

    fn drive(&mut self, option: &str, properties: &Properties, image: &Property) {
        let is_cdrom = properties.text("media") == Some("cdrom");
        let is_backing = image.key.contains("backing.");
        let read_only = ["readonly", "read-only"].iter().any(|key| properties.switch(key) == Some(true));
        let snapshot = properties.switch("snapshot").unwrap_or(self.snapshot && option == "drive");
        let medium = match properties.text("if") {
            _ if is_backing => Medium::Firmware,
            Some("pflash") => Medium::Firmware,
            _ if is_cdrom || image.value.path.ends_with(".iso") => Medium::CdromDrive,
            _ => Medium::Disk,
        };
        self.image(&image.value, !(is_cdrom || is_backing || read_only || snapshot), medium);
    }

    fn properties(&mut self, option: &str, family: &Family, value: &Mention) {
        let Some(properties) = Properties::parse(value, &family.implied) else {
            return self.untracked(format!("the JSON of -{option} is not understood"));
        };
        let default_kind = if option == "nic" { "user" } else { "" };
        let kind = properties.text(&family.implied).unwrap_or(default_kind);
        for property in &properties.0 {
            let (name, text) = (property.name(), property.value.path.as_str());
            if property.key == family.implied || (name == "driver" && family.implied == name) {
                if !family.tracks(text) {
                    self.untracked(format!("it uses -{option} {text}"));
                    self.usage.has_unlisted_disk |= option == "drive";
                }
                if family.role(name).is_none() {
                    continue;
                }
            }
            match family.role(name) {
                Some(OptionRole::Disk) => self.drive(option, &properties, property),
                Some(OptionRole::Read) if kind == "loader" => {
                    self.medium(&property.value, Access::Read, Medium::Loader)
                }
                Some(OptionRole::Write) if kind == "secret" => _ = self.file(&property.value, Access::Read),
                Some(role) => self.option(name, role, &property.value),
                None if is_scalar(text) || name == "type" => {}
                None => self.untracked(format!("`{}={text}` of -{option} may name a file", property.key)),
            }
        }
        match option {
            "accel" | "machine" | "M" => {
                self.accelerators.extend(properties.text("accel").map(str::to_owned));
            }
            "chardev" => self.chardev(kind, &properties, value.argument),
            "device" => self.consoles.device(kind, &properties),
            "semihosting-config" if properties.switch("enable") != Some(false) => {
                self.semihosting(properties.text("chardev"));
            }
            "netdev" | "nic" | "net" => self.network(kind, &properties),
            "vnc" | "display" | "spice" => self.display(&properties),
            _ => {}
        }
    }

    fn finish(self) -> Usage {
        let mut usage = self.usage;
        usage.files.sort_by_key(|(file, _)| (file.argument, file.bytes.start));
        usage.medium = self.media.into_iter().min_by_key(|(medium, _)| *medium).map(|(_, file)| file);
        (usage.consoles, usage.every_console) = (self.consoles.sinks(), self.consoles.all());
        usage.locks.sort();
        usage.locks.dedup();
        let mut accelerators = self.accelerators;
        accelerators.dedup();
        usage.accelerator = if accelerators.is_empty() { "tcg".into() } else { accelerators.join(":") };
        usage
    }
}
