//! Derives a registry of QEMU boot tests from a Makefile, checks it against make, and runs it with Ninja.
//!
//! The library has two uses: [`main`] is the whole command, and [`Registry`] lets another runner read the proofs.
//!
//! ```
//! # fn main() -> bootproof::Result<()> {
//! let folder = tempfile::tempdir().unwrap();
//! let path = folder.path().join("proof-registry.toml");
//! let proof = "schema = 1\n[proofs.test]\nqemu = 'qemu-system-arm'\nargs = ['-M virt']";
//! std::fs::write(&path, proof).unwrap();
//!
//! let registry = bootproof::Registry::load(&path)?;
//! for name in registry.proof_names() {
//!     assert_eq!(registry.command(name, folder.path())?, ["qemu-system-arm", "-M", "virt"]);
//! }
//! # Ok(())
//! # }
//! ```

#![warn(missing_docs)]
#![deny(unsafe_code, clippy::undocumented_unsafe_blocks)]

mod bench;
mod cli;
mod derive;
mod drift;
#[allow(unsafe_code, reason = "some system calls have no safe form")]
mod host;
mod make;
mod markers;
mod outcome;
mod project;
mod qemu;
mod recipe;
mod registry;
mod run;
mod suite;
mod support;
mod symbols;
mod template;

pub use cli::main;
pub use registry::Registry;
pub use support::error::{Error, Result};
