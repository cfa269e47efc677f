//! Memory that processes of one node share through a file.

use std::fs::File;
use std::os::fd::AsRawFd;

use rustix::fs::{MemfdFlags, memfd_create};

use super::{Fault, Result};

/// A file that has no name and is freed when its last user ends, and a path by which others can
/// open it while this process holds it. A container's small `/dev/shm` does not limit it.
pub fn memory_file() -> Result<(File, String)> {
    let file = memfd_create("collplan", MemfdFlags::CLOEXEC).map(File::from);
    let file = file.map_err(|error| Fault::Call(format!("memfd_create: {error}")))?;
    let path = format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd());
    Ok((file, path))
}
