//! What the text of a recipe, and of the scripts that it names, suggests about running it.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::LazyLock;

use regex::Regex;

use super::pattern::pattern;
use super::sub_makefiles;
use crate::qemu::{self, Access};

/// A larger file that a recipe names is data, and no script.
const LARGEST_SCRIPT: u64 = 256 << 10;
/// A recipe names a script, which names another, which reads a file.
const DEEPEST: usize = 3;

/// Programs that run code of the project's which their command line does not show.
const TEST_RUNNERS: [&str; 8] = ["bats", "cargo", "ctest", "expect", "meson", "prove", "pytest", "tox"];
const INTERPRETERS: [&str; 7] = ["bash", "expect", "perl", "python", "python3", "ruby", "sh"];
/// Those of them that do nothing but run code.
const ONLY_RUNNERS: [&str; 6] = ["bats", "ctest", "expect", "prove", "pytest", "tox"];
/// Hardly any machine starts without one of these options.
const BOOT_OPTIONS: [&str; 13] = [
    "M",
    "bios",
    "cdrom",
    "display",
    "drive",
    "fda",
    "hda",
    "kernel",
    "m",
    "machine",
    "nographic",
    "pflash",
    "serial",
];
/// Programs that write to a board, or to another computer.
const OUTWARD_PROGRAMS: [&str; 9] =
    ["avrdude", "dfu-util", "esptool", "flashrom", "openocd", "picotool", "probe-rs", "scp", "st-flash"];
/// A goal or a script with one of these words in its name changes more than the tree.
pub(super) const OUTWARD_WORDS: [&str; 8] =
    ["burn", "deploy", "flash", "install", "publish", "push", "uninstall", "upload"];
/// Every view shares these with the host.
const SHARED_FOLDERS: [&str; 2] = ["/dev/shm/", "/var/tmp/"];
/// A file of another kind that a recipe names is more likely a source or a document than a script or its settings.
const SCRIPT_EXTENSIONS: [&str; 15] =
    ["bash", "cfg", "cmake", "conf", "env", "exp", "ini", "mk", "pl", "pm", "py", "rb", "sh", "toml", "txt"];

#[derive(Clone, Default)]
pub(super) struct Mentions {
    /// Each word that names a QEMU.
    pub(super) emulators: BTreeSet<String>,
    /// The folders that an assignment puts on the `PATH`. `env -i` counts as an assignment of none.
    pub(super) search_folders: Option<BTreeSet<String>>,
    /// It has an option that boots a machine, or leaves that to a test runner. Otherwise it may only look for QEMU.
    pub(super) has_boot_options: bool,
    /// It may boot though it names no QEMU: through a test runner, or a pattern rule in another makefile.
    pub(super) may_boot: bool,
    /// It starts a program or a script that flashes or deploys.
    pub(super) reaches_out: bool,
    /// The places that it names, or writes to, that no view keeps private.
    pub(super) shared_places: BTreeSet<String>,
    pub(super) calls_make: bool,
    /// It starts a script of the project's, or a test runner.
    pub(super) runs_a_script: bool,
    pub(super) kills_by_name: bool,
    pub(super) names_tmp: bool,
    /// Each word that begins with `../`.
    pub(super) neighbours: BTreeSet<String>,
    /// It names a fixed place, port or process that other tests may name too.
    pub(super) touches_the_host: bool,
    /// It has `ssh` start QEMU.
    pub(super) boots_elsewhere: bool,
}

impl Mentions {
    /// `check-tools` passes without a boot, and must not fail for that.
    pub(super) fn only_looks_for_qemu(&self, goal: &str) -> bool {
        let is_a_lint = goal != "check" && goal.split(['-', '_', '/']).any(|word| word == "check");
        is_a_lint && !self.has_boot_options && !self.calls_make
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.emulators.extend(other.emulators.iter().cloned());
        if let Some(folders) = &other.search_folders {
            self.search_folders.get_or_insert_default().extend(folders.iter().cloned());
        }
        self.has_boot_options |= other.has_boot_options;
        self.may_boot |= other.may_boot;
        self.reaches_out |= other.reaches_out;
        self.shared_places.extend(other.shared_places.iter().cloned());
        self.calls_make |= other.calls_make;
        self.runs_a_script |= other.runs_a_script;
        self.kills_by_name |= other.kills_by_name;
        self.neighbours.extend(other.neighbours.iter().cloned());
        self.names_tmp |= other.names_tmp;
        self.touches_the_host |= other.touches_the_host;
        self.boots_elsewhere |= other.boots_elsewhere;
    }
}

pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || ";&|()<>'\"`=,[]".contains(c)).filter(|word| !word.is_empty())
}

/// The text without what it only prints, so that `echo "now run make test"` is not taken for a call.
pub(super) fn without_messages(text: &str) -> Cow<'_, str> {
    static MESSAGE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?m)(?-u:\b)(?:echo|printf)(?: +(?:-[en]|'[^'\n]*'|"(?:[^"`$\n]|\$[^("\n])*"))+ *(;|&&|$)"#,
        )
    });
    MESSAGE.replace_all(text, "$1")
}

/// The files that the text visibly creates or changes.
pub(super) fn written(text: &str) -> impl Iterator<Item = &str> {
    static WRITES: LazyLock<Regex> = LazyLock::new(|| {
        let (file, ending) = (r#"["']?([^\s;&|<>'",()]+)"#, r#"["']?[ \t]*(?:$|[;&|)])"#);
        let by_prefix = r"(?:> *|\bof=|\bfile:|,path=|,logfile=|\s-[oD] +|\btee +(?:-a +)?)";
        let by_program = r"\b(?:cp|mv|ln|rm|touch|truncate|install|sed -i)\b[^;&|\n]*[ \t]";
        pattern(&format!("(?m){by_prefix}{file}|{by_program}{file}{ending}"))
    });
    let files = WRITES.captures_iter(text).filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str()));
    files.filter(|file| !file.starts_with("/dev/"))
}

/// What the text writes itself or lets a guest write, as far as it spells the names out.
pub(super) fn outputs(text: &str) -> impl Iterator<Item = String> {
    let joined = text.replace("\\\n", " ");
    let commands = joined.lines().filter_map(shlex::split);
    let disks = Vec::from_iter(commands.flat_map(|words| writable_disks(&words)));
    let files = written(text).map(str::to_owned).chain(disks);
    files.filter(|file| !file.contains('$') && file.contains(char::is_alphabetic))
}

fn writable_disks(command: &[String]) -> Vec<String> {
    const DISK_OPTIONS: [&str; 6] = ["-drive", "-blockdev", "-hd", "-fd", "-sd", "-pflash"];
    let start = command.iter().position(|word| word.starts_with('-')).unwrap_or(command.len());
    let arguments = &command[start..];
    // Any word that is no option would count as a disk, and most of those here are the shell's.
    let follows_an_option = |index: usize| {
        index > 0 && DISK_OPTIONS.iter().any(|option| arguments[index - 1].starts_with(option))
    };
    let files = qemu::usage(arguments).files.into_iter();
    let disks =
        files.filter(|(file, access)| *access == Access::ReadWrite && follows_an_option(file.argument));
    disks.map(|(file, _)| file.path.trim_end_matches(';').to_owned()).collect()
}

/// Each word of the text, as the name of a file.
pub(super) fn mentioned(text: &str) -> impl Iterator<Item = &str> {
    words(text).map(|word| word.rsplit(':').next().unwrap_or(word).trim_start_matches("./"))
}

/// Reads each script once.
pub(super) struct ScriptReader<'a> {
    project: &'a Path,
    scripts: HashMap<PathBuf, Option<Rc<Script>>>,
}

struct Script {
    /// Its comments are left out.
    text: String,
    mentions: Mentions,
}

impl<'a> ScriptReader<'a> {
    pub(super) fn new(project: &'a Path) -> Self {
        Self { project, scripts: HashMap::new() }
    }

    pub(super) fn mentions(&mut self, text: &str) -> Mentions {
        let mut mentions = in_text(text);
        for script in self.scripts_of(text) {
            mentions.add(&script.mentions);
            mentions.runs_a_script |= script.text.starts_with("#!");
        }
        if mentions.calls_make {
            let text = self.with_scripts(text);
            self.follow_make(&text, self.project, DEEPEST, &mut mentions);
        }
        mentions
    }

    /// Adds what the text's calls of make suggest about booting.
    fn follow_make(&mut self, text: &str, folder: &Path, depth: usize, mentions: &mut Mentions) {
        static VARIABLE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"\$[({]QEMU(?:_BIN|_CMD|_SYSTEM)?[)}] +[-$]"));
        for call in sub_makefiles::calls(&without_messages(text), folder) {
            let Some(makefile) = self.script(call.makefile.components().collect()) else { continue };
            let recipes = call.recipes(&makefile.text);
            let [surely, perhaps] = recipes.each_ref().map(|recipes| {
                let mut found = in_text(recipes);
                found.emulators.extend(VARIABLE.is_match(recipes).then(|| "QEMU".to_owned()));
                self.scripts_from(recipes, &call.folder)
                    .iter()
                    .for_each(|script| found.add(&script.mentions));
                found
            });
            mentions.may_boot |=
                surely.may_boot || !surely.emulators.is_empty() || !perhaps.emulators.is_empty();
            if surely.has_boot_options && !surely.emulators.is_empty() {
                mentions.has_boot_options = true;
                mentions.emulators.extend(surely.emulators);
            }
            if depth > 1 {
                self.follow_make(&recipes[0], &call.folder, depth - 1, mentions);
            }
        }
    }

    /// The text, followed by that of the scripts that it leads to.
    pub(super) fn with_scripts(&mut self, text: &str) -> String {
        self.scripts_of(text).iter().fold(text.to_owned(), |all, script| all + "\n" + &script.text)
    }

    fn scripts_of(&mut self, text: &str) -> Vec<Rc<Script>> {
        self.scripts_from(text, self.project)
    }

    /// The scripts that a text which runs in `folder` names, those that they name, and so on.
    fn scripts_from(&mut self, text: &str, folder: &Path) -> Vec<Rc<Script>> {
        let mut found = self.named_in(text, folder);
        let mut start = 0;
        for _ in 1..DEEPEST {
            let level = found[start..].to_vec();
            start = found.len();
            for (path, script) in level {
                for named in self.named_in(&script.text, path.parent().unwrap_or(self.project)) {
                    if found.iter().all(|(known, _)| *known != named.0) {
                        found.push(named);
                    }
                }
            }
        }
        found.into_iter().map(|(_, script)| script).collect()
    }

    fn named_in(&mut self, text: &str, folder: &Path) -> Vec<(PathBuf, Rc<Script>)> {
        let is_name = |word: &&str| {
            word.chars().all(|c| c.is_alphanumeric() || "/-_.${}".contains(c)) && !word.starts_with('-')
        };
        // A path that starts with a variable, or follows a command's output, is most often the script's own folder.
        let names = words(text).filter(is_name).map(|word| match word.split_once('/') {
            Some((first, rest))
                if first.contains('$')
                    || (first.is_empty() && !word.starts_with(&*self.project.to_string_lossy())) =>
            {
                rest
            }
            _ => word,
        });
        let is_readable_kind = |name: &&str| {
            Path::new(name).extension().is_none_or(|e| SCRIPT_EXTENSIONS.iter().any(|known| e == *known))
        };
        let modules = modules(text);
        let names =
            BTreeSet::from_iter(names.filter(is_readable_kind).chain(modules.iter().map(String::as_str)));
        let folders = BTreeSet::from([folder, self.project]);
        let paths = names
            .into_iter()
            .flat_map(|name| folders.iter().map(move |folder| folder.join(name).components().collect()));
        paths.filter_map(|path: PathBuf| Some((path.clone(), self.script(path)?))).collect()
    }

    fn script(&mut self, path: PathBuf) -> Option<Rc<Script>> {
        let read = |path: &PathBuf| {
            path.metadata().ok().filter(|file| file.is_file() && file.len() <= LARGEST_SCRIPT)?;
            let is_makefile = path.file_name().is_some_and(|name| name == "Makefile")
                && path.parent() == Some(self.project);
            let text = std::fs::read_to_string(path).ok().filter(|_| !is_makefile)?;
            let code =
                text.lines().filter(|line| line.starts_with("#!") || !line.trim_start().starts_with('#'));
            let text = Vec::from_iter(code).join("\n");
            let mut mentions = in_text(&text);
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            mentions.reaches_out |=
                text.starts_with("#!") && name.split(['-', '_']).any(|word| OUTWARD_WORDS.contains(&word));
            Some(Rc::new(Script { mentions, text }))
        };
        self.scripts.entry(path).or_insert_with_key(read).clone()
    }
}

/// The files that Python or Perl would look for, given the imports in a script and the `-m` in a command.
fn modules(text: &str) -> Vec<String> {
    static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?m-u)(?:^[ \t]*(?:import|from|use|require)|python3? -m) +\.?([\w.:]+)(?: +import +(\w+))?")
    });
    let files = |found: regex::Captures<'_>| {
        let path = found[1].replace("::", "/").replace('.', "/");
        let member = found.get(2).map(|name| format!("{path}/{}.py", name.as_str()));
        [".py", "/__init__.py", "/__main__.py", ".pm"]
            .map(|ending| format!("{path}{ending}"))
            .into_iter()
            .chain(member)
    };
    IMPORT.captures_iter(text).flat_map(files).filter(|file| !file.starts_with('/')).collect()
}

fn in_text(text: &str) -> Mentions {
    static SEARCH_PATH: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?-u:\b)PATH=["']?([^\s"';]*)|(?-u:\b)env -i?\s"#));
    let mut mentions = Mentions::default();
    let mut previous = "";
    for word in words(text) {
        let name = word.rsplit('/').next().unwrap_or(word);
        if qemu::is_emulator(word) && name.contains('-') {
            mentions.emulators.insert(word.to_owned());
        }
        mentions.runs_a_script |=
            TEST_RUNNERS.contains(&name) || (INTERPRETERS.contains(&previous) && word != "-c");
        let is_a_runner = ONLY_RUNNERS.contains(&name)
            || (matches!(previous, "cargo" | "meson") && matches!(word, "run" | "test"));
        mentions.may_boot |= is_a_runner;
        mentions.has_boot_options |=
            is_a_runner || (word.starts_with('-') && BOOT_OPTIONS.contains(&word.trim_start_matches('-')));
        mentions.reaches_out |= OUTWARD_PROGRAMS.contains(&name.trim_end_matches(".py"));
        mentions.kills_by_name |= matches!(name, "pkill" | "killall" | "pgrep" | "pidof");
        mentions.neighbours.extend(word.starts_with("../").then(|| word.to_owned()));
        mentions.names_tmp |= word.contains("/tmp");
        mentions.touches_the_host |= name == "kill";
        let is_fixed_place = |place| word.contains(place) && !word.contains("XXX");
        mentions.touches_the_host |=
            ["/tmp/", "/dev/shm/", "~/", "HOME", "localhost", "127.0.0.1"].into_iter().any(is_fixed_place);
        previous = name;
    }
    let is_make = |word: &str| matches!(word.rsplit('/').next(), Some("make" | "gmake" | "$MAKE"));
    mentions.calls_make = words(text).any(is_make) && words(&without_messages(text)).any(is_make);
    mentions.touches_the_host |= mentions.kills_by_name;
    if mentions.touches_the_host {
        let named =
            mentioned(text).filter(|word| SHARED_FOLDERS.iter().any(|folder| word.starts_with(folder)));
        let at_home = written(text)
            .filter(|file| ["~/", "$HOME/", "${HOME}/"].iter().any(|home| file.starts_with(home)));
        let is_fixed = |place: &&str| !place.contains("XXX") && !place.contains("$$");
        mentions.shared_places = named.chain(at_home).filter(is_fixed).map(str::to_owned).collect();
    }
    if text.contains("PATH=") || text.contains("env -") {
        for assignment in SEARCH_PATH.captures_iter(text) {
            let folders = assignment.get(1).into_iter().flat_map(|value| value.as_str().split(':'));
            let added = folders.filter(|folder| folder.trim_matches(['$', '{', '}']) != "PATH");
            mentions.search_folders.get_or_insert_default().extend(added.map(str::to_owned));
        }
    }
    let is_remote = |line: &str| {
        words(line).skip_while(|word| *word != "ssh").any(|word| mentions.emulators.contains(word))
    };
    mentions.boots_elsewhere = text.contains("ssh") && text.replace("\\\n", " ").lines().any(is_remote);
    mentions
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn redirections_outputs_and_copies_are_writes() {
        let script = "cat a >>stage/boot.bin 2>&1 && cp k stage/k; dd if=a of=disk; cc -o x y.c 2>/dev/null\nq -serial file:log";
        assert_eq!(Vec::from_iter(written(script)), ["stage/boot.bin", "stage/k", "disk", "x", "log"]);
    }

    #[test]
    fn a_script_is_followed_to_the_files_that_it_reads_and_its_comments_are_not() {
        let project = tempfile::tempdir().unwrap();
        std::fs::create_dir(project.path().join("ci")).unwrap();
        for (name, text) in [
            ("ci/run", "#!/bin/sh\n# pkill qemu-system-arm\n. \"$(dirname \"$0\")/lib.sh\"\n"),
            ("ci/lib.sh", "$(cat emulator) -M virt\n"),
            ("emulator", "qemu-system-riscv64\n"),
        ] {
            std::fs::write(project.path().join(name), text).unwrap();
        }
        let mentions = ScriptReader::new(project.path()).mentions("V=1 ./ci/run all");
        assert_eq!(Vec::from_iter(&mentions.emulators), ["qemu-system-riscv64"]);
        assert!(mentions.runs_a_script && !mentions.kills_by_name);
    }
}
