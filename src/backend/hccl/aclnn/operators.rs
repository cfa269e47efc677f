//! Finds the operator libraries, and runs a product through its two phases.

use std::env::consts::ARCH;
use std::ffi::c_int;
use std::ptr;
use std::rc::Rc;

use super::product::{AclnnProduct, View};
use super::sys::{self, Handle, products, tensors};
use crate::backend::hccl::acl::{AclContext, NpuMemory, Span, Stream};
use crate::backend::hccl::install;
use crate::backend::{Fault, Result};
use crate::model::Formulation;
use crate::workload::Region;

pub struct Operators {
    tensors: tensors::Table,
    products: products::Table,
    pub path: String,
    /// The last is the largest. Queued work and graphs may still use the others.
    workspaces: Vec<Span>,
    context: Rc<AclContext>,
}

/// A description of device memory, which it does not own.
struct Tensor<'a> {
    raw: Handle,
    table: &'a tensors::Table,
    context: &'a AclContext,
}

impl Operators {
    pub fn load(context: &Rc<AclContext>) -> Result<Self> {
        const WHAT: &str = "CANN's operators";
        let base = install::open(WHAT, &["libnnopbase.so"])?;
        // The split libraries need each other, and must not be loaded beside libopapi.so.
        let library = match install::open(WHAT, &["libopapi_math.so"]) {
            Ok(_) => install::open(WHAT, &["libopapi_nn.so"]),
            Err(_) => {
                let within = format!("opp/built-in/op_impl/ai_core/tbe/op_api/lib/linux/{ARCH}");
                install::open_also_in(&within, WHAT, &["libopapi.so"])
            }
        }?;
        Ok(Self {
            tensors: tensors::Table::load(&base)?,
            products: products::Table::load(&library)?,
            path: library.path(),
            workspaces: Vec::new(),
            context: context.clone(),
        })
    }

    /// Describes the tensors and makes an executor for every call, as PyTorch does. An executor
    /// serves one call, and whether CANN lets it be repeated depends on the shape and on its
    /// caches, which would make the times of two cases mean different things.
    pub fn enqueue(&mut self, product: &AclnnProduct, stream: &Stream) -> Result<()> {
        let Self { tensors, products, workspaces, context, .. } = self;
        let (names, plan, run) = match product.formulation {
            Formulation::Linear => (
                ["aclnnMatmulGetWorkspaceSize", "aclnnMatmul"],
                products.aclnnMatmulGetWorkspaceSize,
                products.aclnnMatmul,
            ),
            Formulation::Batched => (
                ["aclnnBatchMatMulGetWorkspaceSize", "aclnnBatchMatMul"],
                products.aclnnBatchMatMulGetWorkspaceSize,
                products.aclnnBatchMatMul,
            ),
        };
        let [input, weights, output] =
            product.views.each_ref().map(|view| Tensor::new(view, product.dtype, tensors, context));
        let (input, weights, output) = (input?, weights?, output?);
        let (mut bytes, mut executor) = (0, ptr::null_mut());
        // SAFETY: the tensors are alive, and the pointers are to locals.
        context.acl().check(names[0], unsafe {
            plan(input.raw, weights.raw, output.raw, sys::KEEP_DTYPE, &mut bytes, &mut executor)
        })?;
        // Only this phase tells the size, so the first call allocates. It is not a sample.
        if bytes > workspaces.last().map_or(0, Span::bytes) {
            workspaces.push(NpuMemory::new(context, bytes)?.span(Region { offset: 0, bytes })?);
        }
        let workspace = workspaces.last().filter(|_| bytes > 0);
        let workspace = workspace.map_or(ptr::null_mut(), Span::start);
        // SAFETY: the workspace is large enough, and this call frees the executor.
        context.acl().check(names[1], unsafe { run(workspace, bytes, executor, stream.raw()) })
    }
}

impl<'a> Tensor<'a> {
    fn new(
        view: &View,
        dtype: c_int,
        table: &'a tensors::Table,
        context: &'a AclContext,
    ) -> Result<Self> {
        let (shape, axes, strides) =
            (view.shape.as_ptr(), view.shape.len() as u64, view.strides.as_ptr());
        let (format, data) = (tensors::ACL_FORMAT_ND, view.memory.start());
        // SAFETY: the shape and the strides have an entry for each axis, and the storage has one.
        let raw = unsafe {
            (table.aclCreateTensor)(shape, axes, dtype, strides, 0, format, &view.stored, 1, data)
        };
        if raw.is_null() {
            return Err(Fault::Call(context.acl().explain("aclCreateTensor returned null".into())));
        }
        Ok(Self { raw, table, context })
    }
}

impl Drop for Tensor<'_> {
    fn drop(&mut self) {
        // SAFETY: this is the only owner, and a queued operator no longer needs the description.
        let status = unsafe { (self.table.aclDestroyTensor)(self.raw) };
        self.context.teardown().note(self.context.acl().check("aclDestroyTensor", status));
    }
}
