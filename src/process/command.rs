//! The program and the environment of a worker.

use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::protocol::{LaunchSpec, TOKEN};
use crate::system::variables;

pub fn worker_command(spec: &LaunchSpec, own_variables: &[(String, String)]) -> Command {
    // The running binary, even if an upgrade has replaced its file since the run began.
    let mut command = Command::new("/proc/self/exe");
    command.arg0("collplan").arg("worker").env_remove(TOKEN);
    for (name, _) in std::env::vars_os() {
        if spec.clean_env && variables::is_cleaned(&name.to_string_lossy()) {
            command.env_remove(name);
        }
    }
    command.envs(&spec.env).envs(own_variables.iter().cloned());
    command
}
