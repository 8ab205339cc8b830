//! Puts stand-ins where a test will meet them: over the real programs, on its `PATH`, or into its recipe.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use super::instructions::{BIN, COMMAND, Instructions, StandInRole, search_path};
use super::timeout::TimeoutChange;
use crate::host::process::this_program;
use crate::host::view::{Fence, Handle, View, cover};
use crate::qemu;
use crate::run::record::HostNeed;
use crate::support::error::{Context, Result};
use crate::support::folders::{create_folder, create_link, entries, resolved};

/// Distributions keep the binary here when the program on the `PATH` is a script, or is missing.
const LIBEXEC: &str = "/usr/libexec";

/// What a script may look for by way of the folder in which it has found QEMU.
const NEIGHBOURS: [&str; 6] = ["qemu-img", "qemu-io", "qemu-nbd", "../lib", "../libexec", "../share"];

pub(super) fn is_binary(program: &Path) -> bool {
    let mut magic = [0; 4];
    File::open(program).and_then(|mut file| file.read_exact(&mut magic)).is_ok() && magic == *b"\x7fELF"
}

/// The stand-ins of one test.
pub(crate) struct StandIns {
    room: PathBuf,
    /// The user's `PATH`, as it leads into the view.
    search: OsString,
    can_mount: bool,
    project: PathBuf,
    /// The real programs that have a stand-in mounted over them.
    covered: Vec<(PathBuf, Handle)>,
    /// Every real QEMU that has a stand-in, wherever that is.
    emulators: BTreeSet<PathBuf>,
    /// The real neighbours of QEMU that the room has links to.
    neighbours: Vec<PathBuf>,
    /// The host's `timeout`, if it takes an alarm for the end of its time.
    timeout_program: Option<PathBuf>,
}

impl StandIns {
    pub(crate) fn new(room: &Path, view: &View, timeout_program: &Option<PathBuf>) -> Result<Self> {
        create_folder(&room.join(BIN))?;
        // The first line of a script has room only for a short path without blanks.
        create_link(Path::new(&this_program()?), &room.join("bootproof"))?;
        let (room, project) = (room.to_owned(), view.project.clone());
        let (covered, emulators, neighbours) = Default::default();
        let (can_mount, timeout_program) = (view.isolation.has_namespaces(), timeout_program.clone());
        let search = view.leading_inside(search_path());
        Ok(Self { room, search, can_mount, project, covered, emulators, neighbours, timeout_program })
    }

    /// The test's `PATH`.
    pub(crate) fn search_path(&self) -> OsString {
        let mut search = self.room.join(BIN).into_os_string();
        search.extend([":".as_ref(), &*self.search]);
        search
    }

    /// A program's name as a recipe spells it in the view, which for a copy lies elsewhere than the `project`.
    pub(crate) fn spelled_inside(&self, program: &str, project: &Path) -> String {
        program.replace(&*project.to_string_lossy(), &self.project.to_string_lossy())
    }

    /// Our own files, under each path by which a test can meet them.
    pub(crate) fn paths(&self) -> Vec<PathBuf> {
        let covered = self.covered.iter().map(|(path, _)| path);
        // Where /usr is merged, one file has two paths.
        let both = covered
            .flat_map(|path| [path.clone(), Path::new("/").join(path.strip_prefix("/usr").unwrap_or(path))]);
        both.chain([self.room.clone()]).collect()
    }

    /// The real path of a file that is named through a link to one of QEMU's neighbours.
    pub(crate) fn behind_link(&self, path: &Path) -> Option<PathBuf> {
        let real = path.starts_with(&self.room).then(|| resolved(path))?;
        self.neighbours.iter().any(|neighbour| real.starts_with(neighbour)).then_some(real)
    }

    /// The real programs under stand-ins, by paths that still lead to them.
    pub(crate) fn covered(&self) -> impl Iterator<Item = PathBuf> {
        self.covered.iter().map(|(_, handle)| handle.path())
    }

    pub(crate) fn covers_one_binary(&self) -> bool {
        self.covered.len() == 1 && self.emulators.len() == 1
    }

    fn write(&self, path: &Path, program: &str, role: StandInRole) -> Result<()> {
        let search = path.starts_with(self.room.join(BIN)).then(|| self.search.clone());
        let part = Instructions {
            room: self.room.clone(),
            project: self.project.clone(),
            program: program.to_owned(),
            search,
            role,
        };
        let part = serde_json::to_string(&part).cannot("write", path)?;
        let text = format!("#!{}/bootproof {COMMAND}\n{part}\n", self.room.display());
        let file = File::options().write(true).create(true).truncate(true).mode(0o755).open(path);
        file.and_then(|mut file| file.write_all(text.as_bytes())).cannot("write", path)
    }

    fn put_on_the_path(&self, name: &str, role: StandInRole) -> Result<()> {
        self.write(&self.room.join(BIN).join(name), name, role)
    }

    /// Stands in for a QEMU, by its name on the `PATH` or by its path. Says whether that is sure to be met.
    pub(crate) fn emulator(&mut self, program: &str) -> Result<bool> {
        let Ok(found) = which::which_in(program, Some(&self.search), &self.project) else {
            return Ok(false);
        };
        let real = fs::canonicalize(&found).cannot("find", &found)?;
        if self.covered.iter().any(|(path, _)| *path == real) {
            return Ok(true);
        }
        self.emulators.insert(real.clone());
        let name = real.file_name().unwrap_or_default().to_string_lossy();
        // A script needs its own path, the project may build its QEMU again, and a link may lead to another program.
        if !self.can_mount
            || !is_binary(&real)
            || real.starts_with(&self.project)
            || !qemu::is_emulator(&name)
        {
            if program.contains('/') {
                return Ok(false);
            }
            self.link_neighbours(&found);
            return self.put_on_the_path(program, StandInRole::Emulator { shown: None }).map(|()| true);
        }
        // Started through our descriptor, QEMU still learns its true path, and so finds its firmware and modules.
        // The link gives the process its name.
        let handle = Handle::open(&real)?;
        let stand_in = self.room.join(format!("stand-in-{}", self.covered.len()));
        let mut link = self.room.join(&*name);
        if link.is_symlink() {
            link = stand_in.with_extension("real").join(&*name);
            create_folder(&stand_in.with_extension("real"))?;
        }
        create_link(&handle.path_in("1"), &link)?;
        self.write(&stand_in, &link.to_string_lossy(), StandInRole::Emulator { shown: Some(found) })?;
        cover(&real, &stand_in)?;
        self.covered.push((real, handle));
        Ok(true)
    }

    /// Keeps the meaning of `$(dirname $(which qemu-system-arm))/../share` for a stand-in on the `PATH`.
    fn link_neighbours(&mut self, emulator: &Path) {
        if !self.neighbours.is_empty() || emulator.starts_with(&self.project) {
            return;
        }
        for name in NEIGHBOURS {
            let real = emulator.with_file_name(name);
            // A link on the `PATH` must not hide the program that the test would have found.
            let is_found = name.contains('/') || which::which(name).is_ok_and(|found| found == real);
            if let Ok(real) = fs::canonicalize(real)
                && is_found
                && create_link(&real, &self.room.join(BIN).join(name)).is_ok()
            {
                self.neighbours.push(real);
            }
        }
    }

    /// Stands in for every QEMU that this host has.
    pub(crate) fn every_emulator(&mut self) -> Result<()> {
        let search = self.search.clone();
        let mut programs = BTreeSet::new();
        for folder in std::env::split_paths(&search).chain([LIBEXEC.into()]) {
            let names = entries(&folder).filter_map(|entry| entry.file_name().into_string().ok());
            for name in names.filter(|name| qemu::is_emulator(name)) {
                programs.extend([folder.join(&name).to_string_lossy().into_owned(), name]);
            }
        }
        programs.iter().try_for_each(|program| self.emulator(program).map(drop))
    }

    /// A shell for the recipe that sends its launch of `program` through a stand-in. `shell` is the real one, with
    /// its flags.
    pub(crate) fn redirecting_shell(&self, shell: &[String], program: &str) -> Result<PathBuf> {
        let folder = self.room.join("named");
        let is_plain = |character: &char| character.is_ascii_alphanumeric() || "-_.".contains(*character);
        let name: String = program.rsplit('/').next().unwrap_or_default().chars().filter(is_plain).collect();
        let (stand_in, path) = (folder.join(format!("_{name}")), folder.join("sh"));
        create_folder(&folder)?;
        self.write(&stand_in, program, StandInRole::Emulator { shown: None })?;
        let (real, arguments) =
            shell.split_first().map_or(("/bin/sh", vec!["-c".into()]), |(a, b)| (a, b.into()));
        let (from, to) = (program.to_owned(), stand_in.to_string_lossy().into_owned());
        self.write(&path, real, StandInRole::Shell { arguments, from, to }).map(|()| path)
    }

    /// Stands in for `timeout`, unless the host's own does all that is needed.
    pub(crate) fn timeout(&self, change: TimeoutChange) -> Result<()> {
        let takes_alarms = self.timeout_program.is_some();
        if takes_alarms && change.scale.is_none() && change.replacement.is_none() && !change.is_lifted {
            return Ok(());
        }
        self.if_installed("timeout", StandInRole::Timeout { change, takes_alarms })
    }

    /// The recipe's `timeout` above this process, if it can be told that its time is up.
    pub(crate) fn obedient_timeout(&self, process: &Path) -> Option<PathBuf> {
        let known = self.timeout_program.iter().cloned().chain(std::env::current_exe().ok());
        crate::host::process::family::obedient_timeout(process, &Vec::from_iter(known))
    }

    /// The program through which a guarded test starts.
    pub(crate) fn entry(&self, fence: Option<Fence>) -> Result<PathBuf> {
        let path = self.room.join("entry");
        self.write(&path, "/", StandInRole::Entry { fence }).map(|()| path)
    }

    /// Has a call of `name` with one of `arguments`, or any call if there are none, move the test to the host.
    pub(crate) fn host_only(&self, name: &str, arguments: &[&str], need: HostNeed) -> Result<()> {
        self.if_installed(
            name,
            StandInRole::HostOnly { arguments: arguments.iter().map(|word| (*word).into()).collect(), need },
        )
    }

    /// A test that asks whether a program is there must get the true answer.
    fn if_installed(&self, name: &str, role: StandInRole) -> Result<()> {
        if which::which(name).is_ok() { self.put_on_the_path(name, role) } else { Ok(()) }
    }
}
