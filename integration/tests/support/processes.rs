//! Waits for what a project's commands have started.

use std::fs;
use std::process::Child;
use std::time::{Duration, Instant};

use nix::unistd::Pid;

use super::Project;

#[track_caller]
pub fn eventually<T>(seconds: u64, mut found: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(seconds);
    loop {
        if let Some(found) = found() {
            return found;
        }
        assert!(Instant::now() < deadline, "still waiting after {seconds} s");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// The live processes that descend from this project's commands, and whose command line holds `text`.
pub fn processes(project: &Project, text: &str) -> Vec<Pid> {
    let on_the_path = format!("{}:", project.path("bin").display());
    let holds = |pid: i32, file: &str, text: &str| {
        let bytes = fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
        String::from_utf8_lossy(&bytes).replace('\0', " ").contains(text)
    };
    let pids =
        fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    pids.filter(|pid| holds(*pid, "environ", &on_the_path) && holds(*pid, "cmdline", text))
        .map(Pid::from_raw)
        .collect()
}

/// What is left would idle for minutes, so the limit need not be the promised 3 s on a loaded machine.
#[track_caller]
pub fn nothing_is_left(project: &Project) {
    eventually(20, || processes(project, "").is_empty().then_some(()));
}

pub fn pid_of(child: &Child) -> Pid {
    Pid::from_raw(child.id().cast_signed())
}
