//! Decides whether a saved boot can stand for a launch, and replays it.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Digests, SharedCache};
use crate::qemu::{Access, Usage};
use crate::registry::LogSource;
use crate::run::machine::recording::{STDERR_LOG, STDOUT_LOG};
use crate::run::machine::rewiring::Wiring;
use crate::run::machine::stand_in::protocol::Launching;
use crate::run::machine::{Scene, steering};
use crate::run::record::Boot;
use crate::run::reuse::{PathAliases, Saved, Trace};
use crate::run::test::MarkerRole;
use crate::support::error::{Context, Result};
use crate::support::files;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reuse {
    /// The boot is neither replayed nor saved.
    Off,
    SaveOnly,
    /// The job's own saved boot did not pass, but one in the cache may stand in.
    FromCache,
    FromAnywhere,
}

/// Where a test's boots are saved and looked for. The paths lead out of the view.
pub(crate) struct BootStore {
    pub(crate) reuse: Reuse,
    /// The folder of the test's own saved boot.
    pub(crate) own: PathBuf,
    pub(crate) digests: Digests,
    pub(crate) cache: Option<SharedCache>,
}

#[derive(Serialize, Deserialize)]
struct BootEnd {
    observed: Boot,
    /// A digest of the whole environment, unless the program proved to be QEMU itself. A wrapper may read anything.
    environment: Option<String>,
}

type ReusableBoot = Saved<BootEnd>;

/// What can be done for a launch.
pub(crate) enum ReuseDecision {
    /// A saved boot has been put in place. These are what was seen of it, and its stdout and stderr.
    Replay(Box<Boot>, Vec<OwnedFd>),
    Save(Box<Saving>),
    /// For these reasons.
    Neither(String),
}

/// A new boot on its way to being saved.
pub(crate) struct Saving {
    key: String,
    environment: String,
    pub(crate) trace: Trace,
    begun: Option<ReusableBoot>,
}

/// `as_one` says that stdout and stderr are recorded together.
pub(crate) fn consider(
    store: &BootStore,
    scene: &Scene<'_>,
    launching: &Launching,
    wiring: &Wiring,
    as_one: bool,
    inputs: &BTreeMap<String, String>,
    names: PathAliases,
) -> ReuseDecision {
    let obstacles = obstacles(scene, launching, &wiring.usage);
    if !obstacles.is_empty() {
        return ReuseDecision::Neither(obstacles.join("; "));
    }
    let key = ReuseKey::of(scene, launching, (&wiring.logs, as_one), inputs).digest(&names);
    if let Some(saved) = find(store, &key, launching, &names)
        && let Ok(streams) = restore(&saved, &names, &scene.attempt_folder)
    {
        return ReuseDecision::Replay(Box::new(saved.end.observed), streams);
    }
    let trace = Trace::new(store.digests.clone(), names, scene.stand_ins.paths());
    ReuseDecision::Save(Box::new(Saving {
        key,
        environment: launching.whole_environment.clone(),
        trace,
        begun: None,
    }))
}

impl Saving {
    /// As QEMU ends, before the recipe can change what it wrote. The error says why the boot cannot be saved.
    pub(crate) fn keep_outputs(
        &mut self,
        scene: &Scene<'_>,
        store: &BootStore,
        is_qemu: bool,
        has_survivors: bool,
    ) -> Result<(), String> {
        if has_survivors {
            return Err("it leaves a process running".into());
        }
        let is_a_wrapper = !is_qemu || self.trace.has_run_another_program();
        let end = BootEnd {
            observed: Boot::default(),
            environment: is_a_wrapper.then(|| self.environment.clone()),
        };
        let needs_all = scene.task.job.marker_role != MarkerRole::ReplacesChecks;
        let (folder, traced) = (store.own.clone(), self.trace.finish()?);
        let begun = ReusableBoot::begin(&folder, self.key.clone(), traced, &self.trace.names, needs_all, end);
        // A boot that cannot be saved, as on a full disk, has still been judged fairly.
        self.begun = Some(begun.map_err(|error| error.message().to_owned())??);
        Ok(())
    }

    pub(crate) fn finish(self, store: &BootStore, observed: &Boot, logs: &[PathBuf]) -> Result<()> {
        let Some(mut saved) = self.begun else { return Ok(()) };
        saved.end.observed = observed.clone();
        saved.finish(logs, &store.digests)
    }
}

/// The digest of each file that the command names, by that name.
pub(crate) fn named_inputs(
    store: &BootStore,
    directory: &Path,
    usage: &Usage,
    names: &PathAliases,
) -> BTreeMap<String, String> {
    let read = usage.files.iter().filter(|(_, access)| !matches!(access, Access::Write | Access::Folder));
    let digests = read.filter_map(|(mention, _)| {
        let path = Some(directory.join(&mention.path)).filter(|path| path.is_file())?;
        Some((names.general(&mention.path), store.digests.of(&path).ok()?))
    });
    digests.collect()
}

/// What a trace of files cannot show about a launch, one clause each.
fn obstacles(scene: &Scene<'_>, launching: &Launching, usage: &Usage) -> Vec<String> {
    let is_forwarded =
        launching.argv.iter().any(|word| word.contains("hostfwd") || word.contains("guestfwd"));
    let others = [
        (launching.is_fed, "the recipe feeds its input"),
        (is_forwarded, "it forwards a port"),
        (scene.cuts_power(), "its power is cut"),
        (scene.task.job.habits.kills, "the recipe may end QEMU itself"),
    ];
    let others = others.into_iter().filter(|(applies, _)| *applies).map(|(_, clause)| clause.to_owned());
    usage.untracked.iter().cloned().chain(others).collect()
}

/// What shapes a boot, apart from the files that only its trace knows.
#[derive(Default, Serialize)]
struct ReuseKey<'a> {
    argv: Vec<String>,
    /// The name that the recipe called it by.
    shown: String,
    directory: String,
    qemu_environment: &'a str,
    /// The digest of each file that the command names.
    inputs: BTreeMap<String, String>,
    /// Which logs are recorded, and from where.
    logs: String,
    /// The timeouts and the cap on a log.
    limits: String,
    /// The set that types into the boot or cuts it short. Such a boot serves no other.
    steering: Option<(Option<f64>, String)>,
    /// This version, the test, and the programs that its stand-ins lead to.
    context: String,
}

impl<'a> ReuseKey<'a> {
    fn of(
        scene: &Scene<'_>,
        launching: &'a Launching,
        logs: (&[Option<LogSource>; 2], bool),
        inputs: &BTreeMap<String, String>,
    ) -> Self {
        let task = scene.task;
        let steering = scene.set.map(|set| (steering::stop_after(task, set), set));
        let steering = steering.filter(|(stop_after, set)| stop_after.is_some() || set.drives());
        let timeouts = scene.expected.map(|expected| (expected.timeout, expected.recipe_timeout));
        let is_replaced = task.job.marker_role == MarkerRole::ReplacesChecks;
        Self {
            argv: launching.argv.clone(),
            shown: launching.shown.to_string_lossy().into(),
            directory: launching.directory.to_string_lossy().into(),
            qemu_environment: &launching.qemu_environment,
            inputs: inputs.clone(),
            logs: format!("{logs:?} {:?}", scene.other_logs()).replace(&*scene.room.to_string_lossy(), ""),
            limits: format!("{:?}", (timeouts, task.setup.policy.timeout_scale, task.setup.max_log_bytes)),
            steering: steering.map(|(stop_after, set)| (stop_after, set.canonical())),
            context: format!(
                "{:?}",
                (env!("CARGO_PKG_VERSION"), &task.job.target, is_replaced, scene.stand_ins.identity())
            ),
        }
    }

    /// It is the same in another checkout, and with other names from `mktemp`.
    fn digest(mut self, names: &PathAliases) -> String {
        for text in self.argv.iter_mut().chain([&mut self.shown, &mut self.directory, &mut self.logs]) {
            *text = names.general(text);
        }
        files::sha256(serde_json::json!(self).to_string())
    }
}

fn find(store: &BootStore, key: &str, launching: &Launching, names: &PathAliases) -> Option<ReusableBoot> {
    let reuse = store.reuse;
    let own = (reuse == Reuse::FromAnywhere).then(|| store.own.clone());
    let cache = store.cache.as_ref().filter(|_| matches!(reuse, Reuse::FromAnywhere | Reuse::FromCache));
    let cached = cache.map(|cache| cache.entry(key));
    own.into_iter().chain(cached).filter_map(|folder| ReusableBoot::open(&folder)).find(|saved| {
        saved.key == key
            && saved.end.environment.as_ref().is_none_or(|digest| *digest == launching.whole_environment)
            && saved.holds(&store.digests, names)
    })
}

/// Puts the boot's files in place, and its logs into `folder`. Returns its stdout and stderr.
fn restore(saved: &ReusableBoot, names: &PathAliases, folder: &Path) -> Result<Vec<OwnedFd>> {
    saved.restore_outputs(names)?;
    saved.restore_logs(folder)?;
    let streams =
        [STDOUT_LOG, STDERR_LOG].map(|name| folder.join(name)).into_iter().filter(|log| log.exists());
    streams.map(|log| File::open(&log).map(OwnedFd::from).cannot("read", &log)).collect()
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
            |key| _ = key.inputs.insert("kernel".into(), "digest".into()),
            |key| key.logs.push('x'),
            |key| key.limits.push('x'),
            |key| key.steering = Some((None, String::new())),
            |key| key.context.push('x'),
        ];
        let digests = std::collections::BTreeSet::from_iter(changes.map(|change| digest("/one", change)));
        assert!(digests.len() == changes.len() && !digests.contains(&plain));
    }
}
