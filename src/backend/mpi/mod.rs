//! MPI on host buffers: Open MPI, the MPICH family and the standard ABI. A device is a CPU.

#![allow(unsafe_code)]

mod communicator;
mod device;
mod library;
mod sys;

use library::MpiLibrary;

use super::{Backend, Device, Fault, Peers, RankInfo, Result, Setup, Unavailable, host};
use crate::model::{BenchMode, Capabilities, Dtype, Redop, Stack, Submit, Unsupported, Word};
use crate::system::{cpu, variables};

/// Launchers add variables of their own under the shorter prefixes, which differ in every job.
const TUNING: [&str; 11] = [
    "OMPI_MCA_coll",
    "OMPI_MCA_btl",
    "OMPI_MCA_pml",
    "OMPI_MCA_mtl",
    "OMPI_MCA_op_",
    "OMPI_MCA_smsc",
    "MPIR_CVAR_",
    "MPICH_",
    "I_MPI_ADJUST",
    "I_MPI_FABRICS",
    "I_MPI_OFI_PROVIDER",
];

pub struct Mpi;

impl Backend for Mpi {
    fn probe(&self, setup: &Setup, stack: &mut Stack) -> Result<Capabilities, Unavailable> {
        let mpi =
            MpiLibrary::load(setup.library.as_deref()).map_err(|fault| match setup.library {
                None => Unavailable::Absent(fault.to_string()),
                Some(_) => Unavailable::from(fault),
            })?;
        stack.versions.insert("mpi".into(), mpi.release.clone());
        stack.libraries.insert("mpi".into(), mpi.path.clone());
        for (name, value) in variables::all() {
            if TUNING.iter().any(|prefix| name.starts_with(prefix)) && !name.ends_with("HOSTNAME") {
                stack.environment.remove(&name);
                stack.tuning.insert(name.clone(), crate::secrets::mask_variable(&name, &value));
            }
        }
        if setup.mpi_rewrite_inputs {
            stack.tuning.insert(Stack::MPI_REWRITES.into(), "true".into());
        }
        let because = |reason: String| Unsupported { reason, ..Unsupported::default() };
        let lacks = |what| because(format!("the mpi back end has no {what}"));
        let mut unsupported = Unsupported::special_buffers("mpi");
        unsupported.extend([
            Unsupported { products: true, ..lacks("projection") },
            Unsupported { redop: Some(Redop::Avg), ..because("MPI has no avg".into()) },
            Unsupported { submit: Some(Submit::Grouped), ..lacks("group calls") },
            Unsupported { submit: Some(Submit::Graph), ..lacks("graphs") },
            Unsupported { bench_mode: Some(BenchMode::Kernel), ..lacks("profiler") },
            Unsupported {
                count_over: Some(i32::MAX as u64),
                ..because(format!("an MPI call takes at most {} elements", i32::MAX))
            },
        ]);
        for &dtype in Dtype::ALL.iter().filter(|&&dtype| mpi.datatype(dtype).is_none()) {
            unsupported.push(Unsupported {
                dtype: Some(dtype),
                ..because(format!("{} has no {dtype}", mpi.release))
            });
        }
        // MPICH, which alone has the type, accepts these calls and reduces nothing.
        unsupported.extend([Redop::Min, Redop::Max, Redop::Prod].map(|redop| Unsupported {
            dtype: Some(Dtype::Bf16),
            redop: Some(redop),
            ..because(format!("{} has no {redop} of bf16", mpi.release))
        }));
        host::cpu_capabilities(setup, stack, true, unsupported)
    }

    fn open(
        &self,
        setup: &Setup,
        rank_info: RankInfo,
        peers: &mut dyn Peers,
    ) -> Result<Box<dyn Device>> {
        let thread = host::ProductThread::new(rank_info);
        // Otherwise the user has had the launcher bind it elsewhere.
        if cpu::allowed().contains(&rank_info.device) {
            cpu::pin(rank_info.device).map_err(|error| {
                Fault::Call(format!("pinning to CPU {}: {error}", rank_info.device))
            })?;
        }
        let mpi = MpiLibrary::load(setup.library.as_deref())?;
        Ok(Box::new(device::MpiRank::new(
            communicator::MpiCommunicator::join(mpi, rank_info, peers)?,
            rank_info,
            thread,
            setup.mpi_rewrite_inputs,
        )))
    }

    /// Where ranks share CPUs, spinning would only keep the awaited rank from running.
    fn rank_variables(&self, rank_info: RankInfo) -> Vec<(String, String)> {
        let yielding = || ("OMPI_MCA_mpi_yield_when_idle".into(), "1".into());
        Vec::from_iter((rank_info.crowding > 1).then(yielding))
    }
}
