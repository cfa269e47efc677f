//! `[[variant]]` and `[env_sweep]`: the ways in which every case is run, side by side.

use std::collections::BTreeMap;

use serde::Serialize;

use super::diagnostics::{Diagnostic, Diagnostics};
use super::external::ExternalCommand;
use super::reader::{self, Reader};
use super::settings::{env, filled_text, variable_name};
use super::tree::Node;
use super::{Launcher, Plan, limits, values};
use crate::model::{BackendKind, DEFAULT_VARIANT, ProcessModel, text};

/// What it leaves out is the plan's.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Variant {
    pub name: String,
    /// `None` is the first variant.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backend: Option<BackendKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub library: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launcher: Option<Launcher>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process_model: Option<ProcessModel>,
    #[serde(flatten)]
    pub external: Option<ExternalCommand>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
}

/// Each variable with its values, sorted and free of repeats.
pub type EnvSweep = BTreeMap<String, Vec<String>>;

impl Plan {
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
        // It is a build of the plan's own library, and would misreport any other.
        if (plan.backend, &plan.library) != (self.backend, &self.library) {
            plan.trace_library = None;
        }
        plan.launcher = variant.launcher.clone().unwrap_or(plan.launcher);
        plan.process_model = variant.process_model.unwrap_or(plan.process_model);
        plan.env.extend(variant.env.clone());
        (plan.variants, plan.env_sweep) = (vec![variant.clone()], EnvSweep::new());
        plan
    }

    pub(super) fn variant_count(&self) -> u64 {
        self.variants.len().max(1) as u64 + combinations(&self.env_sweep)
    }
}

fn combinations(sweep: &EnvSweep) -> u64 {
    sweep.values().map(|values| values.len() as u64).reduce(u64::saturating_mul).unwrap_or(0)
}

pub fn read(
    tables: &Node,
    top_keys: &[&'static str],
    diagnostics: &mut Diagnostics,
) -> Vec<Variant> {
    let mut tables = reader::items(tables);
    if let Some(excess) = tables.get(limits::VARIANTS) {
        let message = format!("variant: over the limit of {} variants", limits::VARIANTS);
        diagnostics.add(excess.origin.diagnostic(message));
        tables = &tables[..limits::VARIANTS];
    }
    let (mut variants, mut baselines) = (Vec::<Variant>::new(), Vec::new());
    for table in tables {
        let mut keys = Reader::new(table, diagnostics);
        let variant = one(&mut keys, top_keys, &variants);
        baselines.push(keys.origin_of("baseline"));
        keys.finish(top_keys);
        variants.push(variant);
    }
    let names: Vec<_> = variants.iter().map(|variant| variant.name.clone()).collect();
    for (variant, origin) in variants.iter_mut().zip(baselines) {
        let Some(wanted) = variant.baseline.take() else { continue };
        match names.iter().position(|name| name.eq_ignore_ascii_case(&wanted)) {
            Some(place) => variant.baseline = (place > 0).then(|| names[place].clone()),
            None => {
                let nearest = text::nearest(&wanted, names.iter().map(String::as_str));
                diagnostics.add(origin.diagnostic(format!(
                    "baseline: no variant is named `{wanted}`; did you mean `{}`?",
                    nearest.unwrap_or_default()
                )));
            }
        }
    }
    let unwritten = Variant { name: DEFAULT_VARIANT.into(), ..Variant::default() };
    if variants == [unwritten] { Vec::new() } else { variants }
}

fn one(keys: &mut Reader, top_keys: &[&'static str], earlier: &[Variant]) -> Variant {
    if !keys.has("name") {
        keys.diagnostics.add_missing(keys.origin.diagnostic("a variant needs a `name`"));
    }
    let name = keys.value("name", |node| {
        let name = values::parsed(node, text::check_name)?;
        if earlier.iter().any(|variant| variant.name.eq_ignore_ascii_case(&name)) {
            return Err(node
                .origin
                .diagnostic(format!("an earlier variant is named `{name}` too")));
        }
        Ok(name)
    });
    for key in ["backend", "library", "launcher", "process_model"] {
        if keys.has("command") && keys.has(key) {
            let message = format!("`{key}` has no effect on a `command`; leave one of them out");
            keys.diagnostics.add(keys.origin_of(key).diagnostic(message));
        }
    }
    Variant {
        name: name.unwrap_or_default(),
        baseline: keys.value("baseline", filled_text),
        backend: keys.value("backend", values::word),
        library: keys.value("library", filled_text),
        launcher: keys
            .node("launcher")
            .map(|table| Launcher::read(table, top_keys, keys.diagnostics)),
        process_model: keys.value("process_model", values::word),
        external: ExternalCommand::read(keys),
        env: keys
            .node("env")
            .map(|table| env(table, top_keys, keys.diagnostics))
            .unwrap_or_default(),
    }
}

/// Empty where it would take the plan beyond the limit, beside `written` variants.
pub fn env_sweep(
    table: &Node,
    written: usize,
    top_keys: &[&str],
    diagnostics: &mut Diagnostics,
) -> EnvSweep {
    let mut sweep = EnvSweep::new();
    for entry in diagnostics.keep(reader::entries(table)).unwrap_or_default() {
        let Some(name) = diagnostics.keep(variable_name(entry, top_keys)) else { continue };
        let items = reader::items(&entry.node);
        if items.is_empty() {
            let message = format!("`{name}` is an empty list; give it a value");
            diagnostics.add(entry.node.origin.diagnostic(message));
        }
        let mut values: Vec<_> =
            items.iter().filter_map(|item| diagnostics.keep(swept_value(item))).collect();
        values.sort_by_cached_key(|value| (value.parse::<i64>().ok(), value.clone()));
        values.dedup();
        sweep.insert(name, values);
    }
    if combinations(&sweep) > (limits::VARIANTS - written.max(1)) as u64 {
        diagnostics.add(table.origin.diagnostic(format!(
            "env_sweep: its combinations take the plan over the limit of {} variants",
            limits::VARIANTS
        )));
        sweep.clear();
    }
    sweep
}

/// It becomes part of a variant's name, which stands in every table.
fn swept_value(node: &Node) -> Result<String, Diagnostic> {
    let value = values::text(node)?;
    if value.contains(char::is_control) || value.len() > limits::SWEPT_VALUE_BYTES {
        return Err(node.origin.diagnostic(format!(
            "env_sweep: a value is one line of at most {} bytes; give this one a [[variant]]",
            limits::SWEPT_VALUE_BYTES
        )));
    }
    Ok(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(plan: &Plan) -> Vec<String> {
        plan.all_variants().into_iter().map(|variant| variant.name).collect()
    }

    #[test]
    fn an_env_sweep_follows_the_baseline_whatever_its_order() {
        let plan = Plan::of("num_devices = 2\n[env_sweep]\nB = [16, 2, '2']\nA = ['y', '^x']");
        assert_eq!(names(&plan), ["default", "A=^x,B=2", "A=^x,B=16", "A=y,B=2", "A=y,B=16"]);
        let other = Plan::of("num_devices = 2\nenv_sweep = { A = ['^x', 'y'], B = [2, 16] }");
        assert_eq!(plan.hash(), other.hash());
    }

    #[test]
    fn a_variant_takes_from_the_plan_what_it_does_not_set() {
        let plan = Plan::of(
            "num_devices = 2\nbackend = 'nccl'\nlibrary = 'x.so'\nenv = { A = 1, B = 1 }\n\
             variant = [{ name = 'a', env = { B = 2 } }, { name = 'b', backend = 'host' }]\n\
             env_sweep = { A = 3 }",
        );
        let seen = plan.all_variants().into_iter().map(|variant| {
            let own = plan.only(&variant);
            format!("{} {:?} {}{}", own.backend, own.library, own.env["A"], own.env["B"])
        });
        assert_eq!(
            Vec::from_iter(seen),
            ["nccl Some(\"x.so\") 12", "host None 11", "nccl Some(\"x.so\") 32"]
        );
    }

    #[test]
    fn the_hash_has_the_order_of_variants_and_no_default_written_out() {
        let hash = |variants| Plan::of(&format!("num_devices = 2\nvariant = [{variants}]")).hash();
        assert_eq!(hash("{ name = 'default' }"), Plan::of("num_devices = 2").hash());
        let plain = hash("{ name = 'a' }, { name = 'b' }");
        assert_eq!(plain, hash("{ name = 'a' }, { name = 'b', baseline = 'A' }"));
        assert_ne!(plain, hash("{ name = 'b' }, { name = 'a' }"));
    }

    #[test]
    fn variants_survive_being_written_out() {
        let plan = Plan::of(
            "num_devices = 2\nspeedup_over = 'submit'\nenv_sweep = { A = [1, 2] }\n\
             [[variant]]\nname = 'a'\nbackend = 'host'\nenv = { B = 2 }\n\
             [[variant]]\nname = 'b'\nbaseline = 'b'\ncommand = ['x', '{bytes}']\n\
             result = { regex = '(\\d+) ms', unit = 'ms' }",
        );
        assert_eq!(Plan::of(&plan.resolved()), plan);
    }
}
