//! The program and the environment of a worker.

use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::protocol::{LaunchSpec, TOKEN};
use crate::system::variables;

pub fn worker_command(spec: &LaunchSpec, own_variables: &[(String, String)]) -> Command {
    // The running binary, even if an upgrade has replaced its file since the run began.
    let mut command = Command::new("/proc/self/exe");
    command.arg0("collplan").arg("worker").env_remove(TOKEN);
    let dropped = if spec.clean_env { variables::dropped_by_clean_env(&spec.env) } else { vec![] };
    dropped.iter().for_each(|name| _ = command.env_remove(name));
    if !dropped.is_empty() {
        command.env(variables::DROPPED, dropped.join(", "));
    }
    command.envs(&spec.env).envs(own_variables.iter().cloned());
    command
}
