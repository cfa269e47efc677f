//! What can be checked without running the examples: their syntax, and the links.

use std::fs;
use std::path::Path;

use super::pages;
use crate::support::*;

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// The arguments of each call of collplan in a shell block.
fn calls(block: &str) -> Vec<Vec<String>> {
    let block = block.replace("\\\n", " ");
    let calls = block.lines().filter_map(|line| {
        let words = shlex::split(line.replace("$(", " ").split(['|', '>', '&', ';']).next()?)?;
        let at = words.iter().position(|word| word == "collplan" || word == "./collplan")?;
        Some(words[at + 1..].to_vec()).filter(|arguments| !arguments.is_empty())
    });
    calls.collect()
}

#[test]
fn every_plan_is_valid() {
    let (sandbox, mut count) = (Sandbox::new(), 0);
    for (path, page) in pages() {
        // The other TOML files of the manual have tests of their own.
        let is_plan = |block: &&str| !block.contains("[[dispatch_overhead]]");
        for block in blocks(&page, "toml").filter(is_plan) {
            let top = block.split("\n[").next().filter(|top| !top.starts_with('['));
            let has_ranks = top.is_some_and(|top| top.contains("num_devices"));
            let ranks = if has_ranks { "" } else { "num_devices = 2\n" };
            sandbox.write("plan.toml", format!("{ranks}{block}"));
            println!("{}", path.display());
            sandbox.collplan(&["plan", "plan.toml"]).exits(0);
            count += 1;
        }
    }
    assert!(count >= 10);
}

#[test]
fn every_command_is_one_that_the_parser_accepts() {
    let (sandbox, mut count) = (Sandbox::new(), 0);
    for (path, page) in pages() {
        for arguments in blocks(&page, "sh").flat_map(calls) {
            println!("{}: {arguments:?}", path.display());
            // Arguments are read in order, so a wrong one fails before the help is reached.
            let mut collplan = sandbox.command(&[]);
            sandbox.ended(collplan.args(&arguments).arg("--help").output().unwrap()).exits(0);
            for plan in arguments.iter().filter(|word| word.starts_with("plans/")) {
                assert!(Path::new(&shipped(plan)).exists(), "{plan}");
            }
            count += 1;
        }
    }
    assert!(count >= 20);
}

#[test]
fn every_link_leads_somewhere_and_the_readme_lists_every_page() {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    let readme = fs::read_to_string(shipped("README.md")).unwrap();
    for (path, page) in pages() {
        let prose: String = page.split("```").step_by(2).collect();
        let links = prose.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            assert!(target.exists(), "{}: {link}", path.display());
            let has_anchor = |text: String| {
                text.lines().any(|line| line.starts_with('#') && anchor(line) == wanted)
            };
            let found = wanted.is_empty() || fs::read_to_string(target).is_ok_and(has_anchor);
            assert!(found, "{}: {link}", path.display());
        }
        let name = path.file_name().unwrap().display().to_string();
        let is_listed = ["(docs/", "("].iter().any(|it| readme.contains(&format!("{it}{name})")));
        assert!(name == "README.md" || is_listed, "{name}");
    }
}
