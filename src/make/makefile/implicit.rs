//! Chooses the pattern rule for a target that has no recipe of its own.

use super::lookup::{AppliedClause, Lookup};
use crate::make::rules::store::PatternRule;
use crate::make::symbolic::marks::has_mark;
use crate::make::symbolic::shape;
use crate::make::syntax::text::{file_names, plain_name};
use crate::support::error::Result;
use crate::template::{Folded, PercentPattern};

/// At most this many intermediate files may lie between a target and its source.
const MAX_CHAIN: usize = 16;

struct Candidate<'a> {
    index: usize,
    rule: &'a PatternRule,
    /// The target's folder, if the pattern has no slash and so matched only the last part of the name.
    folder: String,
    stem: String,
    matches_anything: bool,
    folded: Folded,
}

impl<'a> Lookup<'a> {
    pub(super) fn implicit(
        &mut self,
        target: &str,
        explicit: &[AppliedClause],
    ) -> Result<Option<AppliedClause>> {
        let mut own = self.rules.patterns().iter().filter(|rule| !rule.clause.commands.is_empty());
        if let Some(rule) =
            own.find(|rule| target.contains('%') && rule.targets.iter().any(|own| own == target))
        {
            let (clause, prerequisites) = (rule.clause.clone(), rule.prerequisites.clone());
            return Ok(Some(AppliedClause { clause, stem: Some("%".to_owned()), prerequisites }));
        }
        self.search(target, explicit, &mut Vec::new())
    }

    /// Finds a pattern rule that can make the target. `chain` holds the rules that are already in use on the way
    /// here.
    fn search(
        &mut self,
        target: &str,
        explicit: &[AppliedClause],
        chain: &mut Vec<usize>,
    ) -> Result<Option<AppliedClause>> {
        let candidates = self.candidates(target, chain)?;
        for may_chain in [false, true] {
            for candidate in &candidates {
                // Built-in rules that match anything would send every source file on a long search.
                let is_terminal = candidate.rule.clause.double_colon
                    || (candidate.rule.is_builtin && candidate.matches_anything);
                if may_chain && (is_terminal || chain.len() >= MAX_CHAIN) {
                    continue;
                }
                let applied = self.instantiate(target, candidate, explicit)?;
                chain.push(candidate.index);
                let is_possible = self.can_all_be_had(&applied, may_chain, chain)?;
                chain.pop();
                if is_possible {
                    self.folded.add(&candidate.folded);
                    return Ok(Some(applied));
                }
            }
        }
        Ok(None)
    }

    /// Lists the pattern rules that match the target, with the shortest stem first.
    fn candidates(&mut self, target: &str, chain: &[usize]) -> Result<Vec<Candidate<'a>>> {
        self.evaluator.budget().spend(1024 + 16 * self.rules.patterns().len())?;
        let mut candidates = Vec::new();
        let mut is_specific = self.rules.without_suffix(target).is_some();
        for (index, rule) in
            self.rules.patterns().iter().enumerate().filter(|(index, _)| !chain.contains(index))
        {
            let is_cancelled = rule.clause.commands.is_empty();
            for text in &rule.targets {
                let mut folded = Folded::default();
                let Some(pattern) = self.pattern(text, target, &mut folded)? else { continue };
                let has_slash = pattern.suffix.iter().chain([&pattern.prefix]).any(|part| part.contains('/'));
                let (folder, name) =
                    target.split_at(target.rfind('/').filter(|_| !has_slash).map_or(0, |at| at + 1));
                let Some(stem) = pattern.stem(name).filter(|stem| !stem.is_empty()) else { continue };
                let matches_anything = text == "%";
                is_specific |= !matches_anything && (!is_cancelled || rule.prerequisites.is_empty());
                if !is_cancelled {
                    let (folder, stem) = (folder.to_owned(), stem.to_owned());
                    candidates.push(Candidate { index, rule, folder, stem, matches_anything, folded });
                }
            }
        }
        if is_specific || !chain.is_empty() {
            candidates.retain(|candidate| !candidate.matches_anything || candidate.rule.clause.double_colon);
        }
        candidates.sort_by_key(|candidate| candidate.folder.len() + candidate.stem.len());
        Ok(candidates)
    }

    fn instantiate(
        &mut self,
        target: &str,
        candidate: &Candidate<'_>,
        explicit: &[AppliedClause],
    ) -> Result<AppliedClause> {
        let Candidate { rule, folder, stem, .. } = candidate;
        let mut prerequisites = rule.prerequisites.clone();
        for prerequisite in prerequisites.iter_mut().filter(|prerequisite| prerequisite.name.contains('%')) {
            prerequisite.name =
                plain_name(&[folder.as_str(), &PercentPattern::new(&prerequisite.name).fill(stem)].concat())
                    .into();
        }
        let mut applied = AppliedClause {
            clause: rule.clause.clone(),
            stem: Some([folder.as_str(), stem].concat()),
            prerequisites,
        };
        self.expand_again(target, &mut applied, explicit)?;
        Ok(applied)
    }

    fn can_all_be_had(
        &mut self,
        applied: &AppliedClause,
        may_chain: bool,
        chain: &mut Vec<usize>,
    ) -> Result<bool> {
        for prerequisite in &applied.prerequisites {
            if self.is_keyword(&prerequisite.name) {
                continue;
            }
            // A name that only a command can give is taken on trust, so that the command need not run.
            let Some(name) = self.located(&prerequisite.name)? else { continue };
            if !self.ought_to_exist(&name)? && (!may_chain || self.search(&name, &[], chain)?.is_none()) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Gives the name on this host, unless that needs any probe other than for the project's folder.
    fn located(&mut self, name: &str) -> Result<Option<String>> {
        if !has_mark(name) {
            return Ok(Some(name.to_owned()).filter(|name| !name.contains(['*', '?', '['])));
        }
        let value = self.evaluator.unmark(name);
        if !shape::is_only_located(&value) {
            return Ok(None);
        }
        Ok(file_names(&self.evaluator.ask(&value, &mut Folded::default())?).next())
    }

    fn ought_to_exist(&mut self, name: &str) -> Result<bool> {
        if self.rules.is_named(name) || self.rules.is_mentioned(name) || self.makefile.exists(name) {
            return Ok(true);
        }
        for place in self.rules.places(name) {
            let places = self.evaluator.ask(&self.evaluator.unmark(&place), &mut Folded::default())?;
            let is_there = |place: String| self.rules.has(&place) || self.makefile.exists(&place);
            // A probe may have given several folders, of which only the last has the name attached.
            let folders = places.strip_suffix(name).unwrap_or("");
            if file_names(&folders.replace(':', " "))
                .map(|folder| format!("{}/{name}", folder.trim_end_matches('/')))
                .any(is_there)
            {
                return Ok(true);
            }
        }
        Ok(!self.clauses(name)?.is_empty())
    }
}
