//! The parts of `aclnn/acl_meta.h` and `aclnnop/aclnn_{batch_,}matmul.h` that collplan uses.

use std::ffi::{c_int, c_void};

pub type Status = c_int;
pub type Handle = *mut c_void;

/// The `cubeMathType` under which no input is rounded to a narrower type.
pub const KEEP_DTYPE: i8 = 0;

/// In `libnnopbase.so`.
pub mod tensors {
    use super::{Handle, Status, c_int};

    crate::backend::vendor::table! {
        const ACL_FLOAT: c_int = 0;
        const ACL_FLOAT16: c_int = 1;
        const ACL_BF16: c_int = 27;
        const ACL_FORMAT_ND: c_int = 2;
        required {
            fn aclCreateTensor(*const i64, u64, c_int, *const i64, i64, c_int, *const i64, u64, Handle) -> Handle;
            fn aclDestroyTensor(Handle) -> Status;
        }
        optional {}
    }
}

/// In `libopapi_nn.so`, or before CANN 8.5 in `libopapi.so`.
pub mod products {
    use super::{Handle, Status};

    crate::backend::vendor::table! {
        required {
            fn aclnnMatmulGetWorkspaceSize(Handle, Handle, Handle, i8, *mut u64, *mut Handle) -> Status;
            fn aclnnMatmul(Handle, u64, Handle, Handle) -> Status;
            fn aclnnBatchMatMulGetWorkspaceSize(Handle, Handle, Handle, i8, *mut u64, *mut Handle) -> Status;
            fn aclnnBatchMatMul(Handle, u64, Handle, Handle) -> Status;
        }
        optional {}
    }
}

/// Huawei's wheel has the constants but not the functions, so those are checked against the stand-in's
/// declarations, which follow Huawei's reference pages.
#[test]
#[ignore = "needs the vendor's headers"]
fn the_tables_match_acl_h_and_the_documented_prototypes() {
    let prototypes = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/standin/cann/aclnn.h");
    let claims = Vec::from_iter(tensors::claims().into_iter().chain(products::claims()));
    crate::backend::vendor::abi::check_against(&["acl/acl.h", prototypes], &claims);
}
