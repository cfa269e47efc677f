//! Finds the command lines and variables in a file, and gives each table those above it.

use std::collections::{BTreeMap, VecDeque};

use super::{PastedCommand, StartedBy, Variables, assignment, file_name};
use crate::import::limits;
use crate::import::lines::{LogSection, pattern, quoted};
use crate::import::setup::LoggedSetup;

/// A longer line that ends in a colon is a sentence, not a heading.
const HEADING_WORDS: usize = 8;

enum Statement {
    Command(PastedCommand),
    Export(String, String),
    Unset(String),
    /// A `NAME=VALUE` in a heading, or on a line of its own as `env` prints it.
    Listed(String, String),
    /// A heading that starts another experiment, so the variables listed above no longer apply.
    Heading,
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
        let relevant = pattern!(r"_perf|_test|osu_|IMB-|unset|=|\\$|^(?:##|\*\*)");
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
                    let found = statements(&words, line.text).into_iter();
                    shell.statements.extend(found.map(|statement| (line.number, statement)));
                }
                words.clear();
            }
        }
        shell
    }

    /// Takes the lines above `line`. A command applies to one table, and an `export` to all below.
    pub fn take_above(&mut self, line: usize) -> Invocation {
        let (mut commands, mut listed, mut has_heading) = (Vec::new(), Variables::new(), false);
        while let Some((_, statement)) = self.statements.pop_front_if(|(at, _)| *at < line) {
            match statement {
                Statement::Command(command) => commands.push(command),
                Statement::Export(name, value) => insert_tuning(&mut self.exported, name, value),
                Statement::Unset(name) => drop(self.exported.remove(&name)),
                Statement::Listed(name, value) => insert_tuning(&mut listed, name, value),
                Statement::Heading => has_heading = true,
            }
        }
        if has_heading || !listed.is_empty() {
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

/// `text` is the last line of the words.
fn statements(words: &[&str], text: &str) -> Vec<Statement> {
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
    let is_heading = pattern!(r"^(?:#{2,}\s|={2,}|\*\*).*\w").is_match(text);
    if is_heading && !pattern!(r"(?i)\b(?:rep|repeat|run|trial|iteration)\W*[0-9]").is_match(text) {
        found.push(Statement::Heading);
    }
    let words = words.iter().map(|word| word.trim_matches(['(', ')', ':', ',', '`']));
    let words = Vec::from_iter(words.filter(|word| word.contains(char::is_alphanumeric)));
    let listed = Vec::from_iter(words.iter().filter_map(|word| assignment(word)));
    let is_title = is_heading || (text.ends_with(':') && words.len() <= HEADING_WORDS);
    let is_negated = pattern!(r"(?i)\b(?:without|no|not|unset|vs)\b").is_match(text);
    if listed.len() == words.len() || (is_title && !is_negated) {
        found.extend(listed.into_iter().map(|(name, value)| Statement::Listed(name, value)));
    }
    found
}

fn is_benchmark(word: &str) -> bool {
    let names = pattern!(
        r"(?x-u)^(?: \w+_perf(?:_\w+)? | IMB-MPI1(?:-GPU)?
        | osu_(?:[nx]ccl_|i)?(?:all|reduce|gather|scatter|bcast|barrier|latency|bw|bibw)\w*
        | (?:all_?gather|all_?reduce|alltoall|broadcast|reduce_scatter|reduce|scatter)v?c?_test )$"
    );
    !word.contains('=') && names.is_match(file_name(word))
}
