//! Writes a run's tests into its graph's folder.

use super::job::{Job, Setup};
use super::layout::Graph;
use crate::derive::plan::Segment;
use crate::support::error::Result;
use crate::support::folders::{empty_folder, keep_only, write_json, write_json_afresh};

impl Graph {
    /// Writes what the edges read, and drops what belongs to no target in `known` any more.
    pub(crate) fn install(
        &self,
        setup: &Setup,
        jobs: &[Job],
        segments: &[Segment],
        known: &[String],
    ) -> Result<()> {
        write_json(&self.setup_file(), setup)?;
        for job in jobs {
            write_json(&self.job_folder(&Self::slug(&job.target)).join("job.json"), job)?;
        }
        empty_folder(&self.builds_folder())?;
        for (number, segment) in segments.iter().enumerate() {
            write_json_afresh(&self.segment_file(number), segment)?;
        }
        let slugs = known.iter().map(|name| Self::slug(name).into()).collect();
        keep_only(&self.folder().join("jobs"), &slugs)
    }
}
