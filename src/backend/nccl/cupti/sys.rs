//! The part of `cupti.h` that collplan uses.

use std::ffi::{c_char, c_int, c_void};

pub type Status = c_int;

/// How every kernel record begins, from `CUpti_ActivityKernel3` on. Later ones only add to it.
#[repr(C)]
pub struct Kernel {
    pub kind: c_int,
    _before_start: [u32; 3],
    pub start: u64,
    pub end: u64,
    _completed: u64,
    pub device: u32,
    _before_grid: [u32; 2],
    pub grid: [i32; 3],
    pub block: [i32; 3],
    _before_name: [u32; 7],
    pub name: *const c_char,
}

#[repr(transparent)]
pub struct Request(pub unsafe extern "C" fn(*mut *mut u8, *mut usize, *mut usize));

#[repr(transparent)]
pub struct Complete(pub unsafe extern "C" fn(*mut c_void, u32, *mut u8, usize, usize));

crate::backend::vendor::table! {
    const CUPTI_SUCCESS: Status = 0;
    const CUPTI_ERROR_MAX_LIMIT_REACHED: Status = 12;
    const CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: c_int = 10;
    const CUPTI_ACTIVITY_FLAG_FLUSH_FORCED: u32 = 1;
    const ACTIVITY_RECORD_ALIGNMENT: usize = 8;
    required {
        fn cuptiGetVersion(*mut u32) -> Status;
        fn cuptiGetResultString(Status, *mut *const c_char) -> Status;
        fn cuptiGetDeviceId(*mut c_void, *mut u32) -> Status;
        fn cuptiActivityRegisterCallbacks(Request, Complete) -> Status;
        fn cuptiActivityEnable(c_int) -> Status;
        fn cuptiActivityDisable(c_int) -> Status;
        fn cuptiActivityFlushAll(u32) -> Status;
        fn cuptiActivityGetNextRecord(*mut u8, usize, *mut *mut c_void) -> Status;
        fn cuptiActivityGetNumDroppedRecords(*mut c_void, u32, *mut usize) -> Status;
    }
    optional {}
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use super::*;
    use crate::backend::vendor::abi::{Claim, Shape, check_against};

    impl Shape for Request {
        fn shape() -> String {
            <*mut c_void>::shape()
        }
    }

    impl Shape for Complete {
        fn shape() -> String {
            <*mut c_void>::shape()
        }
    }

    #[test]
    #[ignore = "needs the vendor's headers"]
    fn the_table_matches_cupti_h() {
        let mut claims = claims();
        let fields = [
            ("kind", offset_of!(Kernel, kind)),
            ("start", offset_of!(Kernel, start)),
            ("end", offset_of!(Kernel, end)),
            ("deviceId", offset_of!(Kernel, device)),
            ("gridX", offset_of!(Kernel, grid)),
            ("gridZ", offset_of!(Kernel, grid) + 8),
            ("blockX", offset_of!(Kernel, block)),
            ("blockZ", offset_of!(Kernel, block) + 8),
            ("name", offset_of!(Kernel, name)),
        ];
        for version in 3..=13 {
            claims.extend(fields.map(|(field, offset)| {
                Claim::number(&format!("offsetof(CUpti_ActivityKernel{version}, {field})"), offset)
            }));
        }
        let callbacks = [
            ("Request", "uint8_t **, size_t *, size_t *"),
            ("Complete", "CUcontext, uint32_t, uint8_t *, size_t, size_t"),
        ];
        claims.extend(callbacks.map(|(name, arguments)| {
            let same =
                format!("std::is_same_v<CUpti_BuffersCallback{name}Func, void (*)({arguments})>");
            Claim::number(&same, 1)
        }));
        check_against(&["cupti.h"], &claims);
    }
}
