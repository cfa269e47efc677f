//! Holds the structure of `src` that `docs/architecture.md` describes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use regex::Regex;

/// Each may import only those before it.
const LAYERS: &str = "error model workload plan secrets matrix system analysis backend store \
                      protocol process worker cluster ranks runner export import job_trace report cli";

/// A module's path below the crate.
type Module = Vec<String>;

/// Each file's code, without its comments and its tests.
fn sources(folder: &Path, module: &[String], all: &mut BTreeMap<Module, String>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let mut own = module.to_vec();
        own.extend((name != "mod").then(|| name.to_owned()));
        if path.is_dir() {
            sources(&path, &own, all);
        } else if path.extension().unwrap() == "rs" && !["tests", "lib", "main"].contains(&name) {
            let text = fs::read_to_string(&path).unwrap();
            let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
            all.insert(own, lines.filter(|line| !line.trim().starts_with("//")).collect());
        }
    }
}

fn all_sources() -> BTreeMap<Module, String> {
    let mut all = BTreeMap::new();
    sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &[], &mut all);
    all
}

/// The paths that the code names through `crate::` and `super::`.
fn imports(module: &Module, code: &str) -> Vec<Module> {
    let path = Regex::new(r"\b(crate::|(?:super::)+)((?:\w+::)*)(\{[^;]*\}|\w+)").unwrap();
    let mut all = Vec::new();
    for (_, [root, middle, last]) in path.captures_iter(code).map(|found| found.extract()) {
        let kept = if root == "crate::" { 0 } else { module.len() - root.matches("super").count() };
        for name in last.trim_matches(['{', '}']).split(',') {
            let rest =
                middle.split("::").chain(name.trim().split("::")).filter(|it| !it.is_empty());
            all.push(module[..kept].iter().cloned().chain(rest.map(String::from)).collect());
        }
    }
    all
}

#[test]
fn a_layer_imports_only_those_below_it() {
    let layer = |module: &Module| LAYERS.split_whitespace().position(|name| name == module[0]);
    let mut upward = BTreeSet::new();
    for (module, code) in all_sources() {
        assert!(layer(&module).is_some(), "add `{}` to LAYERS", module[0]);
        for import in imports(&module, &code).iter().filter(|it| layer(it) > layer(&module)) {
            upward.insert(format!("{} imports {}", module.join("::"), import[0]));
        }
    }
    assert!(upward.is_empty(), "{upward:#?}");
}

#[test]
fn no_import_cycle_is_among_the_files_of_a_folder() {
    let sources = all_sources();
    // A name that a parent exports again belongs to the child that it comes from.
    let mut origins = BTreeMap::new();
    let export = Regex::new(r"\buse (?:self::)?(\w+)::(\{[^;]*\}|\w+);").unwrap();
    for (module, code) in &sources {
        for (_, [child, names]) in export.captures_iter(code).map(|found| found.extract()) {
            let below = |name: &str| [&module[..], &[name.trim().into()]].concat();
            if sources.contains_key(&below(child)) {
                origins.extend(
                    names.trim_matches(['{', '}']).split(',').map(|it| (below(it), below(child))),
                );
            }
        }
    }
    let mut edges = BTreeSet::new();
    for (module, code) in &sources {
        for import in imports(module, code) {
            let shared = module.iter().zip(&import).take_while(|(a, b)| a == b).count();
            let (Some(from), Some(to)) = (module.get(..=shared), import.get(..=shared)) else {
                continue;
            };
            let to =
                if sources.contains_key(to) { Some(to) } else { origins.get(to).map(|it| &it[..]) };
            edges.extend(to.filter(|&to| to != from).map(|to| (from.join("::"), to.join("::"))));
        }
    }
    assert!(edges.contains(&("runner::launch".into(), "runner::kernel".into())));
    // What is left once every edge that starts or ends a chain is removed lies on a cycle.
    loop {
        let (from, to): (BTreeSet<_>, BTreeSet<_>) = edges.iter().cloned().unzip();
        let before = edges.len();
        edges.retain(|(a, b)| to.contains(a) && from.contains(b));
        if edges.len() == before {
            break;
        }
    }
    assert!(
        edges.is_empty(),
        "{}",
        Vec::from_iter(edges.iter().map(|(a, b)| format!("{a} -> {b}"))).join("\n")
    );
}

#[test]
fn no_two_public_types_share_a_name() {
    let public = Regex::new(r"\bpub (?:struct|enum|trait|type|union) (\w+)").unwrap();
    let mut places = BTreeMap::<String, Vec<String>>::new();
    // A `sys` file repeats the names of a vendor's header, and is used as `sys::Name`.
    for (module, code) in all_sources().iter().filter(|(module, _)| module.last().unwrap() != "sys")
    {
        for found in public.captures_iter(code).filter(|found| &found[1] != "Result") {
            places.entry(found[1].into()).or_default().push(module.join("::"));
        }
    }
    places.retain(|_, places| places.len() > 1);
    assert!(places.is_empty(), "{places:?}");
}
