//! Cues come as soon as they are certain, and no sooner.

use std::fs::OpenOptions;
use std::io::Write;
use std::time::{Duration, Instant};

use super::{Saved, cases, jumble, set};
use crate::markers::{Cue, Log, Matching, Watcher};

pub(super) struct Running {
    pub(super) saved: Saved,
    watcher: Watcher,
}

impl Running {
    pub(super) fn new(markers: &str) -> Self {
        Self::under(markers, &Matching::default())
    }

    fn under(markers: &str, matching: &Matching) -> Self {
        let saved = Saved::none();
        Self { watcher: Watcher::new(&set(markers), &saved.logs, matching, 1.0).unwrap(), saved }
    }

    pub(super) fn print(&mut self, text: impl AsRef<[u8]>) -> Vec<Cue> {
        self.print_on(Log::Kernel, text)
    }

    /// Waits for the next cues, which may need the guest to be silent for a while.
    pub(super) fn print_and_wait(&mut self, text: impl AsRef<[u8]>) -> Vec<Cue> {
        let (start, mut cues) = (Instant::now(), self.print(text));
        while cues.is_empty() && start.elapsed() < Duration::from_secs(20) {
            std::thread::sleep(Duration::from_millis(10));
            cues = self.watcher.poll().unwrap();
        }
        cues
    }

    pub(super) fn print_on(&mut self, log: Log, text: impl AsRef<[u8]>) -> Vec<Cue> {
        let mut log = OpenOptions::new().create(true).append(true).open(self.saved.path(log)).unwrap();
        log.write_all(text.as_ref()).unwrap();
        self.watcher.poll().unwrap()
    }
}

fn send(text: &str) -> [Cue; 1] {
    [Cue::Send(format!("{text}\n"))]
}

#[test]
fn a_shell_is_driven_prompt_by_prompt() {
    let markers = "require kernel text '$ '\nsend 'ls'\nthen kernel text 'README'\nthen kernel text '$ '\n\
                   send 'echo hi'\nthen kernel line 'hi'";
    let mut boot = Running::new(markers);
    assert_eq!(boot.watcher.poll().unwrap(), []);
    assert_eq!(boot.print("init: starting sh\n$"), []);
    assert_eq!(boot.print(" "), send("ls"));
    assert_eq!(boot.print("ls\nREADME 2 2\n"), []);
    assert_eq!(boot.print("$ "), send("echo hi"));
    assert_eq!(boot.print("echo hi\nhi"), []);
    assert_eq!(boot.print("\n$ "), [Cue::Complete]);
    assert_eq!(boot.print("more\n"), []);
    assert!(boot.saved.passes(markers));
}

#[test]
fn an_anchored_prompt_counts_once_it_has_come_to_rest() {
    let mut boot = Running::new("require kernel regex '^login:$'\nsend 'root'");
    let start = Instant::now();
    assert_eq!(boot.print_and_wait("login:"), [Cue::Send("root\n".into()), Cue::Complete]);
    assert!(start.elapsed() >= Duration::from_millis(500));
}

#[test]
fn only_a_certain_match_dooms() {
    let mut boot = Running::new(
        "require kernel text 'never'\nforbid kernel regex 'errors: 1$'\nforbid kernel text 'panic'",
    );
    assert_eq!(boot.print("errors: 1"), []);
    assert_eq!(boot.print("0\npan"), []);
    assert_eq!(boot.print("ic"), [Cue::Doomed]);
    assert_eq!(boot.print("\npanic\n"), []);
}

#[test]
fn complete_waits_for_counts_files_and_a_sign_of_life() {
    let mut boot = Running::new("count-eq-2 kernel text 'ok'\nrequire-file terminal nonempty");
    assert_eq!(boot.print("ok"), []);
    assert_eq!(boot.print(" ok\nok"), []);
    std::fs::write(boot.saved.path(Log::Terminal), "x").unwrap();
    assert_eq!(boot.print("\n"), [Cue::Complete]);
    assert_eq!(boot.print("ok"), [Cue::Doomed]);

    let matching = Matching { startup: Some("boot".into()), ..Matching::default() };
    let mut boot = Running::under("forbid kernel text 'panic'", &matching);
    assert_eq!(boot.print("SeaBIOS\n"), []);
    assert_eq!(boot.print("boot"), [Cue::Complete]);
}

#[test]
fn without_complete_it_still_types_and_dooms() {
    let Running { saved, watcher } =
        Running::new("require kernel text '>'\nsend 'go'\nforbid kernel text 'panic'");
    let mut boot = Running { saved, watcher: watcher.without_complete() };
    assert_eq!(boot.print(">"), send("go"));
    assert_eq!(boot.print("panic"), [Cue::Doomed]);
}

#[test]
fn cues_agree_with_the_final_judgement() {
    let pieces = ["a", "b", "ab", "\n", "\n", "\r", "\0", "\x1b[m"];
    for seed in cases(150) {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut markers = String::from("exit-status any\nrequire kernel text 'a'\n");
        for _ in 0..2 {
            markers += random.choice(["require", "then", "forbid", "count-ge-2", "count-le-1"]).unwrap();
            markers += random.choice([" kernel", " kernel-plain", " either"]).unwrap();
            markers +=
                random.choice([" line 'a'\n", " text 'ab'\n", " text 'b'\n", " regex 'ab$'\n"]).unwrap();
        }
        let mut boot = Running::new(&markers);
        let mut cues = Vec::from_iter((0..6).flat_map(|_| boot.print(jumble(&mut random, &pieces, 4))));
        cues.extend(boot.print("\n"));
        let expected = cues.contains(&Cue::Complete) && !cues.contains(&Cue::Doomed);
        assert_eq!(boot.saved.passes(&markers), expected, "seed {seed}: {cues:?}\n{markers}");
    }
}
