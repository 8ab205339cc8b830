//! The steps that tests share. Each runs once, in a view that shows what its tests would have made before it, and
//! what it writes there is a layer. A test's view shows its own layers and no others. The project gets a layer at once
//! if every test has it, and otherwise when the tests have ended.

mod commit;
mod keeper;
mod reading;
mod sharing;
mod start;

pub(crate) use commit::commit_the_rest;
pub(crate) use sharing::{BuildFailure, Builder};
pub(crate) use start::{build_for_all, foundations};
