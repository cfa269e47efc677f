//! The profiler's library, and its calls for one session.

#![allow(unsafe_code)]

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr;
use std::rc::Rc;
use std::sync::OnceLock;

use super::sys;
use crate::backend::hccl::acl::AclContext;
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

/// One session, with a whole cycle from `aclprofInit` to `aclprofFinalize`, as torch_npu does it.
///
/// Several starts and stops within one cycle are documented, but from CANN 9.0 on the host data of
/// all of them goes to the first one's folder, and `msprof` finds no calls in the others.
///
/// It has no destructor: a worker that fails during a session exits without cleaning up.
pub struct Recording {
    library: Rc<ProfilerLibrary>,
    context: Rc<AclContext>,
    config: sys::Config,
}

impl Recording {
    pub fn start(
        library: &Rc<ProfilerLibrary>,
        context: &Rc<AclContext>,
        folder: &Path,
    ) -> Result<Self> {
        static PROFILED_DEVICE: OnceLock<u32> = OnceLock::new();
        if *PROFILED_DEVICE.get_or_init(|| context.device) != context.device {
            let why = "CANN has one profiler in a process, so groups that run at once need \
                       process_model = \"per_rank\"";
            return Err(Fault::Call(why.into()));
        }
        let (table, acl) = (&library.table, context.acl());
        let path = CString::new(folder.as_os_str().as_bytes()).unwrap_or_default();
        // Under ASCEND_RT_VISIBLE_DEVICES, CANN translates the number that this process sees.
        let (mut device, metrics) = (context.device, sys::ACL_AICORE_PIPE_UTILIZATION);
        // SAFETY: the path comes with its length, and the list of devices has one entry.
        let config = unsafe {
            acl.check("aclprofInit", (table.aclprofInit)(path.as_ptr(), path.count_bytes()))?;
            (table.aclprofCreateConfig)(&mut device, 1, metrics, ptr::null(), sys::LEVEL_1)
        };
        if config.is_null() {
            return Err(Fault::Call(acl.explain("aclprofCreateConfig returned null".into())));
        }
        // SAFETY: the configuration is alive, and this thread owns its device.
        acl.check("aclprofStart", unsafe { (table.aclprofStart)(config) })?;
        Ok(Self { library: library.clone(), context: context.clone(), config })
    }

    /// Leaves the raw data in the folder complete.
    pub fn stop(self) -> Result<()> {
        let (table, acl) = (&self.library.table, self.context.acl());
        // SAFETY: this is the configuration that was started, and nothing uses it afterwards.
        unsafe {
            acl.check("aclprofStop", (table.aclprofStop)(self.config))?;
            acl.check("aclprofDestroyConfig", (table.aclprofDestroyConfig)(self.config))?;
            acl.check("aclprofFinalize", (table.aclprofFinalize)())
        }
    }
}
