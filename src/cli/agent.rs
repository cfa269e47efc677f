//! `collplan agent`: what a launcher starts on each node when collplan calls it.

use std::path::PathBuf;

use clap::Args;

use crate::cluster::{self, LauncherStyle};
use crate::error::{Exit, Result};
use crate::system::signals;

#[derive(Args)]
pub struct AgentArgs {
    launcher: LauncherStyle,
    /// The coordinator's working folder
    folder: PathBuf,
    /// Where the coordinator may be reached
    #[arg(required = true)]
    addresses: Vec<String>,
}

impl AgentArgs {
    pub fn run(self) -> Result<Exit> {
        signals::catch_interrupts().map_err(super::signal_error)?;
        cluster::serve_as_agent(self.launcher, &self.folder, &self.addresses).map(|()| Exit::Done)
    }
}
