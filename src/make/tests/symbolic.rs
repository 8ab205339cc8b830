//! What depends on the host stays an expression, and a probe runs only where it decides structure.

use super::{Project, recipe_of};

/// The recipe of `all` with its variables inlined, which must have needed no probe.
fn expression(text: &str) -> String {
    let project = Project::new(text);
    let lines = project.recipe("all").unwrap().lines;
    assert_eq!(project.questions(), [""; 0], "{text}");
    lines.iter().map(|line| line.text.expression(&mut |_| false)).collect::<Vec<_>>().join("\n")
}

fn assumptions(project: &Project, target: &str) -> Vec<String> {
    let recipe = project.recipe(target).unwrap();
    let mut folded = recipe.folded;
    recipe.lines.iter().for_each(|line| folded.add(&line.text.all_folded()));
    folded.assumed.iter().map(|(probe, answer)| format!("{probe} = {answer}")).collect()
}

#[test]
fn probes_stay_expressions() {
    assert_eq!(
        expression(
            "A := $(shell a)\nB != b\n$(shell c)\n$(info $A)\nall:\n\trun $A $B $(notdir $(wildcard *.c)) $(CURDIR)"
        ),
        "run $(shell a) $(shell b) $(notdir $(wildcard *.c)) $(abspath .)"
    );
    assert_eq!(
        expression("all:\n\trun $(foreach f,$(wildcard *),-f $f)"),
        "run $(foreach _1,$(wildcard *),-f $(_1))"
    );
    assert_eq!(expression("SHELL = bash\nall:\n\trun $(shell a)"), "run $(shell bash -c 'a')");
    assert_eq!(expression("all: $(wildcard *.c) b\n\trun $<"), "run $(firstword $(wildcard *.c) b)");
    assert_eq!(expression("$(eval all: ; run $(shell a))"), "run $(shell a)");
}

#[test]
fn conditionals_on_probes_merge() {
    let chain =
        "K := $(shell k)\nifeq ($K,1)\nA = x\nexport A\nelse ifdef K\nA := y\nelse\n$(error no)\nendif\n";
    assert_eq!(
        expression(&format!("{chain}all:\n\trun $A")),
        "run $(if $(eq $(shell k),1),x,$(if $(shell k),y,))"
    );
    let appends = "A = -a\nifneq ($(shell k),)\nA += -b\nendif\nA += -c\n";
    assert_eq!(expression(&format!("{appends}all:\n\trun $A")), "run -a $(if $(eq $(shell k),),, -b) -c");
    assert_eq!(expression(&format!("{appends}all:\n\trun '$A'")), "run '-a$(if $(eq $(shell k),),, -b) -c'");
    assert_eq!(expression("A := $(shell k)\nA += -c\nall:\n\trun $A"), "run $(shell k) -c");
    assert_eq!(expression("Q = $(if $(shell v),,@)\nall:\n\t$Qrun$(if $(shell k),,$(error no))"), "run");
}

#[test]
fn dependency_files_are_passed_over() {
    let includes = "O := $(patsubst %.c,%.o,$(shell find))\n-include $(O:.o=.d) $(wildcard */*.d) a.d\n\
        ifneq ($(wildcard *.d),)\ninclude $(wildcard *.d)\nendif\n$(O): %.o: %.c\n\tcc\n";
    assert_eq!(expression(&format!("{includes}all: $O\n\trun")), "run");
}

#[test]
fn a_probe_that_decides_structure_is_assumed_by_what_it_affects() {
    let text = "include $(shell echo a).mk\nifeq ($(shell echo 1),1)\nruled:\n\trun\nendif\n\
        included:\n\trun $A\nfree:\n\trun\nlined:\nifdef B\n\trun\nendif\n";
    let project = Project::new(format!("B := $(shell echo b)\n{text}")).with("a.mk", "A = 1");
    assert_eq!(assumptions(&project, "ruled"), ["$(shell echo 1) = 1"]);
    assert_eq!(assumptions(&project, "included"), ["$(shell echo a) = a"]);
    assert_eq!(assumptions(&project, "lined"), ["$(shell echo b) = b"]);
    assert_eq!(assumptions(&project, "free"), [""; 0]);
}

#[test]
fn where_the_project_is_is_no_assumption() {
    let text = "TOP := $(dir $(abspath $(lastword $(MAKEFILE_LIST))))\ninclude $(TOP)a.mk $(CURDIR)/b.mk\nall:\n\trun $A $B";
    let project = Project::new(text).with("a.mk", "A = 1").with("b.mk", "B := $(lastword $(MAKEFILE_LIST))");
    assert_eq!(assumptions(&project, "all"), [""; 0]);
    let line = project.recipe("all").unwrap().lines.remove(0);
    assert_eq!(line.text.expression(&mut |_| false), "run 1 $(abspath .)/b.mk");
}

#[test]
fn probed_targets_wait_for_a_lookup_unless_they_launch() {
    let text =
        "$(patsubst %.c,%.o,$(shell echo a.c)): %.o: %.c\n\tcc $<\n$(shell echo boot): ; qemu\nall:;run";
    let project = Project::new(text);
    let makefile = project.load(None).unwrap();
    assert_eq!(makefile.targets(), ["all", "boot"]);
    recipe_of(&makefile, "all").unwrap();
    assert_eq!(project.questions(), ["shell echo boot"]);
    assert_eq!(recipe_of(&makefile, "a.o").unwrap().lines[0].text.known().unwrap(), "cc a.c");
}

#[test]
fn nothing_is_written() {
    let project = Project::new("$(file >a,text)\nall:\n\trun$(file >>b,text)");
    assert_eq!(project.actual(None).unwrap(), "run\n");
    assert_eq!(std::fs::read_dir(&project.folder).unwrap().count(), 1);
}
