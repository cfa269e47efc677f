//! What `report.md` says, and in which order.

use super::{SMALL, imported, plots, steady};
use crate::support::*;

fn headings(report: &str) -> Vec<&str> {
    report.lines().filter_map(|line| line.strip_prefix("## ")).collect()
}

/// Two external commands that print 1% more each time, so their times are known.
fn two_variants(fast_us: u32) -> String {
    let variant = |name: &str, us: u32| {
        format!(
            "[[variant]]\nname = '{name}'\nresult = {{ regex = '([0-9.]+)', unit = 'us' }}\n\
             command = ['sh', '-c', 'test {{bytes}} != 8192 && echo >> {name}{{bytes}} && echo {us}.$(wc -l < {name}{{bytes}})']\n"
        )
    };
    let top = "description = 'Which wins?'\nops = 'all_reduce'\nnum_devices = 2\nreplicates = 3\n\
               bytes_grid = ['1K', '2K', '4K', '8K']\n";
    format!("{top}{}{}[[expect]]\nmax_us = 1\n", variant("stock", 200), variant("rival", fast_us))
}

#[test]
fn a_report_opens_with_the_answer_and_sets_variants_side_by_side() {
    let sandbox = Sandbox::new();
    let report = sandbox.run(&two_variants(100), &[]).exits(3).run_dir().text("report.md");
    assert_has(
        report.split("\n## ").next().unwrap(),
        &[
            "# plan\n\nWhich wins?\n\n**Partial; 8 cases: 6 ok, 2 failed.** **1 of 1 expectation missed.**",
            "**rival is faster than stock.** Geometric mean speedup 2.00x",
            "Significant in 3 of 3 cases. Its results are not verified.",
            "Stack: ",
        ],
    );
    assert_eq!(headings(&report)[..4], ["Failures", "Expectations", "Fastest variant", "Overview"]);
    assert_has(
        &report,
        &[
            "| 1 KiB to 4 KiB | rival | 2.00x | stock |",
            "| rival | 100 us | 0.0409 | 4 KiB | 2 KiB | 2.00x | 3 of 4 |",
            "| Speedup | Mean | Deviation | Minimum | Maximum | CV | Bus GB/s |",
            "| 1.00x | 200 us | 0.100 us | 200 us | 200 us | 0.0% | 0.00511 | ok, not verified |\n| rival | 1 KiB |",
        ],
    );
}

#[test]
fn equal_variants_get_no_winner_and_one_replicate_no_verdict() {
    let report = |plan: &str, flags: &[&str]| {
        let sandbox = Sandbox::new();
        sandbox.run(plan, flags).exits(3).run_dir().text("report.md")
    };
    assert_has(
        &report(&two_variants(200), &[]),
        &["**rival does not differ significantly from stock.**"],
    );
    let alike = "backend = 'host'\nops = 'reduce'\nnum_devices = 2\nbytes_grid = '1K'\nreplicates = 2\n\
                 [env_sweep]\nA = [1, 2, 3]\n[[variant]]\nname = 'a'\ncommand = ['echo', '5']\n\
                 result = { regex = '(5)', unit = 'us' }";
    let sandbox = Sandbox::new();
    let swept = sandbox.run(alike, &[]).exits(0).run_dir().text("report.md");
    assert_has(
        &swept,
        &[
            "ok.**\n\n- **3 variants do not differ significantly from a.**",
            "| undecided: A=1; A=2; A=3; a |",
        ],
    );
    let once = report(&two_variants(100), &["--set", "replicates=1"]);
    assert_has(&once, &["**rival against stock.**", "One replicate is too few"]);
}

#[test]
fn cliffs_and_noisy_cases_are_named_and_a_smooth_curve_has_neither() {
    let sandbox = Sandbox::new();
    let smooth = imported(&sandbox, "smooth", steady).text("report.md");
    assert_eq!(headings(&smooth)[..4], ["Overview", "Plots", "Cases", "Reading the figures"]);
    assert_has(&smooth, &["| all_reduce | 100 us | 1.75 | 2 MiB | 1 MiB |"]);

    let rough = imported(&sandbox, "rough", |n, replicate| {
        // The step into 4 KiB is as steep as that into 64 KiB, but within the noise.
        let factor = if n >= 6 {
            4.0
        } else if n == 2 {
            f64::from(1 + 3 * replicate)
        } else {
            1.0
        };
        steady(n, replicate) * factor
    });
    let report = rough.text("report.md");
    let rows = |heading: &str| {
        let section = report.split("\n## ").find(|text| text.starts_with(heading)).unwrap();
        Vec::from_iter(section.lines().filter(|line| line.starts_with("| all_reduce")))
    };
    assert_eq!(
        rows("Cliffs"),
        [
            "| all_reduce | 32 KiB in 600 us | 64 KiB in 2.80 ms | 4.67x the time for 2.00x the size |"
        ]
    );
    assert_eq!(rows("Noisy cases"), ["| all_reduce | 4 KiB | 1.20 ms | 76% |"]);
}

#[test]
fn the_reports_command_repeats_the_run_with_its_overrides() {
    let sandbox = Sandbox::new();
    let first = sandbox.run(SMALL, &["--set", "dtype=f32"]).exits(0).run_dir();
    let report = first.text("report.md");
    let command = report.lines().find_map(|line| line.strip_prefix("    collplan ")).unwrap();
    let again = sandbox.collplan(&Vec::from_iter(command.split(' '))).exits(0).run_dir();
    assert_eq!(again.manifest()["run_id"], first.manifest()["run_id"]);
}

#[test]
fn submissions_and_projections_have_their_own_columns() {
    let sandbox = Sandbox::new();
    let shapes = ["layers=4", "in_features=16", "out_features=8", "replays=2", "replicates=1"];
    let plan = shipped("plans/projection.toml");
    let mut arguments = vec!["run", &plan, "--backend", "host"];
    arguments.extend(shapes.iter().flat_map(|shape| ["--set", shape]));
    let run = sandbox.collplan(&arguments).exits(0).run_dir();
    let report = run.text("report.md");
    assert_has(
        &report,
        &["**linear against batched.**", "| Host time |", "| Capture | Graph nodes |"],
    );
    let row = report.lines().find(|line| line.starts_with("| 1 token, batched")).unwrap();
    let us = |cell: &str| {
        let (figure, unit) = cell.trim().split_once(' ').unwrap();
        figure.parse::<f64>().unwrap() * if unit == "ms" { 1e3 } else { 1.0 }
    };
    let [layer, stack] = [2, 3].map(|at| us(row.split('|').nth(at).unwrap()));
    assert!((3.9..4.1).contains(&(stack / layer)), "{row}");
    assert!(!report.contains("0 B") && !report.contains("Bus"), "a projection sends nothing");
}

#[test]
fn a_large_run_is_cut_to_what_a_git_host_shows_and_says_so() {
    let sandbox = Sandbox::new();
    let rows =
        (2..302).flat_map(|ranks| (1..=7).map(move |n| format!("{n}024,{ranks},DT_BF16,0,10,1\n")));
    let header = "message_bytes,num_devices,dtype,topology_tier,Duration(us),bandwidth_gbps\n";
    sandbox.write("hcom_allReduce_.csv", header.to_owned() + &String::from_iter(rows));
    let run = sandbox.collplan(&["import", "hcom_allReduce_.csv"]).exits(0).run_dir();
    let report = run.text("report.md");
    assert_has(&report, &["100 more rows are left out", "1 more plot is left out"]);
    assert_has(&report, &["12 more rows are left out", "588 more cases are left out"]);
    assert_eq!(
        (plots(&run, "report.md").len(), run.summary().len()),
        (24 + 1, 2100),
        "and scaling"
    );
    assert!(report.len() < 250_000);
}

const ONE_CASE: &str = "backend = 'host'\nops = 'all_reduce'\nnum_devices = 2\nbytes_grid = '1K'\n\
                        replicates = 1\nsamples = 3\n";

#[test]
fn the_command_to_reproduce_a_run_has_its_runs_dir() {
    let sandbox = Sandbox::new();
    let run = sandbox.run(ONE_CASE, &["--runs-dir=my runs"]).exits(0).run_dir();
    let words = shlex::split(run.text("report.md").lines().last().unwrap()).unwrap();
    let words = Vec::from_iter(words.iter().skip(1).map(String::as_str));
    assert_eq!(sandbox.collplan(&words).exits(0).run_dir().0.parent(), run.0.parent());
}

#[test]
fn pairs_on_one_node_are_of_devices() {
    let sandbox = Sandbox::new();
    let run = sandbox.run(&format!("{ONE_CASE}placement = 'pairs'"), &[]).exits(0).run_dir();
    assert_eq!(headings(&run.text("report.md"))[0], "Devices");
}

#[test]
fn a_variant_whose_name_has_a_blank_is_one_contender() {
    let sandbox = Sandbox::new();
    let plan = format!("{ONE_CASE}env_sweep = {{ MODE = 'a b' }}");
    let run = sandbox.run(&plan, &[]).exits(0).run_dir();
    let contenders = shlex::split(&run.rows("best.csv")[0]["contenders"]).unwrap();
    assert_eq!(contenders, ["MODE=a b", "default"]);
    assert_has(&run.text("report.md"), &["undecided: MODE=a b; default"]);
}
