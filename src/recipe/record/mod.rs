//! What the symbolic shell writes down as it runs, for `result` to read afterwards.

pub(super) mod data_flow;
pub(super) mod enclosing;
pub(super) mod finished;
pub(super) mod launches;
pub(super) mod make_calls;
pub(super) mod needed_probes;
pub(super) mod observations;
pub(super) mod temporaries;
pub(super) mod trail;
pub(super) mod transcript;
