//! The plots and screenshots among an outcome's artifacts, as data URLs.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Serialize;

use crate::outcome::report::finished::FinishedRun;
use crate::run::judge::Outcome;
use crate::support::error::Result;
use crate::support::files;
use crate::support::text::visible;

#[derive(Serialize)]
pub(super) struct Image {
    /// Its path in the evidence folder.
    pub(super) file: String,
    /// An image that is too large for the page is only named.
    pub(super) url: Option<String>,
}

pub(super) fn is_screenshot(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "png")
}

pub(super) fn screenshots(run: &FinishedRun, outcome: &Outcome, most_bytes: usize) -> Result<Vec<Image>> {
    let paths = outcome.artifacts.iter().filter(|path| is_screenshot(path));
    paths.map(|path| embed(run, path, "image/png", most_bytes)).collect()
}

/// As an image, an SVG runs no script and loads nothing.
pub(super) fn plots(run: &FinishedRun, outcome: &Outcome) -> Result<Vec<Image>> {
    let paths = outcome.artifacts.iter().filter(|path| path.extension().is_some_and(|kind| kind == "svg"));
    paths.map(|path| embed(run, path, "image/svg+xml", usize::MAX)).collect()
}

fn embed(run: &FinishedRun, path: &Path, media_type: &str, most_bytes: usize) -> Result<Image> {
    let bytes = files::read_bytes(path)?;
    Ok(Image {
        file: visible(&path.strip_prefix(&run.seal.folder).unwrap_or(path).to_string_lossy()),
        url: (bytes.len() <= most_bytes)
            .then(|| format!("data:{media_type};base64,{}", STANDARD.encode(bytes))),
    })
}
