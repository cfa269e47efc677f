//! Finds the Ascend stack of this node.

use std::env;
use std::rc::Rc;

use super::acl::{Acl, AclContext, Graph, Runtime};
use super::aclnn::Operators;
use super::comm::HcclLibrary;
use super::{Chip, bus_ids, chip, expansion, install, profiler, super_pod};
use crate::backend::{Fault, Setup, Unavailable, choose_devices, vendor};
use crate::model::{
    BenchMode, Capabilities, DeviceInfo, DeviceKind, Stack, Submit, Unsupported, hcom,
};

pub const VISIBLE_DEVICES: &str = "ASCEND_RT_VISIBLE_DEVICES";

pub fn probe(setup: &Setup, stack: &mut Stack) -> Result<Capabilities, Unavailable> {
    let visible = env::var(VISIBLE_DEVICES).ok();
    let unavailable = if vendor::has_device_files("davinci") {
        Unavailable::Unusable
    } else {
        Unavailable::Absent
    };
    let with_advice = |fault: Fault| format!("{fault}\n{}", install::advice());

    let acl = Acl::load()
        .map_err(|fault| unavailable(format!("CANN was not found: {}", with_advice(fault))))?;
    let runtime_path = acl.path.clone();
    stack.libraries.insert("acl".into(), runtime_path.clone());
    install::record_cann(stack, &runtime_path);
    let hccl = HcclLibrary::load(setup.library.as_deref());
    if let Ok(hccl) = &hccl {
        stack.libraries.insert("hccl".into(), hccl.path.clone());
        install::record_hccl(stack, &hccl.path);
    }

    let started = Runtime::start(acl).and_then(|runtime| Ok((runtime.device_count()?, runtime)));
    install::record_driver(stack);
    let hint = visible.as_ref().map(|list| format!(" ({VISIBLE_DEVICES}=\"{list}\")"));
    let no_npu = format!("CANN finds no NPU{}", hint.unwrap_or_default());
    let (count, runtime) = match started {
        Err(fault) => return Err(unavailable(format!("{no_npu}: {fault}"))),
        Ok((0, _)) => return Err(unavailable(no_npu)),
        Ok(found) => found,
    };
    let hccl = hccl.map_err(|fault| {
        Unavailable::Unusable(match setup.library {
            Some(_) => fault.to_string(),
            None => format!(
                "{}\nfrom CANN 8.5 on, HCCL comes with the ops package for the chip",
                with_advice(fault)
            ),
        })
    })?;

    let indices = choose_devices(setup, (0..count).collect(), "NPU")?;
    let physical_ids: Vec<_> = indices.iter().map(|&index| runtime.physical_id(index)).collect();
    // Setting a device takes seconds, and all on a node are of one model, so only the first is asked.
    let context = AclContext::new(runtime, indices[0])?;
    let (model, (_, memory_bytes)) = (context.soc_name()?, context.memory_bytes()?);
    let expansion_mode = expansion::mode(&model).map_err(Unavailable::Unusable)?;
    let mut unsupported = chip::unsupported(&model, &expansion_mode);
    stack.used.insert(hcom::EXPANSION_MODE.into(), [expansion_mode].into());
    if Chip::of(&model) == Chip::A3 {
        stack.used.insert(super_pod::FACT.into(), [super_pod::name(&context)].into());
    }
    let first = DeviceInfo { model, memory_bytes: Some(memory_bytes), ..DeviceInfo::default() };
    let devices = indices.iter().zip(physical_ids);
    stack.set_devices(
        devices
            .map(|(&index, physical_id)| DeviceInfo { index, physical_id, ..first.clone() })
            .collect(),
    );
    bus_ids::complete(&mut stack.devices);

    if let Err(fault) = profiler::probe(stack, &runtime_path) {
        unsupported.push(Unsupported {
            bench_mode: Some(BenchMode::Kernel),
            reason: fault.to_string(),
            broken: true,
            ..Unsupported::default()
        });
    }
    unsupported.extend(unsupported_by_release(&context, &hccl, stack));
    let device_kind = DeviceKind::Accelerators { memory_bytes: vec![memory_bytes; indices.len()] };
    Ok(Capabilities { devices: indices, device_kind, unsupported })
}

/// What needs a later CANN, or a package that is not installed.
fn unsupported_by_release(
    context: &Rc<AclContext>,
    hccl: &HcclLibrary,
    stack: &mut Stack,
) -> Vec<Unsupported> {
    let submits = [
        (Submit::Grouped, hccl.has_groups(), "group calls need CANN 9.0"),
        (Submit::Graph, Graph::is_supported(context.acl()), "graphs need CANN 8.1"),
    ];
    let missing = submits.into_iter().filter(|&(_, has, _)| !has);
    let mut unsupported = Vec::from_iter(missing.map(|(submit, _, needs)| Unsupported {
        submit: Some(submit),
        reason: format!("{needs} or later, and this is {}", stack.versions["cann"]),
        ..Unsupported::default()
    }));
    match Operators::load(context) {
        Ok(operators) => drop(stack.libraries.insert("aclnn".into(), operators.path)),
        Err(fault) => {
            let reason = format!("matrix products need CANN's ops package for the chip: {fault}");
            let lacking = Unsupported { reason, ..Unsupported::default() };
            unsupported.push(Unsupported { products: true, ..lacking.clone() });
            unsupported.push(Unsupported { overlap: true, ..lacking });
        }
    }
    unsupported
}
