//! Finds the NVIDIA stack of this node.

use std::path::PathBuf;
use std::{env, fs};

use super::comm::NcclLibrary;
use super::cuda::Cuda;
use super::nvml::Nvml;
use crate::backend::{Call, Lack, Setup, vendor};
use crate::model::{BenchMode, DeviceInfo, Gap, Offer, Seating, Stack};
use crate::system::variables;

pub fn probe(setup: &Setup, stack: &mut Stack) -> Result<Offer, Lack> {
    // NCCL loads without a GPU, so it is reported whatever else is missing.
    let nccl = NcclLibrary::load(setup.library.as_deref()).map(|nccl| {
        stack.versions.insert("nccl".into(), nccl.version);
        stack.libraries.insert("nccl".into(), nccl.path);
    });
    record_conf_files(stack);
    let (cuda, count) = driver(stack).map_err(|lack| match (lack, &nccl) {
        (Lack::Absent(why), Err(also)) => Lack::Absent(format!("{why}\n{also}")),
        (Lack::Unusable(why), Err(also)) => Lack::Unusable(format!("{why}\n{also}")),
        (lack, Ok(())) => lack,
    })?;
    nccl.map_err(|fault| {
        Lack::Unusable(format!("{fault}\nset `library` in the plan, or add to LD_LIBRARY_PATH"))
    })?;

    let indices = crate::backend::choose_devices(setup, (0..count).collect(), "GPU")?;
    let mut devices =
        indices.iter().map(|&index| cuda.describe(index)).collect::<Call<Vec<_>>>()?;
    if let Err(fault) = ask_nvml(stack, &mut devices) {
        stack.system.insert("nvml_error".into(), fault.to_string());
    }
    let memory_bytes = devices.iter().map(|device| device.memory_bytes.unwrap_or(0)).collect();
    stack.set_devices(devices);
    let reason = "the nccl back end has no profiler".into();
    let gaps = vec![Gap { bench_mode: Some(BenchMode::Kernel), reason, ..Gap::default() }];
    Ok(Offer { devices: indices, seating: Seating::Accelerators { memory_bytes }, gaps })
}

/// The driver, and how many GPUs it shows.
fn driver(stack: &mut Stack) -> Result<(Cuda, u32), Lack> {
    let hidden_by = env::var("CUDA_VISIBLE_DEVICES").ok();
    let lack = |why: String| {
        let hidden_on_purpose = hidden_by.as_deref().is_some_and(|list| matches!(list, "" | "-1"));
        if vendor::has_device_files("nvidia") && !hidden_on_purpose {
            Lack::Unusable(why)
        } else {
            Lack::Absent(why)
        }
    };
    let cuda = Cuda::load().map_err(|fault| lack(fault.to_string()))?;
    stack.libraries.insert("cuda".into(), cuda.path.clone());
    let count = cuda.init()?;
    if count == 0 {
        let hint = hidden_by.as_ref().map(|list| format!(" (CUDA_VISIBLE_DEVICES=\"{list}\")"));
        return Err(lack(format!("{} finds no GPU{}", cuda.path, hint.unwrap_or_default())));
    }
    stack.versions.insert("cuda".into(), cuda.version()?);
    Ok((cuda, count))
}

fn ask_nvml(stack: &mut Stack, devices: &mut [DeviceInfo]) -> Call<()> {
    let nvml = Nvml::load()?;
    stack.libraries.insert("nvml".into(), nvml.path.clone());
    stack.versions.insert("driver".into(), nvml.driver_version()?);
    devices.iter_mut().try_for_each(|device| nvml.complete(device))
}

/// NCCL takes a variable from the environment, else from the user's file, else from the system's.
fn record_conf_files(stack: &mut Stack) {
    let named = env::var_os("NCCL_CONF_FILE").filter(|path| !path.is_empty()).map(PathBuf::from);
    let users = named.or_else(|| env::home_dir().map(|home| home.join(".nccl.conf")));
    for (role, path) in
        [("user_nccl_conf", users), ("system_nccl_conf", Some("/etc/nccl.conf".into()))]
    {
        let Some((path, bytes)) =
            path.and_then(|path| fs::read(&path).ok().map(|bytes| (path, bytes)))
        else {
            continue;
        };
        stack.system.insert(role.into(), path.display().to_string());
        for (name, value) in
            String::from_utf8_lossy(&bytes).lines().filter_map(|line| line.split_once('='))
        {
            variables::record(stack, name, value);
        }
    }
}
