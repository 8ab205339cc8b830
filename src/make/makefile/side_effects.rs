//! Finds the recipes that change what make itself reads, which evaluation alone cannot follow.

use super::Makefile;

impl Makefile {
    /// The makefiles that have a rule of their own, which make runs before it reads them.
    pub(crate) fn generated_makefiles(&self) -> Vec<String> {
        let named = self.invocation.makefiles.iter().map(|file| file.to_string_lossy().into_owned());
        let has_recipe =
            |name: &String| self.recipe_texts(name.strip_prefix("./").unwrap_or(name)).next().is_some();
        named.chain(self.database.files.included().iter().cloned()).filter(has_recipe).collect()
    }

    /// Whether an explicit rule gives the target its recipe.
    pub(crate) fn has_own_recipe(&self, target: &str) -> bool {
        self.recipe_texts(target).next().is_some()
    }

    /// Whether what was read, or a recipe, may depend on the goals that make was given.
    pub(crate) fn reads_goals(&self) -> bool {
        *self.database.reads_goals.get_or_init(|| {
            let names_them = |file| {
                std::fs::read(file).is_ok_and(|text| memchr::memmem::find(&text, b"MAKECMDGOALS").is_some())
            };
            self.database.consulted.contains("MAKECMDGOALS")
                || self.files().iter().filter(|file| file.is_file()).any(names_them)
        })
    }

    /// The variables that a target's recipe assigns with `$(eval)`, for the recipes that make runs after it.
    pub(crate) fn assigned_by_recipe(&self, target: &str) -> Vec<&str> {
        let evals = self.recipe_texts(target).flat_map(|text| text.split("eval ").skip(1));
        let names = evals.filter_map(|text| {
            text.split_once('=')?.0.split_whitespace().rfind(|word| word.contains(char::is_alphanumeric))
        });
        names.map(|name| name.trim_end_matches([':', '+', '?', '!'])).collect()
    }

    /// Whether a target's recipe uses `$(file)`, which hands it variables that its expanded text does not show.
    pub(crate) fn writes_files(&self, target: &str) -> bool {
        self.recipe_texts(target).any(|text| text.contains("$(file ") || text.contains("${file "))
    }

    fn recipe_texts<'a>(&'a self, target: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let clauses = self.database.rules.clauses(target).iter();
        clauses.flat_map(|clause| &clause.commands).map(|line| &*line.text.text)
    }

    /// The prerequisites that explicit rules give a target, without any search for a pattern rule.
    pub(crate) fn listed_prerequisites<'a>(
        &'a self,
        target: &str,
    ) -> impl Iterator<Item = &'a str> + use<'a> {
        let clauses = self.database.rules.clauses(target).iter();
        clauses.flat_map(|clause| &clause.prerequisites).map(|prerequisite| &*prerequisite.name)
    }
}
