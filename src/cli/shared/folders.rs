//! The flags that say where the project is, and the `VAR=value`s among a command's arguments.

use std::path::PathBuf;

use crate::project::{Overrides, Project};
use crate::support::error::{Error, Result};
use crate::support::folders::resolved;

#[derive(clap::Args)]
#[command(next_help_heading = "Project")]
pub(crate) struct Folders {
    /// Change to this folder first, as make does
    #[arg(short = 'C', long, global = true, value_name = "DIR")]
    pub(crate) directory: Vec<PathBuf>,
    /// Read this file as the Makefile
    #[arg(short = 'f', long, global = true, value_name = "FILE")]
    file: Vec<PathBuf>,
    /// The registry's path [default: proof-registry.toml]
    #[arg(long, global = true, value_name = "PATH")]
    registry: Option<PathBuf>,
    /// Keep logs, saved boots and evidence here [default: .bootproof]
    #[arg(long, global = true, value_name = "DIR")]
    work_dir: Option<PathBuf>,
}

impl Folders {
    /// The flags that lead another command to the same project.
    pub(crate) fn flags(&self) -> Vec<String> {
        let flags =
            [("-C", &self.directory[..]), ("-f", &self.file), ("--work-dir", self.work_dir.as_slice())];
        let pairs = flags.into_iter().flat_map(|(flag, paths)| {
            paths.iter().map(move |path| [flag.to_owned(), path.display().to_string()])
        });
        pairs.flatten().collect()
    }

    /// Splits positional arguments into the project's `VAR=value`s and the rest.
    pub(crate) fn project_and_words(&self, arguments: &[String]) -> Result<(Project, Vec<String>)> {
        let mut overrides = Overrides::new();
        let mut words = Vec::new();
        for argument in arguments {
            match argument.split_once('=') {
                Some((name, value)) => {
                    let name = name.trim();
                    if name.is_empty() || name.ends_with(['+', '?', '!', ':']) {
                        return Err(Error::new(format!("`{argument}` is not a plain assignment"))
                            .remedy("write VAR=value"));
                    }
                    overrides.insert(name.to_owned(), value.trim_start().to_owned());
                }
                None => words.push(argument.clone()),
            }
        }
        let mut project = Project::here(self.file.clone(), overrides)?;
        if let Some(registry) = &self.registry {
            project.settings.registry.clone_from(registry);
        }
        let mut reached = PathBuf::from(std::env::var_os("PWD").unwrap_or_default());
        reached.extend(&self.directory);
        project.linked_folder = Some(PathBuf::from_iter(reached.components()))
            .filter(|path| path.is_absolute() && *path != project.folder && resolved(path) == project.folder);
        project.other_work_folder =
            self.work_dir.as_ref().map(|folder| resolved(&project.folder.join(folder)));
        Ok((project, words))
    }

    /// For a command that takes one target among its `VAR=value`s.
    pub(crate) fn project_and_target(&self, arguments: &[String]) -> Result<(Project, String)> {
        let (project, words) = self.project_and_words(arguments)?;
        let [target] = words.try_into().map_err(|_| Error::new("name exactly one target"))?;
        Ok((project, target))
    }

    /// For a command whose positional arguments are all `VAR=value`s.
    pub(crate) fn project(&self, arguments: &[String]) -> Result<Project> {
        match self.project_and_words(arguments)? {
            (project, words) if words.is_empty() => Ok(project),
            (_, words) => Err(Error::new(format!("unexpected argument `{}`", words[0]))
                .remedy("this command takes only VAR=value")),
        }
    }
}
