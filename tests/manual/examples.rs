//! Runs the examples of each page, in order, in a fresh folder and a network of its own.
//! `CONTRIBUTING.md` has the rules for writing them.

use std::path::Path;
use std::process::Command;
use std::sync::Mutex;
use std::time::Instant;

use super::{pages, script};
use crate::cluster::network::{COLLPLAN, Network, installed};
use crate::cluster::{kubernetes, slurm};
use crate::standin;
use crate::support::*;

/// The page that needs a second node, Slurm and Kubernetes.
const CLUSTERS: &str = "clusters";

/// The names and texts of all pages, or of those in `COLLPLAN_MANUAL_PAGES`.
fn chosen() -> impl Iterator<Item = (String, String)> {
    let wanted = std::env::var("COLLPLAN_MANUAL_PAGES").ok();
    let name = |path: &Path| path.file_stem().unwrap().display().to_string();
    let named = pages().into_iter().map(move |(path, page)| (name(&path), page));
    named.filter(move |(name, _)| {
        wanted.as_ref().is_none_or(|it| it.split(',').any(|it| it == name))
    })
}

fn run_script(sandbox: &Sandbox, mut shell: Command, name: &str, page: &str) -> Ended {
    sandbox.write(".page.sh", script::of_page(page, &sandbox.path(".root")));
    shell.arg(shipped("tests/manual/prelude.sh")).arg(name);
    shell.env("BINARY", COLLPLAN).env("STANDINS", standin::folder());
    sandbox.ended(shell.output().unwrap())
}

/// What went wrong, if anything did.
fn run_page(network: &Network, name: &str, page: &str) -> Option<String> {
    let mut shell = network.on(0, &["unshare", "--mount", "timeout", "900", "bash"]);
    shell.env("TOOLS", installed(""));
    let started = Instant::now();
    let ended = run_script(&network.sandbox, shell, name, page);
    println!("{name}.md: {:.0?}", started.elapsed());
    let last = Vec::from_iter(ended.stdout.lines().rev().take(25));
    let last = Vec::from_iter(last.into_iter().rev()).join("\n");
    (ended.code != Some(0)).then(|| format!("==== {name}.md\n{last}\n{}", ended.stderr))
}

#[test]
#[ignore = "needs root, Open MPI and PyTorch"]
fn every_page_runs() {
    let pages = Mutex::new(chosen().filter(|(name, _)| name != CLUSTERS));
    let failures = Mutex::new(Vec::new());
    let work = || {
        while let Some((name, page)) = { pages.lock().unwrap().next() } {
            let failure = run_page(&Network::new(1), &name, &page);
            failures.lock().unwrap().extend(failure);
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(work);
        work();
    });
    let failures = failures.into_inner().unwrap();
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}

#[test]
#[ignore = "needs root, Slurm, munge, Open MPI, torchrun, kube-apiserver and etcd"]
fn the_page_on_clusters_runs() {
    let Some((name, page)) = chosen().find(|(name, _)| name == CLUSTERS) else { return };
    slurm::with_slurm_on(Network::new(2), 32, |network| {
        let _servers = kubernetes::start_servers(network);
        if let Some(failure) = run_page(network, &name, &page) {
            panic!("\n{failure}");
        }
    });
}

#[test]
fn an_example_that_ends_otherwise_than_its_page_says_is_named_by_its_line() {
    let run = |block: &str| {
        let (sandbox, page) = (Sandbox::new(), format!("# Title\n\n```{block}\n```\n"));
        run_script(&sandbox, sandbox.program("bash"), "example", &page)
    };
    run("sh\nfalse  # exits 1\ntrue  # exits 1 if slower\ncollplan \\\n  list").exits(0);
    for (block, place) in [
        ("sh\ntrue \\\n  again\ncollplan show latest | cat", "example.md:6"),
        ("sh\ntrue  # exits 1", "example.md:4"),
        ("sh\ncollplan show latest  # exits 1 if slower", "example.md:4"),
        ("sh\nfalse && true\ntrue", "example.md:4"),
        ("toml\nlibrary = 'none.so'\nbackend = 'nccl'", "example.md:3"),
    ] {
        run(block).exits(1).says(&[place]);
    }
}

#[test]
fn each_command_that_is_left_out_is_in_the_manual() {
    let manual = String::from_iter(pages().into_iter().map(|(_, page)| page));
    for start in script::left_out() {
        assert!(manual.contains(&format!("\n{start}")), "remove `{start}` from left-out.txt");
    }
}
