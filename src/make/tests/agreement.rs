//! Real make and the evaluator must print the same commands.

use std::fs;
use std::path::Path;

use super::generator::random_makefile;
use super::{Project, with_full_stack};

/// Each case's text. `# files: NAME…` in one names empty files that it needs.
pub(super) fn cases() -> Vec<(String, String)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/make/tests/cases");
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut cases: Vec<_> =
        paths.map(|path| (path.display().to_string(), fs::read_to_string(path).unwrap())).collect();
    cases.sort();
    cases
}

fn assert_agreement(project: &Project, case: &str) {
    let expected = project.expected(None).unwrap_or_else(|complaint| panic!("{case}\nmake: {complaint}"));
    assert_ne!(expected, "", "{case}");
    assert_eq!(project.actual(None).unwrap_or_else(|error| panic!("{case}\n{error}")), expected, "{case}");
}

#[test]
fn small_cases() {
    for (name, text) in cases() {
        let files =
            text.lines().filter_map(|line| line.strip_prefix("# files: ")).flat_map(str::split_whitespace);
        assert_agreement(&files.fold(Project::new(&text), |project, file| project.with(file, "")), &name);
    }
}

#[test]
fn random_makefiles() {
    with_full_stack(|| {
        for seed in 0..300 {
            let text = random_makefile(seed);
            let mut project = Project::new(&text);
            match seed % 4 {
                // make repeats a value from the command line where a pattern appends to it.
                0 if !text.contains("%.x: V1 +=") => {
                    project.overrides.insert("V1".into(), "command line".into())
                }
                1 => project.environment.insert("V2".into(), "environment".into()),
                _ => None,
            };
            assert_agreement(&project, &format!("seed {seed}:\n{text}"));
        }
    });
}

#[test]
fn files_as_people_save_them() {
    let clean = "A = 1 \\\n  2\nifeq ($(A),1 2)\nall:\n\techo '$(A)' \\\n\tmore\nendif\n";
    let expected = Project::new(clean).expected(None).unwrap();
    let latin = [b"# caf\xe9\n", clean.as_bytes()].concat();
    let variants = [clean.replace('\n', "\r\n"), format!("\u{FEFF}{clean}"), clean.trim_end().to_owned()];
    for text in variants.map(String::into_bytes).into_iter().chain([latin]) {
        assert_eq!(Project::new(text).actual(None).unwrap(), expected);
    }
}

#[test]
fn includes() {
    let text = "include a.mk $(CURDIR)/sub/b.mk\n-include none.mk\ninclude *.inc\nall:\n\techo $(A) $(B) $(C) $(MAKEFILE_LIST)\n";
    let project = Project::new(text).with("a.mk", "A = 1").with("c.inc", "C = 3");
    assert_agreement(&project.with("sub/b.mk", "B := $(dir $(lastword $(MAKEFILE_LIST)))"), text);
}

#[test]
fn what_make_rejects_is_rejected_with_its_line() {
    for (text, complaint) in [
        ("all:\n    echo\n", "Makefile:2: missing separator"),
        ("\nifeq (a,a)\nall:\n", "Makefile:2: missing `endif`"),
        ("all:\nendif\n", "Makefile:2: `endif` without"),
        ("ifeq (a,b)\nelse\nelse\nendif\n", "Makefile:3: a conditional has a second `else`"),
        ("ifeq a b\nendif\n", "Makefile:1: invalid syntax"),
        ("define A\n1\n", "Makefile:1: missing `endef`"),
        ("A = 1\n\techo\n", "Makefile:2: a recipe line comes before any rule"),
        ("A := $(B\n", "Makefile:1: unterminated"),
        ("A = $(A)\nall:\n\techo $(A)\n", "Makefile:3: the recursive variable `A` refers to itself"),
        ("a:\na::\n", "Makefile:2: `a` has both"),
        ("A := $(word x,a)\n", "Makefile:1: `word` needs a number"),
    ] {
        let project = Project::new(text);
        assert!(project.expected(None).is_err(), "{text}");
        let error = project.actual(None).unwrap_err().to_string();
        assert!(error.contains(complaint), "{error}");
    }
}

/// The expected values are from the manual, as make 4.3 lacks these.
#[test]
fn additions_of_make_4_4() {
    let text = "A = 1\nB :::= $(A)\nA = 2\nB += $(A)\nall:\n\
        \techo $(B) $(let a b,1 2 3,$b-$a) $(intcmp 1,2,lt) [$(intcmp 9,7,lt)] $(intcmp 9,7,lt,ge) $(intcmp 3,3)\n";
    assert_eq!(Project::new(text).actual(None).unwrap(), "echo 1 2 2 3-1 lt [] ge 3\n");
}
