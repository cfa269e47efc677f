//! Chooses a variant's back end, and expands its matrix for the nodes.

use std::rc::Rc;

use super::{mpi, probe};
use crate::backend::Unavailable;
use crate::cluster::Site;
use crate::error::{Error, Result};
use crate::matrix::{Machine, Matrix};
use crate::model::{BackendKind, LauncherKind, ProcessModel, Word, text};
use crate::plan::Plan;
use crate::runner::cpus::CpuShortage;
use crate::runner::target::Target;

const AUTO: [BackendKind; 3] = [BackendKind::Hccl, BackendKind::Nccl, BackendKind::Host];
const CPU_HINT: &str = "\nto measure the CPUs instead, say so with `--backend host`";

pub fn backends() -> impl Iterator<Item = BackendKind> {
    BackendKind::ALL.iter().copied().filter(|&kind| kind != BackendKind::Auto)
}

/// The named back end, or those that `auto` tries, in order.
pub fn candidates(named: BackendKind) -> impl Iterator<Item = BackendKind> {
    let auto = named == BackendKind::Auto;
    backends().filter(move |&kind| kind == named || auto && AUTO.contains(&kind))
}

pub fn target(plan: &Plan, site: &mut Site) -> Result<Target> {
    if plan.backend == BackendKind::Torch && plan.process_model == ProcessModel::Single {
        return Err(Error::Input(
            "a torch rank is a process, so the torch back end has no `process_model = \"single\"`"
                .into(),
        ));
    }
    if plan.backend != BackendKind::Mpi {
        return on_agents(plan, site);
    }
    let (plan, is_own) = &mpi::with_launcher(plan)?;
    let mut target = on_agents(plan, site)?;
    // This also ends the probe's agents, as a scheduler would not give out their nodes twice.
    target.cluster = Rc::new(target.cluster.for_mpi(plan, mpi::style(&target.stacks[0]))?);
    // The trial costs a whole launch, and every launch asserts its world size anyway.
    if !(*is_own && plan.launcher.kind == LauncherKind::Local && plan.launcher.args.is_empty()) {
        mpi::check_launcher(&target)?;
    }
    Ok(target)
}

fn on_agents(plan: &Plan, site: &mut Site) -> Result<Target> {
    let auto = plan.backend == BackendKind::Auto;
    let cluster = site.cluster(plan)?;
    let (mut reasons, mut no_fit) = (Vec::new(), None);
    for backend in candidates(plan.backend) {
        if let (BackendKind::Host, Some(why)) = (backend, &no_fit) {
            return Err(Error::Machine(format!(
                "this machine has accelerators, but {why}{CPU_HINT}"
            )));
        }
        let is_optional = auto && backend != BackendKind::Host;
        let (stacks, nodes) = match probe::survey(plan, backend, &cluster)? {
            Ok(survey) => survey,
            Err(Unavailable::Absent(why)) if is_optional => {
                let why = why.lines().next().unwrap_or_default().trim_end_matches("; tried:");
                reasons.push(format!("{backend} is absent ({why})"));
                continue;
            }
            Err(why) => {
                let hint = if is_optional { CPU_HINT } else { "" };
                return Err(Error::Machine(format!(
                    "the {backend} back end cannot be used: {why}{hint}"
                )));
            }
        };
        let machine = Machine::offered(nodes, site.devices_per_node(plan), plan.share_device)?;
        let matrix = Matrix::new(plan, &machine)?;
        let fitting = matrix.runnable().count();
        if is_optional && fitting == 0 {
            let example = matrix.skipped().next().map_or("", |(_, skip)| &skip.reason);
            reasons.push(format!("no case fits {backend} ({example})"));
            no_fit = reasons.last().cloned();
            continue;
        }
        if is_optional {
            reasons.push(format!("{backend} can run {}", text::count(fitting, "case")));
        }
        let choice = auto.then(|| format!("auto chose {backend}: {}", reasons.join("; ")));
        let cpu_shortage = CpuShortage::of(backend, &stacks, &machine, &matrix);
        return Ok(Target {
            plan: plan.clone(),
            backend,
            cpu_shortage,
            choice,
            stacks,
            machine,
            matrix,
            cluster,
            noise: Default::default(),
        });
    }
    unreachable!("the host back end is tried last, and never skipped")
}
