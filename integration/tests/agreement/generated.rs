//! Random projects, edited between runs and killed during them. `BOOTPROOF_SEEDS=100..900` tries other seeds,
//! and `BOOTPROOF_ROUNDS` sets the number of runs in each project.

use std::fmt::Write;
use std::ops::Range;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::Duration;

use fastrand::Rng;
use nix::sys::signal::{Signal, kill, killpg};

use needs::needs;

use super::oracle::{compare, files, let_the_clock_tick};
use crate::support::{Host, Project, nothing_is_left, pid_of};

const SEEDS: Range<u64> = 0..16;
const ROUNDS: usize = 4;
const SOURCES: [&str; 3] = ["a.src", "b.src", "c.src"];
const TESTS: [&str; 3] = ["test-a", "test-b", "test-c"];

/// The files that no rule would change, even one that is cut short.
const USERS_OWN: [&str; 8] =
    ["Makefile", "shelf/extra", "a.src", "b.src", "c.src", "defconfig", "disk", "options"];

const COMMON_RULES: &str = "\
MODE = plain
QEMU = timeout 60 qemu-system-x86_64 -display none
EARLIER := $(wildcard stage 0.bin)
INPUTS = $(filter %.src %.bin .config,$^)
.PHONY: lint always suite
lint:
\t! grep -q LINT a.src b.src c.src
always:
out:
\tmkdir $@
disk:
\techo blank > $@
.config: defconfig
\tcp $< $@
";

const SUB_MAKEFILE: &str = "$(OUT): $(IN)\n\techo mode-$(MODE) | cat - $^ > $@\n";
const SCRIPT: &str =
    "#!/bin/sh\nqemu-system-x86_64 -kernel \"$1\" -serial stdio > serial.log\n! grep -q PANIC serial.log\n";

const BUILDS: [&str; 17] = [
    "cat $(INPUTS) > $@",
    "cat $(INPUTS) > $@",
    "echo mode-$(MODE) | cat - $(INPUTS) > $@",
    "echo mode-$$FLAVOUR | cat - $(INPUTS) > $@",
    "cat $(INPUTS) > stage\n\tcp stage $@",
    "cat $(INPUTS) >> stage; cp stage $@",
    "cat $(INPUTS) > $@\n\t! grep -q BREAK $@",
    "-! grep -q BREAK $(INPUTS) && cat $(INPUTS) > $@",
    "cat $(INPUTS) c.src > $@",
    "$(MAKE) -f sub.mk OUT=$@ IN='$(INPUTS)' MODE=$(MODE)",
    "ls -l stage 2>&1 | awk '$$5 > 9 { print \"PANIC\" }' | cat $(INPUTS) - > $@",
    "tar cf - $(INPUTS) | tar xOf - > $@",
    "cat $(INPUTS) > $@.data; ln -sf $(notdir $@).data $@",
    "perl -pe '' $(INPUTS) $(EARLIER) > $@",
    "rm -rf tree; mkdir tree; cp $(INPUTS) tree; find tree -type f | sort | xargs cat > $@",
    "cat $(INPUTS) linked/extra | dd of=$@ status=none",
    "cat $(INPUTS) > $@; sleep 0.2 > /dev/null 2>&1 &",
];

/// `IMAGE` is the file to boot, and `CHECK` one of `CHECKS`.
const RECIPES: [&str; 12] = [
    "$(QEMU) -kernel IMAGE -serial file:serial.log; test $$? = 33\n\tCHECK",
    "$(QEMU) -kernel IMAGE -serial file:serial.log; test $$? = 33\n\tCHECK",
    "$(QEMU) -kernel IMAGE -serial stdio | tee serial.log\n\tCHECK",
    "-$(QEMU) -kernel IMAGE -hda disk -serial file:serial.log\n\tCHECK\n\ttest $$(wc -l < disk) -le 2",
    "cp options saved; trap 'mv saved options' EXIT; cat IMAGE >> options; \
     $(QEMU) -kernel options -serial file:serial.log; CHECK",
    "cp IMAGE stage\n\t-$(QEMU) -kernel stage -serial file:serial.log\n\tCHECK",
    "$(MAKE) IMAGE MODE=inner\n\t-$(QEMU) -kernel IMAGE -serial file:serial.log\n\tCHECK",
    "-$(QEMU) -kernel a.src -serial stdio\n\t-$(QEMU) -kernel IMAGE -serial file:serial.log\n\tCHECK",
    "./boot.sh IMAGE",
    "install -m 644 IMAGE linked/extra\n\t-$(QEMU) -kernel linked/extra -serial file:serial.log\n\tCHECK",
    "cat IMAGE $(EARLIER) | sed -n 'w joined'\n\t-$(QEMU) -kernel joined -hda linked/disk -serial file:serial.log\n\tCHECK",
    "echo IMAGE | xargs ./boot.sh",
];

const CHECKS: [&str; 5] = [
    "grep -q ok serial.log && ! grep -q PANIC serial.log",
    "grep -q ok serial.log && ! grep -q PANIC serial.log",
    "awk '/PANIC/ { exit 1 }' serial.log",
    "! grep -q mode-one serial.log",
    "! grep mode- serial.log | grep -qv mode-$(MODE)",
];

struct Generator {
    random: Rng,
    products: Vec<String>,
}

impl Generator {
    fn one_of<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.random.usize(..choices.len())]
    }

    fn sometimes<'a>(&mut self, one_in: u8, text: &'a str) -> &'a str {
        if self.random.u8(..one_in) == 0 { text } else { "" }
    }

    fn product(&mut self) -> String {
        self.random.choice(&self.products).cloned().unwrap_or_else(|| "a.src".into())
    }

    fn scope(&mut self, target: &str) -> String {
        match self.one_of(&["", "", "", "MODE = one", "MODE = two", "MODE += more", "export FLAVOUR = one"]) {
            "" => String::new(),
            assignment => format!("{target}: {assignment}\n"),
        }
    }

    fn product_rule(&mut self, number: usize) -> String {
        let folder = self.sometimes(4, "out/");
        let name = format!("{folder}{number}.bin");
        let source = self.one_of(&["a.src", "b.src", "c.src", ".config"]);
        let earlier = if self.random.bool() { self.product() } else { String::new() };
        let phony = self.one_of(&["", "", "", "", "always", "lint"]);
        let first = format!("{} {}", folder.trim_end_matches('/'), self.sometimes(6, "lint"));
        let rule = format!("{name}: {source} {earlier} {phony} | {first}\n\t{}\n", self.one_of(&BUILDS));
        self.products.push(name);
        rule
    }

    fn test_rule(&mut self, name: &str) -> String {
        let image = self.product();
        let mut prerequisites = [
            // A test may rely on its list, or on the user, to build its image.
            if self.random.u8(..10) == 0 { String::new() } else { image.clone() },
            if self.random.bool() { self.product() } else { String::new() },
            self.sometimes(4, "lint").into(),
            self.sometimes(3, "disk").into(),
        ];
        self.random.shuffle(&mut prerequisites);
        let recipe = self.one_of(&RECIPES).replace("IMAGE", &image).replace("CHECK", self.one_of(&CHECKS));
        format!("{}{name}: {}\n\t{recipe}\n", self.scope(name), prerequisites.join(" "))
    }

    fn makefile(&mut self) -> String {
        let mut text = format!("{}{COMMON_RULES}", self.sometimes(4, ".DELETE_ON_ERROR:\n"));
        (0..self.random.usize(1..=4)).for_each(|number| text += &self.product_rule(number));
        TESTS.iter().for_each(|name| text += &self.test_rule(name));
        let mut members = Vec::from_iter(TESTS[..self.random.usize(1..=3)].iter().map(ToString::to_string));
        members.extend([self.sometimes(3, "lint").into()]);
        members.extend(self.random.bool().then(|| self.product()));
        self.random.shuffle(&mut members);
        let recipe = self.one_of(&["", "", "\t@echo done\n", "\t! grep -q LINT serial.log\n"]);
        write!(text, "{}suite: {}\n{recipe}", self.scope("suite"), members.join(" ")).unwrap();
        text
    }

    /// A shell command, such as the user might give between two runs.
    fn edit(&mut self) -> String {
        let (source, number) = (self.one_of(&SOURCES), self.random.u8(..));
        let word = self.one_of(&["", "", "PANIC", "PANIC", "BREAK", "LINT"]);
        match self.random.u8(..10) {
            0..=2 => format!("echo ok {number} {word} > {source}"),
            3 => "for source in *.src; do grep -qx ok $source || echo ok > $source; done".into(),
            4 => format!("echo ok by hand {word} > .config"),
            5 => format!("rm -f {}", self.product()),
            6 => format!("mkdir -p out; echo ok by hand {word} > {}", self.product()),
            7 => format!("make {} || true", self.one_of(&TESTS)),
            8 => format!("cp -p {source} old; echo ok {word} > {source}; touch -r old {source}; rm old"),
            _ => format!("echo ok {word} > linked/extra"),
        }
    }
}

/// Gives the names of the user's files that the killed run has changed.
fn kill_a_run(project: &Project, words: &[&str], random: &mut Rng) -> Vec<String> {
    let before = files(project);
    let mut command = project.bootproof_command(&[&["run", "-j2"], words].concat());
    let mut child = command.process_group(0).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    std::thread::sleep(Duration::from_millis(random.u64(..250)));
    let send = if random.bool() { kill } else { killpg };
    send(pid_of(&child), Signal::SIGKILL).unwrap();
    child.wait().unwrap();
    nothing_is_left(project);
    let after = files(project);
    let changed = USERS_OWN.into_iter().filter(|name| before.get(*name) != after.get(*name));
    changed.map(|name| format!("{name} has changed")).collect()
}

/// The story of the first difference from make, if there is one.
fn try_seed(seed: u64, host: Host) -> Option<String> {
    let mut generator = Generator { random: Rng::with_seed(seed), products: Vec::new() };
    let mut story = generator.makefile();
    let project = Project::new(&story).on(host);
    let project = if seed.is_multiple_of(3) { project.for_a_user() } else { project };
    project.mock_qemu().write("sub.mk", SUB_MAKEFILE).write_script("boot.sh", SCRIPT);
    USERS_OWN[1..].iter().for_each(|name| _ = project.write(name, "ok\n"));
    project.tool("sh", &["-c", "ln -s shelf linked && ln -s ../disk shelf/disk"]).passes();
    for _ in 0..std::env::var("BOOTPROOF_ROUNDS").map_or(ROUNDS, |rounds| rounds.parse().unwrap()) {
        let one = [generator.one_of(&TESTS)];
        let (goals, words): (&[&str], &[&str]) = match generator.random.u8(..6) {
            0..=2 => (&TESTS, &[]),
            3 => (&one, &one),
            _ => (&["suite"], &["suite"]),
        };
        let mut differences = Vec::new();
        if generator.random.u8(..4) == 0 {
            writeln!(story, "$ bootproof run {} # killed", words.join(" ")).unwrap();
            differences = kill_a_run(&project, words, &mut generator.random);
        }
        writeln!(story, "$ bootproof run {}", words.join(" ")).unwrap();
        differences.extend(compare(&project, goals, words).differences);
        if !differences.is_empty() {
            return Some(format!("seed {seed}, {host:?}:\n{story}{}", differences.join("\n")));
        }
        let edit = generator.edit();
        writeln!(story, "$ {edit}").unwrap();
        let_the_clock_tick();
        project.tool("sh", &["-ec", &edit]).passes();
    }
    None
}

fn agree(host: Host) {
    let seeds = std::env::var("BOOTPROOF_SEEDS").map_or(SEEDS, |range| {
        let (first, end) = range.split_once("..").expect("BOOTPROOF_SEEDS is FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let stories = Vec::from_iter(seeds.filter_map(|seed| try_seed(seed, host)));
    assert!(stories.is_empty(), "{}", stories.join("\n\n"));
}

#[needs(namespaces)]
#[test]
fn random_projects_agree_with_make_in_namespaces() {
    agree(Host::Native);
}

#[test]
fn random_projects_agree_with_make_without_namespaces() {
    agree(Host::NoNamespaces);
}
