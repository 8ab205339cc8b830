//! Included sets are written out in place, and keep their own names and line numbers.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Saved, set};
use crate::markers::{MarkerSet, Matching};
use crate::support::error::Result;

/// Expands the first file. The folder is gone by the time that the text is parsed.
fn expand(files: &[(&str, &str)]) -> Result<(String, Vec<PathBuf>)> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    MarkerSet::expand(folder.path(), Path::new(files[0].0))
}

fn load(files: &[(&str, &str)]) -> Result<MarkerSet> {
    let set = MarkerSet::parse(&expand(files)?.0, files[0].0)?;
    MarkerSet::check_patterns(&[&set], &Matching::default()).map(|()| set)
}

#[test]
fn a_set_with_no_include_comes_back_byte_for_byte() {
    let text = "\u{feff}# include 'x'\r\n\trequire kernel text 'include' ";
    assert_eq!(expand(&[("a", text)]).unwrap(), (text.to_owned(), vec!["a".into()]));
}

#[test]
fn findings_name_the_file_and_line_that_were_written() {
    let files = [
        ("p/t/a", "require kernel text 'a'\n# Shared.\ninclude '../b'\n\nthen kernel text 'e'\n"),
        ("p/b", "\u{feff}then kernel text 'b'\r\ninclude 'sub/c'\r\nthen kernel text 'd'\r\n# Left over."),
        ("p/sub/c", "\n# Why c.\nthen kernel text 'c'"),
    ];
    let loaded = load(&files).unwrap();
    let judgement = loaded.judge(&Saved::kernel("").logs, 0, &Matching::default()).unwrap();
    let found =
        judgement.assertions.iter().map(|finding| (finding.location.to_string(), finding.comment.as_deref()));
    assert_eq!(
        Vec::from_iter(found.take(5)),
        [
            ("p/t/a:1", None),
            ("p/b:1", None),
            ("p/sub/c:3", Some("Why c.")),
            ("p/b:3", None),
            ("p/t/a:5", None)
        ]
        .map(|(location, comment)| (location.to_owned(), comment))
    );
    let flat = "require kernel text 'a'\nthen kernel text 'b'\nthen kernel text 'c'\nthen kernel text 'd'\n\
                then kernel text 'e'";
    assert_eq!(loaded.canonical(), set(flat).canonical());
    let read = ["p/t/a", "p/t/../b", "p/t/../sub/c"].map(PathBuf::from);
    assert_eq!(expand(&files).unwrap().1, read);
    assert_eq!(loaded.includes(), &read[1..]);
}

#[test]
fn a_set_may_replace_the_timeout_that_it_has_included() {
    let files = [("a", "include 'b'\ntimeout 90"), ("b", "exit-status 1\ntimeout 20")];
    assert_eq!(load(&files).unwrap().timeout, Some(90.0));
}

#[test]
fn each_bad_include_names_its_line_and_cause() {
    let large = format!("#{}\n", "x".repeat(9 << 20));
    for (included, place, cause) in [
        ("\ninclude 'a'", "b:2:", "circle: a -> b -> a"),
        ("include './b'", "b:1:", "circle: b -> b"),
        ("include 'absent'", "b:1:", "cannot include absent"),
        ("include '/dev/null'", "b:1:", "not a file"),
        ("include c", "b:1:", "not in single quotes"),
        ("\n\nrequier", "b:3:", "did you mean `require`?"),
        ("\nforbid kernel regex '('", "b:2:", "grep rejects"),
        ("\n\0", "b:2:", "NUL"),
        ("timeout 2", "b:1:", "already has `timeout`, at a:1"),
        (&"include 'empty'\n".repeat(200), "b:200:", "200 includes"),
        ("include 'large'\ninclude 'large'", "b:2:", "16 MiB"),
    ] {
        let files = [("a", "timeout 1\ninclude 'b'"), ("b", included), ("empty", ""), ("large", &large)];
        let message = load(&files).unwrap_err().to_string();
        assert!(message.contains(place) && message.contains(cause) && message.contains("help:"), "{message}");
    }
}

#[test]
fn text_that_was_not_expanded_whole_is_refused() {
    for (text, cause) in [
        ("include 'b'", "needs a set that is read from a file"),
        ("begin-include 'b'\nexit-status 1", "has no `end-include`"),
        ("end-include", "no `begin-include`"),
    ] {
        let message = MarkerSet::parse(text, "set").unwrap_err().to_string();
        assert!(message.contains(cause) && message.contains("set:1:"), "{message}");
    }
}
