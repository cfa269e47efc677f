//! Records environment variables in a stack.

use std::collections::BTreeMap;
use std::path::Path;

use sha2::{Digest, Sha256};

use crate::model::{Stack, variable};
use crate::secrets;

/// Tells a worker which variables `clean_env` has dropped for it.
pub const DROPPED: &str = "COLLPLAN_DROPPED_VARIABLES";
/// The same list among a stack's `system` facts.
pub const DROPPED_FACT: &str = "dropped_by_clean_env";
/// What NCCL reads when `NCCL_TOPO_FILE` is not set. Cloud images provide it.
const VIRTUAL_TOPOLOGY: &str = "/var/run/nvidia-topologyd/virtualTopology.xml";

/// Whether the variable's value may be the name of a host.
pub fn names_a_host(name: &str) -> bool {
    let is_host_word = |word| matches!(word, "ADDR" | "HOST" | "HOSTID" | "HOSTNAME" | "SERVER");
    name == "NCCL_COMM_ID" || name.rsplit('_').next().is_some_and(is_host_word)
}

/// Puts a variable where it belongs in the stack, if it is on the allow-list.
pub fn record(stack: &mut Stack, name: &str, value: &str) {
    // The environment is recorded first, and has priority over configuration files.
    let is_known = stack.tuning.contains_key(name) || stack.environment.contains_key(name);
    if is_known || variable::recorded_since(name).is_none() {
        return;
    }
    let facts = match variable::changes_times(name, value) {
        true => &mut stack.tuning,
        false => &mut stack.environment,
    };
    facts.insert(name.into(), secrets::mask_variable(name, value));
}

/// Hashes the content of this node's topology, graph and tuner files. Their paths are only
/// recorded. Call it once, when all variables are in the stack.
pub fn record_files(stack: &mut Stack) {
    let names_a_file = |name: &String, _: &mut String| variable::input_file_suffix(name).is_some();
    stack.environment.extend(stack.tuning.extract_if(.., names_a_file));
    for (name, path) in stack.environment.iter().filter(|(_, path)| !path.is_empty()) {
        if let Some(suffix) = variable::input_file_suffix(name) {
            let content = digest(format!("{path}{suffix}").as_ref());
            stack.tuning.insert(name.clone(), content.unwrap_or_else(|| "unreadable".into()));
        }
    }
    if stack.versions.contains_key("nccl") && !stack.environment.contains_key("NCCL_TOPO_FILE") {
        let content = digest(VIRTUAL_TOPOLOGY.as_ref());
        stack.hardware.extend(content.map(|content| ("virtual_topology".into(), content)));
    }
}

/// A pipe or a device is not read, since that might never end.
fn digest(file: &Path) -> Option<String> {
    let content = file.is_file().then(|| std::fs::read(file))?.ok()?;
    Some(format!("sha256:{}", hex::encode(&Sha256::digest(content)[..8])))
}

/// This process's variables.
pub fn all() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os()
        .map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into()))
}

/// The variables of this process that `clean_env` drops, apart from those that the plan sets again.
pub fn dropped_by_clean_env(plan_env: &BTreeMap<String, String>) -> Vec<String> {
    let names = all().map(|(name, _)| name).filter(|name| !plan_env.contains_key(name));
    let mut names = Vec::from_iter(names.filter(|name| variable::is_dropped_by_clean_env(name)));
    names.sort();
    names
}

/// Records those that are on the allow-list or `named` by the plan. Of two with one name, the
/// first counts.
pub fn record_all(
    stack: &mut Stack,
    all: impl Iterator<Item = (String, String)>,
    named: &[String],
) {
    for (name, value) in all {
        record(stack, &name, &value);
        if named.contains(&name) && !stack.tuning.contains_key(&name) {
            let value = secrets::mask_variable(&name, &value);
            stack.environment.entry(name).or_insert(value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_tuning_is_hashed_and_only_the_allow_list_is_kept() {
        let mut stack = Stack::default();
        let names = "NCCL_ALGO NCCL_IB_PKEY NCCL_NET_API_KEY NCCL_DEBUG NCCL_COMM_ID HCCL_IF_BASE_PORT \
                     CUDA_VISIBLE_DEVICES HOME AWS_SECRET_ACCESS_KEY";
        names.split_whitespace().for_each(|name| record(&mut stack, name, "x"));
        let tuning: Vec<_> =
            stack.tuning.iter().map(|(name, value)| format!("{name}={value}")).collect();
        assert_eq!(tuning, ["NCCL_ALGO=x", "NCCL_IB_PKEY=x", "NCCL_NET_API_KEY=(masked)"]);
        let recorded: Vec<_> = stack.environment.keys().collect();
        assert_eq!(
            recorded,
            ["CUDA_VISIBLE_DEVICES", "HCCL_IF_BASE_PORT", "NCCL_COMM_ID", "NCCL_DEBUG"]
        );
    }
}
