//! Kernel mode: the duration of each NCCL kernel between a start and a stop.

use std::mem;
use std::rc::Rc;

use super::calls::Cupti;
use super::records::{KernelRecord, Recorded};
use crate::backend::nccl::cuda::CudaContext;
use crate::backend::{Fault, Profile, Profiler, RawProfile, Result};
use crate::model::{KernelLaunch, text};

pub struct KernelTimer {
    cupti: Cupti,
    context: Rc<CudaContext>,
    sessions: Profile,
    /// Every kernel of the last session, also those that are not NCCL's.
    kernels: Vec<KernelRecord>,
}

impl KernelTimer {
    pub fn new(cupti: Cupti, context: &Rc<CudaContext>) -> Self {
        Self { cupti, context: context.clone(), sessions: Vec::new(), kernels: Vec::new() }
    }
}

impl Profiler for KernelTimer {
    fn start(&mut self) -> Result<()> {
        self.cupti.start_recording()
    }

    fn stop(&mut self) -> Result<Option<RawProfile>> {
        // The GPU is idle, but CUPTI only promises complete records after a synchronisation.
        self.context.synchronize()?;
        let Recorded { kernels, dropped } = self.cupti.stop_recording()?;
        self.kernels = kernels;
        let kernels = Vec::from_iter(self.kernels.iter().filter(|kernel| kernel.is_collective()));
        self.sessions.push(if dropped > 0 {
            Err(format!("CUPTI dropped {dropped} of its records"))
        } else if kernels
            .iter()
            .any(|kernel| kernel.start_ns == 0 || kernel.end_ns <= kernel.start_ns)
        {
            Err("CUPTI recorded a kernel without its times".into())
        } else {
            let us = |kernel: &KernelRecord| (kernel.end_ns - kernel.start_ns) as f64 / 1e3;
            Ok(kernels.into_iter().map(us).collect())
        });
        Ok(None)
    }

    fn collect(&mut self) -> Profile {
        mem::take(&mut self.sessions)
    }

    fn kernels(&mut self) -> Result<Vec<KernelLaunch>> {
        if let Some(problem) = self.collect().into_iter().find_map(Result::err) {
            return Err(Fault::Call(problem));
        }
        let launches = self.kernels.drain(..).map(|kernel| KernelLaunch {
            is_collective: kernel.is_collective(),
            grid: Some(text::join(kernel.grid, "x")),
            block: Some(text::join(kernel.block, "x")),
            name: kernel.name,
        });
        Ok(launches.collect())
    }
}
