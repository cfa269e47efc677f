//! The part of `cublas_v2.h` that collplan uses.

use std::ffi::{c_char, c_int, c_longlong, c_void};

pub type Status = c_int;
pub type Handle = *mut c_void;
pub type Operand = *const c_void;

crate::backend::vendor::table! {
    const CUBLAS_STATUS_SUCCESS: Status = 0;
    const CUBLAS_OP_N: c_int = 0;
    const CUBLAS_OP_T: c_int = 1;
    const CUBLAS_COMPUTE_32F: c_int = 68;
    const CUBLAS_GEMM_DEFAULT: c_int = -1;
    const CUDA_R_32F: c_int = 0;
    const CUDA_R_16F: c_int = 2;
    const CUDA_R_16BF: c_int = 14;
    const MAJOR_VERSION: c_int = 0;
    const MINOR_VERSION: c_int = 1;
    const PATCH_LEVEL: c_int = 2;
    required {
        fn cublasGetProperty(c_int, *mut c_int) -> Status;
        fn cublasGetStatusName(Status) -> *const c_char;
        fn cublasCreate(*mut Handle) -> Status = "cublasCreate_v2";
        fn cublasDestroy(Handle) -> Status = "cublasDestroy_v2";
        fn cublasSetStream(Handle, *mut c_void) -> Status = "cublasSetStream_v2";
        fn cublasSetWorkspace(Handle, *mut c_void, usize) -> Status = "cublasSetWorkspace_v2";
        fn cublasGemmEx(
            Handle, c_int, c_int, c_int, c_int, c_int,
            Operand, Operand, c_int, c_int, Operand, c_int, c_int,
            Operand, *mut c_void, c_int, c_int, c_int, c_int
        ) -> Status;
        fn cublasGemmStridedBatchedEx(
            Handle, c_int, c_int, c_int, c_int, c_int,
            Operand, Operand, c_int, c_int, c_longlong, Operand, c_int, c_int, c_longlong,
            Operand, *mut c_void, c_int, c_int, c_longlong, c_int, c_int, c_int
        ) -> Status;
    }
    optional {}
}

#[test]
#[ignore = "needs the vendor's headers"]
fn the_table_matches_cublas_h() {
    // For C++ the header overloads both products, and then their names have no one type.
    let as_c = "#undef __cplusplus\nextern \"C\" {\n#include <cublas_v2.h>\n}\n#define __cplusplus 201703L\n";
    let header = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&header, as_c).unwrap();
    let before = ["iostream", "cuComplex.h", "cuda_bf16.h", "cuda_fp16.h", "library_types.h"];
    let headers = [&before[..], &[header.path().to_str().unwrap()]].concat();
    crate::backend::vendor::abi::check_against(&headers, &claims());
}
