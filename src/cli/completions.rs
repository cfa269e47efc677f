//! `collplan completions`: a shell's completion script, generated from the clap arguments.

use clap::{Args, CommandFactory};
use clap_complete::Shell;

use super::{Cli, output};
use crate::error::{Exit, Result};

/// Print a completion script for a shell
#[derive(Args)]
#[command(
    after_help = "Examples:\n  collplan completions bash > ~/.local/share/bash-completion/completions/collplan\n  \
                        collplan completions zsh > ~/.zfunc/_collplan\n  \
                        collplan completions fish > ~/.config/fish/completions/collplan.fish"
)]
pub struct CompletionsArgs {
    /// The shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl CompletionsArgs {
    pub fn run(self) -> Result<Exit> {
        // clap_complete would offer the hidden commands too.
        let all = Cli::command();
        let mut visible = clap::Command::new("collplan")
            .version(env!("CARGO_PKG_VERSION"))
            .args(all.get_arguments())
            .subcommands(all.get_subcommands().filter(|command| !command.is_hide_set()));
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut visible, "collplan", &mut script);
        output::print(String::from_utf8_lossy(&script).trim_end())?;
        Ok(Exit::Done)
    }
}
