//! Finds the NVIDIA stack of this node.

use std::env;

use super::comm::NcclLibrary;
use super::cuda::Cuda;
use super::nvml::Nvml;
use super::{conf, network, unsupported};
use crate::backend::{Result, Setup, Unavailable, vendor};
use crate::model::{Capabilities, DeviceInfo, DeviceKind, Stack};

pub fn probe(setup: &Setup, stack: &mut Stack) -> Result<Capabilities, Unavailable> {
    // NCCL loads without a GPU, so it is reported whatever else is missing.
    let nccl = NcclLibrary::load(setup.library.as_deref()).inspect(|nccl| {
        stack.versions.insert("nccl".into(), nccl.version());
        stack.libraries.insert("nccl".into(), nccl.path.clone());
        conf::record(stack, nccl.code);
    });
    let (cuda, count) = driver(stack).map_err(|unavailable| match (unavailable, &nccl) {
        (Unavailable::Absent(why), Err(also)) => Unavailable::Absent(format!("{why}\n{also}")),
        (Unavailable::Unusable(why), Err(also)) => Unavailable::Unusable(format!("{why}\n{also}")),
        (unavailable, Ok(_)) => unavailable,
    })?;
    let nccl = nccl.map_err(|fault| {
        Unavailable::Unusable(format!(
            "{fault}\nset `library` in the plan, or add to LD_LIBRARY_PATH"
        ))
    })?;
    if stack.tuning.get("NCCL_COMM_BLOCKING").is_some_and(|value| value.trim() == "0") {
        return Err(Unavailable::Unusable(
            "NCCL_COMM_BLOCKING=0 lets a call return before its work is queued, so it cannot be \
             timed; unset it, or set it to 1 in the plan's [env]"
                .into(),
        ));
    }

    let indices = crate::backend::choose_devices(setup, (0..count).collect(), "GPU")?;
    let mut devices =
        indices.iter().map(|&index| cuda.describe(index)).collect::<Result<Vec<_>>>()?;
    if let Err(fault) = query_nvml(stack, &mut devices) {
        stack.system.insert("nvml_error".into(), fault.to_string());
    }
    network::record(stack);
    let memory_bytes = devices.iter().map(|device| device.memory_bytes.unwrap_or(0)).collect();
    stack.set_devices(devices);
    let unsupported = unsupported::find(setup, stack, &cuda, &nccl);
    Ok(Capabilities {
        devices: indices,
        device_kind: DeviceKind::Accelerators { memory_bytes },
        unsupported,
    })
}

/// The driver, and how many GPUs it shows.
fn driver(stack: &mut Stack) -> Result<(Cuda, u32), Unavailable> {
    let hidden_by = env::var("CUDA_VISIBLE_DEVICES").ok();
    let unavailable = |why: String| {
        let hidden_on_purpose = hidden_by.as_deref().is_some_and(|list| matches!(list, "" | "-1"));
        if vendor::has_device_files("nvidia") && !hidden_on_purpose {
            Unavailable::Unusable(why)
        } else {
            Unavailable::Absent(why)
        }
    };
    let cuda = Cuda::load().map_err(|fault| unavailable(fault.to_string()))?;
    stack.libraries.insert("cuda".into(), cuda.path.clone());
    let count = cuda.init()?;
    if count == 0 {
        let hint = hidden_by.as_ref().map(|list| format!(" (CUDA_VISIBLE_DEVICES=\"{list}\")"));
        return Err(unavailable(format!("{} finds no GPU{}", cuda.path, hint.unwrap_or_default())));
    }
    let (major, minor) = cuda.version()?;
    stack.versions.insert("cuda".into(), format!("{major}.{minor}"));
    Ok((cuda, count))
}

fn query_nvml(stack: &mut Stack, devices: &mut [DeviceInfo]) -> Result<()> {
    let nvml = Nvml::load()?;
    stack.libraries.insert("nvml".into(), nvml.path.clone());
    stack.versions.insert("driver".into(), nvml.driver_version()?);
    devices.iter_mut().try_for_each(|device| nvml.complete(device))
}
