//! `[launcher]`: what starts collplan's agents on other nodes. It is no part of the plan hash.

use serde::Serialize;

use super::diagnostics::{Diagnostic, Diagnostics};
use super::reader::{self, Reader};
use super::settings::filled_text;
use super::tree::Node;
use super::{Plan, limits, values};
use crate::model::{LauncherKind, text};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Launcher {
    pub kind: LauncherKind,
    pub program: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    /// In rank order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
    pub nodes: Option<u32>,
    pub devices_per_node: Option<u32>,
}

impl Launcher {
    pub const DEFAULT: Self = Self {
        kind: LauncherKind::Local,
        program: None,
        args: Vec::new(),
        hosts: Vec::new(),
        nodes: None,
        devices_per_node: None,
    };

    pub(super) fn read(
        table: &Node,
        top_keys: &[&'static str],
        diagnostics: &mut Diagnostics,
    ) -> Self {
        let mut keys = Reader::new(table, diagnostics);
        let count = |node: &Node| values::whole(node, 1..=limits::RANKS);
        let kind = keys.value("kind", values::word);
        let args = keys.node("args").map_or(&[][..], reader::items);
        let launcher = Self {
            kind: kind.unwrap_or(LauncherKind::Local),
            args: args.iter().filter_map(|arg| keys.diagnostics.keep(values::text(arg))).collect(),
            program: keys.value("program", filled_text),
            hosts: keys.list("hosts", |node, _| host(node)).unwrap_or_default(),
            nodes: keys.value("nodes", count),
            devices_per_node: keys.value("devices_per_node", count),
        };
        let listed = launcher.hosts.len();
        let is_local = kind == Some(LauncherKind::Local) || !keys.has("kind");
        let complaint = match launcher.nodes {
            _ if is_local && listed > 0 => Some(("hosts", NEEDS_KIND.into())),
            Some(2..) if is_local => Some(("nodes", NEEDS_KIND.into())),
            Some(nodes) if listed > 0 && nodes as usize != listed => {
                Some(("nodes", format!("`hosts` lists {}", text::count(listed, "node"))))
            }
            _ => None,
        };
        if let Some((key, message)) = complaint {
            keys.diagnostics.add(keys.origin_of(key).diagnostic(format!("{key}: {message}")));
        }
        keys.finish(top_keys);
        launcher
    }
}

const NEEDS_KIND: &str =
    "other nodes need a launcher; add `kind = \"srun\"` or `kind = \"mpirun\"`";

/// It goes into a launcher's command line, where a dash, comma or colon would mean something else.
fn host(node: &Node) -> Result<String, Diagnostic> {
    values::parsed(node, |name| {
        text::check_name(name).map_err(|_| {
            format!(
                "`{name}` is not one host's name or IPv4 address; list them as [\"n1\", \"n2\"]"
            )
        })
    })
}

impl Plan {
    /// The plan's own, and those of its variants.
    pub fn launchers(&self) -> impl Iterator<Item = &Launcher> {
        self.variants.iter().flat_map(|variant| &variant.launcher).chain([&self.launcher])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn launchers_are_written_out_and_change_no_hash() {
        let plan = |launcher: &str| {
            Plan::of(&format!("num_devices = 2\n{launcher}\n[[variant]]\nname = 'a'\n{launcher}"))
        };
        let launched = plan("launcher = { kind = 'srun', args = '-pgpu', hosts = ['b', 'a'] }");
        assert_eq!(Plan::of(&launched.resolved()), launched);
        assert_eq!(launched.hash(), plan("").hash());
    }
}
