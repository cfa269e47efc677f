//! Turns a page into a shell script that runs its examples. `prelude.sh` has what the script calls.

use std::fs;
use std::path::Path;

use regex::Regex;

use crate::support::shipped;

/// The starts of the commands that `left-out.txt` lists.
pub fn left_out() -> Vec<String> {
    let list = fs::read_to_string(shipped("tests/manual/left-out.txt")).unwrap();
    let entries = list.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    entries.map(|line| line.split_once(" | ").expect("a reason").0.trim().into()).collect()
}

/// Each line of the script has the number that it has in the page. The paths of installed software
/// are moved into `root`.
pub fn of_page(page: &str, root: &Path) -> String {
    let installed = Regex::new(r#"([\s"'=])(/opt/|/usr/local/|/tmp/)"#).unwrap();
    let page = installed.replace_all(page, format!("${{1}}{}${{2}}", root.display()));
    let (mut script, left_out) = (String::new(), left_out());
    let mut lines = page.lines();
    while let Some(line) = lines.next() {
        let Some(language) = line.trim_start().strip_prefix("```") else {
            script += "\n";
            continue;
        };
        let inside = lines.by_ref().take_while(|line| line.trim() != "```");
        let block = String::from_iter(inside.map(|line| format!("{line}\n")));
        script += &match language {
            "toml" => format!("run_toml <<'END'\n{block}END\n"),
            "sh" if block.contains("#SBATCH") => format!("run_batch_script <<'END'\n{block}END\n"),
            "sh" => format!("\n{}\n", commands(&block, &left_out)),
            "jinja" => format!("run_template <<'END'\n{block}END\n"),
            "text" | "json" | "yaml" => "\n".repeat(block.lines().count() + 2),
            _ => panic!("a block of `{language}` would not be run; mark it `sh`, `toml` or `text`"),
        };
    }
    script
}

fn commands(block: &str, left_out: &[String]) -> String {
    let command = Regex::new(r"(?:.*\\\n)*.*\n").unwrap();
    let comment = Regex::new(r" #.*\bexits (\d+)( if\b)?").unwrap();
    let each = command.find_iter(block).map(|found| {
        let line = found.as_str().trim_end();
        let quoted = shlex::try_quote(line).unwrap();
        match comment.captures(line) {
            _ if left_out.iter().any(|start| line.starts_with(start)) => format!(": {quoted}\n"),
            Some(codes) if codes.get(2).is_some() => format!("exits '0 {}' {quoted}\n", &codes[1]),
            Some(codes) => format!("exits {} {quoted}\n", &codes[1]),
            None if line.contains("$rank") => format!("on_each_node {quoted}\n"),
            // The shell overlooks a failure in front of `&&`.
            None if line.contains(" && ") => format!("exits 0 {quoted}\n"),
            None => format!("{line}\n"),
        }
    });
    each.collect()
}
