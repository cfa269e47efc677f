use super::*;
use crate::model::{Dtype, Op};

fn parse(text: &str, set: &[&str], quick: bool) -> Result<Plan> {
    let set = set.iter().map(|setting| setting.to_string()).collect();
    Plan::parse(
        Source { path: "my plan.toml".as_ref(), text },
        &Overrides { backend: None, set, quick },
    )
}

fn diagnostics(text: &str) -> String {
    parse(text, &[], false).unwrap_err().to_string()
}

const EVERY_KEY: &str = r#"
name = "every-key"
description = "Two\nlines"
backend = "nccl"
library = "/opt/nccl/libnccl.so.2"
devices = [3, 1]
grid_shape = [2, 4, 2]
tier_names = ["pod", "board", "die"]
replicates = 3
timeout = "90s"
init_timeout = "1.5s"
share_device = true
clean_env = true
keep_profiles = true
num_devices = [2, { from = 4, to = 16, factor = 2 }]

[env]
NCCL_ALGO = "Ring"

[sessions]
large_threshold = "1M"
small_samples = 4
large_samples = 2
large_sessions = 3
lead_in = 0
retries = 1

[[sweep]]
ops = ["broadcast", "reduce"]
topology_tier = [0, "die"]
bytes_grid = [7, { from = "1K", to = "9K", step = "1K" }]
size_basis = "total"
max_total_bytes = "1G"
dtype = ["i8", "f64"]
redop = "max"
in_place = [true, false]
bench_mode = "batch"
warmup = 3
samples = 7
max_time = "1s"
calls = 9

[[sweep]]
"#;

const EVERY_EXPERIMENT: &str = r#"
backend = "nccl"
process_model = "single"
trace = true
trace_library = "trace.so"
speedup_over = "submit"
num_devices = 2
submit = ["graph", "grouped"]
replays = [1, 3]
env_sweep = { A = [2, 1] }
launcher = { kind = "srun", nodes = 2 }
expect = { op = ["reduce", "projection"], in_place = true, from_bytes = "1K", max_us = 2.5 }

[[variant]]
name = "a"
library = "a.so"
backend = "mpi"
process_model = "per_rank"
launcher = { kind = "mpirun" }
env = { B = 1 }

[[variant]]
name = "b"
baseline = "b"
command = ["x", "{bytes}"]
result = { regex = "(.)", unit = "us" }

[[sweep]]
ops = ["all_gather", "projection"]
redop = "min"
placement = "pairs"
pair_rounds = 2
width = 4
buffers = "registered"
tokens = [2, 3]
layers = 2
max_total_bytes = 99

[[sweep]]
pair_rounds = 2
"#;

const EVERY_GROUP: &str = "
ops = ['all_to_all', 'gather', 'barrier']
ranks = [5, 1]
root = [0, 1]
[[sweep]]
splits = [[1, 2], [0, 4]]
[[sweep]]
splits = ['even', [1, 2], { skew = 1.5, seed = 3 }]
ranks = [[0, 4], [2, 3]]
[[sweep]]
num_devices = 2
rank_stride = [1, 2]
splits = [3, 1]
";

#[test]
fn ranks_that_a_stride_gives_are_the_same_plan_as_that_stride() {
    let hash = |keys| Plan::of(keys).hash();
    assert_eq!(hash("ranks = [1, 0]"), hash("num_devices = 2"));
    assert_eq!(hash("ranks = [0, 4, 8]"), hash("num_devices = 3\nrank_stride = 4"));
    assert_ne!(hash("ranks = [1, 2]"), hash("num_devices = 2"));
    assert_ne!(hash("num_devices = 2\nsplits = [1, 1]"), hash("num_devices = 2"));
}

#[test]
fn plan_hashes_never_change() {
    assert_eq!(Plan::of("num_devices = 2").hash(), "a9fcacdc");
    assert_eq!(Plan::of(EVERY_KEY).hash(), "abfe4c68");
    assert_eq!(Plan::of(EVERY_EXPERIMENT).hash(), "69e83025");
}

#[test]
fn the_resolved_plan_is_the_same_plan() {
    let long_range = "num_devices = 2\nbytes_grid = {from=2, to=400000, step=2}";
    for text in [EVERY_KEY, EVERY_EXPERIMENT, "ops = 'projection'", long_range, EVERY_GROUP] {
        let plan = Plan::of(text);
        assert!(plan.resolved().len() < 3000);
        assert_eq!(Plan::of(&plan.resolved()), plan);
    }
}

#[test]
fn every_key_has_a_description_and_is_in_the_manual() {
    let pages = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/docs")).unwrap();
    let manual: String =
        pages.filter_map(|page| std::fs::read_to_string(page.unwrap().path()).ok()).collect();
    let mut open = vec![schema()];
    while let Some(schema) = open.pop() {
        for (key, property) in schema["properties"].as_object().into_iter().flatten() {
            assert!(property["description"].as_str().is_some_and(|it| !it.is_empty()), "{key}");
            assert!(manual.contains(key), "{key}");
            open.push(property.clone());
        }
        open.extend(schema["anyOf"].as_array().into_iter().flatten().cloned());
    }
}

#[test]
fn the_hash_covers_every_key_that_changes_a_measurement_and_no_other() {
    let hash_with = |setting| parse(EVERY_KEY, &[setting], false).unwrap().hash();
    let hash = Plan::of(EVERY_KEY).hash();
    for setting in ["name=x", "description=x", "timeout=1s", "init_timeout=1s", "schema=1"] {
        assert_eq!(hash_with(setting), hash, "{setting}");
    }
    let changes = "backend=host library=x devices=[1,3] grid_shape=[4,2,2] tier_names=[a,b,die] replicates=4 \
        share_device=false clean_env=false num_devices=2 env.NCCL_ALGO=Tree sessions.large_threshold=2M ops=reduce \
        topology_tier=1 bytes_grid=7 size_basis=message max_total_bytes=2G dtype=f32 redop=min in_place=true \
        bench_mode=event warmup=4 samples=8 max_time=2s calls=10 sessions.lead_in=1 keep_profiles=false";
    for setting in changes.split_whitespace() {
        assert_ne!(hash_with(setting), hash, "{setting}");
    }
}

#[test]
fn a_file_as_people_save_it_is_the_same_plan() {
    let clean = Plan::of(
        "num_devices = 2\nin_place = true\nbytes_grid = 1000000\n[[sweep]]\nops = 'all_reduce'",
    );
    let saved = "\u{feff}Num-Devices = \" 2\"\r\nIN_PLACE = 'True'\r\nbytes_grid = 1e6\r\n[Sweep]\r\nOps = 'AllReduce'\r\n";
    assert_eq!(Plan::of(saved), clean);
}

#[test]
fn ranges_include_their_end() {
    let sizes = |range: &str| {
        Plan::of(&format!("num_devices = 2\nbytes_grid = {range}")).sweeps.remove(0).bytes_grid
    };
    assert_eq!(sizes("{ from = 1, to = 1000, factor = 10 }"), [1, 10, 100, 1000]);
    assert_eq!(sizes("{ from = 3, to = 243, factor = 3 }"), [3, 9, 27, 81, 243]);
    assert_eq!(sizes("{ from = 100, to = 300, factor = 1.5 }"), [100, 150, 225]);
    assert_eq!(sizes("[5, { from = 4, to = 10, step = 3 }, 4]"), [4, 5, 7, 10]);
    assert_eq!(sizes("{ from = '1T', to = '1T', factor = 1e300 }"), [1 << 40]);
}

#[test]
fn every_mistake_is_listed_with_its_line_and_the_nearest_word() {
    let shown = diagnostics(
        "replicats = 3\nops = ['all_reduse', 'gathr']\nnum_devices = 0\nname = oops\n\
         [[sweep]]\ndtype = 'bf61'\ntimeout = '1s'\nbytes_grid = { from = 8, to = 4, factor = 2 }",
    );
    for expected in [
        "unknown key `replicats`; did you mean `replicates`?\n --> my plan.toml:1:1",
        "unknown op `all_reduse`; did you mean `all_reduce`?",
        "unknown op `gathr`; did you mean `gather`?",
        "my plan.toml:3:15",
        "my plan.toml:4:8",
        "did you mean `bf16`?",
        "`timeout` belongs at the top of the plan",
        "runs backwards",
        "has 8 mistakes",
    ] {
        assert!(shown.contains(expected), "no {expected:?} in:\n{shown}");
    }
}

#[test]
fn each_kind_of_bad_value_names_its_cause() {
    for (line, cause) in [
        ("schema = 2", "needs a newer one"),
        ("name = '../up'", "such as `up`"),
        ("timeout = 60", "needs a unit"),
        ("max_time = '0s'", "above zero"),
        ("replicates = 10001", "limit of 10000"),
        ("replicates = 'many'", "neither a whole number nor"),
        ("replicates = [1, 2]", "found a list"),
        ("samples = 'many'", "nor \"auto\""),
        ("ops = []", "empty list"),
        ("devices = [0, 0]", "listed twice"),
        ("grid_shape = [65536, 65536, 65536]", "limit of 8 axes or 65536 ranks"),
        ("tier_names = ['a']", "has 2 axes"),
        ("topology_tier = 2", "no tier 2"),
        ("bytes_grid = '2T'", "limit of 1 TiB"),
        ("bytes_grid = { from = 1, to = 8, factor = 1 }", "above 1"),
        ("bytes_grid = { from = 1, to = 8, step = 0 }", "at least 1"),
        ("bytes_grid = { from = 1, to = 8 }", "either `factor` or `step`"),
        ("bytes_grid = { from = 1, to = '1T', step = 1 }", "limit of 1000000 cases"),
        ("bytes_grid = { from = 1, to = '1T', factor = 1.0000000001 }", "limit of 1000000 cases"),
        ("bytes_grid = { from = 1, to = 300000, step = 1 }", "limit of 1000000"),
        ("calls = 1\nCalls = 2", "given twice"),
        ("[env]\nreplicates = 3", "above the first [table]"),
        ("env = 3", "expected a table"),
        ("splits = [0, 0]", "above 0"),
        ("splits = [0.5, 1]", "not a whole number"),
        ("splits = [[1, 2], [3]]", "a row for each rank"),
        ("splits = { skew = 0.5 }", "from 1 to the number of ranks"),
        ("splits = { seed = 1 }", "has no `skew`"),
        ("splits = 'uneven'", "give the weights"),
        ("ranks = [3, 3]", "listed twice"),
        ("ranks = [1, 2, 3]", "lists another number"),
        ("ranks = [1, 3]\nrank_stride = 2", "no effect on `ranks`"),
    ] {
        let shown = diagnostics(&format!("num_devices = 2\n{line}"));
        assert!(shown.contains(cause) && shown.contains("has 1 mistake;"), "{line}:\n{shown}");
    }
    assert!(diagnostics("").contains("`num_devices` is missing"));
}

#[test]
fn set_reaches_into_every_sweep_or_into_one() {
    let plan =
        parse(EVERY_KEY, &["dtype=f32", "sweep.1.ops=[AllGather, reduce]", "env.x=2.10"], false)
            .unwrap();
    assert!(plan.sweeps.iter().all(|sweep| sweep.dtype == [Dtype::F32]));
    assert_eq!(plan.sweeps[0].ops, [Op::Broadcast, Op::Reduce]);
    assert_eq!(plan.sweeps[1].ops, [Op::AllGather, Op::Reduce]);
    assert_eq!(plan.env["x"], "2.10");

    let own_range = "num_devices = 2\n[[sweep]]\nbytes_grid = { from = 1, to = 64, factor = 4 }";
    assert_eq!(
        parse(own_range, &["bytes_grid.to=16"], false).unwrap().sweeps[0].bytes_grid,
        [1, 4, 16]
    );
    let bare = parse(own_range, &["bytes_grid={from=1K, to=2K, factor=2}"], false).unwrap();
    assert_eq!(bare.sweeps[0].bytes_grid, [1024, 2048]);
}

#[test]
fn a_bad_override_names_its_flag() {
    let shown = parse("num_devices = 2", &["replicats=1", "dtype", "num_devices.x=1"], false)
        .unwrap_err()
        .to_string();
    assert!(shown.contains("did you mean `replicates`?\n --> --set replicats=1"), "{shown}");
    assert!(shown.contains("expected KEY=VALUE") && shown.contains("has 3 mistakes"), "{shown}");
}

#[test]
fn quick_keeps_five_evenly_spread_sizes_and_two_replicates() {
    let plan = parse("num_devices = 2\nbytes_grid = { from = 1, to = 256, factor = 2 }", &[], true)
        .unwrap();
    assert_eq!(
        (plan.planned_rounds(), &plan.sweeps[0].bytes_grid[..]),
        (2, &[1, 4, 16, 64, 256][..])
    );
    assert_eq!(plan.name, "my-plan");
    let plan =
        parse("num_devices = 2\nbytes_grid = [1, 2, 3, 4]", &["replicates=4"], true).unwrap();
    assert_eq!((plan.planned_rounds(), &plan.sweeps[0].bytes_grid[..]), (4, &[1, 2, 3, 4][..]));
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn a_mangled_plan_is_refused_or_resolves_to_itself(
        edits in proptest::collection::vec((0..EVERY_KEY.len(), 0..4usize, "[-\\[\\]{}=,.\"'\\n\\r#0-9eKé\u{feff}]{0,3}"), 1..4),
        setting in "(sweep\\.[0-2]\\.|env\\.|bytes_grid\\.)?(ops|from|)=?[\\[\\]{}=,a1K]{0,6}",
    ) {
        let mut text = EVERY_KEY.to_owned();
        for (at, length, insertion) in edits {
            let start = text.floor_char_boundary(at);
            text.replace_range(start..text.floor_char_boundary(start + length), &insertion);
        }
        for set in [&[][..], &[setting.as_str()]] {
            match parse(&text, set, true) {
                Ok(plan) => assert_eq!(Plan::of(&plan.resolved()).hash(), plan.hash()),
                Err(error) => assert!(error.to_string().ends_with("nothing was started")),
            }
        }
    }
}

#[test]
fn a_number_is_never_misread() {
    let plan = Plan::of("num_devices = 2\nbytes_grid = 0x1000\n[env]\nA = 0x8001\nB = 2.10");
    assert_eq!(plan.sweeps[0].bytes_grid, [4096]);
    assert_eq!(Vec::from_iter(plan.env.values()), ["0x8001", "2.10"]);
    for line in ["bytes_grid = 64.000", "warmup = 1.000", "bytes_grid = '1024 2048'"] {
        assert!(diagnostics(&format!("num_devices = 2\n{line}")).contains("1 mistake"), "{line}");
    }
}
