//! What the host, or the container, lets a run use.

use std::fs;
use std::num::NonZero;
use std::path::Path;

/// The processors that this process may keep busy. The standard library heeds affinity and control groups.
pub(crate) fn processors() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}

/// The bytes of memory that are available, or the lowest limit among this process's control groups if that is less.
pub(crate) fn memory() -> Option<u64> {
    let [memberships, totals] =
        ["/proc/self/cgroup", "/proc/meminfo"].map(|file| fs::read_to_string(file).unwrap_or_default());
    let kibibytes =
        |line: &str| line.strip_prefix("MemAvailable:")?.split_whitespace().next()?.parse::<u64>().ok();
    let available = totals.lines().find_map(kibibytes).map(|kibibytes| kibibytes << 10);
    memory_in(Path::new("/sys/fs/cgroup"), &memberships).into_iter().chain(available).min()
}

fn memory_in(root: &Path, memberships: &str) -> Option<u64> {
    // Version 1 spells "no limit" as a number near the largest.
    const UNLIMITED: u64 = 1 << 62;
    let limits = memberships.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (folder, file) = match controllers {
            "" => (root.to_owned(), "memory.max"),
            "memory" => (root.join("memory"), "memory.limit_in_bytes"),
            _ => return None,
        };
        let limit =
            |group: &Path| fs::read_to_string(folder.join(group).join(file)).ok()?.trim().parse().ok();
        Path::new(group).ancestors().filter_map(limit).min()
    });
    limits.filter(|limit| *limit < UNLIMITED).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_on_the_way_up_counts() {
        let root = tempfile::tempdir().unwrap();
        for (file, limit) in [
            ("ci/memory.max", "1000"),
            ("ci/job/memory.max", "max"),
            ("memory/memory.limit_in_bytes", "9223372036854771712"),
            ("memory/old/memory.limit_in_bytes", "2000"),
        ] {
            fs::create_dir_all(root.path().join(file).parent().unwrap()).unwrap();
            fs::write(root.path().join(file), format!("{limit}\n")).unwrap();
        }
        assert_eq!(memory_in(root.path(), "0::/ci/job\n"), Some(1000));
        assert_eq!(memory_in(root.path(), "5:cpu:/ci\n4:memory:/old\n"), Some(2000));
        assert_eq!(memory_in(root.path(), "0::/\n4:memory:/\n"), None);
    }
}
