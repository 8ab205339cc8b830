//! One QEMU: its stand-in, its monitor, its logs, and the steering of its guest.

pub(crate) mod control;
mod display;
mod halt;
pub(crate) mod keyboard;
mod mirror;
pub(crate) mod recording;
mod relay;
pub(crate) mod rewiring;
pub(crate) mod running;
mod scene;
pub(crate) mod sightings;
pub(crate) mod site;
mod sources;
pub(crate) mod stand_in;
pub(crate) mod steering;

pub(crate) use scene::{GdbStub, Scene, Scrutiny};
