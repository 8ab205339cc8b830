//! Where in its source a guest has failed: by what it printed, and by where its processors were.

mod crash;
mod resolver;
mod stop;
mod trail;

pub(crate) use trail::CodeTrail;
