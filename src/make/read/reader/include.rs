//! Reads the Makefiles themselves, the files that they `include`, and the text of each `$(eval)`.

use std::path::Path;

use super::Reader;
use crate::make::evaluator::Evaluator;
use crate::make::read::{assign, untaken};
use crate::make::symbolic::shape;
use crate::make::syntax::source::Source;
use crate::make::syntax::text::file_names;
use crate::support::error::{Error, Location, Result};
use crate::template::functions::{is_space, words};
use crate::template::{Folded, Value};

impl Reader<'_> {
    /// Reads one file. `spelling` is the name that `MAKEFILE_LIST` gets for it.
    pub(crate) fn read_file(evaluator: &mut Evaluator<'_>, name: &Path, spelling: &Value) -> Result<()> {
        let path = evaluator.invocation().folder.join(name);
        let source = evaluator.collected().files.open(&path)?;
        let file =
            path.strip_prefix(&evaluator.invocation().folder).unwrap_or(&path).to_string_lossy().into();

        assign::append_word(evaluator, "MAKEFILE_LIST", spelling);
        Reader::new(&source, Location { file, line: 1 }, true).read_inner(evaluator)
    }

    fn read_inner(self, evaluator: &mut Evaluator<'_>) -> Result<()> {
        evaluator.nested(|evaluator| {
            evaluator.budget().count_file()?;
            self.read(evaluator)
        })
    }

    pub(super) fn include(evaluator: &mut Evaluator<'_>, names: &str, optional: bool) -> Result<()> {
        let value = evaluator.expand_text(names)?;
        let mut cause = Folded::default();
        for name in file_names(&evaluator.mark(&value, &mut cause)?) {
            let mut name = evaluator.unmark(&name);
            if name.outline().contains(['*', '?', '[']) || name.outline().starts_with("~/") {
                name = Value::probe("wildcard", vec![name]);
            }
            // A compiler's dependency files are left out. They only add prerequisites to objects, and only exist
            // after a build.
            let is_written = |name: String| evaluator.invocation().folder.join(name).exists();
            if shape::lists_dependency_files(&name) && (optional || !name.known().is_some_and(is_written)) {
                continue;
            }
            evaluator.require_certainty()?;
            Self::include_one(evaluator, &name, optional, cause.clone())?;
        }
        // The list is empty now, but with other values of its variables it could name a file.
        if value.outline().trim().is_empty() {
            evaluator.collected().structural.variables.extend(cause.variables);
        }
        Ok(())
    }

    fn include_one(
        evaluator: &mut Evaluator<'_>,
        name: &Value,
        optional: bool,
        mut cause: Folded,
    ) -> Result<()> {
        let text = evaluator.ask(name, &mut cause)?;
        evaluator.collected().structural.variables.extend(cause.variables.iter().cloned());
        let files: Vec<&str> = if name.extent().has_probe { words(&text).collect() } else { vec![&text] };
        for file in &files {
            evaluator.collected().files.note_include(file);
            if evaluator.invocation().folder.join(file).is_file() {
                let spelling = if files.len() == 1 { name.clone() } else { (*file).into() };
                evaluator
                    .because(&cause, |evaluator| Self::read_file(evaluator, Path::new(file), &spelling))?;
            } else if !optional {
                let shown =
                    Path::new(file).strip_prefix(&evaluator.invocation().folder).unwrap_or(Path::new(file));
                let error = Error::new(format!("the included file {} does not exist", shown.display()));
                evaluator.problem(error.remedy("if make generates it, run make once first"));
            }
        }
        Ok(())
    }

    pub(crate) fn eval(evaluator: &mut Evaluator<'_>, text: &Value, folded: &mut Folded) -> Result<()> {
        if !evaluator.globals().may_assign() {
            return evaluator.require_certainty();
        }
        if !evaluator.is_question() {
            untaken::note_computed_names(evaluator, text)?;
        }
        let mut cause = Folded::default();
        let text = if probes_are_data(text) {
            evaluator.mark(text, &mut cause)?
        } else {
            evaluator.ask(text, &mut cause)?
        };
        if evaluator.is_question() {
            folded.add(&cause);
        }
        // Parsing costs far more than copying.
        evaluator.budget().spend(32 * text.len() + 2048)?;
        let source = Source::new(&text);
        evaluator.because(&cause, |evaluator| {
            Reader::new(&source, evaluator.location().clone(), false).read_inner(evaluator)
        })
    }
}

/// Whether the lines of this text, and what each of them is, are the same on every host.
fn probes_are_data(text: &Value) -> bool {
    let is_only_probes = |line: &str| {
        !line.starts_with('\t')
            && line.contains(Value::HOLE)
            && line.chars().all(|c| c == Value::HOLE || is_space(c))
    };
    let mut inner = shape::probes(text).into_iter().flat_map(shape::branches);
    !text.outline().lines().any(is_only_probes)
        && !inner.any(|branch| shape::can_be(branch, &|text| text.contains(['\n', '$', '#'])))
}
