//! A view made ready for make: with the stand-ins in it, and a guard on a copy.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::stand_in::StandIns;
use crate::host::process::this_program;
use crate::host::trace::{FileCall, ProcessId, Use};
use crate::host::view::{Fence, Isolation, Layer, View};
use crate::project::Overrides;
use crate::run::record::HostNeed;
use crate::run::test::{Foundation, Guard, HeldValue, Placement, Setup, make};
use crate::support::error::{Context, Result};
use crate::support::folders::{create_folder, resolved};

/// A call of one of these would fail, or miss the view's files. It moves the test to where it works.
const PRIVILEGED_TOOLS: [&str; 2] = ["sudo", "doas"];
const CONTAINER_TOOLS: [&str; 2] = ["docker", "podman"];
const CONTAINER_VERBS: [&str; 5] = ["run", "exec", "start", "compose", "create"];

pub(crate) struct Site<'a> {
    setup: &'a Setup,
    pub(crate) room: &'a Path,
    pub(crate) view: View,
    pub(crate) stand_ins: StandIns,
    pub(crate) guard: Guard,
    /// For a copy that has a guard.
    fence: Option<Fence>,
}

/// How a copy shares the host with other tests.
#[derive(Clone, Copy)]
pub(crate) struct Company {
    pub(crate) has_neighbours: bool,
    /// The test is known to make files of its own in `/tmp`.
    pub(crate) uses_tmp: bool,
}

impl<'a> Site<'a> {
    /// This process must have one thread, and is left inside the view. `install` adds the stand-ins for QEMU.
    pub(crate) fn enter<T>(
        setup: &'a Setup,
        Placement { isolation, guard }: Placement,
        company: Company,
        (room, layers): (&'a Path, &[Layer]),
        install: impl FnOnce(&mut StandIns) -> Result<T>,
    ) -> Result<(Self, T)> {
        let (view, (stand_ins, installed)) = View::enter(&setup.tree, layers, room, isolation, |view| {
            let mut stand_ins = StandIns::new(room, view, &setup.timeout_program)?;
            for program in
                PRIVILEGED_TOOLS.into_iter().filter(|_| isolation.has_namespaces() || guard != Guard::None)
            {
                stand_ins.host_only(program, &[], HostNeed::Privileges { program: program.into() })?;
            }
            for program in CONTAINER_TOOLS.into_iter().filter(|_| isolation != Isolation::InPlace) {
                stand_ins.host_only(
                    program,
                    &CONTAINER_VERBS,
                    HostNeed::Containers { program: program.into() },
                )?;
            }
            install(&mut stand_ins).map(|installed| (stand_ins, installed))
        })?;
        let is_guarded = isolation == Isolation::Copy && guard != Guard::None;
        let fence = is_guarded.then(|| fence(setup, company, guard)).transpose()?;
        Ok((Self { setup, room, view, stand_ins, guard, fence }, installed))
    }

    /// What a traced call shows that the test needs.
    pub(crate) fn need_behind(
        &self,
        process: ProcessId,
        FileCall { path, purpose, .. }: &FileCall,
    ) -> Option<HostNeed> {
        let fence = self.fence.as_ref().filter(|_| *purpose != Use::List)?;
        let path = resolved(path);
        if *purpose == Use::Read && self.is_a_tied_makefile(process, &path) {
            return Some(HostNeed::RealPath { path: self.setup.tree.project.clone() });
        }
        // A search for a file finds as little in the copy. Asking for a file's date counts, since make goes by that.
        let matters = matches!(purpose, Use::Update | Use::Overwrite) || path.is_file();
        (fence.bars(&path, matches!(purpose, Use::Update | Use::Overwrite)) && matters)
            .then_some(HostNeed::RealPath { path })
    }

    /// A rule for the real path, as in a compiler's list of headers, has no effect on the copy's file. make would keep
    /// an old object there without ever touching the real tree.
    fn is_a_tied_makefile(&self, reader: ProcessId, file: &Path) -> bool {
        let tree = &self.setup.tree;
        let is_make = || {
            fs::read(format!("/proc/{reader}/comm"))
                .is_ok_and(|name| matches!(&name[..], b"make\n" | b"gmake\n"))
        };
        let names = |text: &[u8], path: &PathBuf| {
            let path = path.as_os_str().as_encoded_bytes();
            // The copy's own path ends in the real one.
            let own = self.view.project.as_os_str().as_encoded_bytes();
            memchr::memmem::find_iter(text, path).any(|at| !text[..at + path.len()].ends_with(own))
        };
        file.starts_with(&self.view.project)
            && file.is_file()
            && is_make()
            && fs::read(file).is_ok_and(|text| {
                [&tree.project].into_iter().chain(&tree.alias).any(|path| names(&text, path))
            })
    }

    /// make, as it would go on after the `foundation`. `rules` are read before the Makefile, and by no sub-make.
    pub(crate) fn make(
        &self,
        variables: &Overrides,
        foundation: &Foundation,
        rules: &str,
    ) -> Result<Command> {
        let inside = |file: &PathBuf| PathBuf::from(self.view.leading_inside(file));
        let mut makefiles = Vec::from_iter(self.setup.makefiles.iter().map(inside));
        let preface = self.preface(foundation)? + rules;
        if !preface.is_empty() {
            let path = self.room.join("preface.mk");
            // The empty rule keeps a catch-all from remaking this file. The Makefile must find no other trace of it.
            let text = format!("{preface}{}: ;\n.DEFAULT_GOAL :=\nMAKEFILE_LIST :=\n", path.display());
            fs::write(&path, text).cannot("write", &path)?;
            makefiles.insert(0, path);
        }
        Ok(make::command(&self.view.project, &makefiles, &self.variables(variables)))
    }

    fn preface(&self, Foundation { made, held, .. }: &Foundation) -> Result<String> {
        let (mut text, shell) = (String::new(), self.room.join("skip"));
        if !made.is_empty() {
            // It skips the lines of a recipe, and still answers `$(shell)`, whose output alone is a pipe.
            fs::write(&shell, "test ! -p /proc/self/fd/1 || exec /bin/sh \"$@\"\n")
                .cannot("write", &shell)?;
        }
        for (name, HeldValue { is_recursive, value }) in held {
            let value = value.replace(PROJECT_MARK, &self.view.project.to_string_lossy());
            let (sign, value) = if *is_recursive { ("=", value) } else { (":=", value.replace('$', "$$")) };
            let _ = writeln!(text, "override define {name} {sign}\n{value}\nendef");
        }
        // make still goes by their dates, and so finds the same targets out of date after them.
        let targets = made.iter().flat_map(|name| BTreeSet::from([name.clone(), self.name_inside(name)]));
        for target in targets.map(|name| make::spell(&name)) {
            let _ = writeln!(
                text,
                "{target}: private override SHELL := /bin/sh {}\n.SILENT: {target}",
                shell.display()
            );
        }
        Ok(text)
    }

    /// A target's name as make has it here, given that `$(CURDIR)` may be part of it.
    pub(crate) fn name_inside(&self, name: &str) -> String {
        self.view.leading_inside(name).to_string_lossy().into_owned()
    }

    pub(crate) fn variables(&self, variables: &Overrides) -> Overrides {
        variables.iter().map(|(name, value)| (name.clone(), self.name_inside(value))).collect()
    }

    /// The command, with the view's environment and behind its guard.
    pub(crate) fn guarded(&self, plain: &Command) -> Result<Command> {
        let fence = self.fence.clone().filter(|_| self.guard == Guard::Fence);
        let mut command = if fence.is_some() || self.guard == Guard::Trace {
            let mut entry = Command::new(self.stand_ins.entry(fence)?);
            entry.arg(plain.get_program());
            entry
        } else {
            Command::new(plain.get_program())
        };
        command.args(plain.get_args()).current_dir(&self.view.project);
        // A variable such as `GITHUB_WORKSPACE` would lead out of a copy.
        command.envs(std::env::vars_os().map(|(name, value)| (name, self.view.leading_inside(value))));
        for (name, value) in plain.get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command.env("PATH", self.stand_ins.search_path());
        if self.fence.is_some() {
            create_folder(&self.view.temporaries)?;
            command.env("TMPDIR", &self.view.temporaries);
        }
        // The view's mount would hide a repository that begins above the project.
        if self.view.isolation.has_namespaces() && !self.view.project.join(".git").exists() {
            command.env("GIT_DISCOVERY_ACROSS_FILESYSTEM", "1");
        }
        // fakeroot tries the real `chown` first, and takes the error for a user without a number as a failure.
        if self.view.in_user_namespace {
            command.env("FAKEROOTDONTTRYCHOWN", "1");
        }
        Ok(command)
    }
}

/// Stands for the view's own path in a variable's value, which no text can hold.
pub(crate) const PROJECT_MARK: &str = "\0";

fn fence(setup: &Setup, Company { has_neighbours, uses_tmp }: Company, guard: Guard) -> Result<Fence> {
    let mut closed = BTreeSet::from_iter(setup.tree.copied().cloned());
    if has_neighbours && !uses_tmp && guard == Guard::Fence {
        // Closing any name in a folder keeps new files out of it, and so two tests cannot meet in one.
        closed.insert(resolved("/tmp/bootproof-closed".as_ref()));
    }
    // What lies outside the project may be a tool that is also called by its own path.
    let mut readable = vec![this_program()?.into(), setup.tree.project.join(".git/objects")];
    readable.extend(setup.tree.copied().skip(1).cloned());
    Ok(Fence { closed, readable, has_neighbours })
}
