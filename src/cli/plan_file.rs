//! The arguments that name a plan and change it, shared by `plan` and `run`.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use clap::Args;
use encoding_rs::Encoding;

use crate::error::{Error, Result};
use crate::model::units;
use crate::plan::{Overrides, Plan, Source, limits};
use crate::secrets;

#[derive(Args)]
pub struct PlanFile {
    /// The plan, a TOML file
    #[arg(value_name = "PLAN")]
    pub path: PathBuf,
    /// Use this back end instead of the plan's
    #[arg(long, value_name = "B")]
    backend: Option<String>,
    /// Change a key in every sweep, such as `dtype=f32` or `env.NCCL_ALGO=Ring`
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Five evenly spread sizes and two replicates
    #[arg(long)]
    quick: bool,
}

impl PlanFile {
    /// The plan and its text, both with references in place of their secrets.
    pub fn load(&self) -> Result<(Plan, String)> {
        let text = read(&self.path)?;
        let overrides =
            Overrides { backend: self.backend.clone(), set: self.set.clone(), quick: self.quick };
        let mut plan = Plan::parse(Source { path: &self.path, text: &text }, &overrides)?;
        secrets::hide(&mut plan)?;
        Ok((plan, secrets::hide_in_toml(&text)))
    }
}

/// The text of a TOML file that a user wrote, with its byte-order mark if it has one.
pub fn read(path: &Path) -> Result<String> {
    let bytes = read_bytes(path, limits::PLAN_BYTES)?;
    let encoding = Encoding::for_bom(&bytes).map_or(encoding_rs::UTF_8, |(encoding, _)| encoding);
    let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes);
    let cause = || format!("it is not valid {}; save it as UTF-8", encoding.name());
    text.map(String::from).ok_or_else(|| Error::reading(path, cause()))
}

pub fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(limit + 1).read_to_end(&mut bytes));
    if read.map_err(|error| Error::reading(path, error))? as u64 > limit {
        let limit = units::exact_size(limit);
        return Err(Error::reading(path, format!("it is over the limit of {limit}")));
    }
    Ok(bytes)
}
