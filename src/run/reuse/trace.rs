//! The files that a boot opened or looked for, each as it was before the boot first touched it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};
use serde::{Deserialize, Serialize};

use super::digests::Digests;
use crate::host::trace::{FileCall, SystemCall, Use};
use crate::support::files;
use crate::support::folders::{Stamp, entries};

/// No real boot names more, unless it walks a folder that it shares with the guest.
const MOST_FILES: usize = 5000;

/// Stand-ins for the paths that differ from one boot to the next: the project's, and those that `mktemp` made.
#[derive(Clone, Default)]
pub(crate) struct PathAliases(Vec<(String, String)>);

impl PathAliases {
    pub(crate) fn new(mut placeholders: Vec<(String, String)>) -> Self {
        // A temporary file may lie in the project, so the longer path goes first.
        placeholders.sort_by_key(|(_, real)| std::cmp::Reverse(real.len()));
        Self(placeholders)
    }

    fn lie_under(&self, folder: &Path) -> bool {
        let project = self.0.iter().filter(|(placeholder, _)| placeholder == "{project}");
        project.flat_map(|(_, real)| Path::new(real).ancestors().skip(1)).any(|above| above == folder)
    }

    pub(crate) fn general(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, (placeholder, real)| text.replace(real, placeholder))
    }

    fn is_in_the_project(&self, path: &str) -> bool {
        self.general(path).starts_with("{project}")
    }

    pub(crate) fn real(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, (placeholder, real)| text.replace(placeholder, real))
    }
}

/// As much of a path's state as its use can have depended on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PathState {
    was_read: bool,
    /// `None` where nothing is there.
    description: Option<String>,
}

impl PathState {
    fn of(path: &Path, was_read: bool, digests: &Digests, names: &PathAliases) -> Self {
        let link = fs::read_link(path).ok().map(|target| names.general(&target.to_string_lossy()));
        let target = fs::metadata(path).ok().map(|file| match file.file_type() {
            kind if kind.is_dir() && was_read => {
                let listing = BTreeSet::from_iter(entries(path).map(|entry| entry.file_name()));
                format!("folder {}", files::sha256(format!("{listing:?}")))
            }
            kind if kind.is_dir() => "folder".to_owned(),
            kind if !kind.is_file() => format!("device {}", access(path, AccessFlags::W_OK).is_ok()),
            _ if !was_read => format!("{:o} {}", file.mode() & 0o700, file.len()),
            _ => format!("{:o} {}", file.mode() & 0o700, digests.of_file(path, &file).unwrap_or_default()),
        });
        let description = link.map(|link| format!("link to {link}: {target:?}")).or(target);
        Self { was_read, description }
    }

    pub(super) fn exists(&self) -> bool {
        self.description.is_some()
    }

    /// Whether the path that `name` stands for is still so.
    pub(crate) fn holds(&self, name: &str, digests: &Digests, names: &PathAliases) -> bool {
        *self == Self::of(Path::new(&names.real(name)), self.was_read, digests, names)
    }
}

/// Other than stdin, stdout and stderr, which pass through us.
fn is_an_inherited_descriptor(path: &Path) -> bool {
    let number = path.file_name().and_then(|name| name.to_str()?.parse::<u32>().ok());
    path.parent().is_some_and(|folder| folder.ends_with("fd")) && number.is_some_and(|number| number > 2)
}

fn plain_file(path: &Path) -> Option<Stamp> {
    fs::metadata(path).ok().filter(fs::Metadata::is_file).as_ref().map(Stamp::new)
}

/// What a trace must know of its launch.
#[derive(Clone, Default)]
pub(crate) struct Surroundings {
    /// bootproof's own files, which a boot meets when a wrapper calls the stand-in.
    pub(super) ours: Vec<PathBuf>,
    /// The launch's key stands for no covered program but its own.
    pub(super) knows_one_program: bool,
    /// The test's `TMPDIR`, which lies among those.
    pub(super) temporaries: Option<PathBuf>,
    /// The program's path and its arguments.
    pub(super) words: Vec<String>,
}

#[derive(Clone)]
pub(crate) struct Trace {
    digests: Digests,
    pub(crate) names: PathAliases,
    surroundings: Surroundings,
    before: BTreeMap<PathBuf, PathState>,
    /// Of each plain file among those, to tell whether it changed during the boot.
    stamps: BTreeMap<PathBuf, Option<Stamp>>,
    written: BTreeSet<PathBuf>,
    /// The inputs that QEMU has asked for by an absolute path that it did not have from its command.
    fixed: BTreeSet<PathBuf>,
    programs_run: usize,
    /// Why the trace is not whole.
    gap: Option<String>,
}

/// A whole trace, by general names.
pub(crate) struct Traced {
    pub(crate) inputs: BTreeMap<String, PathState>,
    /// The plain files that the boot may have written, each with the digest that it had if it was read first.
    pub(crate) outputs: Vec<(PathBuf, Option<String>)>,
}

impl Trace {
    pub(crate) fn new(digests: Digests, names: PathAliases, surroundings: Surroundings) -> Self {
        Self {
            digests,
            names,
            surroundings,
            before: BTreeMap::new(),
            stamps: BTreeMap::new(),
            written: BTreeSet::new(),
            fixed: BTreeSet::new(),
            programs_run: 0,
            gap: None,
        }
    }

    /// For a boot that goes on from another, whose `inputs` still hold.
    pub(super) fn begin_with(&mut self, inputs: &BTreeMap<String, PathState>) {
        for (name, state) in inputs {
            let path = PathBuf::from(self.names.real(name));
            self.stamps.insert(path.clone(), plain_file(&path));
            self.before.insert(path, state.clone());
        }
    }

    /// All that the boot may have written so far.
    pub(super) fn written(&self) -> impl Iterator<Item = &PathBuf> {
        self.written.iter()
    }

    pub(crate) fn give_up(&mut self, reason: &str) {
        self.gap.get_or_insert_with(|| reason.to_owned());
    }

    /// Takes a call that is about to be made.
    pub(crate) fn take(&mut self, call: SystemCall) {
        match call {
            SystemCall::File(call) => self.note(call),
            SystemCall::Network => self.give_up("it uses a network or a socket"),
            SystemCall::Unreadable => self.give_up("one of its calls could not be read"),
        }
    }

    /// Whether the program that was launched has started any other.
    pub(crate) fn has_run_another_program(&self) -> bool {
        self.programs_run > 1
    }

    fn note(&mut self, FileCall { path, purpose, is_absolute }: FileCall) {
        self.programs_run += usize::from(purpose == Use::Run);
        // The folders above the project are only passed through, and differ from one checkout to the next.
        let is_on_the_way = purpose == Use::Look && self.names.lie_under(&path);
        let is_the_kernels = ["/proc", "/sys", "/dev"].iter().any(|folder| path.starts_with(folder))
            && !path.starts_with("/dev/shm")
            && path != Path::new("/dev/kvm");
        let Surroundings { ours, knows_one_program, temporaries, words } = &self.surroundings;
        let is_ours = ours.iter().any(|ours| path.starts_with(ours))
            && !temporaries.as_ref().is_some_and(|folder| path.starts_with(folder));
        if *knows_one_program && is_ours && purpose == Use::Run && self.has_run_another_program() {
            return self.give_up("its QEMU is a compiled program that starts another");
        }
        let is_opened = !matches!(purpose, Use::Look | Use::Run);
        if is_the_kernels && is_opened && is_an_inherited_descriptor(&path) {
            return self.give_up("it uses a descriptor that the recipe has opened");
        }
        if self.gap.is_some() || is_on_the_way || is_the_kernels || is_ours {
            return;
        }
        // Such a path may come from a file, as that of a backing file does, and then stays when the project moves.
        if is_absolute
            && is_opened
            && !temporaries.as_ref().is_some_and(|folder| path.starts_with(folder))
            && !words.iter().any(|word| word.contains(&*path.to_string_lossy()))
        {
            self.fixed.insert(path.clone());
        }
        if self.before.len() + self.written.len() > MOST_FILES {
            return self.give_up("it opens too many files");
        }
        // A library of QEMU's opens the current folder only to come back to it.
        let is_read = purpose != Use::Look && !(purpose == Use::Read && path.is_dir());
        let is_known = self.before.get(&path).is_some_and(|state| state.was_read || !is_read);
        if purpose != Use::Overwrite && !is_known && !self.written.contains(&path) {
            if purpose == Use::Update && path.is_file() {
                // An overlay copies the file now. The digest is then that of what QEMU gets, whatever the user does.
                let _ = fs::File::options().write(true).open(&path);
            }
            self.stamps.insert(path.clone(), plain_file(&path));
            self.before.insert(path.clone(), PathState::of(&path, is_read, &self.digests, &self.names));
        }
        if matches!(purpose, Use::Update | Use::Overwrite) && !path.starts_with("/dev/kvm") {
            self.written.insert(path);
        }
    }

    /// Once the boot has ended. The error says why it cannot be repeated from what was saved.
    pub(crate) fn finish(&mut self) -> Result<Traced, String> {
        if let Some(gap) = self.gap.take() {
            return Err(gap);
        }
        if self.before.is_empty() || self.programs_run == 0 {
            return Err("this host does not let its files be traced".into());
        }
        let mut read = self.stamps.iter().filter(|(path, _)| !self.written.contains(*path));
        if let Some((path, _)) = read.find(|(path, stamp)| plain_file(path) != **stamp) {
            return Err(format!("{} changed during the boot", path.display()));
        }
        let mut outputs = Vec::new();
        for path in &self.written {
            let was_absent = self.before.get(path).is_some_and(|state| state.description.is_none());
            match fs::metadata(path) {
                Ok(file) if file.is_file() => {
                    let before = self.before.get(path).and_then(|state| state.description.as_deref());
                    let digest = before.and_then(|text| text.trim_end_matches(['"', ')']).rsplit(' ').next());
                    outputs.push((path.clone(), digest.map(str::to_owned)));
                }
                // It was a scratch file, such as that of `-snapshot`, or it could not be opened.
                Err(_) if was_absent => {}
                Ok(file) if file.is_dir() && !was_absent && self.before.contains_key(path) => {}
                _ => return Err(format!("it leaves {} as no plain file", path.display())),
            }
        }
        let name = |path: &PathBuf| path.to_str().map(|path| self.names.general(path));
        let inputs = self.before.iter().map(|(path, state)| Some((name(path)?, state.clone())));
        let in_place = self.before.iter().filter(|(path, _)| {
            self.fixed.contains(*path) && path.to_str().is_some_and(|path| self.names.is_in_the_project(path))
        });
        let inputs = inputs.chain(in_place.map(|(path, state)| Some((path.to_str()?.into(), state.clone()))));
        let inputs = inputs.collect::<Option<_>>().ok_or("it opens a file whose name is not UTF-8")?;
        Ok(Traced { inputs, outputs })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Traces `calls` in a folder that holds `present`, runs `edit`, and says whether the trace still holds.
    fn survives(calls: &[(&str, Use)], edit: &str) -> bool {
        let folder = tempfile::tempdir().unwrap();
        let shell = |script: &str| duct::cmd!("sh", "-ec", script).dir(folder.path()).run().unwrap();
        shell("echo one > present; mkdir folder");
        let digests = Digests::in_folder(folder.path());
        let names = PathAliases::new(vec![("{project}".into(), folder.path().display().to_string())]);
        let mut trace = Trace::new(digests.clone(), names.clone(), Surroundings::default());
        trace.note(FileCall { path: "/bin/sh".into(), purpose: Use::Run, is_absolute: true });
        for (name, purpose) in calls {
            trace.note(FileCall { path: folder.path().join(name), purpose: *purpose, is_absolute: false });
        }
        let inputs = trace.finish().unwrap().inputs;
        shell(edit);
        inputs.iter().all(|(name, state)| state.holds(name, &digests, &names))
    }

    #[test]
    fn a_program_that_neither_the_key_nor_the_trace_sees_ends_the_trace() {
        let ends = |knows_one_program| {
            let surroundings =
                Surroundings { ours: vec!["/covered".into()], knows_one_program, ..Surroundings::default() };
            let mut trace =
                Trace::new(Digests::in_folder("/absent".as_ref()), PathAliases::default(), surroundings);
            for program in ["/bin/sh", "/covered"] {
                trace.note(FileCall { path: program.into(), purpose: Use::Run, is_absolute: true });
            }
            trace.finish().is_err()
        };
        assert_eq!([true, false].map(ends), [true, false]);
    }

    #[test]
    fn a_trace_holds_until_something_that_the_boot_depended_on_changes() {
        for (calls, edit, holds) in [
            (&[("present", Use::Read)][..], "touch present other", true),
            (&[("present", Use::Read)], "cp -p present old; echo two > present; touch -r old present", false),
            (&[("present", Use::Look), ("present", Use::Update)], "echo two > present", false),
            (&[("present", Use::Overwrite), ("present", Use::Read)], "echo two > present", true),
            (&[("absent", Use::Look)], "touch absent", false),
            (&[("absent", Use::Update)], "touch absent", false),
            (&[("folder", Use::Look)], "touch folder/new", true),
            (&[("folder", Use::Read)], "touch folder/new", true),
            (&[("folder", Use::Read), ("folder", Use::List)], "touch folder/new", false),
        ] {
            assert_eq!(survives(calls, edit), holds, "{calls:?}, then {edit}");
        }
    }
}
