//! Plans: parsed, validated, resolved against their defaults, and hashed. Pure.

mod collective;
mod context;
mod diagnostics;
mod env;
mod expect;
mod external;
mod hash;
mod job_call;
mod key;
mod kinds;
mod launcher;
pub mod limits;
mod lists;
mod overhead;
mod overrides;
mod range;
mod replicates;
mod settings;
mod sweep;
mod toml_limits;
mod tree;
mod variant;

pub use collective::stored_job;
pub use expect::Expectation;
pub use external::ExternalCommand;
pub use job_call::JobCall;
use key::KeyTable;
pub use kinds::parse_time;
pub use launcher::Launcher;
pub use overhead::Overheads;
pub use overrides::Overrides;
pub use replicates::Replicates;
pub use settings::{Plan, Sessions};
pub use sweep::{Point, Sweep};
pub use variant::Variant;

use crate::error::Result;
use crate::model::{DEFAULT_VARIANT, text};

/// A plan's text, and its path as messages show it.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub path: &'a std::path::Path,
    pub text: &'a str,
}

/// The JSON Schema of a plan, for editors. It checks each value alone, and no rule between keys.
pub fn schema() -> serde_json::Value {
    let mut schema = Plan::schema();
    for (key, value) in Sweep::schema()["properties"].as_object().into_iter().flatten() {
        schema["properties"][key] = value.clone();
    }
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = "collplan plan".into();
    schema
}

impl Expectation {
    /// Those of a plan, or of a file that holds nothing else.
    pub fn all_of(source: Source) -> Result<Vec<Self>> {
        let (root, diagnostics) = tree::parse(source.text);
        match root.entries().is_ok_and(|entries| entries.iter().all(|it| it.is(expect::KEY))) {
            true => Self::all_in((root, diagnostics), source),
            false => Ok(Plan::parse(source, &Overrides::default())?.expectations),
        }
    }
}

/// The calls of a plan. None for a file that holds only expectations.
pub fn job_of(source: Source) -> Result<Vec<JobCall>> {
    match tree::parse(source.text).0.get(collective::KEY) {
        Some(_) => Ok(Plan::parse(source, &Overrides::default())?.job()),
        None => Ok(Vec::new()),
    }
}

impl Plan {
    /// Reads a plan, or lists every mistake in it and in the overrides.
    pub fn parse(source: Source, overrides: &Overrides) -> Result<Self> {
        let (mut root, mut diagnostics) = tree::parse(source.text);
        overrides.edit(&mut root, &mut diagnostics);
        let stem = source.path.file_stem().unwrap_or_default().to_string_lossy();
        let mut context = context::ReadContext::new(&root, diagnostics);
        let plan = settings::read(text::mend_name(&stem), &mut context);
        let mut plan = context.finish(plan, source)?;
        overrides.apply_quick(&mut plan);
        Ok(plan)
    }

    #[cfg(test)]
    pub fn of(text: &str) -> Self {
        let source = Source { path: "plan.toml".as_ref(), text };
        Self::parse(source, &Overrides::default()).unwrap_or_else(|error| panic!("{error}"))
    }

    /// A plan with the same hash, in which every override and default is written out.
    pub fn resolved(&self) -> String {
        let mut plan = self.clone();
        plan.sweeps.truncate(self.sweeps.len() - self.collectives.len());
        let keys = Self::keys().iter().map(|key| toml::to_string(&key.written(&plan)));
        let keys: Result<Vec<_>, _> = keys.collect();
        let (tables, values): (Vec<_>, Vec<_>) =
            keys.expect("a table can be written").into_iter().partition(|it| it.starts_with('['));
        [vec![values.concat()], tables].concat().join("\n")
    }

    /// The rounds that every case gets, whatever its results and however long they take.
    pub fn planned_rounds(&self) -> u32 {
        match self.replicates {
            Replicates::Fixed(count) => count,
            // The least that shows the noise. Three more follow if there is time.
            Replicates::Auto if self.max_duration.is_some() => 2,
            Replicates::Auto => 5,
        }
    }

    /// The calls of its `[[collective]]` tables.
    pub fn job(&self) -> Vec<JobCall> {
        self.collectives.iter().filter_map(collective::CollectiveTable::call).collect()
    }

    /// The plan's own, and those of its variants.
    pub fn launchers(&self) -> impl Iterator<Item = &Launcher> {
        self.variants.iter().flat_map(|variant| &variant.launcher).chain([&self.launcher])
    }

    /// Those that are written, then the first again with each combination of `[env_sweep]`.
    pub fn all_variants(&self) -> Vec<Variant> {
        let mut all = self.variants.clone();
        if all.is_empty() {
            all.push(Variant { name: DEFAULT_VARIANT.into(), ..Variant::default() });
        }
        let mut swept = vec![Variant { name: String::new(), baseline: None, ..all[0].clone() }];
        for (variable, values) in &self.env_sweep {
            let with_each_value = |variant: Variant| {
                values.iter().map(move |value| {
                    let mut variant = variant.clone();
                    let comma = if variant.name.is_empty() { "" } else { "," };
                    variant.name += &format!("{comma}{variable}={value}");
                    variant.env.insert(variable.clone(), value.clone());
                    variant
                })
            };
            swept = swept.into_iter().flat_map(with_each_value).collect();
        }
        all.extend(swept.into_iter().filter(|variant| !variant.name.is_empty()));
        all
    }

    /// This plan with that variant alone, whose settings become the plan's own.
    pub fn only(&self, variant: &Variant) -> Self {
        let mut plan = self.clone();
        // One back end's library is of no use to another.
        if let Some(backend) = variant.backend.filter(|&own| own != self.backend) {
            (plan.backend, plan.library) = (backend, None);
        }
        plan.library = variant.library.clone().or(plan.library);
        // The trace library is a build of the plan's own library, and would misreport any other.
        if (plan.backend, &plan.library) != (self.backend, &self.library) {
            plan.trace_library = None;
        }
        plan.python = variant.python.clone().or(plan.python);
        plan.torch_backend = variant.torch_backend.or(plan.torch_backend);
        plan.mpi_rewrite_inputs = variant.mpi_rewrite_inputs.unwrap_or(plan.mpi_rewrite_inputs);
        plan.launcher = variant.launcher.clone().unwrap_or(plan.launcher);
        plan.process_model = variant.process_model.unwrap_or(plan.process_model);
        plan.env.extend(variant.env.clone());
        (plan.variants, plan.env_sweep) = (vec![variant.clone()], Default::default());
        plan
    }
}

#[cfg(test)]
mod tests;
