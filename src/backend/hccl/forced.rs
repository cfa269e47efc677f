//! The variables that force a choice on HCCL, against what its profile shows.

use crate::model::hcom::EXPANSION_VARIABLE;
use crate::model::{Choice, Op, Stack, Word};

/// Each algorithm between servers as `HCCL_ALGO` names it, and as a profile does.
const ALGORITHMS: [(&str, &str); 7] = [
    ("ring", "RING"),
    ("H-D_R", "HD"),
    ("NHR", "NHR"),
    ("NHR_V1", "NHR"),
    ("NB", "NB"),
    ("pipeline", "PIPELINE"),
    ("pairwise", "PAIRWISE"),
];

pub fn unused(node: &Stack, choice: Choice) -> Vec<&'static str> {
    let mut unused = Vec::new();
    let wanted = node.tuning.get("HCCL_ALGO").and_then(|value| between_servers(value, choice.op));
    let mut known = choice.items.iter().map(|item| &item.algorithm).filter(|it| !it.is_empty());
    if wanted.is_some_and(|wanted| known.any(|phases| !phases.contains(wanted))) {
        unused.push("HCCL_ALGO");
    }
    let mode = node.tuning.get(EXPANSION_VARIABLE).filter(|it| ["AIV", "AI_CPU"].contains(&&***it));
    let mut engines = choice.items.iter().flat_map(|item| &item.protocol);
    if mode.is_some_and(|mode| engines.any(|engine| engine != mode)) {
        unused.push(EXPANSION_VARIABLE);
    }
    unused
}

/// The value is `level0:NA;level1:ring`, or such lists after `allreduce=`, separated by `/`.
fn between_servers(value: &str, op: Op) -> Option<&'static str> {
    let levels = value.split('/').find_map(|entry| match entry.split_once('=') {
        Some((name, levels)) => (Op::read(name.trim()) == Some(op)).then_some(levels),
        None => Some(entry),
    })?;
    let name = levels.split(';').find_map(|level| level.trim().strip_prefix("level1:"))?;
    let known = ALGORITHMS.iter().find(|(given, _)| given.eq_ignore_ascii_case(name.trim()));
    known.map(|&(_, profiled)| profiled)
}

#[test]
fn a_setting_is_unused_where_the_profile_contradicts_it() {
    use crate::model::WorkItem;

    let protocol = Some("AI_CPU".into());
    let items = [WorkItem { algorithm: "MESH-HD".into(), protocol, ..WorkItem::default() }];
    for (name, value, is_unused) in [
        ("HCCL_ALGO", "level0:NA;level1:H-D_R", false),
        ("HCCL_ALGO", "level0:NA;level1:ring", true),
        ("HCCL_ALGO", "allgather=level0:NA;level1:ring", false),
        ("HCCL_ALGO", "allgather=level0:NA;level1:H-D_R/allreduce=level0:NA;level1:NHR", true),
        (EXPANSION_VARIABLE, "AIV", true),
        (EXPANSION_VARIABLE, "AI_CPU", false),
    ] {
        let node = Stack { tuning: [(name.into(), value.into())].into(), ..Stack::default() };
        let found = unused(&node, Choice { op: Op::AllReduce, items: &items, most_channels: 0 });
        assert_eq!(found, Vec::from_iter(is_unused.then_some(name)), "{value}");
    }
}
