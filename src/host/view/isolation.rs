//! The ways to keep a test apart, and which of them a host offers.

use std::fs;
use std::path::Path;

use nix::sys::statvfs::{FsFlags, statvfs};
use serde::{Deserialize, Serialize};

use super::mounts::{self, Handle, MountPoints};
use super::scratch::Scratch;
use super::tree::Tree;
use super::{attributes, namespaces};
use crate::host::process::this_program;
use crate::support::error::{Context, Error, Result};
use crate::support::folders::{create_folder, remove};

/// How a test is kept apart from the user's files and from other tests.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Isolation {
    /// Namespaces, with a copy-on-write layer over the project.
    Overlay,
    /// Namespaces, with a copy of the project mounted at its path.
    MountedCopy,
    /// A copy at another path. Ports, processes and `/tmp` are the host's.
    Copy,
    /// None: the test runs in the project itself.
    InPlace,
}

/// What the probe prints where the project can have an overlay.
const OVERLAY_WORKS: &str = "overlay";

impl Isolation {
    pub(crate) fn has_namespaces(self) -> bool {
        matches!(self, Self::Overlay | Self::MountedCopy)
    }

    /// The best that this host offers for the tree.
    pub(crate) fn on_this_host(tree: &Tree) -> Result<Self> {
        Ok(match offer(&tree.project)? {
            Err(_) => Self::Copy,
            Ok(Self::Overlay) if !tree.needing_a_copy.is_empty() => Self::MountedCopy,
            Ok(offered) => offered,
        })
    }
}

/// What namespaces give the project, or why this host has none. A try cannot be undone, so a child makes it.
pub(crate) fn offer(project: &Path) -> Result<Result<Isolation, String>> {
    let scratch = Scratch::of(project)?;
    let room = tempfile::tempdir_in(scratch.folder()).cannot("write to", scratch.folder())?;
    let probe = duct::cmd!(this_program()?, "edge", "probe", room.path()).dir(project).stdin_null();
    let output = probe.stdout_capture().stderr_capture().unchecked().run();
    remove(&room.keep())?;
    let output = output.context(|| "cannot start bootproof again".into())?;
    Ok(match output.stdout.trim_ascii() == OVERLAY_WORKS.as_bytes() {
        _ if !output.status.success() => {
            Err(String::from_utf8_lossy(&output.stderr).trim().trim_start_matches("error: ").to_owned())
        }
        true => Ok(Isolation::Overlay),
        false => Ok(Isolation::MountedCopy),
    })
}

/// What `bootproof edge probe` does. `room` is an empty scratch folder.
pub(crate) fn probe(project: &Path, room: &Path) -> Result<()> {
    let in_user_namespace = namespaces::enter().context(|| "cannot enter namespaces".into())?;
    // Without extended attributes an overlay still mounts, but cannot replace a folder.
    let mark = if in_user_namespace { "user.bootproof" } else { "trusted.bootproof" };
    let has_attributes = [mark, "user.bootproof"].into_iter().any(|name| attributes::set(room, name));
    if has_attributes
        && !MountPoints::read().any_inside(project)
        && mounts::overlay(&[Handle::open(project)?.path()], project, &room.join("upper"), in_user_namespace)
            .is_ok()
    {
        crate::support::output::say!("{OVERLAY_WORKS}");
    }
    Ok(())
}

/// Fails, with the cause, where no test could start.
pub(crate) fn require_start(project: &Path) -> Result<()> {
    this_program()?;
    let scratch = Scratch::of(project)?;
    let room = scratch.room("doctor");
    create_folder(&room)?;
    let mount = statvfs(&room).map_err(std::io::Error::from).cannot("inspect", &room)?;
    let _ = fs::remove_dir(&room);
    if mount.flags().contains(FsFlags::ST_NOEXEC) {
        return Err(Error::new(format!("no program may run from {}", scratch.folder().display()))
            .remedy("set TMPDIR to a folder that is not mounted with noexec"));
    }
    Ok(())
}
