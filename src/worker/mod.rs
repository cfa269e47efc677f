//! The process of one rank, or of a node's ranks with a thread for each. A rank serves the
//! coordinator's requests in the same way on every back end.

mod channel;
mod external;
mod rank;
mod startup;
mod verify;
mod watch;

use channel::{Channel, unexpected};

use crate::backend::{self, Backend, Fault, Result, Setup};
use crate::error::{self, Error};
use crate::model::{BackendKind, Unsupported, text};
use crate::protocol::wire::{Action, Probe, Reply, Request};
use crate::system::cpu::CpuMask;
use crate::system::{self, cpu, variables};

/// The stack size of a main thread, which the vendors' libraries are tested on.
const STACK_BYTES: usize = 8 << 20;

pub fn serve() -> error::Result<()> {
    // Started through /proc/self/exe, it would be listed as "exe".
    let _ = rustix::thread::set_name(c"collplan");
    system::signals::reset_crash_signals();
    let (first, others) = Channel::open()
        .map_err(|error| Error::Input(format!("only collplan itself starts workers: {error}")))?;
    let start =
        |channel| std::thread::Builder::new().stack_size(STACK_BYTES).spawn(|| serve_rank(channel));
    let others = others.into_iter().map(start).collect::<std::io::Result<Vec<_>>>();
    let others =
        others.map_err(|error| Error::Machine(format!("cannot start a rank's thread: {error}")))?;
    serve_rank(first);
    others.into_iter().for_each(|rank| rank.join().expect("a panic ends the process"));
    Ok(())
}

fn serve_rank(mut channel: Channel) {
    let Request { action, timeout } = channel.receive();
    let last_reply = match action {
        Action::Command(arguments) => Ok(Reply::CommandResult(external::run(&arguments, timeout))),
        Action::Probe(setup, named) => probe(&setup, &named),
        Action::Open(setup, rank_info, profile_folder, cpus) => bind(cpus)
            .and_then(|()| backend_of(&setup))
            .and_then(|backend| startup::open(backend, &setup, rank_info, &mut channel))
            .and_then(|opened| rank::serve(opened, rank_info, &profile_folder, &mut channel)),
        other => Err(unexpected(&other)),
    };
    match last_reply {
        Ok(reply) => channel.send(&reply),
        Err(fault) => channel.report_and_wait(fault),
    }
}

fn probe(setup: &Setup, named: &[String]) -> Result<Reply> {
    let mut stack = system::new_stack(&setup.backend.to_string());
    variables::record_all(&mut stack, variables::all(), named);
    let mut capabilities = backend_of(setup)?.probe(setup, &mut stack);
    if let (Ok(found), false) = (&mut capabilities, setup.backend == BackendKind::Hccl) {
        found.unsupported.push(Unsupported::hccl_alltoall());
    }
    // The back end may have found more variables, in its configuration files.
    variables::record_files(&mut stack);
    for device in &mut stack.devices {
        device.near_cpus = device.pci_bus_id.as_deref().and_then(cpu::near).map(text::number_list);
    }
    Ok(Reply::Probed(Box::new(Probe { stack, capabilities })))
}

/// Comes before the library is loaded, so that its threads and its host memory stay near too.
fn bind(cpus: Option<CpuMask>) -> Result<()> {
    let Some(cpus) = cpus.map(|mask| mask.cpus()) else { return Ok(()) };
    cpu::bind(&cpus).map_err(|error| {
        Fault::Call(format!("binding to CPUs {}: {error}", text::number_list(cpus.iter().copied())))
    })
}

fn backend_of(setup: &Setup) -> Result<&'static dyn Backend> {
    backend::named(setup.backend)
        .ok_or_else(|| Fault::Call(format!("`{}` is not a back end", setup.backend)))
}
