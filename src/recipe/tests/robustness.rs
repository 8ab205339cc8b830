//! Hostile and mangled recipes are answered, never crashed on.

use super::agreement::{random_recipe, setting};
use super::{analysed, boot, outcome, script, source};
use crate::recipe::{Analysis, RefusalKind};

fn refusal(recipe: &str) -> String {
    match analysed(recipe) {
        Analysis::Refused(refusal) if refusal.kind == RefusalKind::Unsupported => refusal.detail,
        other => panic!("not refused: {other:?}"),
    }
}

fn nested(opener: &str, closer: &str, depth: usize) -> String {
    format!("{}qemu{}", opener.repeat(depth), closer.repeat(depth))
}

#[test]
fn nesting_is_followed_up_to_its_limit_and_refused_beyond() {
    for (opener, closer, limit) in [
        ("if true; then ", "; fi", 32),
        ("{ ", "; }", 32),
        ("( ", " )", 8),
        ("case a in a) ", "\nesac", 8),
        ("x=$(", ")", 5),
        ("x=\"$(", ")\"", 5),
    ] {
        assert_eq!(outcome(&nested(opener, closer, limit)), "Unchecked", "{opener}");
        assert!(
            refusal(&nested(opener, closer, limit + 1)).contains(&format!("nested more than {limit} deep"))
        );
        refusal(&nested(opener, closer, 10_000));
    }
}

#[test]
fn closers_that_are_only_words_do_not_hide_nesting() {
    assert!(refusal(&nested("if echo fi; then ", "; fi", 5_000)).contains("nested"));
    assert!(refusal(&nested("x=$(echo ')' ", ")", 400)).contains("nested"));
    assert!(refusal(&format!("# '\n{}", nested("x=$(", ")", 400))).contains("nested"));
    assert!(refusal(&format!("qemu; [[ {} a ]]", "! ".repeat(10_000))).contains("nested"));
    assert!(refusal(&format!("qemu {}", nested("${a[", "]}", 50))).contains("nested"));
}

#[test]
fn what_the_parser_panics_on_is_refused() {
    assert_eq!(refusal("qemu 99999999999>x"), "99999999999 is too large for a file descriptor");
    assert_eq!(refusal("qemu ~99999999999999999999999"), "the shell parser cannot read a line");
}

#[test]
fn work_is_bounded() {
    let flags = (0..40).map(|n| format!("grep -q p{n} L && f{n}=1")).collect::<Vec<_>>().join("; ");
    let loops = nested("for a in 1 2 3 4 5 6 7 8 9; do ", "; done", 12).replace("qemu", "true");
    for rest in [&flags, &loops, "f() { f; f; }; f", &["./step"; 3_000].join("; ")] {
        assert!(refusal(&format!("qemu >L; {rest}; which qemu")).contains("too many"), "{rest}");
    }
    assert_eq!(outcome(&format!("qemu >L; {flags}")), "Custom");
    assert!(refusal(&format!("qemu {}", "a ".repeat(200_000))).contains("longer than"));
    assert_eq!(boot(&format!("x=a; {} qemu", "x=$x$x; ".repeat(60))).launch.words.len(), 1);
}

#[test]
fn mangled_recipes_never_panic() {
    const SCRAPS: [&str; 36] = [
        "'",
        "\"",
        "`",
        "$(",
        ")",
        "(",
        "${",
        "}",
        "{ ",
        "\\",
        "\n",
        "\\\n",
        ";",
        ";;",
        "&",
        "|",
        "<",
        ">",
        "<<E",
        "<<",
        "é",
        "\u{F0000}",
        "$((",
        "[[ ",
        " ]]",
        "[",
        "=",
        "#",
        " sh -c ",
        " qemu ",
        " time ",
        " env ",
        " make ",
        "~",
        "*",
        "$",
    ];
    let mut random = fastrand::Rng::with_seed(setting("RECIPE_SEED").unwrap_or(0));
    for _ in 0..setting("RECIPE_CASES").unwrap_or(1_000) {
        let mut characters: Vec<char> = random_recipe(&mut random, true).chars().collect();
        for _ in 0..random.usize(1..4) {
            let start = random.usize(..=characters.len());
            let end = characters.len().min(start + random.usize(..4));
            characters.splice(start..end, SCRAPS[random.usize(..SCRAPS.len())].chars());
        }
        let recipe = format!("bash: {}", String::from_iter(characters));
        // Slicing by a span panics unless the span lies on the line's characters.
        if let Analysis::Single(boot) = analysed(&recipe) {
            assert!(source(&recipe, &boot.launch.span).contains('q'), "{recipe}");
            assert!(boot.setup.iter().all(|setup| !script(&recipe, &setup.parts).is_empty()), "{recipe}");
            assert!(
                boot.weaknesses.iter().all(|weakness| !source(&recipe, &weakness.span).is_empty()),
                "{recipe}"
            );
        }
    }
}
