//! `[[variant]]`: the ways in which every case is run, side by side.

use std::collections::BTreeMap;

use super::context::ReadContext;
use super::env::variables;
use super::external::{self, ExternalCommand};
use super::key::{KeyTable, keys};
use super::kinds::{ValueKind, filled, flag, name, string, word};
use super::launcher::{self, Launcher};
use super::limits;
use super::tree::TomlNode;
use crate::model::{BackendKind, DEFAULT_VARIANT, ProcessModel, TorchBackend, text};

keys! {
    /// What it leaves out comes from the plan; see `Plan::only`.
    struct Variant {
        /// Its value in the `variant` column
        name: String = String::new(), name(), required();
        /// The variant that it is compared with; by default the first
        baseline: Option<String> = None, filled().optional();
        /// In place of the plan's
        backend: Option<BackendKind> = None, word().optional();
        /// In place of the plan's
        library: Option<String> = None, filled().optional();
        /// In place of the plan's
        python: Option<String> = None, filled().optional();
        /// In place of the plan's
        torch_backend: Option<TorchBackend> = None, word().optional();
        /// In place of the plan's
        mpi_rewrite_inputs: Option<bool> = None, flag().optional();
        /// In place of the plan's
        launcher: Option<Launcher> = None, launcher::kind().optional(), unhashed();
        /// In place of the plan's
        process_model: Option<ProcessModel> = None, word().optional();
        /// `command` and `result`
        external: Option<ExternalCommand> = None, external::kind().optional(), inline();
        /// Variables on top of the plan's
        env: BTreeMap<String, String> = BTreeMap::new(), variables(string());
    }
}

/// The variants as written. A lone default variant is the same as none.
pub fn kind() -> ValueKind<Vec<Variant>> {
    Variant::kind().any_number(limits::VARIANTS).and_then(|mut variants, tables, context| {
        let names = Vec::from_iter(variants.iter().map(|variant| variant.name.clone()));
        for (index, (variant, table)) in variants.iter_mut().zip(tables.items()).enumerate() {
            check(variant, table, &names[..index], context);
            variant.baseline = variant
                .baseline
                .take()
                .and_then(|wanted| baseline(&wanted, &names, table, context));
        }
        let default = Variant { name: DEFAULT_VARIANT.into(), ..Variant::default() };
        Some(if variants == [default] { Vec::new() } else { variants })
    })
}

fn check(variant: &Variant, table: &TomlNode, earlier: &[String], context: &mut ReadContext) {
    let name = &variant.name;
    if !name.is_empty() && earlier.iter().any(|other| other.eq_ignore_ascii_case(name)) {
        context.conflict(table, "name", format!("an earlier variant is named `{name}` too"));
    }
    for key in [
        "backend",
        "library",
        "python",
        "torch_backend",
        "mpi_rewrite_inputs",
        "launcher",
        "process_model",
    ] {
        if table.get("command").and(table.get(key)).is_some() {
            context.conflict(table, key, "it has no effect on a `command`; leave one of them out");
        }
    }
}

/// The name as its variant spells it, or `None` for the first variant, which is the default.
fn baseline(
    wanted: &str,
    names: &[String],
    table: &TomlNode,
    context: &mut ReadContext,
) -> Option<String> {
    let index = names.iter().position(|name| name.eq_ignore_ascii_case(wanted));
    if index.is_none() {
        let nearest = text::nearest(wanted, names.iter().map(String::as_str)).unwrap_or_default();
        let message = format!("no variant is named `{wanted}`; did you mean `{nearest}`?");
        context.conflict(table, "baseline", message);
    }
    index.filter(|&index| index > 0).map(|index| names[index].clone())
}

#[cfg(test)]
mod tests {
    use crate::plan::Plan;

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
