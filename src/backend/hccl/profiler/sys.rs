//! The part of `acl/acl_prof.h` that collplan uses.

#![allow(unsafe_code)]

use std::ffi::{c_char, c_int, c_void};

pub type Status = c_int;
pub type Config = *mut c_void;

/// What torch_npu calls Level1, at which the simulator's own tables were taken.
pub const LEVEL_1: u64 =
    ACL_PROF_ACL_API | ACL_PROF_TASK_TIME | ACL_PROF_AICORE_METRICS | ACL_PROF_HCCL_TRACE;

crate::backend::vendor::table! {
    const ACL_PROF_ACL_API: u64 = 0x1;
    const ACL_PROF_TASK_TIME: u64 = 0x2;
    const ACL_PROF_AICORE_METRICS: u64 = 0x4;
    const ACL_PROF_HCCL_TRACE: u64 = 0x20;
    const ACL_AICORE_PIPE_UTILIZATION: c_int = 1;
    required {
        fn aclprofInit(*const c_char, usize) -> Status;
        fn aclprofCreateConfig(*mut u32, u32, c_int, *const c_void, u64) -> Config;
        fn aclprofStart(Config) -> Status;
        fn aclprofStop(Config) -> Status;
        fn aclprofDestroyConfig(Config) -> Status;
        fn aclprofFinalize() -> Status;
    }
    optional {}
}

#[test]
#[ignore = "needs the vendor's headers"]
fn the_table_matches_acl_prof_h() {
    crate::backend::vendor::abi::check_against(&["acl/acl_prof.h"], &claims());
}
