//! What the evaluator's tests share: a project in a temporary folder, and real make to supply expected values.

mod agreement;
mod generator;
mod installed;
mod kati;
mod limits;
mod oracle;
mod provenance;
mod symbolic;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs;
use std::rc::Rc;

use tempfile::TempDir;

use super::{Invocation, Makefile, Recipe, Scope};
use crate::support::error::Result;
use crate::template::Host;
use crate::template::probe::Prober;

/// A real prober that remembers its questions, apart from where the folder is.
struct Watcher {
    prober: Prober,
    questions: RefCell<Vec<String>>,
}

impl Host for Watcher {
    fn probe(&self, function: &str, arguments: &[String]) -> Result<String> {
        if function != "abspath" {
            self.questions.borrow_mut().push(format!("{function} {}", arguments[0]));
        }
        self.prober.probe(function, arguments)
    }
}

struct Project {
    folder: TempDir,
    host: Rc<Watcher>,
    overrides: BTreeMap<String, String>,
    environment: BTreeMap<String, String>,
}

impl Project {
    fn new(makefile: impl AsRef<[u8]>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let host = Rc::new(Watcher { prober: Prober::new(folder.path()), questions: RefCell::default() });
        Self { folder, host, overrides: BTreeMap::new(), environment: BTreeMap::new() }
            .with("Makefile", makefile)
    }

    fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    fn invocation(&self) -> Invocation {
        Invocation {
            folder: self.folder.path().canonicalize().unwrap(),
            makefiles: vec!["Makefile".into()],
            overrides: self.overrides.clone(),
            environment: self.environment.clone(),
            goals: Vec::new(),
            host: self.host.clone(),
        }
    }

    fn load(&self, goal: Option<&str>) -> Result<Rc<Makefile>> {
        Makefile::load(&Invocation {
            goals: goal.map(str::to_owned).into_iter().collect(),
            ..self.invocation()
        })
    }

    fn recipe(&self, target: &str) -> Result<Recipe> {
        recipe_of(&*self.load(None)?, target)
    }

    fn questions(&self) -> Vec<String> {
        self.host.questions.take()
    }
}

fn recipe_of(makefile: &Makefile, target: &str) -> Result<Recipe> {
    let rule = makefile.rule(target)?.unwrap_or_else(|| panic!("no rule for {target}"));
    makefile.recipe(&rule, &makefile.scope(target, &Scope::default()))
}

/// Runs a test on a stack as large as the program's.
fn with_full_stack<T: Send>(test: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .stack_size(crate::support::stack::STACK_BYTES)
            .spawn_scoped(scope, test);
        thread.unwrap().join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
