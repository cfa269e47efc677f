//! Roots, barriers, uneven splits, split communicators and the less common types.

use super::generated::{BANNER, rank_line, table};
use super::{HCCL_TEST, IMB, NCCL, OSU};
use crate::support::Sandbox;

#[track_caller]
fn series(log: &str, flags: &str, columns: &str) -> Vec<String> {
    let mut series = Sandbox::new().import(log, flags).cases(columns);
    series.sort();
    series.dedup();
    series
}

#[test]
fn each_root_is_a_case_of_its_own() {
    let rows = String::from_iter(NCCL.split_inclusive('\n').filter(|line| line.contains("float")));
    let roots = [0, 3].map(|root| rows.replace(" -1 ", &format!("  {root} "))).concat();
    let gather = NCCL.replace(&rows, &roots).replace("all_gather_perf", "gather_perf");
    assert_eq!(series(&gather, "", "op,root,replicates"), ["gather,0,1", "gather,3,1"]);
    assert_eq!(series(&gather, "", "message_bytes,total_bytes")[1], "256,1024");

    let hccl = format!("mpirun -n 8 scatter_test -r 5 -d uint8\n{HCCL_TEST}");
    assert_eq!(series(&hccl, "", "op,dtype,root,message_bytes")[0], "scatter,u8,5,1024");
    let osu = OSU.replace("All-to-All Personalized Exchange", "Scatter");
    let fixed = format!("mpirun -np 4 osu_scatter -k fixed:2\n{osu}");
    assert_eq!(series(&fixed, "", "op,root,message_bytes,total_bytes")[0], "scatter,2,1024,4096");
    let both = format!("{osu}mpirun -np 4 osu_scatter -k rotate\n{osu}");
    assert_eq!(series(&both, "--num-devices 4", "variant"), ["default", "root=rotating"]);
    Sandbox::new().import(fixed.replace("fixed:2", "fixed:4"), "").exits(2).says(&["the root"]);
}

#[test]
fn gather_and_scatter_print_the_same_rows() {
    let unnamed =
        NCCL.replace("Collective test", "").replace("all_gather_perf", "").replace(" -1 ", "  0 ");
    Sandbox::new().import(&unnamed, "").exits(2).says(&["gather or scatter; add --op"]);
    assert_eq!(series(&unnamed, "--op scatter", "op,num_devices"), ["scatter,4"]);
}

#[test]
fn the_types_and_reductions_of_each_tool_are_read() {
    let typed = |dtype: &str, redop: &str| {
        let log = NCCL.replace("all_gather_perf", "reduce_scatter_perf").replace("none", redop);
        let bytes = |count: u64| (count * 4).to_string();
        let log = [64, 16384, 4194304].iter().fold(log, |log, &count| {
            log.replace(&format!(" {count}     float"), &format!(" {} {dtype}", bytes(count)))
        });
        series(&log, "", "dtype,redop,num_devices")
    };
    assert_eq!(typed("f8e5m2", "avg"), ["f8e5m2,avg,4"]);
    assert_eq!(typed("fp8_e4m3", "prod"), ["f8e4m3,prod,4"]);
    assert_eq!(typed("uint8", "min"), ["u8,min,4"]);
    let imb = series(&IMB.replace("MPI_CHAR", "MPI_BYTE"), "", "op,dtype");
    assert_eq!(imb[1], "all_to_all,u8");
}

#[test]
fn a_barrier_has_no_size_and_matches_a_planned_one() {
    let sandbox = Sandbox::new();
    let osu = "mpirun -np 2 osu_barrier\n# OSU MPI Barrier Latency Test v7.5\n\
               # Avg Latency(us)  Min Latency(us)  Max Latency(us)  Iterations\n 1.25 1.00 1.50 1000\n";
    let imb = "# Benchmarking Barrier\n# #processes = 2\n\
               #repetitions  t_min[usec]  t_max[usec]  t_avg[usec]\n1000  1.00  1.50  1.25\n";
    let plan = "backend = 'host'\nops = 'barrier'\nnum_devices = 2\nreplicates = 1\nsamples = 3";
    sandbox.run(plan, &["--label", "planned"]).exits(0);
    for (log, label) in [(osu, "osu"), (imb, "imb")] {
        let import = sandbox.import(log, &format!("--label {label}"));
        assert_eq!(import.cases("op,dtype,message_bytes,median_us,max_us"), ["barrier,,,1.25,1.5"]);
        let diff = sandbox.line(&format!("diff planned {label} --fail-on none"));
        diff.exits(0).says(&["1 case: "]);
    }
}

#[test]
fn an_uneven_test_never_matches_an_even_case() {
    let even = NCCL.replace("all_gather_perf", "alltoall_perf");
    let uneven = NCCL.replace("all_gather_perf", "alltoallv_perf");
    let records = include_str!("logs/rccl-tests.json").replace("AllReduce", "AlltoAllv");
    // rccl-tests prints no reduction for it, and older builds no name.
    let unnamed =
        even.replace("Collective test", "").replace("alltoall_perf", "").replace("none", "");
    for (log, flags) in [(&uneven, ""), (&records, ""), (&unnamed, "--op all_to_all")] {
        assert_eq!(series(log, flags, "op,splits"), ["all_to_all,uneven"]);
    }
    assert_eq!(series(&(even.clone() + &uneven), "", "splits,replicates"), ["even,1", "uneven,1"]);
    let sandbox = Sandbox::new();
    sandbox.import(even, "--label even").exits(0);
    sandbox.import(uneven, "--label uneven").exits(0);
    sandbox.line("diff even uneven").exits(2).says(&["no case in common", "`splits`"]);

    // These two send the same amount to each peer.
    let osu = OSU.replace("All-to-All ", "All-to-Allv ");
    assert_eq!(series(&osu, "--num-devices 4", "splits"), ["even"]);
    let hccl = format!("mpirun -n 8 alltoallvc_test -b 8K\n{HCCL_TEST}");
    assert_eq!(series(&hccl, "", "op,splits"), ["all_to_all,even"]);
}

#[test]
fn a_split_test_has_the_shape_of_its_groups() {
    let split = |group: fn(usize) -> usize| {
        let line = |rank: usize| {
            let line = rank_line(rank, ["a", "b"][rank / 4]);
            line.replace("Group  0", &format!("Group  {}", group(rank)))
        };
        let members = (0..8).filter(|&rank| group(rank) == 0).count();
        let log = [BANNER, &String::from_iter((0..8).map(line)), &table(members, 1.0)].concat();
        series(&log, "", "num_devices,placement,rank_stride,rank_list,topology_tier")
    };
    assert_eq!(split(|rank| rank / 4), ["4,concurrent,1,,1"]);
    assert_eq!(split(|rank| rank % 4), ["2,rails,1,,0"]);
    assert_eq!(split(|rank| rank % 2), ["4,concurrent,2,,0"]);
    assert_eq!(split(|rank| rank & 2), ["4,concurrent,,0-1,4-5,0"]);
}
