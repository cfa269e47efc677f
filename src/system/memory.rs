//! How much memory this process can take before the kernel kills something.

use std::path::Path;

use super::{field, setting};

/// The free memory of the node or of an enclosing control group, whichever is smallest.
pub fn available_bytes() -> Option<u64> {
    let kib: u64 =
        field("/proc/meminfo", "MemAvailable", ':')?.strip_suffix(" kB")?.parse().ok()?;
    let membership = setting("/proc/self/cgroup").unwrap_or_default();
    Some(
        left_in_groups(Path::new("/sys/fs/cgroup"), &membership)
            .unwrap_or(u64::MAX)
            .min(kib * 1024),
    )
}

/// Containers and Slurm jobs set these limits, in version 1 or 2 of control groups.
fn left_in_groups(mount: &Path, membership: &str) -> Option<u64> {
    let left_on_line = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (root, limit, used, cache) = match controllers {
            "" => (mount.to_owned(), "memory.max", "memory.current", "inactive_file"),
            "memory" => (
                mount.join("memory"),
                "memory.limit_in_bytes",
                "memory.usage_in_bytes",
                "total_inactive_file",
            ),
            _ => return None,
        };
        let left_in = |group: &Path| {
            let folder = root.join(group);
            let number = |file| setting(folder.join(file))?.parse::<u64>().ok();
            let cache =
                field(folder.join("memory.stat"), cache, ' ').and_then(|bytes| bytes.parse().ok());
            Some(number(limit)?.saturating_sub(number(used)?.saturating_sub(cache.unwrap_or(0))))
        };
        Path::new(group).ancestors().filter_map(left_in).min()
    };
    membership.lines().filter_map(left_on_line).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_enclosing_group_counts_and_its_cache_is_free() {
        let mount = tempfile::tempdir().unwrap();
        for (file, content) in [
            ("job/memory.max", "1000"),
            ("job/memory.current", "400"),
            ("job/memory.stat", "anon 300\ninactive_file 100\n"),
            ("job/step/memory.max", "max"),
            ("job/step/memory.current", "10"),
            ("memory/memory.limit_in_bytes", "50"),
            ("memory/memory.usage_in_bytes", "20"),
        ] {
            let path = mount.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, content).unwrap();
        }
        assert_eq!(left_in_groups(mount.path(), "0::/job/step"), Some(700));
        assert_eq!(
            left_in_groups(mount.path(), "3:cpu:/\n2:memory:/outside/the/container"),
            Some(30)
        );
        assert_eq!(left_in_groups(mount.path(), "0::/"), None);
    }
}
