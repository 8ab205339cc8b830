//! Running tests. Each stage imports only those above it in this list.

// The blank lines keep rustfmt from sorting the stages.
pub(crate) mod test;

pub(crate) mod record;

pub(crate) mod judge;

pub(crate) mod stored;

pub(crate) mod events;

pub(crate) mod build;

pub(crate) mod machine;

pub(crate) mod inspect;

pub(crate) mod reuse;

pub(crate) mod execute;

pub(crate) mod graph;
