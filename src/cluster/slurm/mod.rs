//! Slurm's lists of hosts and tasks, its allocations and its steps.

pub mod allocation;
pub mod step;

use std::process::Command;
use std::time::Duration;

use crate::plan::limits;
use crate::system::program;

const TIMEOUT: Duration = Duration::from_secs(10);

/// The names in a list such as `gpu[08-10,14],login`, or `None` if it is malformed.
pub fn hosts(list: &str) -> Option<Vec<String>> {
    let mut is_inside = false;
    let patterns = list.split(|c| {
        is_inside = (is_inside || c == '[') && c != ']';
        c == ',' && !is_inside
    });
    Some(patterns.map(expand).collect::<Option<Vec<_>>>()?.concat())
}

fn expand(pattern: &str) -> Option<Vec<String>> {
    let Some((prefix, rest)) = pattern.split_once('[') else { return Some(vec![pattern.into()]) };
    let (ranges, suffix) = rest.split_once(']')?;
    let (suffixes, mut names) = (expand(suffix)?, Vec::new());
    for range in ranges.split(',') {
        let (from, to) = range.split_once('-').unwrap_or((range, range));
        for number in from.parse::<u64>().ok()?..=to.parse().ok()? {
            let name = |suffix| format!("{prefix}{number:0width$}{suffix}", width = from.len());
            names.extend(suffixes.iter().map(name));
            if names.len() > limits::RANKS as usize {
                return None;
            }
        }
    }
    Some(names)
}

/// One node's count in a list such as `2(x3),1`.
pub fn tasks_on(node: u32, list: &str) -> Option<u32> {
    let mut before = node;
    list.split(',').find_map(|item| {
        let (tasks, nodes) = item.trim_end_matches(')').split_once("(x").unwrap_or((item, "1"));
        match before.checked_sub(nodes.parse().ok()?) {
            Some(left) => before = left,
            None => return tasks.parse().ok(),
        }
        None
    })
}

/// A node's name need not resolve, so Slurm is asked for its address.
pub fn address_of(node: &str) -> String {
    let shown = scontrol(&["show", "node", node]).unwrap_or_default();
    shown.split_whitespace().find_map(|word| word.strip_prefix("NodeAddr=")).unwrap_or(node).into()
}

/// What it prints. Containers often lack the program.
fn scontrol(arguments: &[&str]) -> Option<String> {
    let finished = program::run(Command::new("scontrol").args(arguments), TIMEOUT).ok()?;
    finished.status.success().then_some(finished.stdout)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_expanded_as_slurm_does() {
        let names = hosts("gpu[08-10,14],login,r[1-2]n[5,7]").unwrap().join(" ");
        assert_eq!(names, "gpu08 gpu09 gpu10 gpu14 login r1n5 r1n7 r2n5 r2n7");
        assert!(["n[1-", "n[a]", "n[0-99999999]"].iter().all(|list| hosts(list).is_none()));
        let tasks = Vec::from_iter((0..5).map(|node| tasks_on(node, "2(x3),1")));
        assert_eq!(tasks, [Some(2), Some(2), Some(2), Some(1), None]);
    }
}
