//! Gives a test its verdict.

pub(crate) mod attempt;
pub(crate) mod findings;
pub(crate) mod retries;
#[cfg(test)]
mod tests;
