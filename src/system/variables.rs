//! Which environment variables a run records, which of them identify a stack, and which are secret.

use crate::model::{Stack, pattern};

const MASK: &str = "(masked)";

/// What `clean_env` drops.
const COLLECTIVE_PREFIXES: [&str; 3] = ["NCCL_", "TORCH_NCCL_", "HCCL_"];

/// Settings of the transports and the driver beneath the collective libraries.
const LOWER_LAYERS: [&str; 8] = [
    "HCOMM_",
    "UCX_",
    "FI_",
    "OFI_NCCL_",
    "SHARP_",
    "CUDA_DEVICE_MAX_CONNECTIONS",
    "CUDA_LAUNCH_BLOCKING",
    "CUDA_MODULE_LOADING",
];

const SURROUNDINGS: [&str; 10] = [
    "CUDA_VISIBLE_DEVICES",
    "CUDA_DEVICE_ORDER",
    "NVIDIA_VISIBLE_DEVICES",
    "ASCEND_RT_VISIBLE_DEVICES",
    "ASCEND_VISIBLE_DEVICES",
    "ASCEND_HOME_PATH",
    "ASCEND_OPP_PATH",
    "ASCEND_GLOBAL_LOG_LEVEL",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
];

/// A name with one of these words holds an address, port, path or logging choice, which differs
/// between runs of one stack.
const INCIDENTAL_WORDS: [&str; 16] = [
    "ADDR", "IP", "IFNAME", "HOSTID", "PORT", "DEBUG", "LOG", "LOGGING", "FILE", "PATH", "DIR",
    "HOME", "ROOT", "INCLUDE", "LIBRARY", "VERSION",
];

pub fn is_cleaned(name: &str) -> bool {
    COLLECTIVE_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// Whether the name suggests a secret. `NCCL_IB_PKEY` is none.
fn is_secret(name: &str) -> bool {
    let name = name.to_uppercase();
    pattern!(
        r"TOKEN|SECRET|PASS(?:W|PHRASE)|CREDENTIAL|COOKIE|BEARER|(?:API|ACCESS|AUTH|PRIVATE)KEY"
    )
    .is_match(&name)
        || name
            .split(['_', '.', '-'])
            .any(|word| matches!(word, "KEY" | "AUTH" | "PASS" | "PWD" | "PSK"))
}

/// Whether the name suggests a secret, or the value holds a URL with a user or a password.
pub fn holds_secret(name: &str, value: &str) -> bool {
    is_secret(name) || pattern!(r"://[^/\s]*@").is_match(value)
}

/// An argument of the command line, with the value of `KEY=VALUE` masked if a secret is set anywhere
/// in it, as in `--set env.A_TOKEN=x` or `--set 'env={A_TOKEN="x"}'`.
pub fn masked_argument(argument: &str) -> String {
    let setting = argument.strip_prefix("--set=").unwrap_or(argument);
    let Some((_, value)) = setting.split_once('=') else { return argument.into() };
    let names = pattern!(r#"([\w-]+)["'\s]*="#).captures_iter(setting);
    // `tokens` is the projection's key.
    let mut names = names.map(|found| found.extract::<1>().1[0]).filter(|&name| name != "tokens");
    match holds_secret("", value) || names.any(is_secret) {
        true => format!("{}{MASK}", &argument[..argument.len() - value.len()]),
        false => argument.into(),
    }
}

/// Whether the variable's value may be the name of a host.
pub fn names_a_host(name: &str) -> bool {
    let is_telling = |word| matches!(word, "ADDR" | "HOST" | "HOSTID" | "HOSTNAME" | "SERVER");
    name == "NCCL_COMM_ID" || name.rsplit('_').next().is_some_and(is_telling)
}

pub fn masked<'a>(name: &str, value: &'a str) -> &'a str {
    if holds_secret(name, value) { MASK } else { value }
}

/// Puts a variable where it belongs in the stack, if it is on the allow-list.
pub fn record(stack: &mut Stack, name: &str, value: &str) {
    let tunes = is_cleaned(name) || LOWER_LAYERS.iter().any(|prefix| name.starts_with(prefix));
    let incidental =
        name == "NCCL_COMM_ID" || name.split('_').any(|word| INCIDENTAL_WORDS.contains(&word));
    let facts = match tunes {
        true if !incidental => &mut stack.tuning,
        false if !SURROUNDINGS.contains(&name) => return,
        _ => &mut stack.environment,
    };
    // The environment is recorded first, and outranks configuration files.
    facts.entry(name.into()).or_insert_with(|| masked(name, value).into());
}

/// This process's variables.
pub fn all() -> impl Iterator<Item = (String, String)> {
    std::env::vars_os()
        .map(|(name, value)| (name.to_string_lossy().into(), value.to_string_lossy().into()))
}

/// Records those that are on the allow-list or `named` by the plan. Of two, the first counts.
pub fn record_all(
    stack: &mut Stack,
    all: impl Iterator<Item = (String, String)>,
    named: &[String],
) {
    for (name, value) in all {
        record(stack, &name, &value);
        if named.contains(&name) && !stack.tuning.contains_key(&name) {
            let value = masked(&name, &value).into();
            stack.environment.entry(name).or_insert(value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked_by_name_by_value_and_inside_a_setting() {
        for (name, value) in [("UCX_ACCESSKEY", "x"), ("NCCL_PROXY", "http://me:x@proxy/")] {
            assert_eq!(masked(name, value), MASK);
        }
        for (argument, kept) in [
            ("--set=env.A_TOKEN=x", "--set=env.A_TOKEN=(masked)"),
            ("env={ A = 1, 'A_TOKEN' = 'x' }", "env=(masked)"),
            ("env.PROXY=http://me:x@proxy", "env.PROXY=(masked)"),
            ("sweep.0.tokens=8", "sweep.0.tokens=8"),
            ("env.NCCL_IB_PKEY=1", "env.NCCL_IB_PKEY=1"),
        ] {
            assert_eq!(masked_argument(argument), kept);
        }
    }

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
