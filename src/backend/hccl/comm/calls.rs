//! Finds HCCL, and checks the status of its calls.

use super::sys::{self, Status};
use crate::backend::hccl::acl::Acl;
use crate::backend::hccl::install;
use crate::backend::{Fault, Result, vendor};

const PORT_HINT: &str = "This code often means that a port is in use. Look for another HCCL job \
    on these devices (npu-smi info); or move the ports with HCCL_IF_BASE_PORT, \
    HCCL_HOST_SOCKET_PORT_RANGE and HCCL_NPU_SOCKET_PORT_RANGE";

const ADDRESS_HINT: &str = "HCCL_IF_IP is set. It overrides HCCL_SOCKET_IFNAME, and must be an \
    address of this node; where all nodes share one environment, set only HCCL_SOCKET_IFNAME";

pub struct HcclLibrary {
    pub(super) table: sys::Table,
    pub path: String,
}

impl HcclLibrary {
    /// Loads `library` and no other, or without it CANN's own.
    pub fn load(library: Option<&str>) -> Result<Self> {
        let library = match library {
            Some(given) => install::open_exactly("HCCL", &[given.into()]),
            None => install::open("HCCL", &["libhccl.so"]),
        }?;
        Ok(Self { table: sys::Table::load(&library)?, path: library.path() })
    }

    pub fn has_groups(&self) -> bool {
        self.table.HcclGroupStart.and(self.table.HcclGroupEnd).is_some()
    }

    pub(super) fn check(&self, acl: &Acl, call: &str, status: Status) -> Result<()> {
        if status == sys::HCCL_SUCCESS {
            return Ok(());
        }
        // SAFETY: it returns a static string.
        let meaning = unsafe { vendor::c_text((self.table.HcclGetErrorString)(status)) };
        let message = acl.explain(format!("{call} returned {status} ({meaning})"));
        Err(match status {
            sys::HCCL_E_OOM => Fault::OutOfMemory(message),
            sys::HCCL_E_UNAVAIL | sys::HCCL_E_TCP_CONNECT => {
                Fault::Call(format!("{message}\n{PORT_HINT}"))
            }
            sys::HCCL_E_NOT_FOUND if std::env::var_os("HCCL_IF_IP").is_some() => {
                Fault::Call(format!("{message}\n{ADDRESS_HINT}"))
            }
            _ => Fault::Call(message),
        })
    }
}
