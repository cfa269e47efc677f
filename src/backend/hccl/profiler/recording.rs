//! The profiler's library, and its calls from one `aclprofInit` to the `aclprofFinalize`.

#![allow(unsafe_code)]

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr;
use std::rc::Rc;
use std::sync::OnceLock;

use super::sys;
use crate::backend::hccl::acl::Context;
use crate::backend::hccl::install;
use crate::backend::{Fault, Result};

pub struct ProfilerLibrary {
    table: sys::Table,
    pub path: String,
}

impl ProfilerLibrary {
    pub fn load() -> Result<Self> {
        let library = install::open("CANN's profiler", &["libmsprofiler.so"])?;
        Ok(Self { table: sys::Table::load(&library)?, path: library.path() })
    }
}

/// The sessions of one export.
pub struct Recording {
    table: sys::Table,
    context: Rc<Context>,
    config: sys::Config,
    /// `None` once it has been finalised.
    folder: Option<PathBuf>,
}

impl Recording {
    pub fn new(context: &Rc<Context>, folder: &Path) -> Result<Self> {
        static PROFILED_DEVICE: OnceLock<u32> = OnceLock::new();
        if *PROFILED_DEVICE.get_or_init(|| context.device) != context.device {
            let why = "CANN has one profiler in a process, so groups that run at once need \
                       process_model = \"per_rank\"";
            return Err(Fault::Call(why.into()));
        }
        let (table, acl) = (ProfilerLibrary::load()?.table, context.acl());
        let path = CString::new(folder.as_os_str().as_bytes()).unwrap_or_default();
        let (mut device, metrics) = (context.device, sys::ACL_AICORE_PIPE_UTILIZATION);
        // SAFETY: the path comes with its length, and the list of devices has one entry.
        let config = unsafe {
            acl.check("aclprofInit", (table.aclprofInit)(path.as_ptr(), path.count_bytes()))?;
            (table.aclprofCreateConfig)(&mut device, 1, metrics, ptr::null(), sys::LEVEL_1)
        };
        if config.is_null() {
            return Err(Fault::Call(acl.explain("aclprofCreateConfig returned null".into())));
        }
        Ok(Self { table, context: context.clone(), config, folder: Some(folder.into()) })
    }

    pub fn start(&self) -> Result<()> {
        // SAFETY: the configuration is alive, and this thread owns its device.
        self.context.acl().check("aclprofStart", unsafe { (self.table.aclprofStart)(self.config) })
    }

    pub fn stop(&self) -> Result<()> {
        // SAFETY: as for the start, whose configuration this is.
        self.context.acl().check("aclprofStop", unsafe { (self.table.aclprofStop)(self.config) })
    }

    /// Gives the folder of the raw data, now whole.
    pub fn finish(mut self) -> Result<PathBuf> {
        self.finalize().map(Option::unwrap_or_default)
    }

    fn finalize(&mut self) -> Result<Option<PathBuf>> {
        let Some(folder) = self.folder.take() else { return Ok(None) };
        let acl = self.context.acl();
        // SAFETY: taking the folder makes this happen once, and nothing uses the configuration after.
        unsafe {
            acl.check("aclprofDestroyConfig", (self.table.aclprofDestroyConfig)(self.config))?;
            acl.check("aclprofFinalize", (self.table.aclprofFinalize)())?;
        }
        Ok(Some(folder))
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        let finalized = self.finalize().map(drop);
        self.context.teardown().note(finalized);
    }
}
