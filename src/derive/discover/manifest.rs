//! Finds the source file that describes a proof's image.

use std::path::Path;
use std::rc::Rc;

use super::flat::{Unknowns, is_known};
use super::reach::{BootFinder, known_prerequisites, known_variables};
use super::target::Target;
use crate::make::{Makefile, Scope};
use crate::recipe::BootRecipe;

/// At most this many rules may lie between the image and its manifest.
const MAX_DEPTH: usize = 3;

impl BootFinder<'_> {
    pub(crate) fn manifest(&self, target: &Target, boot: &BootRecipe, image: &str) -> Option<String> {
        let makefile = match boot.sub_makes.iter().rfind(|call| self.is_local(call)) {
            Some(call) => target.makefile.with_overrides(&known_variables(call).collect()).ok()?,
            None => target.makefile.clone(),
        };
        let scope = if boot.sub_makes.is_empty() { target.scope.clone() } else { Scope::default() };
        let image = image.strip_prefix("./").unwrap_or(image);
        is_known(image).then(|| self.manifest_under(&makefile, image, &scope, MAX_DEPTH))?
    }

    fn manifest_under(
        &self,
        makefile: &Rc<Makefile>,
        file: &str,
        parent: &Scope,
        depth: usize,
    ) -> Option<String> {
        let is_source = |name: &str| {
            self.project.settings.manifests.matches(name)
                && makefile
                    .rule(name)
                    .is_ok_and(|rule| rule.is_none_or(|rule| !rule.has_recipe && !rule.phony))
        };
        let rule = makefile.rule(file).ok()??;
        if let Some(listed) = known_prerequisites(&rule).find(|name| is_source(name)) {
            return Some(listed);
        }
        // A file that only a build leaves behind must not count, or the registry would change with the build.
        let outputs = Path::new(file).parent().filter(|folder| !folder.as_os_str().is_empty());
        let is_checked_in = |word: &str| {
            self.project.folder.join(word).is_file()
                && !outputs.is_some_and(|folder| Path::new(word).starts_with(folder))
        };
        let scope = makefile.scope(file, parent);
        let named = makefile.recipe(&rule, &scope).ok()?.lines.iter().find_map(|line| {
            let text = Unknowns::default().flatten(&line.text).text;
            let read = text.split('>').enumerate().map(|(index, part)| match index {
                0 => part,
                _ => part.trim_start().trim_start_matches(|character: char| !character.is_whitespace()),
            });
            read.flat_map(|part| part.split(|c: char| c.is_whitespace() || "=;&|<()'\"".contains(c)))
                .find(|word| is_source(word) && is_checked_in(word))
                .map(str::to_owned)
        });
        named.or_else(|| {
            let depth = depth.checked_sub(1)?;
            known_prerequisites(&rule).find_map(|name| self.manifest_under(makefile, &name, &scope, depth))
        })
    }
}
