//! The figures of each format.

use super::{HCCL_FLAGS, HCCL_TEST, NCCL, NCCL_JSON, OLD_NCCL, OSU};
use crate::support::{Sandbox, assert_close, assert_has, number};

const SERIES: &str = "op,dtype,redop,num_devices,topology_tier,bench_mode,backend";
const TIMES: &str = "in_place,message_bytes,total_bytes,median_us,verified";

#[test]
fn nccl_tests_gives_both_halves_and_a_run_that_every_command_reads() {
    let sandbox = Sandbox::new();
    let import = sandbox.import(NCCL, "--name pair --label before");
    assert_eq!(import.stderr, "");
    assert_eq!(import.cases(SERIES), ["all_gather,f32,,4,0,batch,nccl"; 6]);
    let times = [
        "false,256,1024,21.5,true",
        "false,65536,262144,40.75,true",
        "false,16777216,67108864,12345.6,true",
        "true,256,1024,20.25,true",
        "true,65536,262144,39.12,true",
        "true,16777216,67108864,12001.0,true",
    ];
    assert_eq!(import.cases(TIMES), times);
    let run = import.run_dir();
    assert_close(number(&run.summary()[2], "busbw_gb_per_s"), 0.75 * 67108864.0 / 12345.6e3);
    assert_has(&run.text("manifest.toml"), &["nccl = \"2.28.3\"", "Example GPU", "node-a, node-b"]);
    for command in ["list", "show before", "verify before", "report before"] {
        sandbox.line(command).exits(0).says(&["pair-"]);
    }
}

#[test]
fn an_old_log_tells_its_op_by_its_rows_or_asks() {
    let sandbox = Sandbox::new();
    let import = sandbox.import(OLD_NCCL, "").says(&["only be those of all_reduce", "no element"]);
    assert_eq!(import.cases(SERIES), ["all_reduce,f32,sum,4,1,batch,nccl"; 4]);
    assert_eq!(import.cases("median_us"), ["14.25", "250.5", "14.5", "249.0"]);

    let scattered = OLD_NCCL.replace("1024 ", " 256 ").replace("4194304", "1048576");
    assert_eq!(sandbox.import(scattered, "").cases("op,message_bytes")[0], "reduce_scatter,1024");

    let vague = OLD_NCCL
        .replace("0e+00", "N/A")
        .replace("2e-07", "N/A")
        .replace("  16777216  ", "#")
        .replace("0.29    0.43", "0.00    0.00")
        .replace("0.28    0.42", "0.00    0.00");
    sandbox.import(&vague, "").exits(2).says(&["all_reduce or send_recv", "--op"]);
    assert_eq!(sandbox.import(&vague, "--op allreduce").cases("op")[0], "all_reduce");
    let pasted = format!("$ ./build/all_reduce_perf -g 4\n{vague}");
    assert_eq!(sandbox.import(pasted, "").cases("op,verified")[0], "all_reduce,false");
    sandbox.import(OLD_NCCL, "--op broadcast").exits(2).says(&["those of all_reduce"]);
}

#[test]
fn missing_rank_lines_never_give_too_few_ranks() {
    let sandbox = Sandbox::new();
    let trimmed = OLD_NCCL.replace("Rank  2", "").replace("Rank  3", "");
    sandbox.import(&trimmed, "").exits(2).says(&["`Rank` lines are missing", "--num-devices"]);
    let told = sandbox.import(&trimmed, "--num-devices 4");
    assert_eq!(told.cases("num_devices,topology_tier")[0], "4,");
    assert_eq!(sandbox.import(NCCL.replace("Rank  3", ""), "").cases("num_devices")[0], "4");
}

#[test]
fn groups_and_graphs_are_cases_of_their_own() {
    let sandbox = Sandbox::new();
    let grouped = NCCL.replace("agg iters: 1", "agg iters: 4");
    assert_eq!(sandbox.import(&grouped, "").cases("submit,width,replays")[0], "grouped,4,");
    let graph = grouped.replace("graph: 0", "graph: 5");
    assert_eq!(sandbox.import(graph, "").cases("submit,width,replays")[0], "graph,4,5");
}

#[test]
fn a_blocking_test_is_warned_of() {
    let sandbox = Sandbox::new();
    let text = NCCL.replace("# Using", "# Blocking Enabled: wait for completion\n# Using");
    let json = NCCL_JSON.replace("\"graph\":0", "\"blocking_collectives\":\"true\"");
    for log in [text, json] {
        sandbox.import(log, "").exits(0).says(&["waited for each call (`-z`)"]);
    }
}

#[test]
fn rccl_tests_is_read_as_text_and_as_json() {
    let sandbox = Sandbox::new();
    let text = NCCL.replacen("# nccl-tests version", "rccl-tests: Version", 1);
    assert_eq!(sandbox.import(text, "").cases("backend,median_us")[0], "rccl,21.5");
    let lines = include_str!("logs/rccl-tests.json");
    for json in [lines, &format!("[\n{}]", lines.replacen('\n', ",\n", 1))] {
        let import = sandbox.import(json, "");
        assert_eq!(import.cases(SERIES), ["all_reduce,f32,sum,8,,batch,rccl"; 2]);
        assert_eq!(
            import.cases(TIMES),
            ["false,8192,8192,31.5,true", "true,8192,8192,30.25,false"]
        );
    }
}

#[test]
fn json_counts_every_gpu_of_a_process_and_keeps_no_secret() {
    let sandbox = Sandbox::new();
    let import = sandbox.import(NCCL_JSON, "").says(&["no possible time"]);
    assert_eq!(import.cases(SERIES), ["reduce_scatter,f16,max,2,1,batch,nccl"; 3]);
    let times =
        ["false,1024,2048,8.125,true", "false,2048,4096,9.25,true", "true,1024,2048,7.5,false"];
    assert_eq!(import.cases(TIMES), times);
    let run = import.run_dir();
    assert_has(&run.text("manifest.toml"), &["NCCL_ALGO = \"Ring\"", "nccl = \"2.27.5\""]);
    let refusal = sandbox.import(NCCL_JSON.replace("22705", "\"hush-4\""), "").exits(2);
    let files = run.files().into_values().map(|bytes| String::from_utf8(bytes).unwrap());
    for text in files.chain([import.stdout, import.stderr, refusal.stderr]) {
        assert!(!text.contains("hush") && !text.contains("PRIVATE_NOTE"), "{text}");
    }
}

#[test]
fn each_osu_test_has_its_own_meaning_of_size() {
    let sandbox = Sandbox::new();
    for (title, case) in [
        ("All-to-All Personalized Exchange", "all_to_all,4096,4096"),
        ("Allgather", "all_gather,1024,4096"),
        ("Reduce_scatter", "reduce_scatter,256,1024"),
        ("Allreduce", "all_reduce,1024,1024"),
        ("Broadcast", "broadcast,1024,1024"),
    ] {
        let log = OSU.replace("All-to-All Personalized Exchange", title);
        let cases = sandbox
            .import(log, "--num-devices 4")
            .cases("op,message_bytes,total_bytes,dtype,bench_mode,median_us,verified");
        assert_eq!(cases[1], format!("{case},i8,event,13.5,false"));
    }
    let full = "# OSU MPI Allreduce Latency Test v5.6.2\n\
                # Size   Avg Latency(us)   Min Latency(us)   Max Latency(us)  Iterations\n\
                64   5.25   4.00   7.50   1000\n";
    assert_eq!(sandbox.import(full, "--num-devices 2").cases("dtype,median_us"), ["f32,5.25"]);
}

#[test]
fn the_size_of_hccl_test_is_the_total() {
    let sandbox = Sandbox::new();
    let import = sandbox.import(HCCL_TEST, HCCL_FLAGS);
    assert_eq!(import.cases(SERIES), ["all_gather,f32,,8,,batch,hccl"; 2]);
    let times = ["false,1024,8192,64.55,true", "false,131072,1048576,178.3,false"];
    assert_eq!(import.cases(TIMES), times);
}

#[test]
fn a_row_that_the_log_calls_wrong_has_no_figures() {
    let sandbox = Sandbox::new();
    let osu = "# OSU MPI Allreduce Latency Test v7.4\n# Size  Avg Latency(us)  Validation\n\
               4  1.25  Fail\n8  1.50  Pass\n";
    for (log, flags, next) in [
        (NCCL.replacen("0.04       0", "0.04      12", 1), "", "ok,40.75,true"),
        (OLD_NCCL.replacen("2e-07", "3e+01", 1), "", "ok,250.5,true"),
        (NCCL_JSON.replacen("\"nwrong\":0.0", "\"nwrong\":3.0", 1), "", "ok,9.25,true"),
        (HCCL_TEST.replace("success", "failed"), HCCL_FLAGS, "ok,178.3,false"),
        (osu.into(), "--num-devices 2", "ok,1.5,true"),
    ] {
        let cases = sandbox.import(log, flags).cases("status,median_us,verified");
        assert_eq!(cases[..2], ["wrong,,false", next]);
    }
    let unchecked = sandbox.import(NCCL.replace("validation: 1", "validation: 0"), "");
    assert_eq!(unchecked.cases("verified"), ["false"; 6]);
}
