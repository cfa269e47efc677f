//! The process of one rank, or of a node's ranks with a thread for each. A rank obeys the
//! coordinator in the same way on every back end.

mod channel;
pub mod outside;
mod rank;
mod verify;
pub mod wire;

use channel::Channel;
pub use channel::hand_over;
use wire::{Order, Probe, Reply, Request};

use crate::backend::{self, Backend, Call, Fault, Setup};
use crate::error::{Error, Result};
use crate::model::Stack;
use crate::system::{self, variables};

/// That of a main thread, which the vendors' libraries are tested on.
const STACK_BYTES: usize = 8 << 20;

pub fn serve() -> Result<()> {
    // Started through /proc/self/exe, it would be listed as "exe".
    let _ = rustix::thread::set_name(c"collplan");
    system::signals::die_of_faults();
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
    let Order { request, patience } = channel.receive();
    let last_reply = match request {
        Request::Command(arguments) => Ok(Reply::Ran(outside::run(&arguments, patience))),
        Request::Probe(setup, named) => probe(&setup, &named),
        Request::Open(setup, seat, profile_folder) => backend_of(&setup)
            .and_then(|backend| backend.open(&setup, seat, &mut channel))
            .and_then(|device| rank::serve(device, seat, &profile_folder, &mut channel)),
        other => Err(out_of_turn(&other)),
    };
    match last_reply {
        Ok(reply) => channel.send(&reply),
        Err(fault) => channel.give_up(fault),
    }
}

fn probe(setup: &Setup, named: &[String]) -> Call<Reply> {
    let mut stack = Stack {
        host: system::host_name(),
        backend: setup.backend.to_string(),
        system: system::facts(),
        ..Stack::default()
    };
    variables::record_all(&mut stack, variables::all(), named);
    let offer = backend_of(setup)?.probe(setup, &mut stack);
    Ok(Reply::Probed(Box::new(Probe { stack, offer })))
}

fn backend_of(setup: &Setup) -> Call<&'static dyn Backend> {
    backend::named(setup.backend)
        .ok_or_else(|| Fault::Call(format!("`{}` is no back end", setup.backend)))
}

fn out_of_turn(request: &Request) -> Fault {
    Fault::Call(format!("an order came out of turn: {request:?}"))
}
