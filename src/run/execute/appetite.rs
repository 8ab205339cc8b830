//! How much of a processor a test is likely to use, from how much it used before.

use crate::run::record::{Ending, Record};
use crate::run::test::Test;
use crate::run::test::locks::{PARTS_OF_A_PROCESSOR, parts_on_offer};
use crate::support::folders::{read_json, write_json_afresh};

const FILE: &str = "processors.json";

/// A crowded test gets less than it wants, so one low figure does not count in full.
const MEMORY: f64 = 0.75;

/// A test that lasts until its timeout gets less done in a crowd, so it leaves no room for one.
fn weight(runs_out_its_time: bool) -> f64 {
    if runs_out_its_time { parts_on_offer(1) as f64 / PARTS_OF_A_PROCESSOR as f64 } else { 1.0 }
}

pub(super) fn parts(test: &Test) -> usize {
    let first_time = || weight(test.job.hints.expects_timeout);
    let processors: f64 = read_json(&test.file(FILE)).unwrap_or_else(|_| first_time());
    ((processors * PARTS_OF_A_PROCESSOR as f64).round() as usize).max(1)
}

/// A replay says nothing of what a boot takes.
pub(super) fn remember(test: &Test, record: &Record) {
    if record.boots.is_empty() || record.boots.iter().any(|boot| boot.reused) {
        return;
    }
    let unhindered = record.ended.saturating_sub(record.started).saturating_sub(record.time_in_queue).max(1);
    let runs_out = record.boots.iter().any(|boot| boot.ending == Ending::TimedOut);
    let used = record.processor_time as f64 / unhindered as f64;
    let used = used.min(
        record.boots.iter().map(|boot| crate::qemu::size::busy_processors(&boot.argv[1..])).sum::<usize>()
            as f64,
    );
    let before = read_json::<f64>(&test.file(FILE)).unwrap_or_default();
    // Without the figure the test only takes a whole processor.
    let _ = write_json_afresh(&test.file(FILE), &(used * weight(runs_out)).max(before * MEMORY));
}

/// Whether the test spent so long waiting for a processor that this may have failed it.
pub(super) fn was_crowded(record: &Record) -> bool {
    record.time_in_queue * 5 >= record.ended.saturating_sub(record.started).max(1)
}
