//! A view is a test's private picture of the project: what the test writes there reaches no one else.

mod attributes;
mod copy;
mod entered;
mod fence;
mod isolation;
mod layer;
mod mounts;
mod namespaces;
mod overlays;
mod scratch;
mod tree;

pub(crate) use entered::View;
pub(crate) use fence::{Fence, can_fence, tells_of_a_refusal};
pub(crate) use isolation::{Isolation, offer, probe, require_start};
pub(crate) use layer::{Layer, apply};
pub(crate) use mounts::{Handle, cover};
pub(crate) use scratch::{Scratch, user_folder};
pub(crate) use tree::{Tree, WORK_FOLDER, is_the_systems, walk};
