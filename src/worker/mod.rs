//! One rank's process. It obeys the coordinator, in the same way on every back end.

mod channel;
pub mod outside;
mod rank;
mod verify;
pub mod wire;

use channel::Channel;
use wire::{Order, Probe, Reply, Request};

use crate::backend::{self, Backend, Call, Fault, Setup};
use crate::error::{Error, Result};
use crate::model::Stack;
use crate::system::{self, variables};

pub fn serve() -> Result<()> {
    // Started through /proc/self/exe, it would be listed as "exe".
    let _ = rustix::thread::set_name(c"collplan");
    let mut channel = Channel::open()
        .map_err(|error| Error::Input(format!("only collplan itself starts workers: {error}")))?;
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
    Ok(())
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
