//! What bootproof asks of the machine that it runs on.

pub(crate) mod descriptors;
pub(crate) mod kvm;
pub(crate) mod limits;
pub(crate) mod packages;
pub(crate) mod posix_regex;
pub(crate) mod process;
pub(crate) mod terminal;
pub(crate) mod trace;
pub(crate) mod truncation;
pub(crate) mod view;
