//! The part of `nccl.h` that collplan uses.

use std::ffi::{c_char, c_int, c_void};

pub type Status = c_int;
pub type Comm = *mut c_void;
pub type Stream = *mut c_void;
pub type Buffer = *mut c_void;

/// Passed by value.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct UniqueId(pub [u8; NCCL_UNIQUE_ID_BYTES]);

crate::backend::vendor::table! {
    const NCCL_UNIQUE_ID_BYTES: usize = 128;
    const ncclSuccess: Status = 0;
    const ncclInProgress: Status = 7;
    const ncclSum: c_int = 0;
    const ncclProd: c_int = 1;
    const ncclMax: c_int = 2;
    const ncclMin: c_int = 3;
    const ncclAvg: c_int = 4;
    const ncclInt8: c_int = 0;
    const ncclUint8: c_int = 1;
    const ncclInt32: c_int = 2;
    const ncclUint32: c_int = 3;
    const ncclInt64: c_int = 4;
    const ncclUint64: c_int = 5;
    const ncclFloat16: c_int = 6;
    const ncclFloat32: c_int = 7;
    const ncclFloat64: c_int = 8;
    const ncclBfloat16: c_int = 9;
    const ncclFloat8e4m3: c_int = 10;
    const ncclFloat8e5m2: c_int = 11;
    const NCCL_WIN_COLL_SYMMETRIC: c_int = 1;
    required {
        fn ncclGetVersion(*mut c_int) -> Status;
        fn ncclGetErrorString(Status) -> *const c_char;
        fn ncclGetLastError(Comm) -> *const c_char;
        fn ncclGetUniqueId(*mut UniqueId) -> Status;
        fn ncclCommInitRank(*mut Comm, c_int, UniqueId, c_int) -> Status;
        fn ncclCommCount(Comm, *mut c_int) -> Status;
        fn ncclCommGetAsyncError(Comm, *mut Status) -> Status;
        fn ncclCommDestroy(Comm) -> Status;
        fn ncclGroupStart() -> Status;
        fn ncclGroupEnd() -> Status;
        fn ncclAllReduce(Buffer, Buffer, usize, c_int, c_int, Comm, Stream) -> Status;
        fn ncclReduce(Buffer, Buffer, usize, c_int, c_int, c_int, Comm, Stream) -> Status;
        fn ncclBroadcast(Buffer, Buffer, usize, c_int, c_int, Comm, Stream) -> Status;
        fn ncclAllGather(Buffer, Buffer, usize, c_int, Comm, Stream) -> Status;
        fn ncclReduceScatter(Buffer, Buffer, usize, c_int, c_int, Comm, Stream) -> Status;
        fn ncclSend(Buffer, usize, c_int, c_int, Comm, Stream) -> Status;
        fn ncclRecv(Buffer, usize, c_int, c_int, Comm, Stream) -> Status;
    }
    optional {
        fn ncclMemAlloc(*mut Buffer, usize) -> Status;
        fn ncclMemFree(Buffer) -> Status;
        fn ncclCommRegister(Comm, Buffer, usize, *mut *mut c_void) -> Status;
        fn ncclCommDeregister(Comm, *mut c_void) -> Status;
        fn ncclCommWindowRegister(Comm, Buffer, usize, *mut *mut c_void, c_int) -> Status;
        fn ncclCommWindowDeregister(Comm, *mut c_void) -> Status;
        fn ncclGather(Buffer, Buffer, usize, c_int, c_int, Comm, Stream) -> Status;
        fn ncclScatter(Buffer, Buffer, usize, c_int, c_int, Comm, Stream) -> Status;
        fn ncclAlltoAll(Buffer, Buffer, usize, c_int, Comm, Stream) -> Status;
    }
}

#[cfg(test)]
crate::backend::vendor::abi::struct_shape!(UniqueId);

#[test]
#[ignore = "needs the vendor's headers"]
fn the_table_matches_nccl_h() {
    crate::backend::vendor::abi::check_against(&["nccl.h"], &claims());
}
