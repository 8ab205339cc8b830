//! How many attempts a test gets.

use crate::run::judge::{Attempt, Fault, Verdict};
use crate::run::record::Boot;
use crate::run::test::Test;
use crate::support::error::Result;

/// Calls `run` with 1, 2 and so on, for as long as another attempt is due. Says whether each could be made.
pub(super) fn attempts(
    test: &Test,
    attempts: &mut Vec<Attempt>,
    mut run: impl FnMut(u32) -> Result<Option<Attempt>>,
) -> Result<bool> {
    let (mut stall_retries, mut retries) =
        (test.setup.stall_retries, test.setup.policy.retries.max(test.job.retries));
    for number in 1.. {
        let Some(attempt) = run(number)? else { return Ok(false) };
        let again = match test.setup.policy.repeat {
            // A build that fails once and passes the next time has still failed.
            _ if attempt.fault.as_ref().is_some_and(Fault::is_of_a_build) => false,
            Some(times) => number < times,
            None if !attempt.verdict.is_failure() => false,
            // The next attempt boots cold.
            None if attempt.record.boots.iter().any(Boot::is_resumed) => true,
            // In the real tree a retry would boot whatever a failed build has left there.
            None if test.job.alone && attempt.record.boots.is_empty() => false,
            None => {
                let is_stall = attempt.verdict == Verdict::Stalled && stall_retries > 0;
                let budget = if is_stall { &mut stall_retries } else { &mut retries };
                budget.checked_sub(1).inspect(|rest| *budget = *rest).is_some()
            }
        };
        attempts.push(attempt);
        if !again {
            break;
        }
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::view::Isolation;
    use crate::run::judge::Judge;
    use crate::run::judge::samples::{Logbook, READY, criteria};
    use crate::run::record::Record;
    use crate::run::test::{Graph, MarkerRole, samples};

    fn test() -> Test {
        let (graph, setup) = (Graph::here("run", None).unwrap(), samples::setup(Isolation::Overlay));
        Test { graph, setup, slug: "a".into(), job: samples::job("a") }
    }

    /// How many of `records` the test asks for.
    fn tries(test: &Test, records: &[&Record]) -> usize {
        let criteria = criteria(Some(READY), MarkerRole::Adds);
        let set = criteria.marker_set().unwrap();
        let judge = Judge { criteria: &criteria, set: set.as_ref(), matching: &test.setup.matching };
        let mut made = Vec::new();
        attempts(test, &mut made, |number| Ok(Some(judge.attempt(records[number as usize - 1].clone()))))
            .unwrap();
        made.len()
    }

    #[test]
    fn stalls_and_failures_have_their_own_retries() {
        let (mut test, logs) = (test(), Logbook::new());
        let [good, bad, silent] = ["ready\n", "other\n", ""].map(|log| logs.proof(log));
        let unbuilt = Record { recipe_status: Some(2), boots: Vec::new(), ..bad.clone() };
        for (stall_retries, retries, records, expected) in [
            (0, 0, [&bad; 5], 1),
            (2, 0, [&bad; 5], 1),
            (2, 0, [&silent; 5], 3),
            (0, 1, [&silent; 5], 2),
            (1, 2, [&silent; 5], 4),
            (0, 2, [&bad; 5], 3),
            (0, 3, [&bad, &good, &bad, &bad, &bad], 2),
            (2, 2, [&unbuilt; 5], 1),
        ] {
            (test.setup.stall_retries, test.setup.policy.retries) = (stall_retries, retries);
            assert_eq!(tries(&test, &records), expected, "{stall_retries} {retries}");
        }
        test.setup.policy.repeat = Some(3);
        assert_eq!(tries(&test, &[&good, &bad, &good, &good]), 3);
    }

    #[test]
    fn a_test_in_the_real_tree_is_retried_only_after_a_boot() {
        let (mut test, logs) = (test(), Logbook::new());
        test.setup.policy.retries = 1;
        let booted = Record { recipe_status: Some(1), ..logs.script(&["other\n"]) };
        let unbooted = Record { boots: Vec::new(), ..booted.clone() };
        for (alone, record, expected) in [(true, &unbooted, 1), (true, &booted, 2), (false, &unbooted, 2)] {
            test.job.alone = alone;
            assert_eq!(tries(&test, &[record, record]), expected);
        }
    }
}
