//! Jobs for tests.

use super::{Job, Kind, MarkerRole, Policy, Setup, Work};
use crate::derive::plan::RunHints;
use crate::host::view::Isolation;
use crate::project::settings::Settings;

pub(crate) fn setup(isolation: Isolation) -> Setup {
    let settings = Settings::default();
    Setup {
        started: 0,
        generated: Vec::new(),
        tree: Default::default(),
        can_fence: true,
        timeout_program: None,
        makefiles: Vec::new(),
        variables: settings.variables.clone(),
        jobs: 2,
        processors: None,
        build_jobs: 1,
        policy: Policy::default(),
        matching: settings.matching(),
        stall_retries: 0,
        command_timeout: settings.delegated_timeout,
        max_log_bytes: settings.max_log_bytes,
        isolation,
        observed: true,
    }
}

/// A script test that is a goal of make's.
pub(crate) fn job(target: &str) -> Job {
    Job {
        target: target.into(),
        kind: Kind::Script,
        work: Work::Make,
        markers: None,
        marker_role: MarkerRole::Explains,
        bench: None,
        hints: RunHints::default(),
        segments: Vec::new(),
        retries: 0,
        keep: Vec::new(),
        symbols: Vec::new(),
        timeout: None,
        alone: false,
        expected_failure: None,
    }
}
