//! The figures of each format.

use super::{HCCL_FLAGS, HCCL_TEST, IMB, NCCL, NCCL_JSON, OLD_NCCL, OSU};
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
fn the_op_of_an_old_log_is_inferred_from_its_rows_or_asked_for() {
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
    for flags in ["", "--num-devices 4"] {
        assert_eq!(sandbox.import(&trimmed, flags).cases("num_devices,topology_tier")[0], "4,");
    }
    assert_eq!(sandbox.import(NCCL.replace("Rank  3", ""), "").cases("num_devices")[0], "4");
}

#[test]
fn groups_and_graphs_are_cases_of_their_own() {
    let sandbox = Sandbox::new();
    let grouped = NCCL.replace("agg iters: 1", "agg iters: 4");
    assert_eq!(sandbox.import(&grouped, "").cases("submit,width,replays")[0], "grouped,4,");
    let graph = grouped.replace("graph: 0", "graph: 5");
    let columns = "submit,width,replays,buffers";
    let of_groups = sandbox.import(graph, "");
    assert_eq!(of_groups.cases(columns)[0], "graph,4,5,library");
    of_groups.says(&["a group for each iteration"]);
    let of_calls = NCCL.replace("graph: 0", "graph: 5");
    assert_eq!(sandbox.import(&of_calls, "").cases(columns)[0], "sequential_graph,20,5,library");
    let older = of_calls.replace("22803", "21805");
    assert_eq!(sandbox.import(older, "").cases(columns)[0], "sequential_graph,20,5,plain");
}

#[test]
fn a_blocking_test_gets_a_warning() {
    let sandbox = Sandbox::new();
    let text = NCCL.replace("# Using", "# Blocking Enabled: wait for completion\n# Using");
    let json = NCCL_JSON.replace("\"graph\":0", "\"blocking_collectives\":\"true\"");
    for log in [text, json] {
        sandbox.import(log, "").exits(0).says(&["waited for each call (`-z`)"]);
    }
}

#[test]
fn rccl_tests_is_read_as_text_json_and_csv() {
    let sandbox = Sandbox::new();
    let text = NCCL.replacen("# nccl-tests version", "rccl-tests: Version", 1);
    assert_eq!(sandbox.import(text, "").cases("backend,median_us")[0], "rccl,21.5");
    let lines = include_str!("logs/rccl-tests.json");
    let list = format!("[\n{}]", lines.replacen('\n', ",\n", 1));
    // The header that rccl-tests writes lacks the name of the column of nodes.
    let csv = include_str!("logs/rccl-tests.csv");
    let named = csv.replace("collective,", "collective,nodes,");
    let german = csv.replace(',', ";").replace('.', ",");
    for file in [lines, &list, csv, &named, &german, &csv.replace(',', ", ")] {
        let import = sandbox.import(file, "");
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
fn osu_on_nccl_is_of_that_back_end() {
    let sandbox = Sandbox::new();
    let cases =
        sandbox.import(OSU.replace("MPI-CUDA", "NCCL-CUDA"), "--num-devices 4").cases(SERIES);
    assert_eq!(cases[0], "all_to_all,i8,,4,,event,nccl");
}

#[test]
fn imb_gives_its_collectives_and_names_the_rest() {
    let sandbox = Sandbox::new();
    let columns = "op,dtype,num_devices,total_bytes,min_us,median_us,max_us";
    let import = sandbox.import(IMB, "").says(&["`IMB PingPong` is not", "line 30: IMB did not"]);
    let cases = [
        "all_reduce,f64,2,1024,2.25,2.5,2.75",
        "all_reduce,f64,4,1024,4.25,4.5,5.75",
        "reduce_scatter,f64,4,4096,6.25,6.5,7.75",
        "all_to_all,i8,4,4096,8.25,8.5,9.75",
    ];
    assert_eq!(import.cases(columns), cases);
    assert_eq!(import.stderr.lines().count(), 2, "{}", import.stderr);
    let old = sandbox.import(IMB.replace("2021.7", "2018 Update 1"), "");
    assert_eq!(old.cases("op,total_bytes")[2], "reduce_scatter,1024");
    sandbox.import(IMB.replace("Intel(R) MPI", ""), "").says(&["left out Reduce_scatter"]);
}

#[test]
fn percentiles_and_extremes_are_those_of_the_log_or_empty() {
    let sandbox = Sandbox::new();
    let columns = "median_us,min_us,p95_us,p99_us,max_us,algorithm,protocol";
    assert_eq!(sandbox.import(NCCL.repeat(2), "").cases(columns)[0], "21.5,,,,,,");

    let osu = |row: &str| {
        format!(
            "# OSU MPI Allreduce Latency Test v7.5\n# Size  Avg Latency(us)  Min Latency(us)  \
             Max Latency(us)  Iterations  P50 Tail Lat(us)  P90 Tail Lat(us)  P99 Tail Lat(us)\n\
             64  {row}\n"
        )
    };
    let rows = ["5.00 4.00 7.00 100 4.50 6.00 20.00", "6.00 3.00 6.50 100 5.50 7.00 30.00"];
    let import = sandbox.import(rows.map(osu).concat(), "--num-devices 2");
    assert_eq!(import.cases(columns), ["5.5,3.0,,25.0,7.0,,"]);
    assert_has(
        &import.run_dir().text("replicates.csv"),
        &["p50_us,p90_us", "4.0,4.5,6.0,,20.0,7.0"],
    );

    let nccl = |half: &str, end: &str, row: &str| {
        let half = format!("time algbw busbw #wrong {half}");
        format!("# size count type redop root {half} {half} {end}\n1024 64 float none -1 {row}\n")
    };
    let half = "9.00 0.11 0.09 0 8.00 12.00 11.00 3.50";
    let iterations = nccl("i_min i_max i_p99 i_cv%", "", &format!("{half} {half}"));
    assert_eq!(sandbox.import(iterations, "").cases(columns), ["9.0,8.0,,11.0,12.0,,"; 2]);
    let rccl = nccl("", "algo proto nchannels", "9.00 0.11 0.09 0 9.00 0.11 0.09 0 TREE LL128 4");
    assert_eq!(sandbox.import(rccl, "").cases(columns), ["9.0,,,,,TREE,LL128"; 2]);
    let statistics = r#""out_of_place_per_iter":{"min_us":8,"p95_us":9,"p99_us":10,"max_us":11},"#;
    let json = NCCL_JSON.replacen("\"in_place\"", &format!("{statistics}\"in_place\""), 1);
    assert_eq!(sandbox.import(json, "").cases(columns)[0], "8.125,8.0,9.0,10.0,11.0,,");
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
