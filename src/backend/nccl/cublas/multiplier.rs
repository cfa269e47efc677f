//! A cuBLAS handle, and the call for each formulation of a projection.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::rc::Rc;

use super::calls::Cublas;
use super::sys;
use crate::backend::nccl::call;
use crate::backend::nccl::cuda::{CudaContext, Memory, Stream};
use crate::backend::{Result, lacks};
use crate::model::{Dtype, Formulation};
use crate::workload::{Matmul, Region};

/// What NVIDIA advises for Hopper and later. Without a workspace of ours, cuBLAS would put an
/// allocation into a captured graph.
const WORKSPACE: Region = Region { offset: 0, bytes: 32 << 20 };

pub struct Multiplier {
    cublas: Cublas,
    raw: sys::Handle,
    workspace: Memory,
    context: Rc<CudaContext>,
}

/// A product's arguments in cuBLAS's terms. It keeps its memory alive.
pub struct Product {
    shape: Matmul,
    dtype: c_int,
    input: *mut c_void,
    weights: *mut c_void,
    output: *mut c_void,
    _memory: Rc<Memory>,
}

impl Product {
    pub fn new(shape: &Matmul, memory: &Rc<Memory>) -> Result<Self> {
        Ok(Self {
            shape: *shape,
            dtype: match shape.dtype {
                Dtype::Bf16 => sys::CUDA_R_16BF,
                Dtype::F16 => sys::CUDA_R_16F,
                Dtype::F32 => sys::CUDA_R_32F,
                other => return Err(lacks(&format!("{other} products"))),
            },
            input: memory.address(shape.input)? as _,
            weights: memory.address(shape.weights)? as _,
            output: memory.address(shape.output)? as _,
            _memory: memory.clone(),
        })
    }
}

impl Multiplier {
    /// Its products go to that stream, which must outlive it.
    pub fn new(cublas: Cublas, context: &Rc<CudaContext>, stream: &Stream) -> Result<Self> {
        let (workspace, mut raw) = (Memory::new(context, WORKSPACE.bytes)?, ptr::null_mut());
        // SAFETY: the pointer is to a local, and the context is current.
        unsafe { call!(cublas, cublasCreate(&mut raw)) }?;
        let new = Self { cublas, raw, workspace, context: context.clone() };
        let workspace = new.workspace.address(WORKSPACE)? as _;
        // SAFETY: all three are alive. Setting the stream resets the workspace, so it comes first.
        unsafe {
            call!(new.cublas, cublasSetStream(raw, stream.raw()))?;
            call!(new.cublas, cublasSetWorkspace(raw, workspace, WORKSPACE.bytes as usize))?;
        }
        Ok(new)
    }

    /// cuBLAS is column-major, and so sees each matrix transposed. It is asked for the transpose
    /// of the output: the transposed view of the weights times the view of the input.
    #[rustfmt::skip]
    pub fn enqueue(&self, product: &Product) -> Result<()> {
        let Product { shape, dtype, input, weights, output, .. } = *product;
        let [m, n, k, input_stride] =
            [shape.out_features, shape.tokens, shape.in_features, shape.input_stride]
                .map(|length| length as c_int);
        let [one, zero] = [&1_f32, &0_f32].map(|factor| ptr::from_ref(factor).cast());
        let elements = |rows, columns| i64::from(rows) * i64::from(columns);
        // SAFETY: the handle is alive, and `Product::new` checked where the three matrices lie.
        unsafe {
            match shape.formulation {
                Formulation::Linear => call!(self.cublas, cublasGemmEx(
                    self.raw, sys::CUBLAS_OP_T, sys::CUBLAS_OP_N, m, n, k,
                    one, weights, dtype, k,
                    input, dtype, input_stride,
                    zero, output, dtype, m,
                    sys::CUBLAS_COMPUTE_32F, sys::CUBLAS_GEMM_DEFAULT
                )),
                Formulation::Batched => call!(self.cublas, cublasGemmStridedBatchedEx(
                    self.raw, sys::CUBLAS_OP_T, sys::CUBLAS_OP_N, m, n, k,
                    one, weights, dtype, k, elements(m, k),
                    input, dtype, input_stride, elements(1, k),
                    zero, output, dtype, m, elements(m, n),
                    1, sys::CUBLAS_COMPUTE_32F, sys::CUBLAS_GEMM_DEFAULT
                )),
            }
        }
    }
}

impl Drop for Multiplier {
    fn drop(&mut self) {
        // SAFETY: this is the only owner, and the context is still alive.
        self.context.teardown.note(unsafe { call!(self.cublas, cublasDestroy(self.raw)) });
    }
}
