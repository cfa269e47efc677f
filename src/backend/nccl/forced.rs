//! The variables that force a choice on NCCL, against what it really ran.

use super::plugins::{self, PLUGINS};
use crate::model::{Choice, Op, Stack};

/// The ops that have an algorithm and a protocol, as NCCL's variables and its tuner name them.
pub const TUNED_OPS: [(Op, &str); 5] = [
    (Op::AllReduce, "allreduce"),
    (Op::AllGather, "allgather"),
    (Op::ReduceScatter, "reducescatter"),
    (Op::Broadcast, "broadcast"),
    (Op::Reduce, "reduce"),
];

const LEAST_CHANNELS: [&str; 2] = ["NCCL_MIN_NCHANNELS", "NCCL_MIN_CTAS"];
const MOST_CHANNELS: [&str; 2] = ["NCCL_MAX_NCHANNELS", "NCCL_MAX_CTAS"];
const TUNER_FILE: &str = "NCCL_TUNER_CONFIG_FILE";

pub fn limits_channels(variable: &str) -> bool {
    LEAST_CHANNELS.contains(&variable) || MOST_CHANNELS.contains(&variable)
}

/// Whether a value of `NCCL_ALGO` or `NCCL_PROTO` allows the name for this op. The value has lists
/// such as `^tree,nvls` or `allreduce:tree`, separated by `;`. The last one for an op counts.
pub fn allows(value: &str, op: &str, name: &str) -> bool {
    let lists = value.split(';').filter_map(|entry| match entry.split_once(':') {
        Some((prefix, list)) => prefix.eq_ignore_ascii_case(op).then_some(list),
        None => Some(entry),
    });
    let name = name.replace('_', "");
    lists.rev().find(|list| !list.is_empty()).is_none_or(|list| {
        let mut names = list.trim_start_matches('^').split(',');
        names.any(|listed| listed.eq_ignore_ascii_case(&name)) != list.starts_with('^')
    })
}

pub fn unused(node: &Stack, choice: Choice) -> Vec<&'static str> {
    // A barrier is an all_reduce.
    let op = if choice.op == Op::Barrier { Op::AllReduce } else { choice.op };
    let op = TUNED_OPS.iter().find(|(tuned, _)| *tuned == op).map_or("", |(_, name)| name);
    let forbids = |variable: &str, name: &str| {
        node.tuning.get(variable).is_some_and(|value| !allows(value, op, name))
    };
    let (items, mut unused) = (choice.items, Vec::new());
    if items.iter().any(|item| forbids("NCCL_ALGO", &item.algorithm)) {
        unused.push("NCCL_ALGO");
    }
    if items.iter().any(|item| forbids("NCCL_PROTO", item.protocol.as_deref().unwrap_or("none"))) {
        unused.push("NCCL_PROTO");
    }
    if let Some(channels) = items.iter().filter_map(|item| item.channels).max() {
        let limit = |variable: &str| node.tuning.get(variable)?.trim().parse::<u32>().ok();
        // A small call takes only some of the communicator's channels, so a minimum is in use
        // if any call reaches it.
        let is_missed = |name: &&str| limit(name).is_some_and(|it| choice.most_channels < it);
        unused.extend(LEAST_CHANNELS.into_iter().filter(is_missed));
        let is_passed = |name: &&str| limit(name).is_some_and(|most| channels > most.max(1));
        unused.extend(MOST_CHANNELS.into_iter().filter(is_passed));
    }
    for (kind, variable) in plugins::KINDS {
        let given = node.variable(variable).zip(node.used.get(PLUGINS));
        if given.is_some_and(|(value, loaded)| plugins::is_missing(kind, value, loaded)) {
            unused.push(variable);
        }
    }
    if node.tuning.get(TUNER_FILE).is_some_and(|digest| digest == "unreadable") {
        unused.push(TUNER_FILE);
    }
    unused
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::WorkItem;

    #[test]
    fn a_setting_is_unused_where_the_call_contradicts_it() {
        let items = [WorkItem {
            algorithm: "NVLS_TREE".into(),
            protocol: Some("SIMPLE".into()),
            channels: Some(4),
            ..WorkItem::default()
        }];
        for (setting, is_unused) in [
            ("NCCL_ALGO=nvlstree", false),
            ("NCCL_ALGO=Ring,NVLSTree", false),
            ("NCCL_ALGO=NVLS", true),
            ("NCCL_ALGO=^Ring", false),
            ("NCCL_ALGO=^Ring,NVLSTree", true),
            ("NCCL_ALGO=allgather:ring", false),
            ("NCCL_ALGO=ring;AllReduce:nvlstree;", false),
            ("NCCL_ALGO=nvlstree;allreduce:ring", true),
            ("NCCL_ALGO=", false),
            ("NCCL_PROTO=Simple", false),
            ("NCCL_PROTO=LL,LL128", true),
            ("NCCL_MIN_NCHANNELS=16", false),
            ("NCCL_MIN_CTAS=17", true),
            ("NCCL_MAX_NCHANNELS=4", false),
            ("NCCL_MAX_NCHANNELS=2", true),
            ("NCCL_TUNER_CONFIG_FILE=unreadable", true),
        ] {
            let (name, value) = setting.split_once('=').unwrap();
            let node = Stack { tuning: [(name.into(), value.into())].into(), ..Stack::default() };
            let choice = Choice { op: Op::AllReduce, items: &items, most_channels: 16 };
            assert_eq!(
                unused(&node, choice),
                Vec::from_iter(is_unused.then_some(name)),
                "{setting}"
            );
        }
    }
}
