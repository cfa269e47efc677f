//! Kernel mode: the duration of each NCCL kernel between a start and a stop.

use std::mem;
use std::rc::Rc;
use std::time::Duration;

use super::calls::Cupti;
use super::records::{Heard, Kernel};
use crate::backend::nccl::cuda::Context;
use crate::backend::{Call, Profile, Profiler};

pub struct KernelTimer {
    cupti: Cupti,
    context: Rc<Context>,
    sessions: Vec<Vec<f64>>,
    doubt: Option<String>,
}

impl KernelTimer {
    pub fn new(cupti: Cupti, context: &Rc<Context>) -> Self {
        Self { cupti, context: context.clone(), sessions: Vec::new(), doubt: None }
    }
}

impl Profiler for KernelTimer {
    fn start(&mut self) -> Call<()> {
        self.cupti.listen()
    }

    fn stop(&mut self) -> Call<()> {
        // The GPU is idle, but CUPTI only promises complete records after a synchronisation.
        self.context.synchronize()?;
        let Heard { mut kernels, dropped } = self.cupti.heard()?;
        kernels.retain(|kernel| kernel.name.contains("nccl"));
        if dropped > 0 {
            self.doubt = Some(format!("CUPTI dropped {dropped} of its records"));
        } else if kernels
            .iter()
            .any(|kernel| kernel.start_ns == 0 || kernel.end_ns <= kernel.start_ns)
        {
            self.doubt = Some("CUPTI recorded a kernel without its times".into());
        } else {
            let us = |kernel: &Kernel| (kernel.end_ns - kernel.start_ns) as f64 / 1e3;
            self.sessions.push(kernels.iter().map(us).collect());
        }
        Ok(())
    }

    fn collect(&mut self, _patience: Duration) -> Call<Profile> {
        let sessions = mem::take(&mut self.sessions);
        Ok(self.doubt.take().map_or(Profile::Sessions(sessions), Profile::InDoubt))
    }
}
