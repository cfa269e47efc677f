//! Finds the runtime, and checks the status of its calls.

use super::sys::{self, Status};
use crate::backend::hccl::install;
use crate::backend::{Fault, Result, vendor};

pub struct Acl {
    pub(super) table: sys::Table,
    pub path: String,
}

/// Calls a function of the table and turns its status into a fault that names it.
macro_rules! call {
    ($acl:expr, $name:ident($($argument:expr),*)) => {
        $acl.check(stringify!($name), ($acl.table.$name)($($argument),*))
    };
}

pub(super) use call;

impl Acl {
    /// The first name exists from CANN 8.5 on. Huawei plans to drop these calls from the second.
    pub fn load() -> Result<Self> {
        let library = install::open("CANN's runtime", &["libacl_rt.so", "libascendcl.so"])?;
        Ok(Self { table: sys::Table::load(&library)?, path: library.path() })
    }

    /// Adds CANN's last message on this thread, which HCCL and the profiler also write.
    pub fn explain(&self, failure: String) -> String {
        // SAFETY: the text lives until the next call on this thread, and is copied before it.
        let last = unsafe { vendor::c_text((self.table.aclGetRecentErrMsg)()) };
        if last.trim().is_empty() { failure } else { format!("{failure}: {}", last.trim()) }
    }

    pub fn check(&self, call: &str, status: Status) -> Result<()> {
        let message = || self.explain(format!("{call} returned {status}"));
        match status {
            sys::ACL_SUCCESS => Ok(()),
            sys::ACL_ERROR_BAD_ALLOC | sys::ACL_ERROR_RT_MEMORY_ALLOCATION => {
                Err(Fault::OutOfMemory(message()))
            }
            _ => Err(Fault::Call(message())),
        }
    }
}
