//! Plans: parsed, validated, resolved against their defaults, and hashed. Pure.

mod diagnostics;
mod expect;
mod external;
mod hash;
mod launcher;
pub mod limits;
mod overhead;
mod overrides;
mod reader;
mod resolved;
mod schema;
mod settings;
mod shapes;
mod sweep;
mod toml_limits;
mod tree;
mod values;
mod variant;

use std::collections::BTreeMap;
use std::time::Duration;

pub use expect::Expectation;
pub use external::ExternalCommand;
pub use launcher::Launcher;
pub use overhead::Overheads;
pub use overrides::Overrides;
pub use schema::schema;
pub use sweep::{Point, Sweep};
pub use variant::Variant;

use crate::error::Result;
use crate::model::{BackendKind, ProcessModel, SpeedupOver};

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub name: String,
    pub description: Option<String>,
    pub backend: BackendKind,
    pub library: Option<String>,
    pub devices: Option<Vec<u32>>,
    pub grid_shape: Option<Vec<u32>>,
    /// Empty, or one for each axis of the grid.
    pub tier_names: Vec<String>,
    pub replicates: u32,
    pub timeout: Duration,
    pub init_timeout: Duration,
    pub share_device: bool,
    pub env: BTreeMap<String, String>,
    pub clean_env: bool,
    pub trace: bool,
    pub trace_library: Option<String>,
    pub keep_profiles: bool,
    pub sessions: Sessions,
    pub launcher: Launcher,
    pub process_model: ProcessModel,
    pub speedup_over: SpeedupOver,
    /// As written, and empty for the default one. See [`Plan::all_variants`].
    pub variants: Vec<Variant>,
    pub env_sweep: variant::EnvSweep,
    pub sweeps: Vec<Sweep>,
    pub expectations: Vec<Expectation>,
}

/// All but the threshold apply to kernel mode only.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sessions {
    pub large_threshold: u64,
    pub small_samples: u32,
    pub large_samples: u32,
    pub large_sessions: u32,
    pub lead_in: u32,
    pub retries: u32,
}

impl Sessions {
    /// The keys that are counts, with their values.
    fn counts(self) -> [(&'static str, u32); 5] {
        [
            ("small_samples", self.small_samples),
            ("large_samples", self.large_samples),
            ("large_sessions", self.large_sessions),
            ("lead_in", self.lead_in),
            ("retries", self.retries),
        ]
    }
}

/// A plan's text and the path that messages call it by.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub path: &'a std::path::Path,
    pub text: &'a str,
}

impl Plan {
    /// The defaults of schema 1. They are frozen, because the plan hash leaves them out.
    pub const DEFAULT: Self = Self {
        name: String::new(),
        description: None,
        backend: BackendKind::Auto,
        library: None,
        devices: None,
        grid_shape: None,
        tier_names: Vec::new(),
        replicates: 5,
        timeout: Duration::from_secs(60),
        init_timeout: Duration::from_secs(180),
        share_device: false,
        env: BTreeMap::new(),
        clean_env: false,
        trace: false,
        trace_library: None,
        keep_profiles: false,
        sessions: Sessions {
            large_threshold: 512 << 10,
            small_samples: 10,
            large_samples: 1,
            large_sessions: 2,
            lead_in: 5,
            retries: 2,
        },
        launcher: Launcher::DEFAULT,
        process_model: ProcessModel::PerRank,
        speedup_over: SpeedupOver::Variant,
        variants: Vec::new(),
        env_sweep: BTreeMap::new(),
        sweeps: Vec::new(),
        expectations: Vec::new(),
    };

    /// Reads a plan, or lists every mistake in it and in the overrides.
    pub fn parse(source: Source, overrides: &Overrides) -> Result<Self> {
        let mut diagnostics = diagnostics::Diagnostics::default();
        let mut root = tree::parse(source.text, &mut diagnostics);
        overrides.edit(&mut root, &mut diagnostics);
        let stem = source.path.file_stem().unwrap_or_default().to_string_lossy();
        let mut plan = settings::read(&root, &stem, &mut diagnostics);
        diagnostics.into_result(source)?;
        overrides.thin(&mut plan);
        Ok(plan)
    }

    #[cfg(test)]
    pub fn of(text: &str) -> Self {
        let source = Source { path: "plan.toml".as_ref(), text };
        Self::parse(source, &Overrides::default()).unwrap_or_else(|error| panic!("{error}"))
    }
}

#[cfg(test)]
mod tests;
