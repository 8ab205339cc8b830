//! `run --cache DIR`: saved boots that checkouts share.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use tempfile::TempDir;

use crate::run::run;
use crate::support::{EXIT_DEVICE, Host, IDLE_MACHINE, Project};

fn checkout(host: Host, line: &str) -> Project {
    let boot =
        format!("{IDLE_MACHINE} {EXIT_DEVICE} -drive file=disk,format=raw,snapshot=on -serial file:log");
    let project =
        Project::new(&format!("test-a:\n\ttimeout 60 {boot}; test $$? = 33\n\tgrep -q ok log\n")).on(host);
    project.write_disk("disk", line);
    project
}

struct Cache(TempDir);

impl Cache {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    #[track_caller]
    fn serves(&self, project: &Project, status: i32) -> bool {
        run(project, &["--cache", self.0.path().to_str().unwrap()], status)["test-a"]["reused"] == true
    }

    fn files(&self) -> Vec<PathBuf> {
        let entries = walkdir::WalkDir::new(self.0.path()).into_iter().map(Result::unwrap);
        entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path).collect()
    }
}

#[test]
fn a_second_checkout_boots_nothing_unless_its_guest_differs() {
    for host in Host::each() {
        let cache = Cache::new();
        assert!(!cache.serves(&checkout(host, "ok"), 0));
        assert!(cache.serves(&checkout(host, "ok"), 0), "{host:?}");
        assert!(!cache.serves(&checkout(host, "ok too"), 0));
        let with_firmware = checkout(host, "ok");
        assert!(!cache.serves(with_firmware.write("bios-256k.bin", "broken"), 1));
    }
}

#[test]
fn a_failure_is_not_cached_and_a_cached_boot_meets_the_checkouts_own_checks() {
    let cache = Cache::new();
    cache.serves(&checkout(Host::Native, "PANIC"), 1);
    assert!(cache.files().iter().all(|file| file.ends_with("failed")));
    cache.serves(&checkout(Host::Native, "ok"), 0);
    cache.serves(checkout(Host::Native, "ok").edit("Makefile", "-q ok", "-q absent"), 1);
}

#[test]
fn a_pass_outlives_the_failure_of_another_guest() {
    let (cache, project) = (Cache::new(), checkout(Host::Native, "ok"));
    cache.serves(&project, 0);
    cache.serves(project.write_disk("disk", "PANIC"), 1);
    assert!(cache.serves(project.write_disk("disk", "ok"), 0));
}

#[test]
fn an_entry_that_is_cut_altered_or_incomplete_is_a_miss_and_is_replaced() {
    let cache = Cache::new();
    cache.serves(&checkout(Host::Native, "ok"), 0);
    for file in cache.files().iter().filter(|file| file.metadata().unwrap().len() > 0) {
        let whole = fs::read(file).unwrap();
        let mut altered = whole.clone();
        altered[whole.len() / 2] ^= 1;
        for damaged in [Some(&whole[..whole.len() / 2]), Some(&altered), None] {
            damaged.map_or_else(|| fs::remove_file(file), |bytes| fs::write(file, bytes)).unwrap();
            assert!(!cache.serves(&checkout(Host::Native, "ok"), 0), "{}", file.display());
        }
    }
    assert!(cache.serves(&checkout(Host::Native, "ok"), 0));
}

#[test]
fn runs_share_it_at_the_same_time() {
    let cache = Cache::new();
    std::thread::scope(|scope| {
        for line in ["ok", "ok", "ok too"] {
            scope.spawn(|| cache.serves(&checkout(Host::Native, line), 0));
        }
    });
    assert!(["ok", "ok too"].iter().all(|line| cache.serves(&checkout(Host::Native, line), 0)));
}

#[test]
fn past_its_cap_it_drops_the_oldest_boot_and_nothing_of_the_users() {
    let cache = Cache::new();
    cache.serves(&checkout(Host::Native, "ok old"), 0);
    let one: u64 = cache.files().iter().map(|file| file.metadata().unwrap().blocks() * 512).sum();
    fs::write(cache.0.path().join("notes"), "the user's").unwrap();
    let capped = checkout(Host::Native, "ok new");
    cache.serves(capped.write("bootproof.toml", format!("max_cache_bytes = {}\n", one * 3 / 2)), 0);
    assert!(cache.serves(&checkout(Host::Native, "ok new"), 0));
    assert!(!cache.serves(&checkout(Host::Native, "ok old"), 0));
    assert!(cache.0.path().join("notes").exists());
}
