//! The part of `hccl/hccl.h` that collplan uses.

use std::ffi::{c_char, c_int, c_void};

pub type Status = c_int;
pub type Comm = *mut c_void;
pub type Stream = *mut c_void;
pub type Buffer = *mut c_void;
/// A `u64` for each rank, in host memory.
pub type PerRank = *const c_void;

#[repr(C)]
pub struct RootInfo(pub [u8; HCCL_ROOT_INFO_BYTES]);

#[repr(C)]
pub struct SendRecvItem {
    pub direction: c_int,
    pub buffer: Buffer,
    pub count: u64,
    pub dtype: c_int,
    pub peer: u32,
}

// From CANN 8.5 on only the collectives are in libhccl.so. The rest is in libhcomm.so, which it
// depends on, so one handle finds both; a collective comes first, to name the library's path.
crate::backend::vendor::table! {
    const HCCL_ROOT_INFO_BYTES: usize = 4108;
    const HCCL_SUCCESS: Status = 0;
    const HCCL_E_NOT_FOUND: Status = 6;
    const HCCL_E_UNAVAIL: Status = 7;
    const HCCL_E_TCP_CONNECT: Status = 11;
    const HCCL_E_OOM: Status = 24;
    const HCCL_REDUCE_SUM: c_int = 0;
    const HCCL_REDUCE_PROD: c_int = 1;
    const HCCL_REDUCE_MAX: c_int = 2;
    const HCCL_REDUCE_MIN: c_int = 3;
    const HCCL_DATA_TYPE_INT8: c_int = 0;
    const HCCL_DATA_TYPE_INT32: c_int = 2;
    const HCCL_DATA_TYPE_FP16: c_int = 3;
    const HCCL_DATA_TYPE_FP32: c_int = 4;
    const HCCL_DATA_TYPE_INT64: c_int = 5;
    const HCCL_DATA_TYPE_UINT64: c_int = 6;
    const HCCL_DATA_TYPE_UINT8: c_int = 7;
    const HCCL_DATA_TYPE_UINT32: c_int = 9;
    const HCCL_DATA_TYPE_FP64: c_int = 10;
    const HCCL_DATA_TYPE_BFP16: c_int = 11;
    const HCCL_DATA_TYPE_FP8E4M3: c_int = 15;
    const HCCL_DATA_TYPE_FP8E5M2: c_int = 16;
    const HCCL_SEND: c_int = 0;
    const HCCL_RECV: c_int = 1;
    required {
        fn HcclAllReduce(Buffer, Buffer, u64, c_int, c_int, Comm, Stream) -> Status;
        fn HcclAllGather(Buffer, Buffer, u64, c_int, Comm, Stream) -> Status;
        fn HcclReduceScatter(Buffer, Buffer, u64, c_int, c_int, Comm, Stream) -> Status;
        fn HcclAlltoAll(Buffer, u64, c_int, Buffer, u64, c_int, Comm, Stream) -> Status;
        fn HcclAlltoAllV(Buffer, PerRank, PerRank, c_int, Buffer, PerRank, PerRank, c_int, Comm, Stream) -> Status;
        fn HcclBroadcast(Buffer, u64, c_int, u32, Comm, Stream) -> Status;
        fn HcclReduce(Buffer, Buffer, u64, c_int, c_int, u32, Comm, Stream) -> Status;
        fn HcclBatchSendRecv(*mut SendRecvItem, u32, Comm, Stream) -> Status;
        fn HcclGetRootInfo(*mut RootInfo) -> Status;
        fn HcclCommInitRootInfo(u32, *const RootInfo, u32, *mut Comm) -> Status;
        fn HcclGetRankSize(Comm, *mut u32) -> Status;
        fn HcclGetCommAsyncError(Comm, *mut Status) -> Status;
        fn HcclGetErrorString(Status) -> *const c_char;
        fn HcclCommDestroy(Comm) -> Status;
    }
    optional {
        fn HcclScatter(Buffer, Buffer, u64, c_int, u32, Comm, Stream) -> Status;
        fn HcclGroupStart() -> Status;
        fn HcclGroupEnd() -> Status;
    }
}

#[cfg(test)]
crate::backend::vendor::abi::struct_shape!(RootInfo, SendRecvItem);

#[test]
#[ignore = "needs the vendor's headers"]
fn the_table_matches_hccl_h() {
    use std::mem::offset_of;

    use crate::backend::vendor::abi::{Claim, check_against};

    let layouts = [
        ("sizeof(HcclRootInfo)", size_of::<RootInfo>()),
        ("sizeof(HcclSendRecvItem)", size_of::<SendRecvItem>()),
        ("offsetof(HcclSendRecvItem, sendRecvType)", offset_of!(SendRecvItem, direction)),
        ("offsetof(HcclSendRecvItem, buf)", offset_of!(SendRecvItem, buffer)),
        ("offsetof(HcclSendRecvItem, count)", offset_of!(SendRecvItem, count)),
        ("offsetof(HcclSendRecvItem, dataType)", offset_of!(SendRecvItem, dtype)),
        ("offsetof(HcclSendRecvItem, remoteRank)", offset_of!(SendRecvItem, peer)),
    ];
    let mut claims = claims();
    claims.extend(layouts.map(|(expression, ours)| Claim::number(expression, ours)));
    check_against(&["hccl/hccl.h"], &claims);
}
