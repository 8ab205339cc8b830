//! Has the tests that start at the same moment wait for the one that boots to their checkpoint.

use crate::markers::MarkerSet;
use crate::run::reuse::CheckpointTerms;
use crate::run::test::{ExpectedLaunch, Kind, Test, locks};
use crate::support::error::Result;

/// `None` for a test that boots cold. It waits here, before make starts, so that no timeout of the recipe's runs.
///
/// Which tests share a checkpoint is only guessed here, since their inputs may not be built yet. The launch decides.
pub(super) fn terms(
    test: &Test,
    set: Option<&MarkerSet>,
    expected: Option<&ExpectedLaunch>,
) -> Result<Option<CheckpointTerms>> {
    let Some(shared) = set.and_then(MarkerSet::shared_part).filter(|_| test.job.kind == Kind::Proof) else {
        return Ok(None);
    };
    let alike = (expected.map(|expected| &expected.argv), &test.job.hints.variables, shared);
    let since = if test.setup.policy.fresh { test.setup.started } else { 0 };
    Ok(Some(CheckpointTerms { since, lead: locks::lead(&test.graph, &format!("{alike:?}"))? }))
}
