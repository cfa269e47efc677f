//! `collplan init`: a starter plan that fits this machine.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use clap::Args;
use tera::{Context, Tera};

use super::init_from_trace::{self, TraceArgs};
use super::{Global, output};
use crate::backend::{Chip, Unavailable};
use crate::error::{Error, Exit, Result};
use crate::model::{BackendKind, DeviceKind, Dtype, Word, text};
use crate::plan::Plan;
use crate::protocol::wire::Probe;
use crate::runner;

/// Write a commented starter plan that fits this machine, or the plan of a job's trace
#[derive(Args)]
#[command(after_help = "Examples:\n  collplan init plans/refresh.toml --backend nccl\n  \
                        collplan init job.toml --from-trace traces")]
pub struct InitArgs {
    /// Where to write it; an existing file is never replaced
    #[arg(default_value = "plan.toml")]
    path: PathBuf,
    /// The back end to write it for [default: the accelerator if there is one, else host]
    #[arg(long, value_name = "B", value_parser = BackendKind::parse)]
    backend: Option<BackendKind>,
    #[command(flatten)]
    trace: TraceArgs,
}

impl InitArgs {
    pub fn run(self, global: &Global) -> Result<Exit> {
        let path = if self.path.is_dir() { self.path.join("plan.toml") } else { self.path.clone() };
        if self.trace.is_given() {
            let (job, plan) = self.trace.read(&path, self.backend)?;
            create(&path, &plan)?;
            return init_from_trace::report(&job, &path, self.backend, global).map(|()| Exit::Done);
        }
        let (backend, probe) = self.choose()?;
        let accelerators = probe.capabilities.iter().find(|capabilities| {
            matches!(capabilities.device_kind, DeviceKind::Accelerators { .. })
        });
        let ranks = accelerators.map_or(2, |capabilities| capabilities.devices.len());

        let mut context = Context::new();
        context.insert(
            "name",
            &text::mend_name(&path.file_stem().unwrap_or_default().to_string_lossy()),
        );
        context.insert("backend", &backend);
        context.insert("ranks", &ranks);
        let chip = probe.stack.devices.first().map(|device| Chip::of(&device.model));
        context.insert("atlas_a3", &(chip == Some(Chip::A3)));
        let unsupported =
            || probe.capabilities.iter().flat_map(|capabilities| &capabilities.unsupported);
        // The starter plan only sums, so a type that lacks another reduction will do.
        let has = |&dtype: &Dtype| {
            unsupported().all(|gap| gap.dtype != Some(dtype) || gap.redop.is_some())
        };
        context.insert(
            "dtype",
            &[Dtype::Bf16, Dtype::F16].into_iter().find(has).unwrap_or(Dtype::F32),
        );
        let plan = Tera::one_off(include_str!("../../templates/starter.toml"), &context, false)
            .expect("a fixed template");

        create(&path, &plan)?;
        let path = path.display().to_string();
        if global.json {
            output::json(
                &serde_json::json!({ "path": path, "backend": backend, "num_devices": ranks }),
            )?;
        } else {
            output::print(&format!(
                "wrote {path} for {} on {backend}; run it with\n  collplan run {path}",
                text::count(ranks, "rank")
            ))?;
        }
        Ok(Exit::Done)
    }

    /// A back end given by name need not work here, since plans are often written on a login node.
    fn choose(&self) -> Result<(BackendKind, Probe)> {
        let named = self.backend.filter(|&backend| backend != BackendKind::Auto);
        for backend in runner::candidates(named.unwrap_or(BackendKind::Auto)) {
            let probe = runner::probe(&Plan::default(), backend)?;
            match &probe.capabilities {
                Err(Unavailable::Absent(_)) if named.is_none() => continue,
                Err(unavailable) => output::warn(&format!(
                    "the plan will not run here, as {backend} cannot be used: {unavailable}"
                )),
                Ok(_) => {}
            }
            return Ok((backend, probe));
        }
        unreachable!("the host back end is never absent")
    }
}

fn create(path: &Path, plan: &str) -> Result<()> {
    let created =
        path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| File::create_new(path));
    created.and_then(|mut file| file.write_all(plan.as_bytes())).map_err(|error| {
        match error.kind() {
            ErrorKind::AlreadyExists => {
                Error::Input(format!("{} exists already; name another file", path.display()))
            }
            _ => Error::writing(path, error),
        }
    })
}
