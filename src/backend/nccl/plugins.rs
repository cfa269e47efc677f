//! Which plugins NCCL has loaded. It goes on without one that it cannot load.

#![allow(unsafe_code)]

use std::collections::BTreeSet;

use libloading::os::unix::{Library, RTLD_LAZY};

use super::conf;

/// The name of the fact.
pub const PLUGINS: &str = "plugins";

/// Each kind as it stands in a file's name, and the variable that chooses its plugin.
pub const KINDS: [(&str, &str); 3] = [
    ("net", "NCCL_NET_PLUGIN"),
    ("tuner", "NCCL_TUNER_PLUGIN"),
    ("profiler", "NCCL_PROFILER_PLUGIN"),
];

/// Their file names, or `none`. Call it once the communicator exists.
pub fn loaded() -> BTreeSet<String> {
    let all = KINDS.iter().flat_map(|(kind, variable)| {
        let named = candidates(kind, &conf::setting(variable).unwrap_or_default());
        named.into_iter().chain([format!("libnccl-{kind}.so")])
    });
    let names = all.filter(|library| is_loaded(library)).map(|library| file_name(&library).into());
    let names = BTreeSet::from_iter(names);
    if names.is_empty() { BTreeSet::from(["none".into()]) } else { names }
}

/// Whether the variable's value asks for a library, and none that it can mean was loaded.
pub fn is_missing(kind: &str, value: &str, loaded: &BTreeSet<String>) -> bool {
    let wanted = candidates(kind, value);
    !wanted.is_empty() && !wanted.iter().any(|library| loaded.contains(file_name(library)))
}

/// What NCCL tries to open for a variable's value.
fn candidates(kind: &str, value: &str) -> Vec<String> {
    let is_library = |name: &&str| {
        !["", "none", "STATIC_PLUGIN"].iter().any(|word| name.eq_ignore_ascii_case(word))
    };
    let names = value.split(',').filter(is_library);
    names.flat_map(|name| [name.into(), format!("libnccl-{kind}-{name}.so")]).collect()
}

fn is_loaded(library: &str) -> bool {
    // SAFETY: with `RTLD_NOLOAD` nothing is loaded, so no initialiser runs.
    unsafe { Library::open(Some(library), RTLD_LAZY | libc::RTLD_NOLOAD) }.is_ok()
}

fn file_name(library: &str) -> &str {
    library.rsplit('/').next().unwrap_or(library)
}
