//! One QEMU: its stand-in, its monitor, its logs, and the steering of its guest.

pub(crate) mod control;
mod halt;
pub(crate) mod keyboard;
pub(crate) mod recording;
mod relay;
pub(crate) mod rewiring;
pub(crate) mod running;
mod scene;
pub(crate) mod sightings;
pub(crate) mod site;
pub(crate) mod stand_in;
pub(crate) mod steering;

pub(crate) use scene::Scene;
