//! The gate against sound sets, hollow sets and broken asserters.

use std::fs;
use std::process::Command;

use super::audit::{Asserter, GateFindings, audit, synthesise};
use super::mutants;
use super::pool::Pool;
use super::remark::{ASK_FOR_WITNESS, Remark};
use super::synthetic::Synthetic;
use crate::markers::judge::fault::MarkerFault;
use crate::markers::judge::verdict::{self, BootFacts, SetJudgement};
use crate::markers::set::{Assertion, Check, Marker, Relation, Sense};
use crate::markers::tests::{Saved, cases, set};
use crate::markers::{Log, TIMED_OUT};
use crate::markers::{MarkerSet, Matching};

/// Everything that the shell asserter knows.
const CLASSIC: &str = "outcome qemu-startup-stall-guard.sh\nexit-status 1 124\n\
    require kernel-clean line 'up'\nrequire kernel regex '^id=[0-9]+ (ok|idle)$'\ncount-eq-2 either text-i 'map'\n\
    count-ge-2 kernel text 'tick'\nforbid kernel text 'panic'\nforbid either text 'oops'\nrequire-file terminal nonempty\n";

fn remarks(remarks: &[Remark]) -> String {
    remarks.iter().map(|remark| format!("{}: {}\n", remark.location, remark.message)).collect()
}

fn audited(text: &str) -> GateFindings {
    set(text).audit(&Matching::default()).unwrap()
}

#[test]
fn sound_sets_pass() {
    for text in [
        CLASSIC,
        "exit-status 0-123 125-255",
        "outcome qemu-startup-stall-guard.sh\nexit-status 124",
        "stop-after 1\nrequire-file kernel nonempty\nforbid kernel text '~'",
        "forbid terminal text ''\nrequire-file terminal exists\nrequire kernel line ''",
        "count-eq-1 kernel text 'ev:'\nrequire kernel regex '^ev: id=7'\nrequire kernel regex 'ev: .*ok$'",
        "count-eq-1000 kernel text 'test'\ncount-eq-400 kernel text 'test ok'\ncount-gt-9 kernel text 'test skipped'",
        "count-eq-999999999 kernel text 'a'\ncount-lt-1000000000000 either regex 'a|b'",
        "count-ne-1 kernel text 'a'\nrequire kernel text 'ab'\ncount-ne-0 kernel text 'c'\ncount-eq-0 kernel text 'd'",
        "require either text 'a'\nforbid kernel text 'a'",
        "require kernel text 'ok'\nforbid kernel regex '^ok|ok$'",
        "require kernel-clean line 'ok'\nforbid kernel line 'ok'",
        "require kernel-plain line 'ok'\nforbid kernel-clean line 'ok'",
        "require kernel text-i 'ok'\nforbid kernel regex 'ok|OK'",
        "require kernel regex 'errors=[0-9]'\nforbid kernel regex 'errors=[0-46-9]'",
        "require kernel regex 'state=(bad|worse|ok)'\nforbid kernel text-i 'BAD'\nforbid kernel text 'worse'",
        "require kernel text '$ '\nsend 'ls'\nthen kernel text 'README'\nthen kernel text '$ '\nthen kernel line 'hi'",
        "require kernel text 'a'\nthen kernel text 'a'\nthen kernel-plain text 'a'\ncount-eq-3 kernel text 'a'",
        "require kernel text 'b'\nthen kernel text 'c'\nrequire kernel text 'a'\nthen kernel text 'b'\ncount-le-1 kernel text 'b'",
        "require either text 'a'\nthen terminal text 'b'\nthen either text 'c'",
        "stop-after 1\nrequire screen text 'a'\nthen screen line 'b'\nforbid machine line 'reset'",
        "require machine line 'halt'\nrequire-file screen nonempty\nforbid either text 'halt'",
        "require kernel text 'a'\npower-cycle\nthen kernel text 'a'\nrequire screen text 'b'\npress ret\n\
         power-cycle\nthen either text 'c'\ncount-eq-2 kernel text 'a'\nforbid kernel text 'power'",
        "cases kernel tap\ncases terminal tap\nstop-after 1",
        "case-start kernel '^test ([a-z]+): '\ncase-pass kernel 'OK$'\ncase-fail kernel 'FAILED'\ncase-skip kernel 'SKIP'",
        "case-pass screen '^PASS (.+)'\ncase-fail screen '^FAIL (.+)'\ncase-fail screen '^CRASH (.+)'",
        "case-start kernel 'RUN ([a-z]+)'\ncase-pass kernel 'OK ([a-z]+)'",
        "case-start kernel '^([a-z]+): (ok|bad)'\ncase-pass kernel ': ok'\ncase-fail kernel ': bad'",
        "keep-recipe-checks\nforbid kernel text 'panic'",
        "require kernel text 'a'\nthen kernel text ''\ncount-ge-5 kernel text ''",
    ] {
        let audit = audited(text);
        assert!(
            audit.failures.is_empty() && audit.mutants > audit.assertions,
            "{text}\n{}",
            remarks(&audit.failures)
        );
    }
}

#[test]
fn regexes_need_no_witness() {
    let extended = [
        r"^\[x\] 0x[[:xdigit:]]{8,16}( [^ ]+){2}$",
        r"(^|,)a(,|$)",
        r"^[^[:alnum:][:space:]]+$",
        r"\<\w+\>\s\S\b",
        r"[]a-]{,2}x",
        r"a{2}{3}",
        r"([a-c]+)=\1",
        r"[[.-.][=e=]]",
        r"^.{200}$",
        r"^(a|b$)c",
        r"^$",
        r"[^ -~]",
        r"é+\.$",
        r"a{",
        r"^[^Q]*$",
        r".",
    ];
    let basic = [r"^a\{2,\}\(b\|c\)\+$", r"*a+(b)|{", r"a^b$c", r"\(ab\)\1"];
    let all = extended.map(|text| ("regex", text)).into_iter().chain(basic.map(|text| ("basic", text)));
    for (kind, text) in all {
        assert_eq!(
            remarks(
                &audited(&format!("require kernel {kind} '{text}'\nforbid terminal {kind} '{text}'"))
                    .failures
            ),
            ""
        );
    }
}

#[test]
fn a_witness_is_asked_for_only_where_synthesis_fails() {
    let hard = "count-eq-1 kernel regex '^[a-z]{5}$'\nrequire kernel regex '^he...$'\nrequire kernel regex '^...lo$'\n\
                forbid kernel regex '^.*[^a-z]'";
    assert_eq!(audited(hard).failures[0].remedy, Some(ASK_FOR_WITNESS));
    assert_eq!(remarks(&audited(&format!("{hard}\nwitness 'hello'")).failures), "");
}

#[test]
fn hollow_and_contradictory_sets_fail_at_their_line() {
    for (text, expected) in [
        ("count-ge-0 kernel text 'a'", "cannot fail"),
        ("require kernel text ''", "any line satisfies"),
        ("require kernel regex '^.*$'", "any line satisfies"),
        ("require kernel text ''\npower-cycle", "any line satisfies"),
        ("count-gt-0 kernel regex 'ok|'", "any line satisfies"),
        ("require kernel regex '(ok)?'", "any line satisfies"),
        ("forbid kernel regex 'a^b'", "cannot fail"),
        ("forbid kernel-clean text 'a\rb'", "cannot fail"),
        ("count-le-3 kernel regex 'a$b'", "cannot fail"),
        ("require kernel regex 'a$b'", "nothing can satisfy"),
        ("case-pass kernel '(.*)'", "takes any line for a case"),
        ("case-fail kernel '(a)^b'\ncase-pass kernel '(ok)'", "has no effect"),
        ("case-pass kernel '(.+) not bad'\ncase-fail kernel '(.+) bad'", "has no effect"),
        ("count-lt-0 kernel text 'a'", "nothing can satisfy"),
        ("require kernel text 'no panic'\nforbid either text-i 'PANIC'", "breaks set:3"),
        ("count-eq-3 kernel text 'ab'\ncount-le-2 kernel text 'a'", "breaks set:3"),
        ("require-file terminal nonempty\nforbid terminal regex '^'", "breaks set:3"),
    ] {
        let failures = remarks(&audited(&format!("exit-status 1\n{text}")).failures);
        assert!(failures.starts_with("set:2: ") && failures.contains(expected), "{text}\n{failures}");
        assert_eq!(failures.lines().count(), 1, "{failures}");
    }
    assert!(
        !audited("require kernel text 'a'\nthen kernel text 'a'\ncount-eq-1 kernel text 'a'")
            .failures
            .is_empty()
    );
    assert!(remarks(&audited("stop-after 1\nforbid kernel text ''").failures).contains("sign of life"));
}

/// Short patterns match the firmware's output, which has a warning of its own.
fn unlike_firmware(text: &str) -> String {
    format!("{text}\nrequire-file machine nonempty")
}

#[test]
fn a_marker_that_an_echo_can_meet_is_a_warning() {
    for (rest, warns) in [
        ("send 'echo OK'\nrequire kernel text 'OK'", true),
        ("send 'echo OK'\ncount-ge-1 either regex 'O+K$'", true),
        ("send 'ls'\nsend 'echo OK'\nthen kernel text 'OK'", true),
        ("then kernel text 'ready'\nsend 'echo OK'\nthen kernel text 'OK'", true),
        ("type 'echo OK'\nrequire screen text 'OK'", true),
        ("send 'echo OK'\nthen kernel text 'OK'", false),
        ("send 'echo OK'\nrequire kernel-clean line 'OK'", false),
        ("send 'echo OK'\nrequire terminal text 'OK'", false),
        ("send 'echo OK'\nthen kernel text 'done'\nthen kernel text 'OK'", false),
        ("require kernel text 'OK'\nsend 'echo OK'", false),
    ] {
        let warnings = remarks(&audited(&format!("require kernel text '$ '\n{rest}")).warnings);
        assert_eq!(warnings.contains("can be met by the echo of what set:"), warns, "{rest}\n{warnings}");
    }
}

#[test]
fn a_set_that_the_firmware_satisfies_is_a_warning() {
    for (text, firmware) in [
        ("require kernel text 'Booting'\nforbid kernel text 'failed'", "SeaBIOS alone, with status 0"),
        ("stop-after 1\nforbid kernel text 'panic'", "SeaBIOS alone, with status 124"),
        ("require screen text 'Booting'\npower-cycle\nthen screen text 'SeaBIOS'", "SeaBIOS alone"),
        ("require kernel-clean regex 'ok$'", "SeaBIOS and iPXE alone"),
        ("require kernel text-i 'hart'", "OpenSBI alone"),
        ("require kernel text 'starting Boot'", "EDK2 alone"),
        ("require kernel text 'Starting kernel'", "U-Boot alone"),
    ] {
        let warnings = remarks(&audited(text).warnings);
        assert!(warnings.contains(&format!("would pass on the output of {firmware}")), "{text}\n{warnings}");
    }
    for text in [
        "require kernel text 'Booting'\nthen kernel text 'init started'",
        "exit-status 33\nrequire kernel text 'Booting'",
        "exit-status 0",
        "keep-recipe-checks\nforbid kernel text 'panic'",
        "require kernel text 'Booting'\ncases kernel tap",
    ] {
        assert_eq!(remarks(&audited(text).warnings), "", "{text}");
    }
    let matching = Matching { startup: Some("^init".into()), ..Matching::default() };
    assert!(set("stop-after 1\nforbid kernel text 'panic'").audit(&matching).unwrap().warnings.is_empty());
}

#[test]
fn oddities_are_warnings() {
    for (text, expected) in [
        (
            "require kernel text 'boot'\nrequire kernel line 'boot ok'",
            "set:1: `require kernel text 'boot'` is implied by set:2",
        ),
        (
            "forbid either text-i 'panic'\nforbid kernel text 'PANIC at'",
            "set:2: `forbid kernel text 'PANIC at'` is implied by set:1",
        ),
        (
            "require kernel text 'a'\nrequire kernel text 'a'",
            "set:2: `require kernel text 'a'` is implied by set:1",
        ),
        ("count-eq-2 kernel text 'a'\nrequire either regex 'a|b'", "is implied by set:1"),
        ("require kernel regex 'id=\\d+'", "write [0-9]"),
        ("require kernel text 'a'\nenter cr", "set:2: `enter` has no effect"),
        ("require kernel text 'a'\npower-cycle", "set:2: `power-cycle` has no step after it"),
        ("case-pass kernel 'ok (.+)'\nwitness 'ok a'", "passes as soon as one case does"),
        ("case-pass kernel 'ok (.+)'\ncase-fail kernel 'bad (.+)'\nstop-after 1", "may cut it short"),
        ("case-pass kernel 'ok (\\d)'\ncase-fail kernel 'bad (.+)'", "write [0-9]"),
        ("forbid kernel text 'a' # not 'b'", "comment"),
        ("require kernel text 'a'\nwitness 'b'", "set:2: no marker matches"),
    ] {
        let audit = audited(&unlike_firmware(text));
        assert!(audit.failures.is_empty() && audit.warnings.len() == 1, "{text}\n{audit:?}");
        assert!(remarks(&audit.warnings).contains(expected), "{audit:?}");
    }
    for text in [
        CLASSIC,
        "require kernel text 'a'\nthen kernel text 'ab'",
        "require kernel regex 'x[0-9]'\nrequire kernel regex 'x[0-9a-f]y'",
    ] {
        assert_eq!(remarks(&audited(&unlike_firmware(text)).warnings), "");
    }
}

#[test]
fn the_startup_pattern_is_honoured() {
    let matching = Matching { startup: Some("^boot [0-9]+".into()), ..Matching::default() };
    let audit = |text: &str| set(text).audit(&matching).unwrap().failures;
    assert!(audit("stop-after 1\nrequire kernel text 'ok'").is_empty());
    assert!(!audit("stop-after 1\nforbid kernel text 'boot'").is_empty());
}

fn catches(asserter: Asserter<'_>) -> bool {
    let markers = set(&format!("{CLASSIC}then kernel text 'later'\n"));
    !audit(&markers, &Matching::default(), asserter).unwrap().failures.is_empty()
}

#[test]
fn asserters_that_overlook_something_are_caught() {
    assert!(!catches(&verdict::decide));
    for fault in [None, Some(MarkerFault::Status)] {
        assert!(catches(&|set, _| Ok(SetJudgement::Judged(vec![fault; set.assertions.len()]))));
    }
    assert!(catches(&|set, boot| match verdict::decide(set, boot)? {
        SetJudgement::Stalled =>
            Ok(SetJudgement::Judged(vec![Some(MarkerFault::Status); set.assertions.len()])),
        verdict => Ok(verdict),
    }));
    for overlooked in 0..9 {
        assert!(catches(&|set, boot| {
            let mut verdict = verdict::decide(set, boot)?;
            if let SetJudgement::Judged(faults) = &mut verdict {
                faults[overlooked] = None;
            }
            Ok(verdict)
        }));
    }
}

#[test]
fn asserters_that_misread_a_marker_are_caught() {
    let misreadings: [fn(&mut Marker); 7] = [
        |marker| swap(marker, Sense::Then, Sense::Require),
        |marker| swap(marker, Sense::Forbid, Sense::Count(Relation::AtMost, 1)),
        |marker| swap(marker, Sense::Count(Relation::Equal, 2), Sense::Count(Relation::AtLeast, 2)),
        |marker| swap(marker, Sense::Count(Relation::Equal, 2), Sense::Count(Relation::AtMost, 2)),
        |marker| swap(marker, Sense::Count(Relation::AtLeast, 2), Sense::Count(Relation::AtLeast, 1)),
        |marker| swap(marker, Sense::Count(Relation::AtLeast, 2), Sense::Count(Relation::Equal, 2)),
        |marker| {
            marker.target.logs =
                if marker.sense == Sense::Forbid { &[Log::Kernel] } else { marker.target.logs }
        },
    ];
    for (number, misread) in misreadings.iter().enumerate() {
        let asserter = |set: &MarkerSet, boot: &dyn BootFacts| {
            let mut set = set.clone();
            for assertion in &mut set.assertions {
                if let Check::Marker(marker) = &mut assertion.check {
                    misread(marker);
                }
            }
            verdict::decide(&set, boot)
        };
        assert!(catches(&asserter), "misreading {number}");
    }
}

#[test]
fn asserters_that_overlook_a_power_cut_are_caught() {
    let markers = set("require kernel text 'a'\npower-cycle\nthen kernel text 'b'");
    let unordered = |assertions: &mut Vec<Assertion>| {
        assertions[2].check = set("require kernel text 'b'").assertions.remove(0).check;
    };
    let caught = |misread: fn(&mut Vec<Assertion>), overlooked: Option<usize>| {
        let asserter = |set: &MarkerSet, boot: &dyn BootFacts| {
            let mut set = set.clone();
            misread(&mut set.assertions);
            let mut verdict = verdict::decide(&set, boot)?;
            if let (SetJudgement::Judged(faults), Some(index)) = (&mut verdict, overlooked) {
                faults[index] = None;
            }
            Ok(verdict)
        };
        remarks(&audit(&markers, &Matching::default(), &asserter).unwrap().failures)
    };
    assert_eq!(caught(|_| {}, None), "");
    assert!(caught(|_| {}, Some(1)).contains("`power-cycle` does not fail"));
    assert!(caught(unordered, None).contains("does not fail with its line out of order"));
}

#[test]
fn asserters_that_overlook_a_case_are_caught() {
    let failures = |text: &str, asserter: Asserter<'_>| {
        remarks(&audit(&set(text), &Matching::default(), asserter).unwrap().failures)
    };
    let lenient = failures("exit-status any\ncases kernel tap", &|_, _| Ok(SetJudgement::Judged(vec![None])));
    for change in
        ["a failed case", "a failed subtest", "a missing case", "no plan", "a `Bail out!`", "no case"]
    {
        assert!(lenient.contains(&format!("does not fail with {change}\n")), "{lenient}");
    }
    let rules = [
        "case-start kernel '^run (.+)'",
        "case-pass kernel '^ok (.+)'",
        "case-fail kernel '^bad (.+)'",
        "case-skip kernel '^skip$'",
    ];
    for forgotten in 0..rules.len() {
        let forgetful = |set: &MarkerSet, boot: &dyn BootFacts| {
            let mut set = set.clone();
            if let Check::Cases(cases) = &mut set.assertions[0].check {
                cases.rules.remove(forgotten);
            }
            verdict::decide(&set, boot)
        };
        assert!(failures(&rules.join("\n"), &forgetful).contains(rules[forgotten]), "{}", rules[forgotten]);
    }
}

fn swap(marker: &mut Marker, from: Sense, to: Sense) {
    marker.sense = if marker.sense == from { to } else { marker.sense };
}

fn written_out(boot: &Synthetic, pool: &Pool) -> Saved {
    let saved = Saved::none();
    for (runs, path) in boot.logs.iter().zip([saved.path(Log::Kernel), saved.path(Log::Terminal)]) {
        if let Some(runs) = runs {
            let lines =
                runs.iter().map(|run| format!("{}\n", pool.lines[run.line]).repeat(run.times as usize));
            fs::write(path, String::from_iter(lines)).unwrap();
        }
    }
    saved
}

#[test]
fn mutants_fare_the_same_as_files_under_both_asserters() {
    let markers = set(CLASSIC);
    let (pool, Ok(accepted)) = synthesise(&markers, &Matching::default()).unwrap() else { panic!("no boot") };
    for mutant in mutants::of(&markers, &pool, &accepted) {
        let saved = written_out(&mutant.boot, &pool);
        let judgement = saved.judge(CLASSIC, mutant.boot.status);
        let held = Vec::from_iter(judgement.assertions.iter().map(|finding| finding.held));
        match verdict::decide(&markers, &mutant.boot.observe(&pool)).unwrap() {
            SetJudgement::Stalled => assert!(judgement.stalled && mutant.boot.status == TIMED_OUT),
            SetJudgement::Judged(faults) => {
                assert_eq!(held, Vec::from_iter(faults.iter().map(Option::is_none)))
            }
        }
        let file = saved.path(Log::Kernel).with_file_name("set");
        fs::write(&file, CLASSIC).unwrap();
        let mut shell = Command::new("bash");
        shell.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/suite/template/tools/qemu-marker-proof.sh"));
        shell
            .arg("assert")
            .args([saved.path(Log::Kernel), saved.path(Log::Terminal)])
            .arg(mutant.boot.status.to_string());
        let expected = if judgement.stalled { 3 } else { i32::from(!judgement.passed()) };
        assert_eq!(
            shell.env("MARKERS", &file).output().unwrap().status.code(),
            Some(expected),
            "{}",
            mutant.change
        );
    }
}

/// Each set is kept to the markers that a real log satisfies, so none may be called unsatisfiable.
#[test]
fn sets_that_describe_a_real_log_pass() {
    let saved = Saved::kernel("boot up\r\ntest a ok\r\ntest b ok\r\ntest c skip\r\nboot done\r\n")
        .and_terminal("sh up\ntest a ok\n");
    let patterns = [
        "text 'boot'",
        "text 'test'",
        "text ' ok'",
        "text-i 'TEST A'",
        "line 'test a ok'",
        "text 'boot up'",
        "text 'up'",
        "text 'fail'",
        "line 'boot done'",
        "text 'test b ok'",
    ];
    let senses = [
        "require",
        "then",
        "then",
        "forbid",
        "count-eq-1",
        "count-eq-2",
        "count-eq-3",
        "count-le-2",
        "count-ne-1",
        "count-gt-1",
    ];
    for seed in cases(25) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut text = String::from("require kernel text 'boot'\n");
        for _ in 0..25 {
            let target = random.choice(["kernel", "kernel-clean", "either"]).unwrap();
            let longer = format!(
                "{text}{} {target} {}\n",
                random.choice(senses).unwrap(),
                random.choice(patterns).unwrap()
            );
            text = if saved.passes(&longer) { longer } else { text };
        }
        assert_eq!(remarks(&audited(&text).failures), "", "seed {seed}:\n{text}");
    }
}
