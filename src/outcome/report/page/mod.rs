//! `--html`: one page that needs no other file.
//!
//! Its header and its failures are plain HTML, for viewers that run no script. Where the script does run, it
//! replaces those failures with a view of the whole run, which the page holds as JSON.

mod data;
mod excerpt;
mod focus;
mod images;
mod logs;
mod plain;
#[cfg(test)]
mod tests;
mod timeline;

use super::finished::FinishedRun;
use crate::support::error::{Context, Result};
use crate::support::text::inert_json;

/// The files share one scope, and each uses only those before it.
const SCRIPT: [&str; 9] = [
    include_str!("script/elements.js"),
    include_str!("script/place.js"),
    include_str!("script/address.js"),
    include_str!("script/log.js"),
    include_str!("script/result.js"),
    include_str!("script/search.js"),
    include_str!("script/verdicts.js"),
    include_str!("script/timeline.js"),
    include_str!("script/main.js"),
];

pub(super) fn render(run: &FinishedRun) -> Result<String> {
    let report = data::PageData::of(run)?;
    let json = serde_json::to_string(&report).context(|| "cannot write the page's data".into())?;
    Ok(format!(
        include_str!("page.html"),
        title = plain::title(run),
        style = include_str!("page.css"),
        header = plain::header(run),
        failures = plain::failures(&report.results),
        footer = plain::footer(run),
        data = inert_json(&json),
        script = SCRIPT.join("\n"),
    ))
}
