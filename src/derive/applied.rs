//! Rebuilds launches from a stored registry, with the variables of this command.

use super::deriver::current;
use crate::project::{Overrides, Project};
use crate::registry::{Launch, Registry, Resolver};
use crate::support::error::{Error, Result};
use crate::template::probe::Prober;

/// A stored registry together with the command's overrides and environment.
pub(crate) struct Applied {
    pub(crate) registry: Registry,
    overrides: Overrides,
    environment: Overrides,
    host: Prober,
}

impl Applied {
    /// Applies the command's variables. The Makefile is read only if one of them changes what was derived.
    pub(crate) fn new(project: &Project, registry: Registry) -> Result<Self> {
        let host = Prober::new(&project.folder);
        let mut environment = registry.honoured_environment();
        environment.retain(|name, _| !project.overrides.contains_key(name));
        let outdated = registry.outdated_by(&project.overrides).or(registry.outdated_by(&environment));
        let has_makefile = project.makefiles().is_ok_and(|files| files.iter().all(|file| file.exists()));
        if let Some(name) = outdated.filter(|_| !has_makefile) {
            return Err(Error::new(format!(
                "setting {name} changes what was derived, and the Makefile is missing"
            ))
            .remedy(format!("restore the Makefile, or leave {name} unset")));
        }
        // A variable that no proof names may still bring new targets with it.
        if outdated.is_some()
            || (has_makefile && std::env::var_os("MAKEFILES").is_some_and(|names| !names.is_empty()))
            || (has_makefile && project.overrides.keys().any(|name| !registry.defines(name)))
        {
            let (overrides, environment) = Default::default();
            return Ok(Self { registry: current(project)?.registry, overrides, environment, host });
        }
        Ok(Self { registry, overrides: project.overrides.clone(), environment, host })
    }

    pub(crate) fn launch(&self, target: &str) -> Result<Launch> {
        self.resolver(target, &self.host)?.launch()
    }

    /// Whether the probes give another command when they are asked again, as `mktemp` and `date` do.
    pub(crate) fn is_volatile(&self, project: &Project, target: &str) -> bool {
        let again = Prober::new(&project.folder);
        let argv =
            |host| self.resolver(target, host).and_then(|resolver| resolver.launch()).map(|l| l.argv).ok();
        argv(&self.host) != argv(&again)
    }

    fn resolver<'a>(&'a self, target: &str, host: &'a Prober) -> Result<Resolver<'a>> {
        Ok(self.registry.resolver(target, &self.overrides, host)?.with_environment(&self.environment))
    }

    pub(crate) fn text(&self, target: &str, expression: &str) -> Result<String> {
        self.resolver(target, &self.host)?.text(expression)
    }
}
