//! MPI on host buffers: Open MPI, the MPICH family and the standard ABI. A device is a CPU.

#![allow(unsafe_code)]

mod communicator;
mod device;
mod library;
mod sys;

use library::MpiLibrary;

use super::{Backend, Call, Device, Fault, Lack, Peers, Seat, Setup, host};
use crate::model::{BenchMode, Dtype, Gap, Offer, Op, Redop, Stack, Submit, Word};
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
    fn probe(&self, setup: &Setup, stack: &mut Stack) -> Result<Offer, Lack> {
        let mpi =
            MpiLibrary::load(setup.library.as_deref()).map_err(|fault| match setup.library {
                None => Lack::Absent(fault.to_string()),
                Some(_) => Lack::from(fault),
            })?;
        stack.versions.insert("mpi".into(), mpi.release.clone());
        stack.libraries.insert("mpi".into(), mpi.path.clone());
        for (name, value) in variables::all() {
            if TUNING.iter().any(|prefix| name.starts_with(prefix)) && !name.ends_with("HOSTNAME") {
                stack.environment.remove(&name);
                stack.tuning.insert(name.clone(), variables::masked(&name, &value).into());
            }
        }
        let gap = |reason: String| Gap { reason, ..Gap::default() };
        let lacks = |what| gap(format!("the mpi back end has no {what}"));
        let mut gaps = Gap::special_buffers("mpi");
        gaps.extend([
            Gap { op: Some(Op::Projection), ..lacks("matrix products") },
            Gap { submit: Some(Submit::Grouped), ..lacks("group calls") },
            Gap { submit: Some(Submit::Graph), ..lacks("graphs") },
            Gap { bench_mode: Some(BenchMode::Kernel), ..lacks("profiler") },
            Gap {
                count_over: Some(i32::MAX as u64),
                ..gap(format!("an MPI call takes at most {} elements", i32::MAX))
            },
        ]);
        for &dtype in Dtype::ALL.iter().filter(|&&dtype| mpi.datatype(dtype).is_none()) {
            gaps.push(Gap { dtype: Some(dtype), ..gap(format!("{} has no {dtype}", mpi.release)) });
        }
        // MPICH, which alone has the type, accepts these calls and reduces nothing.
        gaps.extend([Redop::Min, Redop::Max].map(|redop| Gap {
            dtype: Some(Dtype::Bf16),
            redop: Some(redop),
            ..gap(format!("{} has no {redop} of bf16", mpi.release))
        }));
        host::offer_cpus(setup, stack, true, gaps)
    }

    fn open(&self, setup: &Setup, seat: Seat, peers: &mut dyn Peers) -> Call<Box<dyn Device>> {
        // Otherwise the user has had the launcher bind it elsewhere.
        if cpu::allowed().contains(&seat.device) {
            cpu::pin(seat.device)
                .map_err(|error| Fault::Call(format!("pinning to CPU {}: {error}", seat.device)))?;
        }
        let mpi = MpiLibrary::load(setup.library.as_deref())?;
        Ok(Box::new(device::MpiRank::new(
            communicator::Communicator::join(mpi, seat, peers)?,
            seat,
        )))
    }

    /// Where ranks share CPUs, spinning would only keep the awaited rank from running.
    fn rank_variables(&self, seat: Seat) -> Vec<(String, String)> {
        let yielding = || ("OMPI_MCA_mpi_yield_when_idle".into(), "1".into());
        Vec::from_iter((seat.crowding > 1).then(yielding))
    }
}
