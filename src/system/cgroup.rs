//! The control groups of this process, through which containers and Slurm limit it.

use std::path::{Path, PathBuf};

#[derive(Clone, Copy)]
pub enum CgroupVersion {
    V1,
    V2,
}

/// The folders of the process's group and of every enclosing one, for a controller such as `cpu`.
pub fn folders(controller: &str) -> Vec<(PathBuf, CgroupVersion)> {
    let membership = super::setting("/proc/self/cgroup").unwrap_or_default();
    folders_under(Path::new("/sys/fs/cgroup"), &membership, controller)
}

pub fn folders_under(
    mount: &Path,
    membership: &str,
    controller: &str,
) -> Vec<(PathBuf, CgroupVersion)> {
    let of_line = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (root, version) = match controllers {
            "" => (mount.to_owned(), CgroupVersion::V2),
            _ if controllers.split(',').any(|name| name == controller) => {
                (mount.join(controller), CgroupVersion::V1)
            }
            _ => return None,
        };
        Some(Vec::from_iter(Path::new(group).ancestors().map(|it| (root.join(it), version))))
    };
    membership.lines().filter_map(of_line).flatten().collect()
}
