//! What parses, and what each refusal says.

use super::{cases, jumble, set};
use crate::markers::{MarkerSet, Matching, check_regex};

const CLEAN: &str = "# Why.\nexit-status 1\nrequire kernel line 'it's ok '\nsend 'ls'\ntimeout 5\n";

fn refusal(text: &str) -> String {
    let checked = MarkerSet::parse(text, "set")
        .and_then(|set| MarkerSet::check_patterns(&[&set], &Matching::default()));
    checked.expect_err(text).to_string()
}

#[test]
fn a_file_as_people_save_it_means_the_same() {
    let saved = [
        CLEAN.replace('\n', "\r\n"),
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace("require kernel line ", "\trequire\tkernel \u{a0}line\t"),
        CLEAN.replace('\n', " \t\n  "),
        CLEAN.trim_end().to_owned(),
        format!("{CLEAN}\n\n# More.\nwitness 'x'\n"),
    ];
    for text in saved {
        assert_eq!(set(&text).canonical(), CLEAN.replace("# Why.\n", ""), "{text:?}");
        assert_eq!(set(&text).assertions[0].comment.as_deref(), Some("Why."));
    }
}

#[test]
fn each_bad_set_names_its_line_and_cause() {
    let long = format!("require kernel text '{}'", "x".repeat(4097));
    for (line, cause) in [
        ("requier kernel text 'a'", "did you mean `require`?"),
        ("require kernal text 'a'", "did you mean `kernel`?"),
        ("require kernel 'a'", "the match kind is missing"),
        ("require kernel text", "the quoted text is missing"),
        ("require kernel text a", "not in single quotes"),
        ("require kernel text \"a\"", "double quotes"),
        ("require kernel text ‘a’", "curly quote"),
        ("require kernel text 'a’", "curly quote"),
        ("require kernel text 'a", "closing quote is missing"),
        ("require kernel text '", "closing quote is missing"),
        ("require kernel text 'a' # why", "text after the closing quote"),
        ("require kernel regex 'a(b'", "grep rejects"),
        ("forbid kernel regex 'absent[z-a]'", "grep rejects"),
        ("forbid kernel basic 'a\\{1'", "grep rejects"),
        ("forbid kernel regex '(a{999}){999}'", "past the limit"),
        ("count-eq kernel text 'a'", "not a count"),
        ("count-eq-99999999999999999999 kernel text 'a'", "not a count"),
        ("exit-status 256", "from 0 to 255"),
        ("exit-status 3-1", "from 0 to 255"),
        ("exit-status", "from 0 to 255"),
        ("exit-status any 1", "text after the directive"),
        ("exit-status 0 124", "stall guard"),
        ("outcome other.sh", "unknown outcome"),
        ("require-file both exists", "unknown log"),
        ("timeout 0", "above 0"),
        ("timeout nan", "number of seconds"),
        ("stop-after -1", "number of seconds"),
        ("then kernel text 'a'", "comes before this `then`"),
        ("send 'ls'", "nothing to wait for"),
        ("press ret", "`press` has nothing to wait for"),
        ("type 'ls'", "`type` has nothing to wait for"),
        ("power-cycle", "`power-cycle` has nothing to wait for"),
        ("cases kernel junit", "`case-pass`"),
        ("cases both tap", "unknown log"),
        ("case-pas kernel '(a)'", "did you mean `case-pass`?"),
        ("case-pass kernel regex '(a)'", "leave the match kind out"),
        ("case-pass kernel '(a)[z-a]'", "grep rejects"),
        ("case-pass kernel '*(a)'", "rejects"),
        ("case-pass kernel '(a{999}){999}'", "past the limit"),
        ("case-pass kernel 'ok [(]'", "no group to name the case, and no case starts"),
        ("case-start kernel 'test'", "no group to name the case"),
        ("case-fail kernel '(a)'", "no case on this log can pass"),
        ("enter lf", "unknown line end"),
        (&long, "past the limit"),
    ] {
        let message = refusal(&format!("forbid kernel text 'panic'\n{line}\n"));
        assert!(message.contains(cause) && message.contains("set:2:") && message.contains('^'), "{message}");
    }
}

#[test]
fn each_bad_input_names_its_place_and_remedy() {
    for (line, place, cause) in [
        ("press", "2:6", "the key is missing"),
        ("press a ctlr-c", "2:9", "did you mean `ctrl`?"),
        ("press Enter", "2:7", "did you mean `ret`?"),
        ("press ?", "2:7", "did you mean `shift-slash`?"),
        ("press ctrl+c", "2:7", "as in ctrl-c"),
        ("press ctrl--", "2:7", "`minus`"),
        ("press 'ret'", "2:7", "without quotes"),
        ("press ret # why", "2:11", "a line of its own"),
        ("type 'café'", "2:10", "no key for `é`"),
        ("type ''", "2:6", "nothing to type"),
        ("power-cycle now", "2:13", "text after the directive"),
        ("power-cycle\nsend 'ls'", "3:1", "after the `power-cycle`"),
        ("enter cr\nenter crlf", "3:1", "already has `enter`"),
    ] {
        let message = refusal(&format!("require kernel text '$ '\n{line}\n"));
        assert!(message.contains(cause) && message.contains(&format!("set:{place}\n")), "{message}");
    }
}

#[test]
fn a_set_is_checked_as_a_whole() {
    for (text, cause) in [
        ("", "no assertion"),
        ("exit-status any\ntimeout 3\nwitness 'a'", "no assertion"),
        ("outcome qemu-startup-stall-guard.sh\nexit-status 0-255", "no assertion"),
        ("exit-status 1\nexit-status 3", "already has `exit-status`, on line 1"),
        ("cases kernel tap\ncases kernel-plain tap", "already reads this log as TAP, at set:1"),
        ("exit-status 1\nstop-after 1", "does not accept"),
        ("require terminal text 'a'\nthen kernel text 'b'", "no order"),
        ("forbid kernel text 'a'\rforbid kernel text 'b'\r", "carriage returns alone"),
        ("r\0e\0q\0", "NUL"),
        (&"forbid kernel text 'a'\n".repeat(2001), "2000 directives"),
    ] {
        assert!(refusal(text).contains(cause), "{}", refusal(text));
    }
}

#[test]
fn the_caret_is_on_the_fault_in_a_regex() {
    assert!(refusal("require kernel regex 'ok (a'").contains("set:1:26"));
    assert!(check_regex("ok (a").is_err() && check_regex("(a)\\1").is_ok());
}

#[test]
fn statuses_are_listed_or_implied() {
    let statuses =
        |text: &str| set(&format!("require kernel text 'a'\n{text}")).statuses().map(<[u8]>::to_vec);
    assert_eq!(statuses("exit-status 33 0-2 1"), Some(vec![0, 1, 2, 33]));
    assert_eq!(statuses("exit-status any"), None);
    assert_eq!(statuses("outcome qemu-proof-outcome.sh"), Some(vec![1]));
    assert_eq!(statuses("outcome qemu-startup-stall-guard.sh"), Some(vec![124]));
    assert_eq!(statuses("stop-after 0.5"), Some(vec![124]));
    assert_eq!(statuses(""), Some((0..=255).filter(|&status| status != 124).collect()));
}

#[test]
fn a_damaged_set_never_panics() {
    let whole = format!(
        "{CLEAN}then either regex-i '^(a|[b-d]{{2,3}})\\1$'\ncount-le-2 kernel-plain basic '\\(x\\)*'\n"
    );
    let junk = [
        "'", "\n", " ", "\r", "é", "’", "\t", "#", "-", "9", "\\", "(", "[", "{", "\u{feff}", "\u{2028}",
        "then ",
    ];
    let mut parsed = 0;
    for seed in cases(2000) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut characters = Vec::from_iter(whole.chars());
        for _ in 0..random.usize(1..4) {
            let start = random.usize(..characters.len());
            let end = (start + random.usize(..6)).min(characters.len());
            characters.splice(start..end, String::from_utf8(jumble(&mut random, &junk, 2)).unwrap().chars());
        }
        match MarkerSet::parse(&String::from_iter(characters), "set") {
            Ok(_) => parsed += 1,
            Err(error) => assert!(error.to_string().contains("set:"), "{error}"),
        }
    }
    assert!(parsed > 100);
}
