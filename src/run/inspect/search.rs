//! Finds, in a test's view, the ELF files that a boot's code comes from.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use memchr::memmem;

use crate::host::view::walk;
use crate::project::settings::Globs;
use crate::qemu::{Access, Usage};
use crate::run::machine::Scene;
use crate::run::record::SymbolTie;
use crate::support::folders::{resolved, start_of};
use crate::symbols::Elf;

/// How much of an image is searched for a file's code.
const IMAGE_BYTES: u64 = 256 << 20;
/// How many of the project's programs are tried, where nothing else leads to the kernel.
const MOST_STRANGERS: usize = 300;

/// The files that QEMU was given.
pub(super) struct LaunchFiles {
    all: Vec<PathBuf>,
    /// The one that the machine boots from.
    medium: Option<PathBuf>,
}

impl LaunchFiles {
    pub(super) fn new(directory: &Path, usage: &Usage) -> Self {
        let read = usage.files.iter().filter(|(_, access)| !matches!(access, Access::Write | Access::Folder));
        let medium = usage.medium.as_ref().map(|file| directory.join(&file.path));
        Self { all: read.map(|(file, _)| directory.join(&file.path)).collect(), medium }
    }
}

pub(super) struct FoundElf {
    pub(super) path: PathBuf,
    pub(super) elf: Elf,
    pub(super) tie: SymbolTie,
}

/// `modules` are the names of the Linux modules that are wanted too.
pub(super) fn search(scene: &Scene<'_>, launch: &LaunchFiles, modules: &BTreeSet<String>) -> Vec<FoundElf> {
    let (project, job) = (&scene.view.project, &scene.test.job);
    let mut search = ElfSearch { launch, images: OnceCell::new(), tried: BTreeSet::new(), found: Vec::new() };
    if !job.symbols.is_empty() {
        named_by(scene, &job.symbols).into_iter().for_each(|path| search.add(&path, Some(SymbolTie::Loaded)));
        return search.found;
    }
    launch.all.iter().for_each(|path| search.add(path, Some(SymbolTie::Loaded)));
    let built = job.hints.built.iter().map(|name| project.join(scene.view.leading_inside(name)));
    built.filter(|path| !is_the_hosts(path)).for_each(|path| search.add(&path, Some(SymbolTie::Built)));
    // An image that lies outside the project may have been made from a file beside it.
    launch
        .all
        .iter()
        .flat_map(|path| ["elf", ""].map(|ending| path.with_extension(ending)))
        .for_each(|path| search.add(&path, None));

    let is_known = search.found.iter().any(|found| found.tie == SymbolTie::Loaded && found.elf.has_lines());
    if !is_known || !modules.is_empty() {
        let mut strangers = 0..MOST_STRANGERS;
        for file in walk(project).filter(|entry| entry.file_type().is_file()) {
            let (name, path) = (file.file_name().to_string_lossy().replace('-', "_"), file.path());
            if name == "vmlinux" || name.strip_suffix(".ko").is_some_and(|module| modules.contains(module)) {
                search.add(path, Some(SymbolTie::Namesake));
            } else if !is_known && may_be_linked(&file) && !is_the_hosts(path) && strangers.next().is_some() {
                search.add(path, None);
            }
        }
    }
    search.found
}

struct ElfSearch<'a> {
    launch: &'a LaunchFiles,
    images: OnceCell<Vec<Vec<u8>>>,
    tried: BTreeSet<PathBuf>,
    found: Vec<FoundElf>,
}

impl ElfSearch<'_> {
    /// Without a `tie`, the file counts only if its code is in one that QEMU was given.
    fn add(&mut self, path: &Path, tie: Option<SymbolTie>) {
        let path = resolved(path);
        if start_of(&path, 4) != b"\x7fELF" || self.tried.contains(&path) {
            return;
        }
        let Some(elf) = Elf::open(&path) else { return };
        let is_linked = !elf.is_module;
        if !is_linked && path.extension().is_none_or(|ending| ending != "ko") {
            return;
        }
        let by_its_code = (is_linked && tie != Some(SymbolTie::Loaded)).then(|| self.tie_of(elf.main_code()));
        let Some(tie) = by_its_code.flatten().into_iter().chain(tie).min() else { return };
        self.tried.insert(path.clone());
        // Of a file and its stripped copy, the one that says more is kept.
        let is_a_twin = |other: &FoundElf| {
            let is_placed_alike = match is_linked {
                true => other.elf.code_ranges().eq(elf.code_ranges()),
                false => other.path.file_name() == path.file_name(),
            };
            is_placed_alike && other.elf.main_code() == elf.main_code()
        };
        let worth = |elf: &Elf| (elf.has_lines(), elf.functions.len());
        match self.found.iter().position(is_a_twin) {
            Some(twin) => {
                let twin = &mut self.found[twin];
                twin.tie = twin.tie.min(tie);
                if worth(&elf) > worth(&twin.elf) {
                    (twin.path, twin.elf) = (path, elf);
                }
            }
            None => self.found.push(FoundElf { path, elf, tie }),
        }
    }

    /// `None` if no file of the launch has this code. Another disk than the boot medium may hold any number of programs.
    fn tie_of(&self, code: &[u8]) -> Option<SymbolTie> {
        let LaunchFiles { all, medium } = self.launch;
        let images = self.images.get_or_init(|| all.iter().map(|path| start_of(path, IMAGE_BYTES)).collect());
        let holders = all
            .iter()
            .zip(images)
            .filter(|(_, image)| !code.is_empty() && memmem::find(image, code).is_some());
        let is_booted = |path| medium.as_ref().is_none_or(|medium| medium == path);
        holders.map(|(path, _)| if is_booted(path) { SymbolTie::Loaded } else { SymbolTie::Built }).min()
    }
}

/// Each entry of the setting is a path, which may lead out of the project, or else a glob within it.
fn named_by(scene: &Scene<'_>, entries: &[String]) -> Vec<PathBuf> {
    let project = &scene.view.project;
    let place = |entry: &String| project.join(scene.view.leading_inside(entry));
    let (paths, globs): (Vec<_>, Vec<_>) = entries.iter().partition(|entry| place(entry).is_file());
    let mut files = Vec::from_iter(paths.into_iter().map(place));
    if let Some(globs) = Globs::new(&globs).ok().filter(|_| !globs.is_empty()) {
        let is_named = |path: &PathBuf| {
            path.strip_prefix(project).is_ok_and(|name| globs.matches(&name.to_string_lossy()))
        };
        files.extend(BTreeSet::from_iter(walk(project).map(walkdir::DirEntry::into_path).filter(is_named)));
    }
    files
}

/// A linker makes its output executable.
fn may_be_linked(file: &walkdir::DirEntry) -> bool {
    let is_executable = file.path().metadata().is_ok_and(|file| file.permissions().mode() & 0o100 != 0);
    (is_executable || file.path().extension().is_some_and(|ending| ending == "elf"))
        && start_of(file.path(), 4) == b"\x7fELF"
}

/// A tool of the build names the host's C library.
fn is_the_hosts(path: &Path) -> bool {
    memmem::find(&start_of(path, 16 << 10), b"libc.so").is_some()
}
