//! The part of `cuda.h` that collplan uses.

use std::ffi::{c_char, c_int, c_uint, c_void};

pub type Status = c_int;
pub type Handle = *mut c_void;
pub type DevicePointer = u64;

// A bare name that the header maps to `_v2` is an older interface with other types. Only
// cuEventElapsedTime kept its types, and drivers before CUDA 12.8 have only its bare name.
crate::backend::vendor::table! {
    const CUDA_SUCCESS: Status = 0;
    const CUDA_ERROR_OUT_OF_MEMORY: Status = 2;
    const CUDA_ERROR_STUB_LIBRARY: Status = 34;
    const CUDA_ERROR_NO_DEVICE: Status = 100;
    const CUDA_ERROR_NOT_READY: Status = 600;
    const CUDA_ERROR_NOT_SUPPORTED: Status = 801;
    const CU_STREAM_NON_BLOCKING: c_uint = 1;
    const CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: c_int = 75;
    const CU_EVENT_DEFAULT: c_uint = 0;
    const CU_MEMHOSTALLOC_DEVICEMAP: c_uint = 2;
    const CU_STREAM_WAIT_VALUE_GEQ: c_uint = 0;
    const CU_STREAM_CAPTURE_MODE_THREAD_LOCAL: c_int = 1;
    required {
        fn cuInit(c_uint) -> Status;
        fn cuDriverGetVersion(*mut c_int) -> Status;
        fn cuGetErrorName(Status, *mut *const c_char) -> Status;
        fn cuGetErrorString(Status, *mut *const c_char) -> Status;
        fn cuDeviceGetCount(*mut c_int) -> Status;
        fn cuDeviceGet(*mut c_int, c_int) -> Status;
        fn cuDeviceGetAttribute(*mut c_int, c_int, c_int) -> Status;
        fn cuDeviceGetName(*mut c_char, c_int, c_int) -> Status;
        fn cuDeviceGetPCIBusId(*mut c_char, c_int, c_int) -> Status;
        fn cuDeviceTotalMem(*mut usize, c_int) -> Status = "cuDeviceTotalMem_v2";
        fn cuDevicePrimaryCtxRetain(*mut Handle, c_int) -> Status;
        fn cuDevicePrimaryCtxRelease(c_int) -> Status = "cuDevicePrimaryCtxRelease_v2";
        fn cuCtxSetCurrent(Handle) -> Status;
        fn cuCtxSynchronize() -> Status;
        fn cuMemGetInfo(*mut usize, *mut usize) -> Status = "cuMemGetInfo_v2";
        fn cuMemAlloc(*mut DevicePointer, usize) -> Status = "cuMemAlloc_v2";
        fn cuMemFree(DevicePointer) -> Status = "cuMemFree_v2";
        fn cuMemHostAlloc(*mut *mut c_void, usize, c_uint) -> Status;
        fn cuMemFreeHost(*mut c_void) -> Status;
        fn cuMemHostGetDevicePointer(*mut DevicePointer, *mut c_void, c_uint) -> Status = "cuMemHostGetDevicePointer_v2";
        fn cuMemcpyHtoDAsync(DevicePointer, *const c_void, usize, Handle) -> Status = "cuMemcpyHtoDAsync_v2";
        fn cuMemcpyDtoHAsync(*mut c_void, DevicePointer, usize, Handle) -> Status = "cuMemcpyDtoHAsync_v2";
        fn cuStreamCreate(*mut Handle, c_uint) -> Status;
        fn cuStreamQuery(Handle) -> Status;
        fn cuStreamDestroy(Handle) -> Status = "cuStreamDestroy_v2";
        fn cuEventCreate(*mut Handle, c_uint) -> Status;
        fn cuEventQuery(Handle) -> Status;
        fn cuEventRecord(Handle, Handle) -> Status;
        fn cuEventElapsedTime(*mut f32, Handle, Handle) -> Status = "cuEventElapsedTime_v2" | "cuEventElapsedTime";
        fn cuEventDestroy(Handle) -> Status = "cuEventDestroy_v2";
        fn cuStreamBeginCapture(Handle, c_int) -> Status = "cuStreamBeginCapture_v2";
        fn cuStreamEndCapture(Handle, *mut Handle) -> Status;
        fn cuGraphGetNodes(Handle, *mut Handle, *mut usize) -> Status;
        fn cuGraphDestroy(Handle) -> Status;
        fn cuGraphLaunch(Handle, Handle) -> Status;
        fn cuGraphExecDestroy(Handle) -> Status;
    }
    optional {
        fn cuGraphInstantiate(*mut Handle, Handle, u64) -> Status = "cuGraphInstantiateWithFlags";
        fn cuStreamWaitValue32(Handle, DevicePointer, u32, c_uint) -> Status = "cuStreamWaitValue32_v2";
    }
}

#[test]
#[ignore = "needs the vendor's headers"]
fn the_table_matches_cuda_h() {
    crate::backend::vendor::abi::check_against(&["cuda.h"], &claims());
}
