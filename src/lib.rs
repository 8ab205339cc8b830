//! Derives a registry of QEMU boot tests from a Makefile, checks it against make, and runs it with Ninja.

mod bench;
mod cli;
mod derive;
mod doctor;
mod drift;
mod error;
mod event;
mod evidence;
mod exec;
mod files;
mod make;
mod markers;
mod ninja;
mod output;
mod plan;
mod probe;
mod project;
mod qemu;
mod recipe;
mod registry;
mod report;
mod settings;
mod shard;
mod template;

pub use cli::main;

/// The stack of the thread that does the work.
const STACK_BYTES: usize = 64 << 20;
