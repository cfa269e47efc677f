//! Kernel mode: the duration of each NCCL kernel between a start and a stop.

use std::mem;
use std::rc::Rc;
use std::time::Duration;

use super::calls::Cupti;
use super::records::{KernelRecord, Recorded};
use crate::backend::nccl::cuda::CudaContext;
use crate::backend::{Fault, Profile, Profiler, Result};
use crate::model::{KernelLaunch, text};

pub struct KernelTimer {
    cupti: Cupti,
    context: Rc<CudaContext>,
    sessions: Vec<Vec<f64>>,
    /// Every kernel of the last session, also those that are not NCCL's.
    kernels: Vec<KernelRecord>,
    problem: Option<String>,
}

impl KernelTimer {
    pub fn new(cupti: Cupti, context: &Rc<CudaContext>) -> Self {
        Self {
            cupti,
            context: context.clone(),
            sessions: Vec::new(),
            kernels: Vec::new(),
            problem: None,
        }
    }
}

impl Profiler for KernelTimer {
    fn start(&mut self) -> Result<()> {
        self.cupti.start_recording()
    }

    fn stop(&mut self) -> Result<()> {
        // The GPU is idle, but CUPTI only promises complete records after a synchronisation.
        self.context.synchronize()?;
        let Recorded { kernels, dropped } = self.cupti.stop_recording()?;
        self.kernels = kernels;
        let kernels = Vec::from_iter(self.kernels.iter().filter(|kernel| kernel.is_collective()));
        if dropped > 0 {
            self.problem = Some(format!("CUPTI dropped {dropped} of its records"));
        } else if kernels
            .iter()
            .any(|kernel| kernel.start_ns == 0 || kernel.end_ns <= kernel.start_ns)
        {
            self.problem = Some("CUPTI recorded a kernel without its times".into());
        } else {
            let us = |kernel: &KernelRecord| (kernel.end_ns - kernel.start_ns) as f64 / 1e3;
            self.sessions.push(kernels.into_iter().map(us).collect());
        }
        Ok(())
    }

    fn collect(&mut self, _timeout: Duration) -> Result<Profile> {
        let sessions = mem::take(&mut self.sessions);
        Ok(self.problem.take().map_or(Profile::Sessions(sessions), Profile::InDoubt))
    }

    fn kernels(&mut self) -> Result<Vec<KernelLaunch>> {
        self.sessions.clear();
        if let Some(problem) = self.problem.take() {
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
