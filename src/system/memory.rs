//! How much memory this process can take before the kernel kills something.

use std::path::PathBuf;

use super::cgroup::{self, CgroupVersion};
use super::{field, setting};

/// The free memory of the node or of an enclosing control group, whichever is smallest.
pub fn available_bytes() -> Option<u64> {
    let kib: u64 =
        field("/proc/meminfo", "MemAvailable", ':')?.strip_suffix(" kB")?.parse().ok()?;
    Some(left_in_groups(cgroup::folders("memory")).unwrap_or(u64::MAX).min(kib * 1024))
}

/// What a process holds in memory, without the files that it has mapped, such as libraries.
pub fn resident_bytes(process: u32) -> Option<u64> {
    let status = format!("/proc/{process}/status");
    let kib = |kind| field(&status, kind, ':')?.strip_suffix(" kB")?.parse::<u64>().ok();
    Some((kib("RssAnon")? + kib("RssShmem")?) * 1024)
}

fn left_in_groups(groups: Vec<(PathBuf, CgroupVersion)>) -> Option<u64> {
    let left_in = |(folder, version): (PathBuf, CgroupVersion)| {
        let (limit, used, cache) = match version {
            CgroupVersion::V2 => ("memory.max", "memory.current", "inactive_file"),
            CgroupVersion::V1 => {
                ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file")
            }
        };
        let number = |file| setting(folder.join(file))?.parse::<u64>().ok();
        let cache = field(folder.join("memory.stat"), cache, ' ').and_then(|it| it.parse().ok());
        Some(number(limit)?.saturating_sub(number(used)?.saturating_sub(cache.unwrap_or(0))))
    };
    groups.into_iter().filter_map(left_in).min()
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
        let left = |groups| left_in_groups(cgroup::folders_under(mount.path(), groups, "memory"));
        assert_eq!(left("0::/job/step"), Some(700));
        assert_eq!(left("3:cpu:/\n2:memory:/outside/the/container"), Some(30));
        assert_eq!(left("0::/"), None);
    }
}
