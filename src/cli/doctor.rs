//! `collplan doctor`: what each back end finds or lacks on this machine.

use clap::Args;
use serde::Serialize;

use super::screen::Screen;
use super::{Global, output};
use crate::backend::Unavailable;
use crate::error::{Exit, Result};
use crate::model::{DeviceKind, Stack, text, units};
use crate::plan::Plan;
use crate::protocol::wire::Probe;
use crate::runner;

/// Show what each back end finds or lacks on this machine
#[derive(Args)]
#[command(after_help = "Example:\n  LD_LIBRARY_PATH=/opt/nccl/lib collplan doctor")]
pub struct DoctorArgs {
    /// List every kind of case that each back end skips
    #[arg(long)]
    all: bool,
}

#[derive(Serialize)]
struct Diagnosis {
    /// `ready`, `absent` or `unusable`.
    status: &'static str,
    /// What it offers, or what it lacks.
    detail: String,
    /// The reasons for which it skips cases.
    gaps: Vec<String>,
    #[serde(flatten)]
    stack: Stack,
}

impl DoctorArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let probes = runner::backends()
            .map(|backend| runner::probe(&Plan::default(), backend).map(Diagnosis::new));
        let all: Vec<_> = probes.collect::<Result<_>>()?;
        if global.json {
            output::json(
                &serde_json::json!({ "version": env!("CARGO_PKG_VERSION"), "backends": all }),
            )?;
        } else {
            let mut screen = Screen::new("collplan doctor --all", self.all);
            all.iter().for_each(|diagnosis| diagnosis.describe(&mut screen));
            output::print(&screen.into_text())?;
        }
        Ok(Exit::Done)
    }
}

impl Diagnosis {
    fn new(Probe { stack, capabilities }: Probe) -> Self {
        let mut gaps: Vec<_> = capabilities
            .iter()
            .flat_map(|capabilities| &capabilities.unsupported)
            .map(|gap| gap.reason.clone())
            .collect();
        gaps.dedup();
        let (status, detail) = match capabilities {
            Ok(capabilities) => match capabilities.device_kind {
                DeviceKind::Accelerators { .. } => {
                    ("ready", text::count(capabilities.devices.len(), "device"))
                }
                DeviceKind::Processes { max_ranks, memory_bytes, .. } => {
                    let (cpus, memory) = (
                        text::count(capabilities.devices.len(), "CPU"),
                        units::rough_size(memory_bytes),
                    );
                    (
                        "ready",
                        format!(
                            "up to {max_ranks} ranks on {cpus}, with {memory} for their buffers"
                        ),
                    )
                }
            },
            Err(Unavailable::Absent(why)) => ("absent", why),
            Err(Unavailable::Unusable(why)) => ("unusable", why),
        };
        Self { status, detail, gaps, stack }
    }

    fn describe(&self, screen: &mut Screen) {
        let stack = &self.stack;
        let facts = stack.identity().skip(1).map(|(key, value)| format!("{key}: {value}"));
        let libraries =
            stack.libraries.iter().map(|(name, path)| format!("{name} library: {path}"));
        let gaps = self.gaps.iter().map(|gap| format!("  skips: {}", text::one_line(gap)));
        let lines = self.detail.lines().map(String::from).chain(facts).chain(libraries);
        let head = format!("{}: {}\n  {}", stack.backend, self.status, text::join(lines, "\n  "));
        match self.gaps.is_empty() {
            true => screen.text(head),
            false => screen.list(&head, gaps.collect()),
        }
    }
}
