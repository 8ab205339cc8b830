//! Measures agreement with make on google/kati's test cases. `scripts/kati-agreement` runs it.

use std::fs;
use std::path::Path;

use super::{Project, with_full_stack};
use crate::make::variable::Origin;

enum Outcome {
    Agrees,
    /// We give an error where make does not.
    Refused(String),
    Differs(String),
}

#[test]
#[ignore = "needs a checkout of kati, and runs its Makefiles"]
fn agreement() {
    let folder = std::env::var("KATI_TESTCASES").expect("scripts/kati-agreement sets KATI_TESTCASES");
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "mk"));
    paths.sort();
    let (mut agree, mut refused) = (0, 0);
    for path in &paths {
        let name = path.file_name().unwrap().display();
        match with_full_stack(|| outcome(path)) {
            Outcome::Agrees => agree += 1,
            Outcome::Refused(why) => {
                refused += 1;
                println!("refused {name}: {why}");
            }
            Outcome::Differs(how) => println!("differs {name}: {how}"),
        }
    }
    let total = paths.len();
    println!("{agree} of {total} agree, {refused} refused, {} differ", total - agree - refused);
    assert!(total > 0 && agree * 10 >= total * 9, "fewer than 90% agree");
}

/// As in kati's own runner, the goals are the `test` targets in order, and each is really made before the next.
fn outcome(path: &Path) -> Outcome {
    // Messages go to stderr, so that stdout holds only commands.
    let text = String::from_utf8_lossy(&fs::read(path).unwrap()).replace("$(info ", "$(warning ");
    let is_test =
        |name: &&str| name.strip_prefix("test").is_some_and(|rest| rest.chars().all(char::is_numeric));
    let mut goals: Vec<_> =
        text.lines().filter_map(|line| line.split([':', ' ']).next().filter(is_test)).collect();
    goals.sort_unstable();
    goals.dedup();
    let goals: Vec<_> = if goals.is_empty() { vec![None] } else { goals.into_iter().map(Some).collect() };
    let mut project = Project::new(&text);
    project.environment.insert("PATH".to_owned(), std::env::var("PATH").unwrap());
    for goal in goals {
        project = project.afresh();
        match (project.expected(goal), project.actual(goal)) {
            (Err(_), Err(_)) => {}
            (Ok(expected), Ok(actual)) if expected == actual => {}
            (Ok(_), Err(error)) => return Outcome::Refused(error.message().to_owned()),
            (expected, actual) => {
                return Outcome::Differs(format!("make {expected:?}, bootproof {:?}", actual.ok()));
            }
        }
        project.make(goal.as_slice()).ok();
    }
    variables(&project.afresh()).map_or(Outcome::Agrees, Outcome::Differs)
}

/// The first variable that the Makefile defines whose final value is not make's.
fn variables(project: &Project) -> Option<String> {
    let makefile = project.load(None).ok()?;
    let own = makefile.database.variables.iter().filter(|(name, variable)| {
        variable.origin >= Origin::File
            && !name.starts_with("MAKE")
            && !name.contains(['$', '(', ')', '#', ':'])
    });
    own.into_iter().find_map(|(name, _)| {
        let value = makefile.evaluator().variable(name).ok()?.force(&*project.host).ok()?;
        let question = project.folder.path().join(".question");
        fs::write(question, format!("$(info <<$({name})>>)\n.answer:;\n")).unwrap();
        let printed = project.make(&["--silent", "-f", "Makefile", "-f", ".question", ".answer"]).ok()?;
        (!printed.contains(&format!("<<{value}>>")))
            .then(|| format!("{name}: make {printed:?}, bootproof {value:?}"))
    })
}

impl Project {
    /// The same folder, with no answer remembered.
    fn afresh(self) -> Self {
        let prober = crate::template::probe::Prober::new(self.folder.path());
        Self { host: super::Watcher { prober, questions: std::cell::RefCell::default() }.into(), ..self }
    }
}
