//! One pasted command line: the program, its options, its launcher's options and its variables.

mod shell;

use std::collections::{BTreeMap, BTreeSet};

pub use shell::{Invocation, ShellLines};

use super::lines::{pattern, quoted};

type Variables = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PastedCommand {
    /// The file name of the benchmark.
    pub program: String,
    pub arguments: Vec<String>,
    pub start: StartedBy,
    pub processes: Option<u32>,
    pub nodes: Option<u32>,
    /// Empty unless the launcher used every host that it names.
    pub hosts: BTreeSet<String>,
    variables: Variables,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum StartedBy {
    /// Also where a sentence only mentions the program.
    #[default]
    Unknown,
    Shell,
    Launcher,
}

impl PastedCommand {
    /// The command of an argument list that the program recorded itself.
    pub fn of_arguments(words: &[String]) -> Option<Self> {
        let (program, arguments) = words.split_first()?;
        let program = quoted(file_name(program));
        Some(Self { program, arguments: arguments.to_vec(), ..Self::default() })
    }

    /// The value of the program's option, in any of its spellings.
    pub fn option(&self, names: &[&str]) -> Option<&str> {
        option_values(&self.arguments, names).last().copied()
    }

    pub fn has_options(&self) -> bool {
        self.arguments.iter().any(|word| pattern!(r"^--?[A-Za-z]").is_match(word))
    }

    /// Whether an option that is not in the command was certainly not given.
    pub fn is_complete(&self) -> bool {
        let hides_options = |(at, word): (usize, &String)| {
            let is_value = at > 0 && self.arguments[at - 1].starts_with('-');
            word.contains("...") || word.contains('…') || (word.starts_with('$') && !is_value)
        };
        self.has_options() && !self.arguments.iter().enumerate().any(hides_options)
    }

    /// `words[at]` is the program.
    fn parse(words: &[&str], at: usize) -> Self {
        let is_end = |word: &&&str| pattern!(r"^(?:[|;&#]|[0-9]?>)").is_match(word);
        let arguments = words[at + 1..].iter().take_while(|word| !is_end(word));
        let mut command = Self {
            program: quoted(file_name(words[at])),
            arguments: arguments.map(|word| quoted(word.trim_end_matches(';'))).collect(),
            ..Self::default()
        };
        let before = &words[..at];
        for (index, word) in before.iter().enumerate() {
            match (*word, &before[index + 1..]) {
                ("-mca" | "--mca", [name, value, ..]) => {
                    command.variables.insert(format!("OMPI_MCA_{name}"), quoted(value));
                }
                ("-genv" | "-env", [name, value, ..]) if !name.contains('=') => {
                    command.variables.insert(quoted(name), quoted(value));
                }
                _ => match word.strip_prefix("--export=") {
                    Some(list) => command.variables.extend(list.split(',').filter_map(assignment)),
                    None => command.variables.extend(assignment(word)),
                },
            }
        }
        let launchers = pattern!(r"^(?:srun|(?:mpirun|mpiexec|orterun|prterun)(?:\.\w+)?)$");
        if let Some(launcher) = before.iter().rposition(|word| launchers.is_match(file_name(word)))
        {
            command.start = StartedBy::Launcher;
            // After a colon, `mpirun` takes another program with its own process count.
            if !words.contains(&":") {
                (command.processes, command.nodes) = launch_counts(&before[launcher..]);
                command.read_hosts(&before[launcher..]);
            }
        } else if (before.iter().rfind(|word| assignment(word).is_none()))
            .is_none_or(|prompt| prompt.ends_with(['$', '#', '>', '%', '+']))
        {
            command.start = StartedBy::Shell;
        }
        command
    }

    /// Reads a list such as `n1:8,n2:8`.
    fn read_hosts(&mut self, launcher: &[&str]) {
        let names = ["-H", "-host", "--host", "-hosts", "--hosts", "-w", "--nodelist"];
        let [list] = option_values(launcher, &names)[..] else { return };
        if !pattern!(r"^[\w.-]+(?::[0-9]{1,5})?(?:,[\w.-]+(?::[0-9]{1,5})?)*$").is_match(list) {
            return;
        }
        let entries = list.split(',').map(|entry| entry.split_once(':').unwrap_or((entry, "1")));
        let slots: u64 = entries.clone().filter_map(|(_, slots)| slots.parse::<u64>().ok()).sum();
        let hosts = BTreeSet::from_iter(entries.map(|(host, _)| quoted(host)));
        let fills_slots = self.processes.map(u64::from) == Some(slots);
        if self.nodes.map_or(fills_slots, |nodes| nodes as usize == hosts.len()) {
            (self.nodes, self.hosts) = (Some(hosts.len() as u32), hosts);
        }
    }
}

/// The process count and the node count that a launcher's options give.
fn launch_counts(words: &[&str]) -> (Option<u32>, Option<u32>) {
    let count = |names: &[&str]| match option_values(words, names)[..] {
        [value] => value.parse::<u32>().ok().filter(|&count| count > 0),
        _ => None,
    };
    if file_name(words[0]) == "srun" {
        let (nodes, per_node) = (count(&["-N", "--nodes"]), count(&["--ntasks-per-node"]));
        let product = nodes.zip(per_node).and_then(|(nodes, each)| nodes.checked_mul(each));
        return (count(&["-n", "--ntasks"]).or(product), nodes);
    }
    let mapped = || {
        let each = |word: &&str| pattern!(r"ppr:([0-9]+):node").captures(word)?[1].parse().ok();
        words.iter().find_map(each).filter(|&each: &u32| each > 0)
    };
    let processes = count(&["-np", "--np", "-n", "--n", "-c"]);
    let per_node = count(&["-npernode", "--npernode", "-ppn", "--ppn", "-perhost", "-N"]);
    (processes, processes.zip(per_node.or_else(mapped)).map(|(all, each)| all.div_ceil(each)))
}

/// The values of `-n 8`, `-n8` and `--name=8`.
fn option_values<'a>(words: &'a [impl AsRef<str>], names: &[&str]) -> Vec<&'a str> {
    let value = |at: usize| {
        names.iter().find_map(|name| match words[at].as_ref().strip_prefix(name)? {
            "" => words.get(at + 1).map(AsRef::as_ref),
            rest if name.len() == 2 && rest.bytes().all(|byte| byte.is_ascii_digit()) => Some(rest),
            rest => rest.strip_prefix('='),
        })
    };
    (0..words.len()).filter_map(value).collect()
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn assignment(word: &str) -> Option<(String, String)> {
    let (name, value) = word.split_once('=')?;
    let value = value.trim_matches(['"', '\'', ';']);
    pattern!(r"^[A-Z][A-Z0-9]*_[A-Za-z0-9_]+$")
        .is_match(name)
        .then(|| (quoted(name), quoted(value)))
}
