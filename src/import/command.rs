//! Shell commands that are pasted above a table: the program, its options, its launcher's process
//! and node counts, and the variables.

use std::collections::{BTreeMap, VecDeque};

use super::limits;
use super::lines::{LogSection, pattern, quoted};
use super::setup::LoggedSetup;

type Variables = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PastedCommand {
    /// The file name of the benchmark.
    pub program: String,
    pub arguments: Vec<String>,
    pub start: StartedBy,
    pub processes: Option<u32>,
    pub nodes: Option<u32>,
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
            }
        } else if (before.iter().rfind(|word| assignment(word).is_none()))
            .is_none_or(|prompt| prompt.ends_with(['$', '#', '>', '%', '+']))
        {
            command.start = StartedBy::Shell;
        }
        command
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

fn is_benchmark(word: &str) -> bool {
    let names = pattern!(
        r"(?x-u)^(?: \w+_perf(?:_\w+)? | IMB-MPI1(?:-GPU)?
        | osu_(?:[nx]ccl_|i)?(?:all|reduce|gather|scatter|bcast|barrier|latency|bw|bibw)\w*
        | (?:all_?gather|all_?reduce|alltoall|broadcast|reduce_scatter|reduce|scatter)v?c?_test )$"
    );
    !word.contains('=') && names.is_match(file_name(word))
}

enum Statement {
    Command(PastedCommand),
    Export(String, String),
    Unset(String),
    /// A line of only `NAME=VALUE`, as `env` prints it or as a heading.
    Listed(String, String),
}

/// The shell lines of one file, which its tables take from the top down.
#[derive(Default)]
pub struct ShellLines {
    statements: VecDeque<(usize, Statement)>,
    exported: Variables,
    listed: Variables,
}

/// What the shell lines above a table say about it.
#[derive(Default)]
pub struct Invocation {
    pub command: Option<PastedCommand>,
    pub variables: LoggedSetup,
    /// Whether several different commands stand above the table, so that none is used.
    pub is_ambiguous: bool,
}

impl ShellLines {
    pub fn new(file: LogSection) -> Self {
        let (mut shell, mut words) = (Self::default(), Vec::new());
        let relevant = pattern!(r"_perf|_test|osu_|IMB-|unset|=|\\$");
        for line in file.lines() {
            if words.is_empty() && !relevant.is_match(line.text) {
                continue;
            }
            let continued = line.text.strip_suffix('\\');
            // `>` is the shell's prompt for a continued line.
            let text = continued.unwrap_or(line.text).trim_start().trim_start_matches('>');
            let own = text.split_whitespace().map(|word| word.trim_matches(['"', '\'', '`', '*']));
            let room = limits::COMMAND_WORDS - words.len();
            words.extend(own.filter(|word| !word.is_empty()).take(room));
            if continued.is_none() {
                if !pattern!(r"Collective test|NCCL (?:INFO|WARN)").is_match(line.text) {
                    let found = statements(&words).into_iter();
                    shell.statements.extend(found.map(|statement| (line.number, statement)));
                }
                words.clear();
            }
        }
        shell
    }

    /// Takes the lines above `line`. A command applies to one table, and an `export` to all below.
    pub fn take_above(&mut self, line: usize) -> Invocation {
        let (mut commands, mut listed) = (Vec::new(), Variables::new());
        while let Some((_, statement)) = self.statements.pop_front_if(|(at, _)| *at < line) {
            match statement {
                Statement::Command(command) => commands.push(command),
                Statement::Export(name, value) => insert_tuning(&mut self.exported, name, value),
                Statement::Unset(name) => drop(self.exported.remove(&name)),
                Statement::Listed(name, value) => insert_tuning(&mut listed, name, value),
            }
        }
        if !listed.is_empty() {
            self.listed = listed;
        }
        // A sentence that mentions the program does not compete with its command line.
        let detail = |it: &PastedCommand| (it.start == StartedBy::Launcher, it.has_options());
        let most = commands.iter().map(detail).max();
        commands.retain(|command| Some(detail(command)) == most);
        commands.dedup();
        let is_ambiguous = commands.len() > 1 && most > Some((false, false));
        let command = match &commands[..] {
            [only] => Some(only.clone()),
            [first, others @ ..] if others.iter().all(|other| other.program == first.program) => {
                Some(PastedCommand { program: first.program.clone(), ..PastedCommand::default() })
            }
            _ => None,
        };
        let own = command.iter().flat_map(|command| &command.variables);
        let all = BTreeMap::from_iter(self.exported.iter().chain(&self.listed).chain(own));
        let mut variables = LoggedSetup::default();
        all.into_iter().for_each(|(name, value)| variables.add_typed_variable(name, value));
        Invocation { command, variables, is_ambiguous }
    }
}

/// Other variables are not kept, so that a long list of them costs no time for each table.
fn insert_tuning(variables: &mut Variables, name: String, value: String) {
    let mut setup = LoggedSetup::default();
    setup.add_typed_variable(&name, &value);
    if setup.facts().len() > 0 && variables.len() < limits::FACTS {
        variables.insert(name, value);
    }
}

fn statements(words: &[&str]) -> Vec<Statement> {
    let mut programs = Vec::from_iter((0..words.len()).filter(|&at| is_benchmark(words[at])));
    programs.dedup_by_key(|at| file_name(words[*at]));
    if !programs.is_empty() {
        // Two are enough to make the line ambiguous.
        let commands = programs.iter().take(2).map(|&at| PastedCommand::parse(words, at));
        return commands.map(Statement::Command).collect();
    }
    let is_comment = words.first().is_some_and(|word| word.starts_with('#'));
    let after = |keyword| words.iter().skip_while(move |word| **word != keyword).skip(1);
    let exports = after("export").filter_map(|word| assignment(word));
    let exports = exports.map(|(name, value)| Statement::Export(name, value));
    let unsets = after("unset").map(|name| Statement::Unset(quoted(name)));
    let mut found = Vec::from_iter(exports.chain(unsets).filter(|_| !is_comment));
    let listed = words.iter().filter(|word| word.contains(char::is_alphanumeric));
    let listed: Option<Vec<_>> =
        listed.map(|word| assignment(word.trim_end_matches(':'))).collect();
    found.extend(listed.into_iter().flatten().map(|(name, value)| Statement::Listed(name, value)));
    found
}
