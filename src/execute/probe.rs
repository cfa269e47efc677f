//! Finds what a back end offers here, and chooses one for `auto`.

use super::crew::Crew;
use super::log::Log;
use super::setback::Setback;
use crate::backend::{Lack, Setup};
use crate::error::{Error, Result};
use crate::matrix::{Machine, Matrix, Node};
use crate::model::{BackendKind, Op, Stack, Word, text};
use crate::plan::Plan;
use crate::worker::wire::{Probe, Reply, Request};

/// A plan fitted to this machine.
pub struct Fitted {
    pub setup: Setup,
    /// Why `auto` chose this back end.
    pub choice: Option<String>,
    /// One for each node.
    pub stacks: Vec<Stack>,
    pub machine: Machine,
    pub matrix: Matrix,
}

/// Every back end, in the order in which `auto` tries them.
pub fn backends() -> impl Iterator<Item = BackendKind> {
    BackendKind::ALL.iter().copied().filter(|&kind| kind != BackendKind::Auto)
}

fn setup(plan: &Plan, backend: BackendKind) -> Setup {
    let projects = plan.sweeps.iter().any(|sweep| sweep.ops.contains(&Op::Projection));
    Setup {
        backend,
        library: plan.library.clone(),
        devices: plan.devices.clone(),
        traced: false,
        projects,
    }
}

/// Asks a worker under the plan's environment, so that a library which crashes or hangs on
/// loading is reported like any other lack.
pub fn probe(plan: &Plan, backend: BackendKind) -> Result<Probe> {
    const PHASE: &str = "the probe";
    let request = Request::Probe(setup(plan, backend), plan.env.keys().cloned().collect());
    let asked = Crew::start(plan, vec![(0, Vec::new())], Log::new(None))
        .and_then(|mut crew| crew.step(PHASE, request, plan.init_timeout));
    let setback = match asked.map(|mut replies| replies.pop()) {
        Ok(Some(Reply::Probed(probe))) => return Ok(*probe),
        Err(Setback::Interrupted) => return Err(Error::Interrupted),
        Ok(_) => Setback::unexpected(PHASE),
        Err(setback) => setback,
    };
    let stack = Stack { backend: backend.to_string(), ..Stack::default() };
    Ok(Probe { stack, offer: Err(Lack::Unusable(setback.to_string())) })
}

pub fn fit(plan: &Plan) -> Result<Fitted> {
    let auto = plan.backend == BackendKind::Auto;
    let mut passed_over = Vec::new();
    for backend in backends().filter(|&backend| auto || backend == plan.backend) {
        let may_pass = auto && backend != BackendKind::Host;
        let Probe { stack, offer } = probe(plan, backend)?;
        let offer = match offer {
            Ok(offer) => offer,
            Err(Lack::Absent(why)) if may_pass => {
                let first_line = why.lines().next().unwrap_or_default();
                passed_over.push(format!(
                    "{backend} is absent ({})",
                    first_line.trim_end_matches("; tried:")
                ));
                continue;
            }
            Err(lack) => {
                let hint = if may_pass {
                    "\nto measure the CPUs instead, say so with `--backend host`"
                } else {
                    ""
                };
                return Err(Error::Machine(format!(
                    "the {backend} back end cannot be used: {lack}{hint}"
                )));
            }
        };
        let node = Node { host: stack.host.clone(), computer: stack.host.clone(), offer };
        let machine = Machine::offered(vec![node], None, plan.share_device)?;
        let matrix = Matrix::new(plan, &machine)?;
        let fitting = matrix.runnable().count();
        if may_pass && fitting == 0 {
            let example = matrix.skipped().next().map(|(_, skip)| skip.reason.as_str());
            passed_over.push(format!("no case fits {backend} ({})", example.unwrap_or_default()));
            continue;
        }
        if may_pass {
            passed_over.push(format!("{backend} can run {}", text::count(fitting, "case")));
        }
        let choice = auto.then(|| format!("auto chose {backend}: {}", passed_over.join("; ")));
        return Ok(Fitted {
            setup: setup(plan, backend),
            choice,
            stacks: vec![stack],
            machine,
            matrix,
        });
    }
    unreachable!("the host back end is tried last, and never passed over")
}
