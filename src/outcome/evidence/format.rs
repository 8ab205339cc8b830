//! The evidence folder's version, and its parts.

pub(super) const SCHEMA: u32 = 2;
pub(super) const JOURNAL: &str = "journal.jsonl";
pub(super) const QUALIFICATION: &str = "qualification.json";
pub(super) const LOGS: &str = "logs";
