//! The work items of a traced launch, from NCCL's own log.

#![allow(unsafe_code)]

mod lines;

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::AsRawFd;
use std::sync::LazyLock;

use rustix::fs::MemfdFlags;

use crate::backend::{Fault, Result};
use crate::model::{CaseKey, Op, Traceable, WorkItem};

/// NCCL keeps one log for the process. It is in memory, so a killed worker leaves no file.
static LOG: LazyLock<io::Result<File>> = LazyLock::new(|| {
    let file = File::from(rustix::fs::memfd_create("nccl-log", MemfdFlags::CLOEXEC)?);
    let path = format!("/proc/self/fd/{}", file.as_raw_fd());
    // Outside a TRACE build that level is the same as INFO.
    for (name, value) in
        [("NCCL_DEBUG", "TRACE"), ("NCCL_DEBUG_SUBSYS", "TUNING,COLL"), ("NCCL_DEBUG_FILE", &path)]
    {
        // SAFETY: every rank of the process passes here before it loads a vendor's library, so
        // only Rust code, which locks the environment, can be reading it.
        unsafe { std::env::set_var(name, value) };
    }
    Ok(file)
});

pub struct Log(&'static File);

impl Log {
    /// Must come before NCCL or CUDA is loaded.
    pub fn divert() -> Result<Self> {
        LOG.as_ref().map(Self).map_err(fault)
    }

    pub fn skip(&mut self) -> Result<()> {
        self.0.seek(SeekFrom::End(0)).map(drop).map_err(|error| fault(&error))
    }

    /// Those that were logged since the last call or skip.
    pub fn items(&mut self) -> Result<Vec<WorkItem>> {
        let mut bytes = Vec::new();
        self.0.read_to_end(&mut bytes).map_err(|error| fault(&error))?;
        Ok(lines::items(&String::from_utf8_lossy(&bytes)))
    }
}

fn fault(error: &io::Error) -> Fault {
    Fault::Call(format!("cannot keep NCCL's log: {error}"))
}

/// A collective of one rank is a copy, and sends and receives have no algorithm.
pub fn traceable(key: &CaseKey) -> Option<Traceable> {
    match key.op {
        Op::Projection => Some(Traceable { has_items: false, kernels: None }),
        _ if key.num_devices == 1 => None,
        op => Some(Traceable {
            has_items: !matches!(op, Op::AllToAll | Op::SendRecv),
            kernels: Some(key.workload().launches()),
        }),
    }
}
