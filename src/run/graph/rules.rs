//! The rules and edges. No output is ever created, so Ninja runs every edge, and the edge decides about reuse.

use ninja_syntax::Rule;

use super::writer::{Manifest, quote};
use crate::host::process::this_program;
use crate::run::test::Kind;
use crate::run::test::{Graph, Job, Setup};
use crate::support::error::Result;

pub(super) const HEADING: &str = "Written by bootproof. Do not edit: `bootproof ninja` replaces this file.";

const SHARED: &str = "shared.images";

fn running_rule(job: &Job) -> &'static str {
    if job.kind == Kind::Benchmark { "measure" } else { "boot" }
}

pub(super) struct Edges {
    pub(super) manifest: Manifest,
    /// Holds Ninja's log, and names our edges.
    folder: String,
    /// What the first edge of each chain waits for.
    pub(super) first: Vec<String>,
}

impl Edges {
    /// `in_project` says that Ninja runs in the project's folder, which may then be moved. At most `boots`
    /// boot at once; 0 leaves that to Ninja's `-j`.
    pub(super) fn new(graph: &Graph, in_project: bool, boots: usize) -> Result<Self> {
        let (program, project) = (this_program()?, graph.project.display().to_string());
        let folder = if in_project { graph.relative_folder() } else { graph.folder().display().to_string() };
        let mut place = if in_project { Vec::new() } else { vec!["-C".to_owned(), project] };
        place.extend(graph.work_flag());
        let mut manifest = Manifest::new(HEADING);
        manifest.variable("ninja_required_version", "1.10")?;
        manifest.variable("builddir", &folder)?;
        manifest.variable("bootproof", &quote([program.as_str()])?)?;
        manifest.variable("place", &quote(place.iter().map(String::as_str))?)?;
        manifest.pool("tree", 1);
        manifest.pool("alone", 1);
        manifest.pool("boots", boots);
        for (rule, step, description, pool) in [
            ("images", "images", "IMAGE shared builds", "tree"),
            ("finish", "finish", "FINISH", "tree"),
            ("boot", "boot", "BOOT $job", "boots"),
            ("assert", "assert", "ASSERT $job", ""),
            ("test", "test", "TEST $job", "boots"),
            ("measure", "boot", "BENCH $job", "alone"),
        ] {
            let command = format!("exec $bootproof edge {step} {} $job $place", graph.name);
            manifest.rule(&Rule::new(rule, &command).description(description).pool(pool));
        }
        manifest.blank_line();
        Ok(Self { manifest, folder, first: Vec::new() })
    }

    pub(super) fn name(&self, name: &str) -> String {
        format!("{}/{name}", self.folder)
    }

    fn edge(&mut self, rule: &str, slug: &str, variant: &str, inputs: &[String]) -> String {
        let output = self.name(&format!("{slug}{variant}.{rule}"));
        self.manifest.edge(&[&output], rule, inputs, Some(slug));
        output
    }

    /// The edges of every job, and each job's last. No test starts until the builds that all share have ended,
    /// because the tree must not change under a view. With `barrier`, a job that runs alone starts after the others.
    pub(super) fn all(&mut self, jobs: &[Job], setup: &Setup, barrier: bool) -> Vec<String> {
        let shared = self.name(SHARED);
        self.manifest.edge(&[&shared], "images", &self.first, None);
        let is_one_edge = |job: &Job| setup.observed && job.kind != Kind::Benchmark;
        let (mut runs, mut others_done): (Vec<String>, _) = (Vec::new(), None);
        for job in jobs {
            let mut inputs = vec![shared.clone()];
            if barrier && job.runs_alone(job.isolation(setup.isolation)) && !runs.is_empty() {
                inputs.push(others_done.get_or_insert_with(|| self.group("proofs", &runs)).clone());
            }
            let rule = if is_one_edge(job) { "test" } else { running_rule(job) };
            runs.push(self.edge(rule, &Graph::slug(&job.target), "", &inputs));
        }
        // Plain `ninja` leaves the benchmarks out.
        let is_waited_for = |(job, _): &(&Job, &String)| setup.observed || job.kind != Kind::Benchmark;
        let (finish, waited_for) = (self.name("all.finish"), jobs.iter().zip(&runs).filter(is_waited_for));
        self.manifest.edge(&[&finish], "finish", &Vec::from_iter(waited_for.map(|(_, run)| run)), None);
        let verdict = |(job, run): (&Job, String)| match is_one_edge(job) {
            true => finish.clone(),
            false => self.edge("assert", &Graph::slug(&job.target), "", &[run, finish.clone()]),
        };
        jobs.iter().zip(runs).map(verdict).collect()
    }

    /// A second chain for a job, which waits for no other.
    pub(super) fn only(&mut self, job: &Job) -> String {
        let slug = Graph::slug(&job.target);
        let ran = self.edge(running_rule(job), &slug, "+only", &[self.name(SHARED)]);
        let finished = self.edge("finish", &slug, "+only", &[ran]);
        self.edge("assert", &slug, "+only", &[finished])
    }

    pub(super) fn group(&mut self, name: &str, members: &[String]) -> String {
        let group = self.name(&format!("{name}.group"));
        let mut members = members.to_vec();
        members.dedup();
        self.manifest.edge(&[&group], "phony", &members, None);
        group
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::view::Isolation;
    use crate::run::test::samples;

    /// The edges for a host that offers `isolation`, each as `OUTPUT <- INPUTS`.
    fn edges(isolation: Isolation, observed: bool, jobs: &[Job]) -> Vec<String> {
        let mut edges = Edges::new(&Graph::here("g", None).unwrap(), true, 2).unwrap();
        let verdicts = edges.all(jobs, &Setup { observed, ..samples::setup(isolation) }, true);
        let default = edges.group("all", &verdicts);
        let text = edges.manifest.finish(&default).replace("$\n", "").replace(".bootproof/g/", "");
        let edge = |line: &str| {
            let (output, rule_and_inputs) = line.strip_prefix("build ")?.split_once(':')?;
            let inputs = Vec::from_iter(rule_and_inputs.split_whitespace().skip(1)).join(" ");
            Some(format!("{output} <- {inputs}"))
        };
        text.lines().filter_map(edge).collect()
    }

    #[test]
    fn every_test_waits_for_the_shared_builds_and_one_that_runs_alone_for_the_others() {
        let jobs = [samples::job("a"), samples::job("b"), Job { alone: true, ..samples::job("c") }];
        let expected = [
            "shared.images <- ",
            "a.test <- shared.images",
            "b.test <- shared.images",
            "proofs.group <- a.test b.test",
            "c.test <- shared.images proofs.group",
            "all.finish <- a.test b.test c.test",
            "all.group <- all.finish",
        ];
        assert_eq!(edges(Isolation::Overlay, true, &jobs), expected);
    }

    #[test]
    fn plain_ninja_judges_in_an_edge_of_its_own() {
        let expected = [
            "shared.images <- ",
            "a.boot <- shared.images",
            "all.finish <- a.boot",
            "a.assert <- a.boot all.finish",
            "all.group <- a.assert",
        ];
        assert_eq!(edges(Isolation::Copy, false, &[samples::job("a")]), expected);
    }
}
