//! A value knows which variables are in it and which shaped it, and the Makefile knows who may set them.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::generator::random_makefile;
use super::{Project, recipe_of, with_full_stack};
use crate::make::{Recipe, Scope, Settable};
use crate::template::{Folded, evaluate};

fn all_folded(recipe: &Recipe) -> Folded {
    let mut folded = recipe.folded.clone();
    recipe.lines.iter().for_each(|line| folded.add(&line.text.all_folded()));
    folded
}

fn folded(text: &str) -> String {
    let names = all_folded(&Project::new(text).with("a.mk", "").recipe("all").unwrap()).variables;

    names.iter().map(|name| &**name).collect::<Vec<_>>().join(" ")
}

#[test]
fn references_survive_selection_and_pasting() {
    let text = "M = 1\nF := -m $M\nf = $1 $(if $M,$F) $(foreach w,a,$w$U)\nall:\n\t@$(call f,$M) $@";
    let line = Project::new(text).recipe("all").unwrap().lines.remove(0).text;
    assert_eq!(line.expression(&mut |binding| &*binding.name != "F"), "$(M) -m $(M) a$(U) all");
}

#[test]
fn only_what_shaped_a_recipe_is_folded() {
    assert_eq!(folded("CFLAGS := $(sort $X)\nA = $B\nall: $Y\n\trun $(sort $A) $C"), "A B");
    assert_eq!(folded("ifdef D\nA = 1\nelse\nB = 1\nendif\nall:\n\trun $A"), "D");
    assert_eq!(folded("ifdef D\nA = 1\nendif\nA = 2\nall:\n\trun $A"), "");
    assert_eq!(folded("all:\n\trun\nifdef D\n\tmore\nendif"), "D");
    assert_eq!(folded("ifdef D\nall: A = 1\nendif\nifdef E\nother:\nendif\nall:\n\trun $A"), "D");
    assert_eq!(folded("ifdef D\ninclude a.mk\nendif\nall:\n\trun"), "D");
    assert_eq!(folded("$(if $D,$(eval A = 1))\nall:\n\trun $A"), "D");
    assert_eq!(folded("T = all\n$T: $P first $R\n\t$Qrun $<"), "P Q T");
    assert_eq!(folded("D := $E\nifdef D\nA = 1\nendif\nall:\n\trun $A"), "D E");
    assert_eq!(folded("$(foreach f,$F a,$(eval HAS_$f = $G))\nall:\n\trun $(HAS_b)"), "F");
    assert_eq!(folded("A += 1\nall:\n\trun $A"), "A");
}

/// What the registry relies on: a variable that is not folded can be replaced in the finished expression.
#[test]
fn overriding_an_unfolded_variable_is_substitution() {
    with_full_stack(|| {
        let mut substituted = 0;
        for seed in 1000..1150 {
            let text = random_makefile(seed);
            let project = Project::new(&text);
            let makefile = project.load(None).unwrap();
            let recipe = recipe_of(&makefile, "all").unwrap();
            let scope = makefile.scope("all", &Scope::default());
            for name in ["V0", "V1", "V2", "V3"] {
                if all_folded(&recipe).variables.contains(name)
                    || makefile.settable(name, &scope) == Settable::Never
                {
                    continue;
                }
                let overrides = BTreeMap::from([(name.to_owned(), "new".to_owned())]);
                let fresh = recipe_of(&makefile.with_overrides(&overrides).unwrap(), "all").unwrap();
                let expression = recipe.lines[0].text.expression(&mut |binding| *binding.name == *name);
                let actual = evaluate(&expression, &|_| Some("new".to_owned()), &*project.host).unwrap();
                assert_eq!(actual, fresh.lines[0].text.force(&*project.host).unwrap(), "{name} in\n{text}");
                substituted += 1;
            }
        }
        assert!(substituted > 50, "{substituted}");
    });
}

#[test]
fn who_may_set_a_variable() {
    let text = "A = 1\nB ?= 1\nifndef C\nC = 1\nendif\noverride D = 1\nE += 1\nall: B = 2";
    let makefile = Project::new(text).load(None).unwrap();
    let settable = |name| makefile.settable(name, &Scope::default());
    assert_eq!(["A", "D"].map(settable), [Settable::CommandLine, Settable::Never]);
    assert_eq!(["B", "C", "E", "CC", "UNDEFINED"].map(settable), [Settable::Environment; 5]);
    assert_eq!(makefile.settable("B", &makefile.scope("all", &Scope::default())), Settable::CommandLine);
}

#[test]
fn files_are_read_again_only_if_it_matters() {
    let makefile = Project::new("").load(None).unwrap();
    assert!(Rc::ptr_eq(&makefile.database, &makefile.with_goal("all").unwrap().database));
    let project = Project::new("A := $B $(MAKECMDGOALS)\nall: C = 1\nall:\n\trun $A $C");
    let makefile = project.load(None).unwrap();
    for (name, is_shared, expected) in [("B", false, "run x all 1"), ("C", true, "run  all x")] {
        let varied = makefile.with_overrides(&[(name.to_owned(), "x".to_owned())].into()).unwrap();
        assert_eq!(Rc::ptr_eq(&makefile.database, &varied.database), is_shared);
        let recipe = recipe_of(&varied.with_goal("all").unwrap(), "all").unwrap();
        assert_eq!(recipe.lines[0].text.known().unwrap(), expected);
    }
}

#[test]
fn what_a_target_is_given() {
    let text = "export A = 1\nB = 2\nexport B\nunexport B\nSHELL = bash\n.SHELLFLAGS = -e -c\nE = qemu\n\
        all: export C = $@\nall:\n\t-$(F)\n\t@run\nF = $E\nrun-%: %.img\n\tboot $<\n.c.o:\n.PHONY: listed run-%";
    let makefile = Project::new(text).load(None).unwrap();
    assert_eq!((makefile.targets(), makefile.patterns()), (vec!["all", "listed"], vec!["run-%"]));
    let (rule, scope) = (makefile.rule("all").unwrap().unwrap(), makefile.scope("all", &Scope::default()));
    let texts = |values: BTreeMap<String, crate::template::Value>| -> Vec<String> {
        values.iter().map(|(name, value)| format!("{name}={}", value.outline())).collect()
    };
    assert_eq!(texts(makefile.exports(&rule, &scope).unwrap()), ["A=1", "C=all"]);
    assert_eq!(texts(makefile.scoped_variables(&rule, &scope).unwrap()), ["C=all"]);
    assert!(makefile.mentions(&rule, "QEMU") && !makefile.mentions(&rule, "bochs"));
    let recipe = makefile.recipe(&rule, &scope).unwrap();
    assert_eq!(recipe.shell, ["bash", "-e", "-c"]);
    let lines: Vec<_> = recipe.lines.iter().map(|line| (line.ignore_errors, line.location.line)).collect();
    assert_eq!(lines, [(true, 10), (false, 11)]);
    assert_eq!(recipe_of(&makefile, "run-%").unwrap().lines[0].text.outline(), "boot %.img");
}
