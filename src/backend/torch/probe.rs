//! Finds torch, its back end and its devices.

use std::path::Path;

use serde::Deserialize;
use serde_json::json;

use super::python::Python;
use super::{interpreter, unsupported};
use crate::backend::{self, Fault, Setup, Unavailable, host};
use crate::model::{BackendKind, Capabilities, DeviceInfo, DeviceKind, Facts, Stack, TorchBackend};

/// Exists where AMD's compute driver is loaded.
const AMD_DRIVER: &str = "/dev/kfd";
const NO_TORCH: &str = "ModuleNotFoundError: No module named 'torch'";
const HINT: &str = "`python` in the plan names an interpreter that has PyTorch";

#[derive(Deserialize)]
struct Found {
    backend: TorchBackend,
    versions: Facts,
    libraries: Facts,
    devices: Vec<DeviceInfo>,
}

pub fn probe(setup: &Setup, stack: &mut Stack) -> Result<Capabilities, Unavailable> {
    let program = interpreter(setup);
    let mut python = Python::start(program, &[])
        .map_err(|error| Unavailable::Absent(format!("cannot run `{program}`: {error}; {HINT}")))?;
    let found = python.ask("probe", json!({ "backend": setup.torch_backend }));
    let Found { backend, versions, libraries, mut devices } =
        found.map_err(|fault| match fault {
            Fault::Call(why) if why.ends_with(NO_TORCH) => {
                Unavailable::Absent(format!("{why}; {HINT}"))
            }
            other => other.into(),
        })?;
    stack.versions.extend(versions);
    stack.versions.insert("torch_backend".into(), backend.to_string());
    stack.libraries.extend(libraries);
    let unsupported = unsupported::all(backend);
    if backend == TorchBackend::Gloo {
        if let Some(kind) = setup.torch_backend.is_none().then(|| accelerator(setup)).flatten() {
            return Err(Unavailable::Unusable(format!(
                "this machine has {kind}, but torch {} in `{program}` sees none; {HINT} built for \
                 them. To measure the CPUs instead, set `torch_backend = \"gloo\"`",
                stack.versions["torch"]
            )));
        }
        return host::cpu_capabilities(setup, stack, true, unsupported);
    }
    let chosen =
        backend::choose_devices(setup, devices.iter().map(|it| it.index).collect(), "device")?;
    devices = chosen.iter().map(|&index| devices[index as usize].clone()).collect();
    let memory_bytes = devices.iter().map(|it| it.memory_bytes.unwrap_or(u64::MAX)).collect();
    stack.set_devices(devices);
    Ok(Capabilities {
        devices: chosen,
        device_kind: DeviceKind::Accelerators { memory_bytes },
        unsupported,
    })
}

/// The kind of accelerators that this machine has, as `auto` would find them.
fn accelerator(setup: &Setup) -> Option<&'static str> {
    let is_present = |kind| {
        let setup = Setup { backend: kind, library: None, devices: None, ..setup.clone() };
        let probed = backend::named(kind).map(|native| native.probe(&setup, &mut Stack::default()));
        !matches!(probed, None | Some(Err(Unavailable::Absent(_))))
    };
    let native = [(BackendKind::Hccl, "Ascend NPUs"), (BackendKind::Nccl, "NVIDIA GPUs")];
    let native = native.into_iter().find(|&(kind, _)| is_present(kind)).map(|(_, name)| name);
    native.or(Path::new(AMD_DRIVER).exists().then_some("AMD GPUs"))
}
