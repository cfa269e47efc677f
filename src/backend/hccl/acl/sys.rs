//! The part of `acl/acl.h` that collplan uses.

use std::ffi::{c_char, c_int, c_void};

pub type Status = c_int;
pub type Handle = *mut c_void;

crate::backend::vendor::table! {
    const ACL_SUCCESS: Status = 0;
    const ACL_ERROR_BAD_ALLOC: Status = 200_000;
    const ACL_ERROR_RT_MEMORY_ALLOCATION: Status = 207_001;
    const ACL_ERROR_RT_STREAM_SYNC_TIMEOUT: Status = 507_046;
    const ACL_STOP_ON_FAILURE: u64 = 1;
    const ACL_EVENT_TIME_LINE: u32 = 8;
    const ACL_EVENT_RECORDED_STATUS_NOT_READY: c_int = 0;
    const ACL_HBM_MEM: c_int = 1;
    const ACL_MEM_MALLOC_HUGE_FIRST: c_int = 0;
    const ACL_MEMCPY_HOST_TO_DEVICE: c_int = 1;
    const ACL_MEMCPY_DEVICE_TO_HOST: c_int = 2;
    const ACL_MEMCPY_DEVICE_TO_DEVICE: c_int = 3;
    const ACL_MODEL_RI_CAPTURE_MODE_THREAD_LOCAL: c_int = 1;
    const ACL_DEV_ATTR_SUPER_POD_SERVER_ID: c_int = 404;
    const ACL_DEV_ATTR_SUPER_POD_ID: c_int = 405;
    required {
        fn aclrtGetDeviceCount(*mut u32) -> Status;
        fn aclInit(*const c_char) -> Status;
        fn aclFinalize() -> Status;
        fn aclGetRecentErrMsg() -> *const c_char;
        fn aclrtGetSocName() -> *const c_char;
        fn aclrtSetDevice(i32) -> Status;
        fn aclrtResetDevice(i32) -> Status;
        fn aclrtGetMemInfo(c_int, *mut usize, *mut usize) -> Status;
        fn aclrtMalloc(*mut Handle, usize, c_int) -> Status;
        fn aclrtFree(Handle) -> Status;
        fn aclrtMallocHost(*mut Handle, usize) -> Status;
        fn aclrtFreeHost(Handle) -> Status;
        fn aclrtMemcpy(Handle, usize, *const c_void, usize, c_int) -> Status;
        fn aclrtMemcpyAsync(Handle, usize, *const c_void, usize, c_int, Handle) -> Status;
        fn aclrtCreateStream(*mut Handle) -> Status;
        fn aclrtSetStreamFailureMode(Handle, u64) -> Status;
        fn aclrtSynchronizeStreamWithTimeout(Handle, i32) -> Status;
        fn aclrtDestroyStream(Handle) -> Status;
        fn aclrtCreateEventExWithFlag(*mut Handle, u32) -> Status;
        fn aclrtRecordEvent(Handle, Handle) -> Status;
        fn aclrtQueryEventStatus(Handle, *mut c_int) -> Status;
        fn aclrtEventElapsedTime(*mut f32, Handle, Handle) -> Status;
        fn aclrtDestroyEvent(Handle) -> Status;
    }
    optional {
        fn aclrtGetPhyDevIdByLogicDevId(i32, *mut i32) -> Status;
        fn aclrtGetDeviceInfo(u32, c_int, *mut i64) -> Status;
        fn aclmdlRICaptureBegin(Handle, c_int) -> Status;
        fn aclmdlRICaptureEnd(Handle, *mut Handle) -> Status;
        fn aclmdlRIExecuteAsync(Handle, Handle) -> Status;
        fn aclmdlRIDestroy(Handle) -> Status;
        fn aclmdlRIGetStreams(Handle, *mut Handle, *mut u32) -> Status;
        fn aclmdlRIGetTasksByStream(Handle, *mut Handle, *mut u32) -> Status;
    }
}

#[test]
#[ignore = "needs the vendor's headers"]
fn the_table_matches_acl_h() {
    crate::backend::vendor::abi::check_against(&["acl/acl.h"], &claims());
}
