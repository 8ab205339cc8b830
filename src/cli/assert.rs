//! `bootproof assert`

use super::Place;
use crate::error::{Exit, Result};

#[derive(clap::Args)]
pub(super) struct Args {}

pub(super) fn run(place: &Place, args: Args) -> Result<Exit> {
    todo!()
}
