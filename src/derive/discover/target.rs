//! Expands one target's recipe and has the shell parser read it, running a probe only where it must.

use std::cell::Cell;
use std::rc::Rc;

use super::flat::{Flat, Unknown, Unknowns, inlined};
use crate::make::{Makefile, Recipe, Rule, Scope};
use crate::qemu;
use crate::recipe::{self, Analysis, BootRecipe, ShellDialect};
use crate::support::error::{Error, Location, Result};
use crate::template::{Folded, Host, Piece, Value};

/// Whatever one of these variables names is taken for QEMU, so that a wrapper script can stand in for it.
const QEMU_VARIABLES: [&str; 6] = ["QEMU", "QEMU_BIN", "QEMU_BINARY", "QEMU_CMD", "QEMU_EXE", "QEMU_SYSTEM"];

/// If a probe holds one of these options it decides where the logs go, so it has to be run.
const CONSOLE_OPTIONS: [&str; 5] = ["-serial", "-nographic", "-chardev", "-debugcon", "-semihosting"];

/// A target with its recipe expanded.
pub(crate) struct Target {
    pub(crate) makefile: Rc<Makefile>,
    pub(crate) rule: Rule,
    pub(crate) scope: Scope,
    pub(crate) recipe: Recipe,
    pub(crate) lines: Vec<Flat>,
    pub(crate) unknowns: Unknowns,
    /// The probes that had to be run, and the variables that they used.
    pub(crate) folded: Folded,
}

pub(super) fn may_launch(makefile: &Makefile, rule: &Rule) -> bool {
    rule.has_recipe && ["qemu", "kvm"].iter().any(|word| makefile.mentions(rule, word))
}

pub(crate) fn may_boot(makefile: &Makefile, rule: &Rule) -> bool {
    may_launch(makefile, rule) || (rule.has_recipe && makefile.mentions(rule, "make"))
}

impl Target {
    /// Expands and analyses the target's recipe. Gives `None` if there is no such rule.
    pub(crate) fn read(
        makefile: &Rc<Makefile>,
        name: &str,
        host: &dyn Host,
    ) -> Result<Option<(Self, Analysis)>> {
        // Treating a name as the goal may read the whole Makefile again, which is too slow for a thousand object
        // files.
        if name.contains(['.', '/'])
            && let Ok(Some((target, Analysis::NoLaunch(calls)))) = Self::read_in(makefile.clone(), name, host)
            && calls.is_empty()
        {
            return Ok(Some((target, Analysis::NoLaunch(calls))));
        }
        Self::read_in(makefile.with_goal(name)?, name, host)
    }

    fn read_in(makefile: Rc<Makefile>, name: &str, host: &dyn Host) -> Result<Option<(Self, Analysis)>> {
        let Some(rule) = makefile.rule(name)? else { return Ok(None) };
        let scope = makefile.scope(name, &Scope::default());
        let recipe = makefile.recipe(&rule, &scope)?;
        let (lines, unknowns, folded) = Default::default();
        let mut target = Self { makefile, rule, scope, recipe, lines, unknowns, folded };
        loop {
            target.lines =
                target.recipe.lines.iter().map(|line| target.unknowns.flatten(&line.text)).collect();
            match target.analyse(host) {
                Analysis::Needs(symbol) => target.run_probe(symbol, host)?,
                analysis => return Ok(Some((target, analysis))),
            }
        }
    }

    pub(crate) fn location(&self, line: usize) -> &Location {
        self.recipe.lines.get(line).map_or(&self.rule.location, |line| &line.location)
    }

    fn analyse(&self, host: &dyn Host) -> Analysis {
        let first_symbols = self.lines.iter().filter_map(|line| line.text.trim_start().chars().next());
        if let Some(silencer) = self.find_probe(first_symbols, &["@"]) {
            return Analysis::Needs(silencer);
        }
        let lines: Vec<_> = (self.lines.iter().zip(&self.recipe.lines))
            .map(|(flat, line)| recipe::ShellLine { text: &flat.text, ignore_errors: line.ignore_errors })
            .collect();
        let wanted = Cell::new(None);
        let named = self.named_qemus();
        let is_qemu = |program: &str| self.is_qemu(program, named.contains(&program), host, &wanted);
        let analysis = recipe::analyse(
            &lines,
            &ShellDialect { shell: &self.recipe.shell, is_qemu: &is_qemu, boots: &qemu::boots },
        );
        let hidden_console = match &analysis {
            Analysis::Single(boot) => {
                self.find_probe(boot.launch.words.iter().flat_map(|word| word.text.chars()), &CONSOLE_OPTIONS)
            }
            _ => None,
        };
        wanted.get().or(hidden_console).map_or(analysis, Analysis::Needs)
    }

    fn find_probe(&self, mut symbols: impl Iterator<Item = char>, holding: &[&str]) -> Option<char> {
        symbols.find(|symbol| {
            let expression = self.unknowns.get(*symbol).map(|unknown| inlined(&unknown.value()));
            expression.is_some_and(|expression| holding.iter().any(|text| expression.contains(text)))
        })
    }

    /// Whether `program` is QEMU. If it is a probe that gives a whole command line, it is put in `wanted` to be
    /// run.
    fn is_qemu(&self, program: &str, is_named: bool, host: &dyn Host, wanted: &Cell<Option<char>>) -> bool {
        if qemu::is_emulator(program) {
            return true;
        }
        let Some((symbol, unknown)) = program.parse().ok().and_then(|s| Some((s, self.unknowns.get(s)?)))
        else {
            return is_named;
        };
        let expression = inlined(&unknown.value());
        if !is_named && !expression.contains("qemu") {
            return false;
        }
        match unknown.value().force(host).unwrap_or_default().split_whitespace().collect::<Vec<_>>()[..] {
            // QEMU is not installed, which must not change the registry.
            [] => is_named || expression.contains("qemu-system"),
            [program] => qemu::is_emulator(program) || (is_named && !is_other_qemu_tool(program)),
            _ => {
                wanted.set(Some(symbol));
                false
            }
        }
    }

    /// Gives the programs that the [`QEMU_VARIABLES`] in the recipe stand for.
    fn named_qemus(&self) -> Vec<&str> {
        let mut programs = Vec::new();
        for line in &self.lines {
            let named =
                line.variables().into_iter().filter(|(binding, _)| QEMU_VARIABLES.contains(&&*binding.name));
            programs.extend(named.map(|(_, bytes)| line.text[bytes].trim()));
        }
        programs.retain(|program| !is_other_qemu_tool(program));
        programs
    }

    fn run_probe(&mut self, symbol: char, host: &dyn Host) -> Result<()> {
        let Some(unknown @ Unknown { answer: None, .. }) = self.unknowns.get_mut(symbol) else {
            return Err(Error::new("the recipe holds a private-use character").at(&self.rule.location));
        };
        unknown.answer = Some(assume(&Piece::Probe(unknown.call.clone()).into(), host, &mut self.folded)?);
        Ok(())
    }
}

/// Whether a launch that nothing checks is meant to end by itself, so that its exit status is the test.
pub(crate) fn is_meant_to_end(boot: &BootRecipe) -> bool {
    let words = boot.launch.arguments();
    let has_semihosting =
        qemu::options(&words).iter().any(|option| words[option.start].contains("-semihosting"));
    boot.launch.timeout.is_some() || has_semihosting
}

/// Whether this is a tool such as `qemu-img`, or a user-mode emulator such as `qemu-arm`.
fn is_other_qemu_tool(program: &str) -> bool {
    let name = program.rsplit('/').next().unwrap_or(program);
    name.strip_prefix("qemu-").is_some_and(|rest| !rest.contains('.') && !rest.contains("wrap"))
        && !qemu::is_emulator(program)
}

/// Gives the value's text on this host, and notes in `folded` what that took for granted.
pub(super) fn assume(value: &Value, host: &dyn Host, folded: &mut Folded) -> Result<String> {
    let text = value.force(host)?;
    folded.consume(value);
    if value.known().is_none() {
        folded.assumed.insert((inlined(value).into(), text.as_str().into()));
    }
    Ok(text)
}
