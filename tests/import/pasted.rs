//! Tables that were pasted with only part of their surroundings.

use super::generated::{BANNER, FOOTER, HEADER, launch, rank_line, rows, table};
use super::{HCCL_TEST, OSU};
use crate::support::Sandbox;

#[track_caller]
fn shapes(log: &str, flags: &str) -> Vec<String> {
    let mut shapes =
        Sandbox::new().import(log, flags).cases("num_devices,topology_tier,replicates");
    shapes.sort();
    shapes.dedup();
    shapes
}

/// A table of broadcast, whose bandwidths do not show the rank count.
fn broadcast() -> String {
    table(2, 1.0).replace("sum  -1", "none   0")
}

#[test]
fn a_rank_line_belongs_to_the_table_below_it_and_gives_no_tier() {
    let log = [rank_line(7, "b"), table(8, 1.0), rank_line(15, "d"), table(16, 1.0)].concat();
    assert_eq!(shapes(&log, ""), ["16,,1", "8,,1"]);
    assert_eq!(shapes(&log.replace(FOOTER, ""), ""), ["16,,1", "8,,1"]);
    let two_hosts = [rank_line(0, "a"), rank_line(7, "b"), broadcast()].concat();
    assert_eq!(shapes(&two_hosts, ""), ["8,0,1"]);
}

#[test]
fn a_table_never_gets_the_ranks_of_the_one_above() {
    let sandbox = Sandbox::new();
    let first = launch(&["a"], 1.0);
    for first in [first.replace(FOOTER, ""), first] {
        assert_eq!(shapes(&(first.clone() + &table(24, 1.0)), ""), ["24,,1", "8,1,1"]);
        sandbox.import(first.clone() + &broadcast(), "").exits(2).says(&["add --num-devices N"]);
        let headless = sandbox.import(format!("{first}On 24 GPUs:\n{}", rows(24, 1.0)), "");
        assert_eq!(headless.cases("num_devices,replicates"), ["8,1"; 8]);
        headless.says(&["looks like a row", "4 times: lines "]);
    }
}

#[test]
fn the_ratio_of_the_bandwidths_gives_the_ranks_where_only_one_count_fits() {
    for ranks in [2, 3, 16, 48] {
        assert_eq!(shapes(&table(ranks, 1.0), ""), [format!("{ranks},,1")]);
    }
    let cut_list = [BANNER, &rank_line(0, "a"), &rank_line(1, "a"), &table(16, 1.0)].concat();
    assert_eq!(shapes(&cut_list, ""), ["16,,1"]);

    let (sandbox, large) = (Sandbox::new(), table(512, 1.0));
    let stray = sandbox.import(rank_line(23, "c") + &table(16, 1.0), "").says(&["of another test"]);
    assert_eq!(stray.cases("num_devices")[0], "16");
    sandbox.import(&large, "").exits(2).says(&["add --num-devices N"]);
    sandbox.import(&large, "--num-devices 8").exits(2).says(&["is not that of 8 ranks"]);
    sandbox.import(rank_line(7, "a") + &large, "").exits(2).says(&["`Rank` lines are missing"]);
    assert_eq!(shapes(&large, "--num-devices 512"), ["512,,1"]);
    sandbox.import(table(16, 1.0), "--num-devices 8").exits(2).says(&["the file says 16"]);
}

#[test]
fn a_command_line_gives_the_ranks_where_it_leaves_no_doubt() {
    for command in [
        "$ mpirun -np 12 ./build/broadcast_perf -b 8 -n 100",
        "/opt/bin/mpiexec.hydra -n 3 \\\n> -ppn 1 broadcast_perf \\\n> -g 4 | tee -g 7",
        "srun -N3 --ntasks-per-node=2 broadcast_perf_mpi --ngpus 2",
        "me@box:~$ NCCL_DEBUG=WARN ./broadcast_perf -t 2 -g 6",
    ] {
        assert_eq!(shapes(&format!("{command}\n{}", broadcast()), ""), ["12,,1"], "{command}");
    }
    let sandbox = Sandbox::new();
    let listed = [rank_line(0, "a"), rank_line(1, "a")].concat();
    for above in [
        "mpirun -np $N broadcast_perf -g 1",
        "mpirun -np 4 broadcast_perf $FLAGS",
        "mpirun -np 4 broadcast_perf -g 1\nmpirun -np 8 broadcast_perf -g 1",
        "./run-everywhere.sh broadcast_perf -g 4",
        &format!("{listed}..."),
        &format!("mpirun -np 4 broadcast_perf -g 1\n{listed}"),
    ] {
        let log = format!("{above}\n{}", broadcast());
        sandbox.import(&log, "").exits(2).says(&["add --num-devices N"]);
        assert_eq!(shapes(&log, "--num-devices 4"), ["4,,1"]);
    }
}

#[test]
fn a_command_line_applies_to_the_next_table_of_its_own_program() {
    let sandbox = Sandbox::new();
    let hccl = "mpirun -n 4 ./bin/reduce_scatter_test -p 4 -d bfp16 -o max";
    let log = format!("mpirun -np 2 osu_alltoall -l\n{OSU}{hccl}\n{HCCL_TEST}");
    let mut cases = sandbox.import(&log, "").cases("op,dtype,redop,in_place,num_devices");
    cases.dedup();
    assert_eq!(cases, ["reduce_scatter,bf16,max,false,4", "all_to_all,i8,,true,2"]);
    let default = format!("mpirun -n 4 all_gather_test -b 8K\n{HCCL_TEST}");
    assert_eq!(sandbox.import(default, "").cases("op,dtype")[0], "all_gather,f32");
    for log in [log + OSU, format!("mpirun -np 2 osu_bcast\n{OSU}")] {
        sandbox.import(log, "").exits(2).says(&["add --num-devices N"]);
    }
    let registered = format!("./all_reduce_perf -g 8 -R 2\n{}", table(8, 1.0));
    assert_eq!(sandbox.import(registered, "").cases("buffers")[0], "symmetric");
}

#[test]
fn the_name_of_the_file_only_chooses_among_the_ops_that_fit() {
    let sandbox = Sandbox::new();
    let unchecked = table(2, 1.0).replace("      0", "    N/A");
    for (name, op) in [("AllReduce-2.log", "all_reduce"), ("sendrecv.log", "send_recv")] {
        sandbox.write(name, rank_line(1, "a") + &unchecked);
        assert_eq!(sandbox.line(&format!("import {name}")).cases("op")[0], op);
    }
    sandbox.write("broadcast.log", &unchecked);
    sandbox.line("import broadcast.log").exits(2).says(&["add --op OP"]);
}

#[test]
fn rows_without_a_header_are_reported() {
    let sandbox = Sandbox::new();
    sandbox.import(format!("Look:\n{}", rows(8, 1.0)), "").exits(2).says(&["row on line 2"]);
    let log = format!("1024  12.50\n{HEADER}{}", rows(8, 1.0));
    sandbox.import(log, "").exits(0).says(&["line 1: left out a line that looks like a row"]);
}
