//! The super-pods of an Atlas A3. Nodes of one super-pod talk over HCCS, and others over RoCE,
//! which has about an eighth of the bandwidth. Both are tier 0.

use std::collections::BTreeSet;

use super::acl::{AclContext, SuperPod};
use crate::model::Stack;

/// Its name in [`Stack::used`].
pub const FACT: &str = "super_pod";

/// Divides a physical super-pod into parts that HCCL treats as separate ones.
const LOGICAL_ID: &str = "HCCL_LOGIC_SUPERPOD_ID";
const NONE: &str = "none";
const UNKNOWN: &str = "unknown";

/// The super-pod of this node, as HCCL sees it.
pub fn name(context: &AclContext) -> String {
    let logical = std::env::var(LOGICAL_ID).ok().filter(|id| !id.is_empty());
    match (context.super_pod(), logical) {
        (Some(SuperPod::Outside), _) => NONE.into(),
        (Some(SuperPod::Id(id)), None) => id.to_string(),
        (Some(SuperPod::Id(id)), Some(logical)) => format!("{id} (logical {logical})"),
        (None, Some(logical)) => format!("logical {logical}"),
        (None, None) => UNKNOWN.into(),
    }
}

/// A caution if one group's nodes are known not to share a super-pod. It names no node, so that
/// a run of many pairs has it once.
pub fn caution(nodes: &[Stack]) -> Option<String> {
    let names = nodes.iter().filter_map(|node| node.used.get(FACT)).flatten();
    let names = BTreeSet::from_iter(names.map(String::as_str).filter(|&name| name != UNKNOWN));
    (nodes.len() > 1 && (names.len() > 1 || names.contains(NONE))).then(|| {
        format!(
            "A group on {} nodes is not within one super-pod, so part of its traffic goes over \
             RoCE, which is much slower than HCCS. Do not compare its times with those of one \
             super-pod. manifest.toml has each node's {FACT}.",
            nodes.len()
        )
    })
}

#[test]
fn only_nodes_that_are_known_to_be_apart_get_the_caution() {
    for (names, is_apart) in [
        (&["3", "3"][..], false),
        (&["3", "4"], true),
        (&["3 (logical a)", "3 (logical b)"], true),
        (&[NONE, NONE], true),
        (&[NONE], false),
        (&[UNKNOWN, "3"], false),
    ] {
        let node = |&name: &&str| Stack {
            used: [(FACT.into(), [name.into()].into())].into(),
            ..Stack::default()
        };
        let nodes = Vec::from_iter(names.iter().map(node));
        assert_eq!(caution(&nodes).is_some(), is_apart, "{names:?}");
    }
}
