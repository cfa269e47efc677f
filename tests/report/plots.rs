//! What the SVGs show, and that they are rebuilt like every other derived file.

use std::fs;

use super::{SMALL, imported, plots, slowed, steady};
use crate::support::*;

/// The middle of each spot whose hover has the text, from left to right.
fn spots(svg: &str, text: &str) -> Vec<[i32; 2]> {
    let spot = regex::Regex::new(r#"<rect x="(\d+)" y="(\d+)"[^>]*><title>(.*)</title>"#).unwrap();
    let found = spot.captures_iter(svg).filter(|parts| parts[3].contains(text));
    found.map(|parts| [1, 2].map(|at| parts[at].parse::<i32>().unwrap() + 6)).collect()
}

#[test]
fn both_axes_are_logarithmic_and_each_point_shows_its_figures() {
    let sandbox = Sandbox::new();
    let run = imported(&sandbox, "doubling", |n, replicate| f64::from((99 + replicate) << n));
    let [svg] = &plots(&run, "report.md")[..] else { panic!("one series makes one plot") };
    assert_has(svg, &["1 KiB · 100 us (97.2 us to 103 us) · 0.0102 GB/s", "Bus bandwidth, GB/s"]);
    let points = spots(svg, "GB/s");
    let (times, bandwidths) = points.split_at(12);
    let step = |at: usize, axis: usize| times[at + 1][axis] - times[at][axis];
    assert!(step(0, 0) > 20 && step(0, 1) < -10);
    assert!(
        (0..11).all(|at| [0, 1].iter().all(|&axis| (step(at, axis) - step(0, axis)).abs() <= 1))
    );
    assert!(bandwidths.len() == 12 && bandwidths.iter().all(|[_, y]| *y == bandwidths[0][1]));
}

#[test]
fn a_diff_shades_exactly_its_finding_and_a_history_marks_the_stack() {
    let sandbox = Sandbox::new();
    imported(&sandbox, "old", steady);
    let new = imported(&sandbox, "new", slowed);
    new.edit("manifest.toml", |text| {
        text.replace("[nodes.versions]", "[nodes.versions]\nucx = '2'")
    });
    sandbox.collplan(&["diff", "old", "new", "--out", "out"]).exits(1);
    sandbox.collplan(&["history", "osu", "--out", "out"]).exits(0);
    let out = RunDir(sandbox.path("out"));

    let svg = &plots(&out, "diff.md")[0];
    assert_has(svg, &["old: old", "new: new", "\nslower\n", "16 KiB · 500 us to 1.00 ms · +100%"]);
    let shade = r##"<rect x="(\d+)" y="\d+" width="(\d+)"[^>]*fill="#D55E00""##;
    let shade = regex::Regex::new(shade).unwrap().captures(svg).unwrap();
    let [left, width] = [1, 2].map(|at| shade[at].parse::<i32>().unwrap());
    let shaded =
        |text| spots(svg, text).iter().filter(|[x, _]| (left..left + width).contains(x)).count();
    assert_eq!([shaded("regression"), shaded("KiB")], [8, 8], "four sizes, old and new");

    for svg in plots(&out, "history.md") {
        assert_has(&svg, &["before run 2: ucx (none) to 2"]);
    }
    assert_has(&plots(&out, "history.md")[0], &["\nregression\n"]);
}

#[test]
fn a_rebuild_gives_the_same_bytes_anywhere_and_removes_only_its_own_old_plots() {
    let sandbox = Sandbox::new();
    let run = sandbox.run(&format!("{SMALL}share_device = true"), &[]).exits(0).run_dir();
    assert_has(&plots(&run, "report.md")[0], &["functional check, not performance"]);

    let elsewhere = Sandbox::new();
    let copy = run.copy_into(&elsewhere);
    ["report.md", "report.html"]
        .iter()
        .for_each(|file| fs::remove_file(copy.0.join(file)).unwrap());
    fs::create_dir(copy.0.join("plots")).unwrap();
    let [stale, mine] =
        ["report-07-gone.svg", "report-mine.svg"].map(|it| copy.0.join("plots").join(it));
    [&stale, &mine].iter().for_each(|path| fs::write(path, "").unwrap());
    elsewhere.collplan(&["report", copy.name()]).exits(0);
    assert!(copy.files() == run.files() && plots(&copy, "report.md") == plots(&run, "report.md"));
    assert!(!stale.exists() && mine.exists());
}

#[test]
fn the_heat_map_and_the_answer_name_the_slow_member() {
    let sandbox = Sandbox::new();
    let plan = "backend = 'host'\nops = 'all_gather'\nnum_devices = 2\nbytes_grid = '1K'\nreplicates = 2\n\
                samples = 1\nwarmup = 2\nplacement = 'pairs'\nlauncher.devices_per_node = 4";
    let run = sandbox.run(plan, &[]).completes().run_dir();
    let cases = run.rows("cases.csv");
    let mut rows = csv::Writer::from_writer(Vec::new());
    for (at, mut row) in run.rows("replicates.csv").into_iter().enumerate() {
        let case = cases.iter().find(|case| case["case_id"] == row["case_id"]).unwrap();
        row.insert(
            "median_us".into(),
            if case["group"].contains('2') { "30" } else { "10" }.into(),
        );
        (at == 0).then(|| rows.write_record(row.keys()).unwrap());
        rows.write_record(row.values()).unwrap();
    }
    fs::write(run.0.join("replicates.csv"), rows.into_inner().unwrap()).unwrap();
    sandbox.collplan(&["report", "latest"]).exits(0);

    assert_has(&run.text("report.md"), &["**1 of 4 ranks is suspect.** rank2: 200% slower"]);
    let svg = &plots(&run, "report.md")[0];
    let (slow, all) = (spots(svg, "+50%"), spots(svg, " and "));
    assert_eq!((slow.len(), all.len()), (6, 12));
    assert_eq!(slow, spots(svg, "rank2"));
}
