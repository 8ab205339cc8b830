//! What of a command line may be published.
//!
//! A value is shown only where it is known to be harmless: the table lists its key, or it is a number or a switch.
//! Any other is *withheld*. One that is named like a password is a *secret*, and is looked for by itself too.

use std::borrow::Cow;
use std::cmp::Reverse;

use regex::bytes::{Captures, Regex, RegexBuilder};
use serde_json::Value;

use super::arguments::{option_name, options};
use super::properties::{is_scalar, items};
use super::table::{self, Family, OptionRole};
use super::usage::Mention;

pub(crate) const MASK: &str = "***";

/// A shorter value is masked only behind its key, because by itself it could be part of any word.
const SHORTEST_ALONE: usize = 4;

/// These keys carry whatever the user likes.
const OPAQUE_KEYS: [&str; 4] = ["data", "iv", "string", "value"];
/// These keys only name another part of the machine, in every option.
const NAMING_KEYS: [&str; 5] = ["id", "type", "driver", "chardev", "keyid"];

#[derive(Debug)]
struct Withheld {
    /// `None` for a whole argument, or a part of one that has no key.
    key: Option<String>,
    value: String,
    is_secret: bool,
}

/// The values of some command lines that may not be published.
#[derive(Debug, Default)]
pub(crate) struct Secrets(Vec<Withheld>);

fn is_private(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ["passw", "passphrase", "secret", "token", "credential", "cookie"].iter().any(|word| name.contains(word))
        || ["key", "pass", "pwd", "osk"].iter().any(|word| name.ends_with(word))
}

fn is_switch(value: &str) -> bool {
    matches!(value, "" | "on" | "off" | "yes" | "no" | "true" | "false")
}

impl Secrets {
    /// Of the arguments of each launch, without its binary.
    pub(crate) fn of<'a>(launches: impl IntoIterator<Item = &'a [String]>) -> Self {
        let mut secrets = Self::default();
        for arguments in launches {
            for group in options(arguments) {
                secrets.read_group(&arguments[group]);
            }
        }
        secrets.0.sort_by_key(|withheld| Reverse(withheld.value.len()));
        secrets
    }

    /// Without what is merely not known to be harmless.
    pub(crate) fn only_secrets(mut self) -> Self {
        self.0.retain(|withheld| withheld.is_secret);
        self
    }

    pub(super) fn has_secret(&self) -> bool {
        self.0.iter().any(|withheld| withheld.is_secret)
    }

    /// Whether a variable with this value has given a launch something that is withheld.
    pub(crate) fn come_from(&self, variable: &str) -> bool {
        let holds =
            |whole: &str, part: &str| whole == part || part.len() >= SHORTEST_ALONE && whole.contains(part);
        self.0.iter().any(|Withheld { value, .. }| holds(variable, value) || holds(value, variable))
    }

    /// `None` if there is nothing to mask.
    pub(crate) fn mask(&self) -> Option<Mask> {
        // A shell, make's echo or JSON may put quotes between a key and its value.
        const GAP: &str = r#"["'\\]*\s*[=:]\s*["'\\]*"#;
        let patterns = self.0.iter().flat_map(|Withheld { key, value, is_secret }| {
            let text = regex::escape(value);
            let alone = match value.len() >= SHORTEST_ALONE {
                true => (*is_secret || key.is_none()).then(|| text.clone()),
                false => key.is_none().then(|| format!("^{text}$")),
            };
            key.iter().map(move |key| format!("({}{GAP}){text}", regex::escape(key))).chain(alone)
        });
        let pattern = Vec::from_iter(patterns).join("|");
        let build = || RegexBuilder::new(&pattern).size_limit(usize::MAX).build();
        (!pattern.is_empty()).then(|| Mask(build().expect("every part is escaped")))
    }

    fn withhold(&mut self, key: Option<&str>, value: &str, is_secret: bool) {
        if !is_switch(value) {
            // QEMU's own messages have the commas single, and its arguments double.
            for value in
                [value.to_owned()].into_iter().chain(value.contains(',').then(|| value.replace(',', ",,")))
            {
                self.0.push(Withheld { key: key.map(str::to_owned), value, is_secret });
            }
        }
    }

    fn read_group(&mut self, group: &[String]) {
        let [word, rest @ ..] = group else { return };
        let Some(option) = option_name(word) else { return self.read_text(word) };
        let value = rest.first().map_or("", String::as_str);
        match table::role(option) {
            Some(OptionRole::Properties(number)) => {
                self.read_option(option, Some(Family::numbered(number)), value)
            }
            Some(OptionRole::Untracked) => self.read_option(option, None, value),
            Some(_) => self.read_text(value),
            None => {
                for value in option.split_once('=').map(|(_, value)| value).into_iter().chain([value]) {
                    self.read_option(option, None, value);
                    if is_private(option) || !is_scalar(value) {
                        self.withhold(None, value, is_private(option));
                    }
                }
            }
        }
    }

    fn read_option(&mut self, option: &str, family: Option<&Family>, text: &str) {
        let mut words = text.split(|character: char| !character.is_alphanumeric());
        let has_secret = option == "set" || words.any(is_private);
        if text.starts_with('{') && text.contains(['"', '\'']) {
            return self.read_json(family, text, has_secret);
        }
        let mut follows_a_secret = false;
        for item in items(&Mention::whole(0, text)) {
            match item.path.split_once('=') {
                Some((key, value)) => follows_a_secret = self.read_property(family, key, value, has_secret),
                // A comma that was not doubled has cut the secret in two.
                None if follows_a_secret => self.withhold(None, &item.path, true),
                None => self.read_text(&item.path),
            }
        }
    }

    fn read_json(&mut self, family: Option<&Family>, text: &str, has_secret: bool) {
        let known = self.0.len();
        // QEMU takes single quotes too.
        let parsed = serde_json::from_str(text).or_else(|_| serde_json::from_str(&text.replace('\'', "\"")));
        let mut pending = Vec::from_iter(parsed.as_ref().map(|whole: &Value| ("", whole)));
        while let Some((key, value)) = pending.pop() {
            match value {
                Value::Object(members) => {
                    pending.extend(members.iter().map(|(key, value)| (key.as_str(), value)))
                }
                Value::Array(members) => pending.extend(members.iter().map(|member| (key, member))),
                Value::String(text) => _ = self.read_property(family, key, text, has_secret),
                other => _ = self.read_property(family, key, &other.to_string(), has_secret),
            }
        }
        // An escape or a list parts a value from its key.
        if parsed.is_err() || self.0.len() > known && text.contains(['\\', '[']) {
            self.withhold(None, text, has_secret);
        }
    }

    /// Says whether the value is a secret.
    fn read_property(&mut self, family: Option<&Family>, key: &str, value: &str, has_secret: bool) -> bool {
        let name = key.rsplit('.').next().unwrap_or(key);
        let role = family.and_then(|family| family.listed_role(name));
        let names_an_object =
            NAMING_KEYS.contains(&name) || name.ends_with("-secret") || name == "passwordid";
        let is_opaque = OPAQUE_KEYS.contains(&name) && role.is_none_or(|role| role == OptionRole::Plain);
        let is_secret =
            !names_an_object && (is_private(name) || is_opaque && has_secret) && !is_switch(value);
        let is_known =
            names_an_object || role.is_some() || family.is_some_and(|family| family.implied == name);
        if is_secret || is_opaque || !(is_known || is_scalar(value)) {
            self.withhold(Some(name), value, is_secret);
        }
        self.read_text(value);
        is_secret
    }

    /// A path, an address or a kernel's command line is shown, but for a password in it.
    fn read_text(&mut self, text: &str) {
        if let Some(json) = text.strip_prefix("json:") {
            return self.read_json(None, json, true);
        }
        for word in text.split_ascii_whitespace() {
            if let Some((_, address)) = word.split_once("://") {
                if let Some((login, _)) =
                    address.rsplit_once('@').filter(|(login, _)| login.contains([':', '%']))
                {
                    self.withhold(None, login, true);
                }
                address.split_once('?').into_iter().for_each(|(_, query)| self.withhold(None, query, false));
            }
            for (at, _) in word.match_indices('=') {
                let key = word[..at].rsplit(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c)).next();
                if key.is_some_and(is_private) {
                    self.withhold(key, word[at + 1..].trim_matches(['"', '\'']), true);
                }
            }
        }
    }
}

/// Replaces what is withheld, wherever it stands.
pub(crate) struct Mask(Regex);

impl Mask {
    pub(crate) fn over_bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        self.0.replace_all(bytes, |found: &Captures<'_>| {
            let key = found.iter().skip(1).flatten().next();
            [key.map_or(&[][..], |key| key.as_bytes()), MASK.as_bytes()].concat()
        })
    }

    pub(crate) fn cover(&self, text: &mut String) {
        *text = String::from_utf8_lossy(&self.over_bytes(text.as_bytes())).into_owned();
    }
}

/// A launch, with its binary, as it may be published.
pub(crate) fn publishable(argv: &[String]) -> Vec<String> {
    let mut argv = argv.to_vec();
    if let Some(mask) = Secrets::of(argv.get(1..)).mask() {
        argv.iter_mut().for_each(|word| mask.cover(word));
    }
    argv
}

#[cfg(test)]
mod tests {
    use super::*;

    fn launch(arguments: &str) -> Vec<String> {
        shlex::split(&format!("qemu {arguments}")).unwrap()
    }

    #[test]
    fn each_spelling_of_a_secret_is_masked_and_its_boot_is_not_saved() {
        for (given, shown) in [
            ("-object secret,id=s,data=hunter2", "-object secret,id=s,data=***"),
            ("--object data=12,id=s,qom-type=secret", "--object data=***,id=s,qom-type=secret"),
            ("-object secret,data=a,,b,iv=AAAA,keyid=k", "-object secret,data=***,iv=***,keyid=k"),
            ("-object secret,data=hunter,2two,id=s", "-object secret,data=***,***,id=s"),
            (
                r#"-object '{"qom-type":"secret","data": "x"}'"#,
                r#"-object '{"qom-type":"secret","data": "***"}'"#,
            ),
            (
                r#"-object "{'qom-type':'secret','data':'x'}""#,
                r#"-object "{'qom-type':'secret','data':'***'}""#,
            ),
            (
                "-object '{\n\"data\":\"x\",\"qom-type\":\"secret\"}'",
                "-object '{\n\"data\":\"***\",\"qom-type\":\"secret\"}'",
            ),
            (r#"-object '{"qom-type":"secret","\u0064ata":"a\"b"}'"#, "-object ***"),
            (r#"-object '{"qom-type":"secret","data":"cut'"#, "-object ***"),
            ("-set object.s.data=hunter2", "-set object.s.data=***"),
            ("-global secret.data=7", "-global secret.data=***"),
            ("-spice port=5900,password=1234", "-spice port=5900,password=***"),
            ("-iscsi password=hunter2", "-iscsi password=***"),
            ("-drive file=iscsi://me%hunter2@host/a/1", "-drive file=iscsi://***@host/a/1"),
            ("-cdrom https://me:hunter2@host/a.iso", "-cdrom https://***@host/a.iso"),
            ("-drive file=rbd:a/b:key=hunter2", "-drive file=rbd:a/b:key=***"),
            (r#"'json:{"password":"hunter2"}'"#, r#"'json:{"password":"***"}'"#),
            ("-append 'quiet luks.passphrase=hunter2 ro'", "-append 'quiet luks.passphrase=*** ro'"),
            ("-fw_cfg name=opt/token,string=hunter2", "-fw_cfg name=opt/token,string=***"),
            ("-smbios type=11,value=io.systemd.credential:a=b", "-smbios type=11,value=***"),
            ("-device isa-applesmc,osk=hunter2", "-device isa-applesmc,osk=***"),
            ("-vendor-password 12 -m 64", "-vendor-password *** -m 64"),
        ] {
            assert_eq!(publishable(&launch(given)), launch(shown), "{given}");
            let untracked = crate::qemu::usage(&launch(given)[1..]).untracked;
            assert!(untracked.contains(&"it is given a secret".into()), "{given}");
        }
    }

    #[test]
    fn a_value_that_is_not_known_to_be_harmless_is_withheld() {
        for (given, shown) in [
            ("-device new,phrase=hunter2,size=4K", "-device new,phrase=***,size=4K"),
            ("-fw_cfg name=opt/mode,string=12", "-fw_cfg name=opt/mode,string=***"),
            ("-new hunter2", "-new ***"),
            ("-cdrom https://host/a.iso?sig=hunter2", "-cdrom https://host/a.iso?***"),
        ] {
            assert_eq!(publishable(&launch(given)), launch(shown));
            assert!(!Secrets::of([&launch(given)[1..]]).has_secret(), "{given}");
        }
    }

    #[test]
    fn an_ordinary_launch_is_shown_whole() {
        let launch = launch(
            "-M virt,gic-version=3 -m 64M -kernel k -append 'console=ttyS0 keymap=us' -vnc :1,password=on \
             -object secret,id=s0,file=key.txt -drive file=d.luks,format=luks,key-secret=s0 -serial file:{temp_1} \
             -device isa-debug-exit,iobase=0xf4 -tpmdev emulator,id=tpm,chardev=c -nic user,hostfwd=tcp::22-:22",
        );
        assert_eq!(publishable(&launch), launch);
    }

    #[test]
    fn a_secret_is_masked_wherever_a_log_repeats_it() {
        let launch = launch("-object secret,id=a,data=hunter2 -object secret,id=b,data=x");
        let mut log = "KEY=hunter2 ./run\nqemu -object secret,id=b,data='x' exits\n".to_owned();
        Secrets::of([&launch[1..]]).mask().unwrap().cover(&mut log);
        assert_eq!(log, "KEY=*** ./run\nqemu -object secret,id=b,data='***' exits\n");
    }
}
