//! This process's CPUs.

use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use super::{field, setting};

pub fn model() -> String {
    let cpuinfo = |key| field("/proc/cpuinfo", key, ':');
    // Arm kernels give numbers in place of a name.
    let by_number = || {
        Some(format!("implementer {} part {}", cpuinfo("CPU implementer")?, cpuinfo("CPU part")?))
    };
    cpuinfo("model name").or_else(by_number).unwrap_or_else(|| std::env::consts::ARCH.into())
}

/// The CPUs that this process may run on.
pub fn allowed() -> Vec<u32> {
    affinity(None)
}

pub fn allowed_for(process: Pid) -> Vec<u32> {
    affinity(Some(process))
}

fn affinity(process: Option<Pid>) -> Vec<u32> {
    let Ok(set) = sched_getaffinity(process) else { return Vec::new() };
    (0..CpuSet::MAX_CPU).filter(|&cpu| set.is_set(cpu)).map(|cpu| cpu as u32).collect()
}

/// [`allowed`], with one hardware thread of every core ahead of the second threads.
pub fn cores_first() -> Vec<u32> {
    let mut cores = std::collections::BTreeSet::new();
    let mut cpus = allowed();
    let repeats: Vec<_> = cpus
        .extract_if(.., |cpu| {
            let siblings =
                setting(format!("/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list"));
            siblings.is_some_and(|siblings| !cores.insert(siblings))
        })
        .collect();
    [cpus, repeats].concat()
}

/// Keeps the calling thread on `cpu`, which is one of [`allowed`].
pub fn pin(cpu: u32) -> std::io::Result<()> {
    bind(&[cpu])
}

/// Keeps the calling thread, and the threads and processes that it starts later, on these CPUs.
pub fn bind(cpus: &[u32]) -> std::io::Result<()> {
    let mut set = CpuSet::new();
    cpus.iter().for_each(|&cpu| set.set(cpu as usize));
    Ok(sched_setaffinity(None, &set)?)
}
