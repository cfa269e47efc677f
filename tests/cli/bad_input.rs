//! Plans that are wrong, too large, untidy or hostile.

use super::SMALL;
use crate::support::*;

#[test]
fn a_bad_plan_exits_2_with_every_mistake_and_starts_nothing() {
    let sandbox = Sandbox::new();
    let ended = sandbox
        .run("num_devices = 2\nopps = 'reduce'\ndtype = 'bfloat61'", &["--backend", "ncl"])
        .exits(2);
    ended.says(&[
        "plan.toml:2:1",
        "`ops`",
        "plan.toml:3:9",
        "`bf16`",
        "--backend ncl",
        "`nccl`",
        "3 mistakes",
    ]);
    assert!(!sandbox.path("runs").exists());
    sandbox.collplan(&["run", "missing.toml"]).exits(2).says(&["cannot read missing.toml"]);
    sandbox.write("latin1.toml", b"# caf\xe9");
    sandbox.collplan(&["plan", "latin1.toml"]).exits(2).says(&["save it as UTF-8"]);
    sandbox.run(SMALL, &["--label", "previous"]).exits(2).says(&["another label"]);
}

#[test]
fn a_plan_beyond_a_limit_is_refused_in_little_memory() {
    let sweeps = "num_devices = 2\nbytes_grid = { from = 1, to = 900000, step = 1 }\n".to_owned();
    for (plan, cause) in [
        ("#".repeat((1 << 20) + 1), "limit of 1 MiB"),
        (format!("ops = {}{}", "[".repeat(100_000), "]".repeat(100_000)), "limit of 80 deep"),
        (format!("{}a = 1", "a.".repeat(100_000)), "limit of 80 deep"),
        (
            format!("a = {}1{}", format!("{{{}a = ", "a.".repeat(70)).repeat(70), "}".repeat(70)),
            "limit of 80 deep",
        ),
        (format!("x = [{}]", "{a.b.c.d.e.f.g.h=1},".repeat(50_000)), "100000 keys and values"),
        ("=\n".repeat(500_000), "100000 keys and values"),
        (sweeps.clone() + &"[[sweep]]\n".repeat(40_000), "limit of 1000000"),
        (
            format!(
                "num_devices = 2\nbytes_grid = [{}]",
                "{from=1,to=900000,step=1},".repeat(10_000)
            ),
            "limit of 1000000",
        ),
        (format!("num_devices = 2\nops = [{}]", "'x',".repeat(90_000)), "more than these 100"),
        (
            "num_devices = 65537".into(),
            "num_devices: `65537` is not a whole number from 1 to the limit of 65536",
        ),
        ("num_devices = 2\nsamples = 99999999999999999999".into(), "limit of 100000"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("plan.toml", plan);
        sandbox.limited("-d 262144", &["plan", "plan.toml"]).exits(2).says(&[cause]);
    }
}

#[test]
fn the_largest_sizes_and_groups_overflow_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "plan.toml",
        "num_devices = 65536\nbytes_grid = '1T'\nreplicates = 10000\nsamples = 100000",
    );
    sandbox.collplan(&["plan", "plan.toml"]).exits(0).says(&["64.0 PiB on each rank"]);
}

#[test]
fn a_plan_as_people_save_it_has_the_same_hash() {
    let sandbox = Sandbox::new();
    let untidy = format!(
        "\u{feff}{}",
        SMALL.replace(" = 2\n", " = \"2\"\n").to_uppercase().replace('\n', "\r\n")
    );
    let utf16 = Vec::from_iter(untidy.encode_utf16().flat_map(u16::to_le_bytes));
    let [clean, untidy, utf16] = [
        ("a.toml", SMALL.as_bytes()),
        ("mes plans/été 1.toml", untidy.as_bytes()),
        ("b.toml", &utf16),
    ]
    .map(|(path, plan)| {
        sandbox.write(path, plan);
        sandbox.collplan(&["plan", path, "--json"]).exits(0).json()
    });
    assert_eq!([&clean["plan_hash"], &clean["cases"]], [&untidy["plan_hash"], &untidy["cases"]]);
    assert_eq!(utf16["plan_hash"], clean["plan_hash"]);
}

#[test]
fn outside_text_stays_text() {
    const HOSTILE: &str = "=1+1|../../x\n<script>\u{1b}[31m\u{9b}0m";
    let sandbox = Sandbox::new().with("NCCL_ALGO", HOSTILE);
    let quoted = serde_json::to_string(HOSTILE).unwrap();
    let plan = format!("{SMALL}description = {quoted}\ntier_names = ['a', {quoted}]");
    let ran = sandbox.run(&plan, &["--label", HOSTILE]).exits(0);
    let run = ran.run_dir();
    assert_eq!(run.0.parent().unwrap(), sandbox.path("runs"));

    let report = run.text("report.md");
    assert!(
        !report.contains("<script")
            && !report.contains("1|")
            && !report.contains(['\u{1b}', '\u{9b}'])
    );
    assert_has(&report, &[r"| NCCL_ALGO | =1+1\|../../x &lt;script&gt; \[31m 0m |"]);
    let mistake = sandbox.run(&format!("{SMALL}dtype = {quoted} # \u{9b}"), &[]).exits(2);
    let commands =
        [&["list"][..], &["list", "--json"], &["show", "latest"], &["doctor"], &["show", HOSTILE]];
    for ended in commands.map(|command| sandbox.collplan(command)).into_iter().chain([ran, mistake])
    {
        assert!(!(ended.stdout + &ended.stderr).contains(|c: char| c.is_control() && c != '\n'));
    }
    sandbox.run(SMALL, &["--set", "name=../escape"]).exits(2);
}
