//! What `import` refuses, with exit 2 and no run.

use super::{HCCL_FLAGS, HCCL_TEST, NCCL, NCCL_JSON, OSU, TABLE};
use crate::support::{Sandbox, assert_has};

#[track_caller]
fn refused(content: impl AsRef<[u8]>, flags: &str, words: &[&str]) {
    let sandbox = Sandbox::new();
    sandbox.import(content, flags).exits(2).says(&["input.log"]).says(words);
    assert!(sandbox.runs().is_empty());
}

#[test]
fn a_file_that_is_no_collective_benchmark_says_so() {
    refused("", "", &["it is empty"]);
    refused("size,time\n1,2\n", "", &["not the output of a collective benchmark"]);
    refused([0x7f, 0xff, 0, 0xfe, 1], "", &["not the output of a collective benchmark"]);
    refused("nvbandwidth Version: v0.7\n", "", &["the output of nvbandwidth"]);
    let point_to_point = OSU.replace("All-to-All Personalized Exchange Latency", "Bandwidth");
    refused(point_to_point, "--num-devices 2", &["Bandwidth Test", "not a collective benchmark"]);
    refused(NCCL.replace("all_gather_perf", "hypercube_perf"), "", &["`hypercube_perf` is not"]);
    refused(NCCL.replace("  time  ", "  cputime  "), "", &["-C 1"]);
    refused(&NCCL[..NCCL.find("        1024 ").unwrap()], "", &["no row was completed"]);
    refused(NCCL_JSON.replace("\"count\":512,", ""), "", &["missing field `count`"]);
}

#[test]
fn what_a_file_does_not_state_is_asked_for_and_what_it_states_is_not_overruled() {
    refused(HCCL_TEST, "", &["add --op OP --num-devices N --dtype TYPE"]);
    refused(HCCL_TEST, "--op all_reduce --dtype f32", &["the rank count; add --num-devices N"]);
    refused(OSU, "", &["add --num-devices N"]);
    refused(TABLE, "", &["add --op OP"]);
    refused(NCCL, "--num-devices 8", &["the file says 4, but --num-devices says 8"]);
    refused(NCCL, "--op all_reduce", &["the file says all_gather"]);
    refused(NCCL, "--dtype bf16", &["the file says f32"]);
}

#[test]
fn an_unreadable_file_of_a_folder_is_listed_and_the_others_are_imported() {
    let sandbox = Sandbox::new();
    sandbox.write("logs/a.yaml", "sizes: all");
    sandbox.write("logs/b.log", OSU);
    sandbox.write("logs/old/c.log", NCCL);
    let causes = ["logs/a.yaml: it is not", "logs/b.log: line 2", "logs/old: it is a folder"];
    sandbox.line("import logs").exits(2).says(&causes);
    sandbox.write("logs/c.log", NCCL);
    let import = sandbox.line("import logs").says(&causes);
    assert_eq!(import.cases("op"), ["all_gather"; 6]);
    assert_has(&import.run_dir().text("manifest.toml"), &causes);
    sandbox.line("import logs/c.log logs/a.yaml").exits(2);
}

#[test]
fn each_limit_is_named() {
    refused("\n".repeat(1_000_001), "", &["limit of 1000000"]);
    refused(HCCL_TEST.replace("\n8192", "\n18446744073709551615"), HCCL_FLAGS, &["size", "limit"]);
    refused(OSU.replace("65536", "9223372036854775807"), "--num-devices 4", &["size", "limit"]);
    refused(TABLE.replace(",16,", ",4294967297,"), "--op all_gather", &["1 to 65536"]);
    refused(TABLE.to_owned() + &"1".repeat(70_000), "", &["limit of 65536 bytes"]);

    let sandbox = Sandbox::new();
    let repeats = OSU.to_owned() + &"16 1.25\n".repeat(10_000);
    sandbox.import(repeats, "--num-devices 2").exits(2).says(&["limit of 10000 replicates"]);
    std::fs::File::create(sandbox.path("big.log")).unwrap().set_len(65 << 20).unwrap();
    sandbox.line("import big.log").exits(2).says(&["limit of 64 MiB"]);
    sandbox.line("import missing.log").exits(2).says(&["cannot read missing.log"]);
}
