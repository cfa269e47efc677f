//! `--help` and completions.

use crate::support::*;

fn commands(sandbox: &Sandbox) -> Vec<String> {
    let help = sandbox.collplan(&["--help"]).exits(0).says(&["Example"]).stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = listed.map_while(|line| line.split_whitespace().next());
    names.filter(|name| *name != "help").map(String::from).collect()
}

#[test]
fn every_command_has_an_example_that_its_parser_accepts() {
    let sandbox = Sandbox::new();
    let commands = commands(&sandbox);
    assert!(commands.len() > 10);
    for command in commands {
        let help = sandbox.collplan(&[&command, "--help"]).exits(0).stdout;
        let examples = help.split_once("\nExample").expect(&command).1.lines();
        let own = format!("collplan {command}");
        let examples = Vec::from_iter(examples.filter_map(|line| line.split_once(&own)));
        assert!(!examples.is_empty(), "{command} has no example");
        for (_, rest) in examples {
            let words = shlex::split(rest.split(['>', '|', '#']).next().unwrap()).unwrap();
            // Arguments are read in order, so a wrong one fails before the help is reached.
            let mut collplan = sandbox.command(&[&command]);
            sandbox.ended(collplan.args(words).arg("--help").output().unwrap()).exits(0);
        }
    }
}

#[test]
fn bash_completes_commands_and_flags_but_nothing_hidden() {
    let sandbox = Sandbox::new();
    sandbox.write("script", sandbox.collplan(&["completions", "bash"]).exits(0).stdout);
    let complete = |words: &str| {
        let script = format!(
            "source ./script; COMP_WORDS=(collplan {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             _collplan collplan \"${{COMP_WORDS[-1]}}\" \"${{COMP_WORDS[-2]}}\"; echo ${{COMPREPLY[*]}}"
        );
        let ended = sandbox.ended(sandbox.program("bash").args(["-c", &script]).output().unwrap());
        ended.exits(0).stdout.trim().to_owned()
    };
    assert_eq!(
        ["hi", "report --te", "list --ru", "wor"].map(complete),
        ["history", "--template", "--runs-dir", ""]
    );
    for shell in ["zsh", "fish"] {
        let commands = commands(&sandbox);
        let names = Vec::from_iter(commands.iter().map(String::as_str));
        sandbox.collplan(&["completions", shell]).exits(0).says(&names);
    }
    sandbox.collplan(&["completions", "csh"]).exits(2).says(&["bash", "zsh"]);
}
