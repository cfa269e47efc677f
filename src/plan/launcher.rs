//! `[launcher]`: what starts collplan's agents on other nodes. It is not in the plan hash.

use super::key::{KeyTable, keys};
use super::kinds::{ValueKind, filled, name, string, whole, word};
use super::limits;
use crate::model::{LauncherKind, Word, text};

keys! {
    struct Launcher {
        /// `local` stays on this node
        kind: LauncherKind = LauncherKind::Local, word();
        /// The launcher's path, where it is not the usual one
        program: Option<String> = None, filled().optional();
        /// Further arguments for it
        args: Vec<String> = Vec::new(), string().any_number(usize::MAX);
        /// The nodes, in rank order
        hosts: Vec<String> = Vec::new(), host().list();
        /// How many nodes
        nodes: Option<u32> = None, whole(1, limits::RANKS).optional();
        /// How many devices of each
        devices_per_node: Option<u32> = None, whole(1, limits::RANKS).optional();
    }
}

pub fn kind() -> ValueKind<Launcher> {
    const NEEDS_KIND: &str =
        "other nodes need a launcher; add `kind = \"srun\"` or `kind = \"mpirun\"`";
    Launcher::kind().and_then(|launcher, table, context| {
        let listed = launcher.hosts.len();
        // A misspelt `kind` has a message of its own.
        let is_local = table.get("kind").is_none_or(|kind| {
            kind.text().is_ok_and(|kind| LauncherKind::read(kind) == Some(LauncherKind::Local))
        });
        match launcher.nodes {
            _ if is_local && listed > 0 => context.conflict(table, "hosts", NEEDS_KIND),
            Some(2..) if is_local => context.conflict(table, "nodes", NEEDS_KIND),
            Some(nodes) if listed > 0 && nodes as usize != listed => {
                let message = format!("`hosts` lists {}", text::count(listed, "node"));
                context.conflict(table, "nodes", message);
            }
            _ => {}
        }
        Some(launcher)
    })
}

/// It goes into a launcher's command line, where a dash, comma or colon would mean something else.
fn host() -> ValueKind<String> {
    let parse = |name: &str, _: &_| {
        text::check_name(name).map_err(|_| {
            format!(
                "`{name}` is not one host's name or IPv4 address; list them as [\"n1\", \"n2\"]"
            )
        })
    };
    ValueKind::scalar(name().schema, parse, |name| name.as_str().into())
}

#[cfg(test)]
mod tests {
    use crate::plan::Plan;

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
