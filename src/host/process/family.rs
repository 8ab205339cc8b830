//! Finds and signals processes that a process group would miss: the children of `timeout` and `setsid`.
//!
//! A process is named by its folder in `/proc` and signalled through that, which also holds where `/proc`
//! belongs to an outer PID namespace.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use nix::libc;
use nix::sys::signal::Signal;
use nix::time::{ClockId, clock_gettime};

use crate::support::folders::entries;

/// The time between TERM and KILL.
pub(crate) const GRACE: Duration = Duration::from_secs(1);

/// The unit of the times in `/proc`, which Linux fixes.
const TICKS_PER_SECOND: f64 = 100.0;

fn all() -> impl Iterator<Item = PathBuf> {
    entries(Path::new("/proc"))
        .filter(|entry| entry.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit))
        .map(|entry| entry.path())
}

pub(crate) fn this_process() -> PathBuf {
    fs::canonicalize("/proc/self").unwrap_or_default()
}

/// Whether `/proc` numbers processes as our system calls do.
pub(crate) fn numbers_agree() -> bool {
    this_process() == Path::new("/proc").join(std::process::id().to_string())
}

/// A field of `stat`, numbered as in proc(5).
fn field(process: &Path, number: usize) -> Option<u64> {
    // The line is `PID (NAME) STATE PARENT …`, where the name may hold anything.
    let stat = fs::read(process.join("stat")).ok()?;
    stat.rsplit_once_str(")")?.1.fields().nth(number - 3)?.to_str().ok()?.parse().ok()
}

fn parent(process: &Path) -> Option<PathBuf> {
    Some(Path::new("/proc").join(field(process, 4)?.to_string()))
}

/// The process itself, then its parent, and so on.
pub(crate) fn lineage(process: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::iter::successors(Some(process.to_owned()), |process| parent(process))
}

/// How long ago the process was forked.
pub(crate) fn age(process: &Path) -> Option<Duration> {
    let born = Duration::from_secs_f64(field(process, 22)? as f64 / TICKS_PER_SECOND);
    Duration::from(clock_gettime(ClockId::CLOCK_BOOTTIME).ok()?).checked_sub(born)
}

/// When the process was forked, or now if that cannot be told.
pub(crate) fn born(process: &Path) -> Instant {
    age(process).and_then(|age| Instant::now().checked_sub(age)).unwrap_or_else(Instant::now)
}

/// Whether this `timeout` takes SIGALRM for its own timer. GNU's does, and that of uutils or busybox does not.
pub(crate) fn takes_alarms(timeout: &Path) -> bool {
    let version = duct::cmd!(timeout, "--version").stdin_null().stderr_null().unchecked().read();
    version.is_ok_and(|version| version.starts_with("timeout (GNU coreutils)"))
}

/// The `timeout` that started this process, if SIGALRM has that act as if its time were up. `known` are the programs
/// that take it so: GNU's, or a stand-in for another.
pub(crate) fn obedient_timeout(process: &Path, known: &[PathBuf]) -> Option<PathBuf> {
    let takes_alarms = |process: &PathBuf| {
        is_a_timeout(process)
            && fs::read_link(process.join("exe")).is_ok_and(|program| known.contains(&program))
            && field(process, 34).is_some_and(|caught| caught >> (libc::SIGALRM - 1) & 1 == 1)
    };
    // Only a process of the same test shares the session, so a `timeout` around the whole run is spared.
    let session = field(process, 6);
    lineage(process).take_while(|other| field(other, 6) == session).find(takes_alarms)
}

/// Whether the process has ended, and only waits for its parent to learn that.
pub(crate) fn has_ended(process: &Path) -> bool {
    fs::read_link(process.join("exe")).is_err_and(|cause| cause.kind() == std::io::ErrorKind::NotFound)
}

/// The words of its command.
pub(crate) fn command_line(process: &Path) -> Vec<String> {
    let words = fs::read(process.join("cmdline")).unwrap_or_default();
    String::from_utf8_lossy(&words).split_terminator('\0').map(str::to_owned).collect()
}

/// Of this process. Parents come before their children.
pub(crate) fn descendants() -> Vec<PathBuf> {
    with_descendants(&this_process()).split_off(1)
}

pub(crate) fn with_descendants(ancestor: &Path) -> Vec<PathBuf> {
    let mut children: BTreeMap<PathBuf, Vec<PathBuf>> = BTreeMap::new();
    for process in all() {
        if let Some(parent) = parent(&process) {
            children.entry(parent).or_default().push(process);
        }
    }
    let mut found = vec![ancestor.to_owned()];
    let mut next = 0;
    while let Some(process) = found.get(next) {
        found.extend(children.remove(process).unwrap_or_default());
        next += 1;
    }
    found
}

pub(crate) fn children(process: &Path) -> Vec<PathBuf> {
    all().filter(|other| parent(other).as_deref() == Some(process)).collect()
}

/// Whether a descendant of this process, other than those that started `process`, has run since before that one.
pub(crate) fn has_older_companion(process: &Path) -> bool {
    let line = Vec::from_iter(lineage(process).take_while(|other| *other != this_process()));
    // The clock of `/proc` is coarse, so the number decides between two that were born in one step of it.
    let birth = |process: &Path| {
        (field(process, 22), process.file_name().and_then(|n| n.to_str()?.parse::<u32>().ok()))
    };
    // The other programs of a pipeline may start before QEMU does, though after the shell has turned to it.
    let is_in_a_pipe = |other: &Path| {
        let input = fs::read_link(other.join("fd/0")).unwrap_or_default();
        input.as_os_str().as_encoded_bytes().starts_with(b"pipe:")
            && parent(other).is_some_and(|p| line.contains(&p))
    };
    let first = line.iter().take_while(|own| *own == process || is_a_timeout(own)).last();
    let mut others = descendants().into_iter().filter(|other| !line.contains(other) && !has_ended(other));
    others.any(|other| birth(&other) < birth(first.map_or(process, |first| first)) && !is_in_a_pipe(&other))
}

pub(crate) fn is_a_timeout(process: &Path) -> bool {
    fs::read(process.join("comm")).is_ok_and(|name| name == b"timeout\n")
}

pub(crate) fn signal(processes: &[PathBuf], signal: Signal) {
    for process in processes.iter().filter_map(|folder| File::open(folder).ok()) {
        // It may have ended since it was listed.
        let _ = pidfd_send_signal(&process, signal);
    }
}

fn pidfd_send_signal(process: &File, signal: Signal) -> nix::Result<libc::c_long> {
    let no_details = std::ptr::null::<libc::siginfo_t>();
    // SAFETY: the only pointer is null, which the call allows.
    nix::errno::Errno::result(unsafe {
        libc::syscall(libc::SYS_pidfd_send_signal, process.as_raw_fd(), signal as libc::c_int, no_details, 0)
    })
}

/// Ends every process that has the variable `tag` in its environment.
pub(crate) fn sweep(tag: &str) {
    let entry = format!("{tag}=1");
    let has_tag = |environment: Vec<u8>| environment.split_str("\0").any(|other| other == entry.as_bytes());
    let tagged =
        || all().filter(|process| fs::read(process.join("environ")).is_ok_and(has_tag)).collect::<Vec<_>>();
    let started = Instant::now();
    let mut left = tagged();
    signal(&left, Signal::SIGTERM);
    while !left.is_empty() && started.elapsed() < 5 * GRACE {
        std::thread::sleep(GRACE / 10);
        left = tagged();
        if started.elapsed() > GRACE {
            signal(&left, Signal::SIGKILL);
        }
    }
}

/// The processor time of all that this process has started and waited for.
pub(crate) fn time_of_children() -> Duration {
    let ticks: u64 = [16, 17].iter().filter_map(|number| field(Path::new("/proc/self"), *number)).sum();
    Duration::from_secs_f64(ticks as f64 / TICKS_PER_SECOND)
}

/// How long its most hindered thread has waited for a processor. It is zero where the kernel does not say.
pub(crate) fn time_in_queue(process: &Path) -> Duration {
    let waits = fs::read_dir(process.join("task")).into_iter().flatten().flatten().filter_map(|thread| {
        fs::read_to_string(thread.path().join("schedstat")).ok()?.split(' ').nth(1)?.parse().ok()
    });
    Duration::from_nanos(waits.max().unwrap_or(0))
}
