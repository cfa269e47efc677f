//! What the mpi back end needs beyond the others: the launcher that belongs to its library.

use std::path::Path;

use super::probe::probe;
use crate::cluster::LauncherStyle;
use crate::error::{Error, Result};
use crate::model::{LauncherKind, ProcessModel, Stack, text};
use crate::plan::Plan;
use crate::runner::events::LaunchFiles;
use crate::runner::target::Target;

/// The release and the path of the library that a probe has found.
fn library(stack: &Stack) -> [&str; 2] {
    [&stack.versions, &stack.libraries].map(|facts| facts.get("mpi").map_or("", String::as_str))
}

/// The style of the library's own launcher.
pub fn style(stack: &Stack) -> LauncherStyle {
    if library(stack)[0].contains("Open MPI") {
        LauncherStyle::OpenMpi
    } else {
        LauncherStyle::Hydra
    }
}

/// The plan, with the library's own `mpirun` where it names no launcher's program. Also says
/// whether that was found in the library's installation, rather than in `PATH`.
pub fn with_launcher(plan: &Plan) -> Result<(Plan, bool)> {
    if plan.process_model == ProcessModel::Single {
        return Err(Error::Input(
            "an MPI rank is a process, so the mpi back end has no `process_model = \"single\"`"
                .into(),
        ));
    }
    let (mut plan, mut is_own) = (plan.clone(), false);
    if plan.launcher.kind != LauncherKind::Srun && plan.launcher.program.is_none() {
        let probe = probe(&plan, plan.backend)?;
        match probe.capabilities {
            Ok(_) => {
                is_own = plan.launcher.program.insert(own_launcher(&probe.stack)?).contains('/')
            }
            Err(unavailable) => {
                return Err(Error::Machine(format!(
                    "the mpi back end cannot be used: {unavailable}"
                )));
            }
        }
    }
    Ok((plan, is_own))
}

/// An installation keeps it in a `bin` near the library. Debian has several MPIs in one.
fn own_launcher(stack: &Stack) -> Result<String> {
    let ([release, path], style) = (library(stack), style(stack));
    let names = match style {
        LauncherStyle::OpenMpi => &["mpirun.openmpi", "mpirun", "mpiexec"][..],
        _ => &["mpiexec.mpich", "mpiexec.hydra", "mpiexec", "mpirun"],
    };
    let near = Path::new(path).ancestors().skip(2).take(2).map(|prefix| prefix.join("bin"));
    let near =
        near.flat_map(|bin| names.iter().map(move |name| bin.join(name).display().to_string()));
    let mut programs = near.chain(names.iter().map(|&name| name.into()));
    programs
        .find(|program| LauncherStyle::of_mpirun(program).is_ok_and(|its| its == style))
        .ok_or_else(|| {
            Error::Machine(format!(
                "the launcher of {release} ({path}) is neither near it nor in PATH as {}; name it \
             with `program` in [launcher]",
                text::join(names, ", ")
            ))
        })
}

/// Starts two ranks, since under another MPI's launcher each would run alone, and look fast.
pub fn check_launcher(target: &Target) -> Result<()> {
    if target.matrix.runnable().all(|case| case.key.num_devices < 2) {
        return Ok(());
    }
    let machine = &target.machine;
    let next_node = machine.ranks_per_node().filter(|_| target.stacks.len() > 1);
    let locations = machine.locations([0, next_node.unwrap_or(1)].into_iter());
    match target.join(&target.spec(), &[&locations], LaunchFiles::none()) {
        // The timed launches will report a fault at shutdown.
        Ok((client, _)) => client.close().or(Ok(())),
        Err(error) if error.is_interrupt() => Err(Error::Interrupted),
        Err(error) => {
            let [release, path] = library(&target.stacks[0]);
            let launcher = target.plan.launcher.program.as_deref().unwrap_or("srun");
            Err(Error::Machine(format!(
                "{launcher} could not start two ranks of {release} ({path}): {error}\n\
                 `library` and the launcher must be of one MPI; srun also needs the right `--mpi`"
            )))
        }
    }
}
