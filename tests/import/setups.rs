//! Which tables become replicates, which variants, and which the groups of a `pairs` run.

use super::OSU;
use super::generated::{HEADER, launch, preamble};
use crate::support::{Ended, Sandbox, assert_has};

fn import_files(logs: &[String]) -> Ended {
    let sandbox = Sandbox::new();
    import_into(&sandbox, logs)
}

fn import_into(sandbox: &Sandbox, logs: &[String]) -> Ended {
    for (index, log) in logs.iter().enumerate() {
        sandbox.write(&format!("logs/{index}.log"), log);
    }
    sandbox.line("import logs")
}

/// The columns of each out-of-place case of the smallest size.
#[track_caller]
fn smallest(logs: &[String], columns: &str) -> Vec<String> {
    let sandbox = Sandbox::new();
    let cases = import_into(&sandbox, logs).cases(&format!("in_place,total_bytes,{columns}"));
    cases.iter().filter_map(|case| Some(case.strip_prefix("false,65536,")?.into())).collect()
}

#[test]
fn tables_that_state_different_setups_are_variants() {
    let (fast, slow) = (launch(&["a", "b"], 1.0), launch(&["a", "b"], 2.0));
    let above = |lines: &str, log: &str| format!("{lines}\n{log}");
    let inside = |line: &str, log: &str| log.replace(HEADER, &format!("{line}\n{HEADER}"));
    let tree = ["NCCL_ALGO=Tree,1,40.0", "default,1,20.0"];
    for (logs, cases) in [
        (
            [inside("NCCL version 2.21.5+cuda12.4", &fast), inside("NCCL version 2.27.3", &slow)],
            ["nccl=2.21.5,1,20.0", "nccl=2.27.3,1,40.0"],
        ),
        (
            [fast.clone(), slow.replace("Example GPU", "Other GPU")],
            ["device_model=Example-GPU,1,20.0", "device_model=Other-GPU,1,40.0"],
        ),
        (
            [fast.clone(), inside("rccl-tests: Version develop:1", &slow)],
            ["backend=nccl,1,20.0", "backend=rccl,1,40.0"],
        ),
        ([fast.clone(), launch(&["a", "b", "c", "d"], 2.0)], ["nodes=2,1,20.0", "nodes=4,1,40.0"]),
        (
            [
                fast.clone(),
                inside("a:1:1 [0] NCCL INFO NCCL_ALGO set by environment to Tree", &slow),
            ],
            tree,
        ),
        ([fast.clone(), above("mpirun -np 8 -x NCCL_ALGO=Tree all_reduce_perf", &slow)], tree),
        ([fast.clone(), above("$ export NCCL_ALGO=\"Tree\" NCCL_DEBUG=WARN", &slow)], tree),
        ([fast.clone(), above("NCCL_ALGO=Tree", &slow)], tree),
        ([above("### B (`NCCL_ALGO=Tree`)", &slow), above("### A", &fast)], tree),
        ([above("Without NCCL_ALGO=Tree:", &fast), above("With NCCL_ALGO=Tree:", &slow)], tree),
    ] {
        assert_eq!(smallest(&logs, "variant,replicates,median_us"), cases);
        assert_eq!(smallest(&[logs.concat()], "variant,replicates,median_us"), cases);
    }
}

#[test]
fn launches_of_one_setup_are_replicates_on_any_hosts() {
    let versioned =
        launch(&["a", "b"], 1.0).replace(HEADER, &format!("NCCL version 2.21.5\n{HEADER}"));
    let logs = [versioned, launch(&["c", "d"], 1.1), launch(&["e", "f"], 2.2)];
    assert_eq!(smallest(&logs, "variant,group,replicates,median_us"), ["default,,3,22.0"]);
    import_files(&logs).says(&["the replicates on e, f take 2.00x the median"]);
}

#[test]
fn a_warning_that_files_share_is_given_once() {
    let unnamed =
        |factor| launch(&["a"], factor).replace("Collective test starting: all_reduce_perf", "");
    let import = import_files(&[unnamed(1.0), unnamed(1.1)]);
    assert_eq!(import.says(&["logs/0.log, logs/1.log: line 2: "]).stderr.lines().count(), 1);
}

#[test]
fn tables_of_one_file_that_differ_tenfold_are_variants() {
    let of = |factors: &[f64]| String::from_iter(factors.iter().map(|&it| launch(&["a"], it)));
    let columns = "variant,replicates,median_us,speedup";
    let cases = smallest(&[of(&[1.0, 10.0, 1.0]), of(&[10.0])], columns);
    assert_eq!(cases, ["setup=1,2,20.0,1.0", "setup=2,2,200.0,0.1"]);
    import_files(&[of(&[1.0, 10.0])]).says(&["`setup=2` (logs/0.log line 19)"]);
    assert_eq!(smallest(&[of(&[1.0, 5.0])], "variant,replicates"), ["default,2"]);

    let one_stall = of(&[1.0]) + &of(&[1.0]).replace("   35.00", "35000.00");
    assert_eq!(smallest(&[one_stall], "variant,replicates"), ["default,2"]);
    let files = [of(&[1.0]), of(&[20.0])];
    assert_eq!(smallest(&files, "variant,replicates"), ["default,2"]);
    import_files(&files).says(&["some files differ tenfold"]);
}

#[test]
fn other_calls_and_memories_of_osu_are_variants() {
    let sandbox = Sandbox::new();
    let log =
        [OSU, &OSU.replace("All-to-All ", "All-to-Allv "), &OSU.replace("-CUDA", "")].concat();
    let mut variants = sandbox.import(log, "--num-devices 2").cases("variant,replicates");
    variants.dedup();
    assert_eq!(variants, ["call=alltoallv,memory=CUDA,1", "memory=CUDA,1", "memory=host,1"]);
}

fn all_pairs(log: impl Fn([&str; 2]) -> String) -> Vec<String> {
    let hosts = ["oak1", "oak2", "oak3", "oak4"];
    let pairs = (0..4).flat_map(|a| (a + 1..4).map(move |b| [hosts[b], hosts[a]]));
    pairs.map(log).collect()
}

#[test]
fn logs_of_node_pairs_name_the_slow_host() {
    let logs = all_pairs(|pair| launch(&pair, if pair.contains(&"oak3") { 12.0 } else { 1.0 }));
    for logs in [vec![logs.concat()], logs] {
        let cases = smallest(&logs, "variant,placement,group,replicates,median_us");
        assert_eq!(
            cases[..2],
            ["default,pairs,node0+node1,1,20.0", "default,pairs,node0+node2,1,240.0"]
        );
        let sandbox = Sandbox::new();
        let nodes = import_into(&sandbox, &logs).says(&["1 of 4 nodes is suspect", "oak3"]);
        assert_has(
            nodes.run_dir().text("nodes.csv").lines().nth(1).unwrap(),
            &["oak3,node2", "true"],
        );
    }
}

#[test]
fn the_hosts_of_a_pair_may_be_those_of_its_command_line() {
    let logs = all_pairs(|pair| {
        let log = if pair.contains(&"oak1") { OSU.replace("  1", "  2") } else { OSU.into() };
        format!("mpirun -np 4 -H {}:2,{}:2 osu_alltoall\n{log}", pair[0], pair[1])
    });
    import_files(&logs).exits(0).says(&["1 of 4 nodes is suspect", "oak1: "]);
}

#[test]
fn a_host_with_another_device_is_ranked_with_the_others() {
    let logs = all_pairs(|pair| {
        let log = launch(&pair, if pair.contains(&"oak4") { 2.0 } else { 1.0 });
        log.replace("oak4 device  0 [0000:3b:00] Example", "oak4 device  0 [0000:3b:00] Older")
    });
    import_files(&logs)
        .exits(0)
        .says(&["oak4: 100% slower", "oak1 and oak4 differ in device_model"]);
}

#[test]
fn a_host_whose_pairs_all_failed_is_named() {
    let logs = all_pairs(|pair| match pair.contains(&"oak2") {
        true => preamble(&pair) + "oak2: Test NCCL failure common.cu:1 'remote error'\n",
        false => launch(&pair, 1.0),
    });
    import_files(&logs).exits(0).says(&["1 of 4 nodes is suspect", "oak2: "]);
}
