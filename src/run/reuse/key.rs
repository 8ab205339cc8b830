//! What shapes a boot, apart from the files that it reads.

use std::path::PathBuf;

use serde::Serialize;

use super::digests::Digests;
use super::trace::PathAliases;
use crate::markers::{Log, MarkerSet};
use crate::run::machine::rewiring::Wiring;
use crate::run::machine::stand_in::protocol::Launching;
use crate::run::machine::{Scene, steering};
use crate::run::test::MarkerRole;
use crate::support::files;
use crate::support::folders::Stamp;

/// It is the same in another checkout, and with other names from `mktemp`.
pub(super) fn command_digest(
    scene: &Scene<'_>,
    digests: &Digests,
    launching: &Launching,
    (wiring, as_one): (&Wiring, bool),
    names: &PathAliases,
) -> String {
    ReuseKey::of(scene, digests, launching, format!("{:?}", (&wiring.logs, as_one))).digest(names)
}

/// The same for the part of a boot above its checkpoint, which belongs to no one test.
pub(super) fn checkpoint_digest(
    scene: &Scene<'_>,
    digests: &Digests,
    launching: &Launching,
    (wiring, as_one): (&Wiring, bool),
    names: &PathAliases,
) -> String {
    let names_the_screen = scene.set.is_some_and(|set| set.names(Log::Screen));
    let logs = format!("{:?}", (&wiring.logs, as_one, names_the_screen));
    let key = ReuseKey {
        // Each test that resumes has the shared part counted against its own timeout. Only `within` is past by then.
        limits: format!("{:?}", scene.test.setup.policy.timeout_scale),
        steering: scene.set.and_then(MarkerSet::shared_part).map(|shared| (None, shared)),
        target: "",
        ..ReuseKey::of(scene, digests, launching, logs)
    };
    key.digest(names)
}

/// The covered binary that the launch runs, if it is one. The key then stands for no other.
pub(super) fn only_program(scene: &Scene<'_>, launching: &Launching) -> Option<PathBuf> {
    let own = Stamp::of(&launching.executable).filter(|_| !launching.is_script)?;
    scene.stand_ins.covered().find(|program| Stamp::of(program).as_ref() == Some(&own))
}

#[derive(Default, Serialize)]
struct ReuseKey<'a> {
    argv: Vec<String>,
    /// The name that the recipe called it by.
    shown: String,
    directory: String,
    qemu_environment: &'a str,
    /// Which logs are recorded, and from where.
    logs: String,
    /// The timeouts and the cap on a log.
    limits: String,
    /// The set that types into the boot or cuts it short. Such a boot serves no other.
    steering: Option<(Option<f64>, String)>,
    target: &'a str,
    /// This version, and the programs that its stand-ins lead to.
    context: String,
}

impl<'a> ReuseKey<'a> {
    fn of(scene: &Scene<'a>, digests: &Digests, launching: &'a Launching, logs: String) -> Self {
        let test = scene.test;
        let steering = scene.set.map(|set| (steering::stop_after(test, set), set));
        let steering = steering.filter(|(stop_after, set)| stop_after.is_some() || set.drives());
        let timeouts = scene.expected.map(|expected| (expected.timeout, expected.recipe_timeout));
        // A trace cannot see the programs that stand-ins cover. A host has many QEMUs, and each takes time to hash.
        let covered = only_program(scene, launching)
            .map_or_else(|| scene.stand_ins.covered().collect(), |own| vec![own]);
        let programs = Vec::from_iter(covered.iter().map(|program| digests.of(program).ok()));
        let is_replaced = test.job.marker_role == MarkerRole::ReplacesChecks;
        Self {
            argv: launching.argv.clone(),
            shown: launching.shown.to_string_lossy().into(),
            directory: launching.directory.to_string_lossy().into(),
            qemu_environment: &launching.qemu_environment,
            logs: format!("{logs} {:?}", scene.other_logs()).replace(&*scene.room.to_string_lossy(), ""),
            limits: format!("{:?}", (timeouts, test.setup.policy.timeout_scale, test.setup.max_log_bytes)),
            steering: steering.map(|(stop_after, set)| (stop_after, set.canonical())),
            target: &test.job.target,
            context: format!("{:?}", (env!("CARGO_PKG_VERSION"), is_replaced, programs)),
        }
    }

    fn digest(mut self, names: &PathAliases) -> String {
        for text in self.argv.iter_mut().chain([&mut self.shown, &mut self.directory, &mut self.logs]) {
            *text = names.general(text);
        }
        files::sha256(serde_json::json!(self).to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn digest(checkout: &str, change: impl FnOnce(&mut ReuseKey<'_>)) -> String {
        let argv = vec!["qemu".into(), "-kernel".into(), format!("{checkout}/kernel")];
        let mut key = ReuseKey { argv, directory: checkout.into(), ..ReuseKey::default() };
        change(&mut key);
        key.digest(&PathAliases::new(vec![("{project}".into(), checkout.into())]))
    }

    #[test]
    fn the_key_follows_everything_that_shapes_a_boot_but_not_the_checkouts_path() {
        let plain = digest("/one", |_| {});
        assert_eq!(digest("/other", |_| {}), plain);
        let changes: [fn(&mut ReuseKey<'_>); 10] = [
            |key| key.argv.push("-S".into()),
            |key| key.argv = vec![key.argv.join(" ")],
            |key| key.shown.push('x'),
            |key| key.directory.push_str("/below"),
            |key| key.qemu_environment = "TZ",
            |key| key.logs.push('x'),
            |key| key.limits.push('x'),
            |key| key.steering = Some((None, String::new())),
            |key| key.target = "other",
            |key| key.context.push('x'),
        ];
        let digests = std::collections::BTreeSet::from_iter(changes.map(|change| digest("/one", change)));
        assert!(digests.len() == changes.len() && !digests.contains(&plain));
    }
}
