//! `estimate`, `diff --job` and the terms, on imported logs with known curves.

use super::*;

/// Two straight lines, with a cliff above 512 KiB.
fn time_us(bytes: u64) -> f64 {
    if bytes <= 1 << 19 { 20.0 + bytes as f64 / 5e4 } else { 150.0 + bytes as f64 / 1e5 }
}

fn import(sandbox: &Sandbox, factor: f64) -> RunDir {
    import_curve(sandbox, (10..=27).map(|power| (1 << power, factor * time_us(1 << power))))
}

const JOB: &str = "op = 'all_reduce'\nnum_devices = 8\n";

fn job(calls: &[(u64, u32)]) -> String {
    let table =
        |(bytes, count): &_| format!("[[collective]]\n{JOB}bytes = {bytes}\nper_step = {count}\n");
    calls.iter().map(table).collect()
}

#[test]
fn one_call_is_interpolated_and_a_cliff_is_named() {
    let sandbox = Sandbox::new();
    import(&sandbox, 1.0);
    let estimate = |rest: &str| {
        line(&sandbox, &format!("estimate latest --op allreduce --num-devices 8 {rest}")).exits(0)
    };
    let smooth = estimate("--bytes 37MB --json").json();
    assert_close(figure(&smooth["us"]), time_us(37 << 20));
    assert_close(figure(&smooth["error_percent"]), 3.0);
    assert_eq!(smooth["beside_cliff"], false);

    let steep = estimate("--bytes 596K --json").json();
    assert!((figure(&steep["low_us"])..=figure(&steep["high_us"])).contains(&time_us(596 << 10)));
    estimate("--bytes 596K").says(&["beside a cliff", "between 512 KiB and 1 MiB"]);
    estimate("--bytes 4K --dtype bf16").says(&[
        "measured at 4 KiB",
        "no interval",
        "with dtype f32",
    ]);
}

#[test]
fn outside_what_was_measured_the_plan_lines_are_named() {
    let sandbox = Sandbox::new();
    let run = import(&sandbox, 1.0);
    sandbox.write("large.toml", job(&[(4096, 1), (1 << 30, 1)]));
    sandbox.write("spread.toml", job(&[(4096, 1)]) + "rank_stride = 8");
    sandbox.write("sweep.toml", "num_devices = 8");
    for (arguments, causes) in [
        (
            "--op all_reduce --bytes 1G --num-devices 8",
            &["from 1 KiB to 128 MiB", "bytes_grid = \"1GiB\""][..],
        ),
        ("--op all_reduce --bytes 8 --num-devices 8", &["bytes_grid = \"8B\""]),
        (
            "--op all_reduce --bytes 1M --num-devices 16",
            &["only with num_devices 8", "num_devices = 16"],
        ),
        (
            "--op reduce_scatter --bytes 8M --num-devices 8",
            &["ops = \"reduce_scatter\"", "\"1MiB\""],
        ),
        ("--op all_reduce --num-devices 8", &["--bytes"]),
        ("--job large.toml", &["bytes_grid = \"1GiB\""]),
        ("--job spread.toml", &["rank_stride = 8"]),
        ("--job sweep.toml", &["has no [[collective]]"]),
        ("", &["--job PLAN"]),
    ] {
        line(&sandbox, &format!("estimate latest {arguments}")).exits(2).says(causes);
    }
    line(&sandbox, &format!("diff {0} {0} --job large.toml", run.name())).exits(2).says(&["1GiB"]);
}

#[test]
fn a_job_is_priced_on_logs_that_lack_its_sizes() {
    let sandbox = Sandbox::new();
    let [old, new] = [1.0, 0.8].map(|factor| import(&sandbox, factor));
    sandbox.write("job.toml", job(&[(3000, 10), (50_000_000, 2)]));
    let expected = 10.0 * time_us(3000) + 2.0 * time_us(50_000_000);
    let estimate = format!("estimate {} --job job.toml", old.name());
    assert_close(
        figure(&line(&sandbox, &format!("{estimate} --json")).exits(0).json()["us"]),
        expected,
    );
    line(&sandbox, &estimate).exits(0).says(&[
        "Communication per step: 1.50 ms",
        "dtype f32",
        "3.0% off",
    ]);

    let diff = format!("diff {} {} --job job.toml", old.name(), new.name());
    let step = &line(&sandbox, &format!("{diff} --json")).exits(0).json()["step"];
    assert_close(figure(&step["old_us"]), expected);
    assert!((figure(&step["change_percent"]) + 20.0).abs() < 1e-3);
    line(&sandbox, &diff).exits(0).says(&["1.50 ms to 1.20 ms (-20%)", "no interval"]);
}

#[test]
fn runs_of_two_grids_are_compared_by_the_step_alone() {
    let sandbox = Sandbox::new();
    let old = import(&sandbox, 1.0);
    let sizes = (9..=25).map(|power| 3 << power);
    let new = import_curve(&sandbox, sizes.map(|bytes| (bytes, 1.2 * time_us(bytes))));
    sandbox.write("job.toml", job(&[(50_000_000, 2)]));
    let diff = |old: &RunDir, new: &RunDir, flags| {
        line(&sandbox, &format!("diff {} {} {flags}", old.name(), new.name()))
    };
    diff(&old, &new, "").exits(2).says(&["no case in common"]);
    let slower = diff(&old, &new, "--job job.toml --json").exits(1).json();
    assert!((figure(&slower["step"]["change_percent"]) - 20.0).abs() < 1e-3);
    diff(&old, &new, "--job job.toml --fail-on none").exits(0).says(&["NO GO", "(+20%)"]);
    diff(&new, &old, "--job job.toml").exits(0).says(&["only the step is compared"]);
}

#[test]
fn each_side_of_a_cliff_has_its_terms_in_the_report_and_the_csv() {
    let sandbox = Sandbox::new();
    let run = import(&sandbox, 1.0);
    let rows = run.rows("terms.csv");
    assert_eq!(column(&rows, "to_bytes"), ["524288", "134217728"]);
    for (row, [alpha, bandwidth]) in rows.iter().zip([[20.0, 50.0], [150.0, 100.0]]) {
        assert!((number(row, "alpha_us") - alpha).abs() < 1e-3, "{row:?}");
        assert!((number(row, "bandwidth_gb_per_s") - bandwidth).abs() < 1e-2, "{row:?}");
    }
    assert_has(
        &run.text("report.md"),
        &["Latency and bandwidth terms", "| 1 MiB to 128 MiB | 150 us |"],
    );
}
