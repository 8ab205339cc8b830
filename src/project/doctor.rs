//! The host's programs: whether they are there, and whether they are what `bootproof.toml` pins.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::host::packages::installing;
use crate::project::settings::{Pin, SETTINGS_FILE};
use crate::project::{Overrides, Project};
use crate::qemu;
use crate::registry::{Launch, Registry};
use crate::support::error::{Context, Error, Result};
use crate::support::files;
use crate::template::probe::Prober;

/// A program that was found and that ran.
pub(crate) struct FoundProgram {
    pub(crate) path: PathBuf,
    /// The first line of `--version`.
    pub(crate) banner: String,
}

impl FoundProgram {
    /// Finds a program as a shell in the project's folder would, and holds it to its pin.
    pub(crate) fn inspect(project: &Project, command: &Path) -> Result<Self> {
        let name = command.file_name().unwrap_or_default().to_string_lossy();
        let path = which::which_in(command, std::env::var_os("PATH"), &project.folder).map_err(|_| {
            Error::new(format!("{} is not installed", command.display())).remedy(installing(&name))
        })?;
        let Some(Pin { version, sha256 }) = project.settings.pins.get(&*name) else {
            return Self::at(path);
        };
        if version.is_none() && sha256.is_none() {
            return Err(Error::new(format!("[pins.{name}] in {SETTINGS_FILE} pins nothing"))
                .remedy("give it a `version`, a `sha256` or both"));
        }
        let differs = |path: &Path, what: &str, found: &str, pinned: &str| {
            Error::new(format!("{} has {what} {found}, but {SETTINGS_FILE} pins {pinned}", path.display()))
                .remedy(format!("install the pinned program, or change [pins.{name}]"))
        };
        // The digest comes first, so that a program with the wrong one never runs.
        if let Some(pinned) = sha256 {
            let found = files::sha256_of_file(&path)?;
            if !found.eq_ignore_ascii_case(pinned) {
                return Err(differs(&path, "SHA-256", &found, pinned));
            }
        }
        let program = Self::at(path)?;
        match version {
            Some(pinned) if !is_release_of(program.version(), pinned) => {
                Err(differs(&program.path, "version", program.version(), pinned))
            }
            _ => Ok(program),
        }
    }

    fn at(path: PathBuf) -> Result<Self> {
        let output = duct::cmd!(&path, "--version").stdin_null().stderr_to_stdout().read();
        let output = output
            .cannot("ask for the version of", &path)
            .map_err(|error| error.remedy("run it with --version to see why, and reinstall it"))?;
        Ok(Self { banner: output.lines().next().unwrap_or_default().to_owned(), path })
    }

    pub(crate) fn version(&self) -> &str {
        let mut words = self.banner.split_whitespace();
        words.find(|word| word.starts_with(|first: char| first.is_ascii_digit())).unwrap_or("unknown")
    }
}

/// 7.2.22 is a release of 7.2, and 7.20 is not.
fn is_release_of(version: &str, pinned: &str) -> bool {
    version.strip_prefix(pinned).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// What the registry's launches ask of this host.
#[derive(Default)]
pub(crate) struct Needs {
    /// Each QEMU, with a target that starts it.
    pub(crate) emulators: BTreeMap<PathBuf, String>,
    /// A target that cannot boot without KVM.
    pub(crate) kvm: Option<String>,
    /// The targets whose launch cannot be evaluated here.
    pub(crate) unresolved: Vec<(String, Error)>,
}

impl Needs {
    pub(crate) fn of(project: &Project, registry: &Registry, overrides: &Overrides) -> Self {
        let prober = Prober::new(&project.folder);
        let mut needs = Self::default();
        for target in registry.proofs.keys().chain(registry.benchmarks.keys()) {
            match registry.resolver(target, overrides, &prober).and_then(|resolver| resolver.launch()) {
                Ok(launch) => needs.add(target, &launch),
                Err(error) => needs.unresolved.push((target.clone(), error)),
            }
        }
        needs
    }

    fn add(&mut self, target: &str, launch: &Launch) {
        let Some((binary, arguments)) = launch.argv.split_first() else { return };
        let command = match &launch.directory {
            Some(directory) if binary.contains('/') => Path::new(directory).join(binary),
            _ => binary.into(),
        };
        self.emulators.entry(command).or_insert_with(|| target.to_owned());
        if qemu::usage(arguments).accelerator == "kvm" {
            self.kvm.get_or_insert_with(|| target.to_owned());
        }
    }

    /// The programs that pins name: the QEMUs of that name that launches start, else the one on the PATH.
    pub(crate) fn pinned(&self, project: &Project) -> BTreeSet<PathBuf> {
        let mut commands = BTreeSet::new();
        for name in project.settings.pins.keys() {
            let started: Vec<_> =
                self.emulators.keys().filter(|path| path.ends_with(name)).cloned().collect();
            commands.extend(if started.is_empty() { vec![name.into()] } else { started });
        }
        commands
    }
}

/// Fails unless every pinned program is as pinned. `registry` has the command's overrides applied.
pub(crate) fn enforce_pins(project: &Project, registry: &Registry) -> Result<()> {
    if project.settings.pins.is_empty() {
        return Ok(());
    }
    let commands = Needs::of(project, registry, &Overrides::new()).pinned(project);
    commands.iter().try_for_each(|command| FoundProgram::inspect(project, command).map(drop))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pinned_version_matches_whole_numbers() {
        assert!(is_release_of("7.2.22", "7.2") && is_release_of("7.2", "7.2"));
        assert!(!is_release_of("7.20", "7.2") && !is_release_of("7.2", "7.2.1") && !is_release_of("7", ""));
    }
}
