//! This process's CPUs.

use std::path::PathBuf;

use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use serde::{Deserialize, Serialize};

use super::cgroup::{self, CgroupVersion};
use super::{field, setting};

/// Keys of a stack's `system` facts: [`allowed`] as a list, and [`quota`].
pub const AFFINITY_FACT: &str = "cpu_affinity";
pub const QUOTA_FACT: &str = "cpu_quota";

/// A set of CPUs that can be sent to a worker.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct CpuMask([u64; CpuSet::MAX_CPU / 64]);

impl CpuMask {
    pub fn of(cpus: &[u32]) -> Self {
        let mut mask = Self::default();
        cpus.iter().for_each(|&cpu| mask.0[cpu as usize / 64] |= 1 << (cpu % 64));
        mask
    }

    pub fn cpus(&self) -> Vec<u32> {
        let is_set = |&cpu: &u32| self.0[cpu as usize / 64] >> (cpu % 64) & 1 == 1;
        (0..CpuSet::MAX_CPU as u32).filter(is_set).collect()
    }
}

/// Reads a list as Linux writes it: "0-3,8". CPUs that no affinity mask can hold are left out.
pub fn parse_list(list: &str) -> Option<Vec<u32>> {
    let range = |item: &str| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        Some(first.parse().ok()?..=last.parse::<u32>().ok()?.min(CpuSet::MAX_CPU as u32 - 1))
    };
    Some(list.split(',').map(range).collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
}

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

/// Those of [`allowed`] that are on the NUMA node of a PCI device, such as "0000:1E:00.0".
pub fn near(pci_bus_id: &str) -> Option<Vec<u32>> {
    let (domain, rest) = pci_bus_id.split_once(':')?;
    let address = format!("{:04x}:{}", u32::from_str_radix(domain, 16).ok()?, rest.to_lowercase());
    let local = parse_list(&setting(format!("/sys/bus/pci/devices/{address}/local_cpulist"))?)?;
    let cpus = Vec::from_iter(allowed().into_iter().filter(|cpu| local.contains(cpu)));
    (!cpus.is_empty()).then_some(cpus)
}

/// How many CPUs' worth of time a control group allows, such as a container's CPU limit.
pub fn quota() -> Option<f64> {
    quota_of(cgroup::folders("cpu"))
}

fn quota_of(groups: Vec<(PathBuf, CgroupVersion)>) -> Option<f64> {
    let of_group = |(folder, version): (PathBuf, CgroupVersion)| {
        let read = |file| setting(folder.join(file));
        let both = match version {
            CgroupVersion::V2 => read("cpu.max")?,
            CgroupVersion::V1 => {
                format!("{} {}", read("cpu.cfs_quota_us")?, read("cpu.cfs_period_us")?)
            }
        };
        // No limit is written as `max` or `-1`.
        let (time, period) = both.split_once(' ')?;
        Some(time.parse::<u64>().ok()? as f64 / period.parse::<f64>().ok()?)
    };
    groups.into_iter().filter_map(of_group).reduce(f64::min)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_smallest_quota_of_the_enclosing_groups_counts() {
        let mount = tempfile::tempdir().unwrap();
        for (file, content) in [
            ("pod/cpu.max", "250000 100000"),
            ("pod/container/cpu.max", "max 100000"),
            ("cpu/cpu.cfs_quota_us", "-1"),
            ("cpu/cpu.cfs_period_us", "100000"),
            ("cpu/job/cpu.cfs_quota_us", "400000"),
            ("cpu/job/cpu.cfs_period_us", "100000"),
        ] {
            let path = mount.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, content).unwrap();
        }
        let quota = |groups| quota_of(cgroup::folders_under(mount.path(), groups, "cpu"));
        assert_eq!(quota("0::/pod/container"), Some(2.5));
        assert_eq!(quota("4:cpuset:/other\n3:cpu,cpuacct:/job"), Some(4.0));
        assert_eq!(quota("3:cpu,cpuacct:/"), None);
    }
}
