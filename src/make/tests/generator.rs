//! Random Makefiles that make accepts. A variable refers only to those with lower numbers, so none is circular.

use fastrand::Rng;

const VARIABLES: usize = 6;

pub(super) fn random_makefile(seed: u64) -> String {
    let mut generator = Generator { random: Rng::with_seed(seed), text: String::new() };
    for _ in 0..12 {
        generator.statement(2);
    }
    let values: Vec<_> = (0..VARIABLES).map(|number| format!("[$(V{number})]")).collect();
    let recipe = format!("\t@echo '$@ $< $* {}'\n", values.join(" "));
    format!(".DEFAULT_GOAL = all\n{}all: one.x two\n{recipe}%.x:\n{recipe}two:\n{recipe}", generator.text)
}

struct Generator {
    random: Rng,
    text: String,
}

impl Generator {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.random.usize(..choices.len())]
    }

    fn line(&mut self, line: &str) {
        self.text.extend([line, "\n"]);
    }

    fn statement(&mut self, depth: usize) {
        let number = self.random.usize(..VARIABLES);
        let operator = self.pick(&["=", ":=", "+=", "+=", "?="]);
        let value = self.expression(number, 2);
        let line = match self.random.usize(..16) {
            0..4 if depth > 0 => return self.conditional(depth - 1),
            4 => format!("define V{number} {operator}\n{value}\nendef"),
            5 => format!("$(eval V{number} {operator} {})", value.replace('$', "$$")),
            // make's `call` and substitution references overlook what an empty `+=` of a target inherits.
            6 | 7 if !value.trim().is_empty() => {
                format!("{}: V{number} {operator} {value}", self.pick(&["all", "two", "%.x", "all two"]))
            }
            // An `override` that appends nothing overrides nothing in make 4.3.
            8 if depth == 2 => format!("override V{number} {operator} {value}a"),
            9 => format!("undefine V{number}"),
            10 => format!("V{number} {operator} {value} \\\n  more # comment"),
            _ => format!("V{number} {operator} {value}"),
        };
        self.line(&line);
    }

    fn conditional(&mut self, depth: usize) {
        let mut opening = "";
        for _ in 0..self.random.usize(1..3) {
            let test = match self.pick(&["ifeq", "ifneq", "ifdef", "ifndef"]) {
                word @ ("ifdef" | "ifndef") => format!("{opening}{word} V{}", self.random.usize(..VARIABLES)),
                word => format!("{opening}{word} ({},{})", self.term(VARIABLES, 1), self.pick(&["", "a"])),
            };
            self.line(&test);
            (0..self.random.usize(1..3)).for_each(|_| self.statement(depth));
            opening = "else ";
        }
        if self.random.bool() {
            self.line("else");
            self.statement(depth);
        }
        self.line("endif");
    }

    fn expression(&mut self, below: usize, depth: usize) -> String {
        let terms: Vec<_> = (0..self.random.usize(..3)).map(|_| self.term(below, depth)).collect();
        terms.join(self.pick(&[" ", " ", "", "  "]))
    }

    fn term(&mut self, below: usize, depth: usize) -> String {
        match self.random.usize(..10) {
            0..3 if below > 0 => {
                let form =
                    self.pick(&["$(V#)", "$(V#)", "${V#}", "$(V#:.c=.o)", "$(call V#)", "$(flavor V#)"]);
                form.replace('#', &self.random.usize(..below).to_string())
            }
            3 => self.pick(&["$(shell echo a)", "$(shell true)", "$(wildcard Make*)"]).to_owned(),
            4..7 if depth > 0 => {
                let form = self.pick(&FUNCTIONS);
                let mut parts = form.split('_');
                let start = parts.next().unwrap().to_owned();
                parts.fold(start, |text, part| text + &self.expression(below, depth - 1) + part)
            }
            _ => self.pick(&["a", "b", "x.c", "d/y.c", "(p,q)", "z.o", "."]).to_owned(),
        }
    }
}

/// `_` stands for an expression.
const FUNCTIONS: [&str; 25] = [
    "$(if _,_,_)",
    "$(if _,_)",
    "$(or _,_)",
    "$(and _,_)",
    "$(foreach w,_,<$w>_)",
    "$(subst a,_,_)",
    "$(patsubst %.c,_%,_)",
    "$(patsubst a,_,_)",
    "$(strip _)",
    "$(findstring _,_)",
    "$(filter %.c a,_)",
    "$(filter-out _,_)",
    "$(sort _)",
    "$(word 2,_)",
    "$(wordlist 1,2,_)",
    "$(words _)",
    "$(firstword _)",
    "$(lastword _)",
    "$(dir _)",
    "$(notdir _)",
    "$(suffix _)",
    "$(basename _)",
    "$(addsuffix _,_)",
    "$(addprefix _,_)",
    "$(join _,_)",
];
