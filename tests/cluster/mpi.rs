//! The mpi back end, on real libraries.

use super::network::{Network, address, installed};
use super::nodes::Nodes;
use super::{EVERY_OP, SMALL, assert_all_verified, hosts};
use crate::support::*;

/// Debian's two MPI libraries, each with its launcher.
pub const BOTH: [(&str, &str); 2] =
    [("libmpi.so.40", "mpirun.openmpi"), ("libmpich.so.12", "mpiexec.mpich")];

fn on(library: &str, plan: &str) -> String {
    format!("backend = 'mpi'\nlibrary = '{library}'\n{plan}")
}

#[test]
#[ignore = "needs root, Open MPI 4 and 5, and MPICH 4 and 5"]
fn each_library_finds_its_launcher_and_verifies_every_op_in_the_dtypes_that_it_has() {
    let plan = format!(
        "{EVERY_OP}[[sweep]]\nnum_devices = 3\nin_place = [false, true]\n\
         [[sweep]]\nnum_devices = 2\nops = 'all_reduce'\ndtype = ['bf16', 'f16', 'f64', 'i8', 'i32']\n\
         redop = ['sum', 'min', 'max']\nbench_mode = 'batch'\n\
         [[sweep]]\nnum_devices = 2\nops = 'reduce_scatter'\nin_place = true\nwidth = 2\nbytes_grid = '1M'"
    );
    let network = Network::new(1);
    // Open MPI 5 does not accept `localhost` on a host whose name is an address.
    network.shell(0, "echo alone >/proc/sys/kernel/hostname");
    for (library, release, lacking) in [
        (BOTH[0].0.into(), "Open MPI v4", &["bf16", "f16"][..]),
        (BOTH[1].0.into(), "MPICH 4", &["bf16", "f16"]),
        (installed("openmpi/lib/libmpi.so.40"), "Open MPI v5", &["bf16"]),
        (installed("mpich/lib/libmpi.so.12"), "MPICH 5", &[]),
        (installed("mpich/lib/libmpi_abi.so.1"), "MPICH 5", &["bf16"]),
    ] {
        let run = network.run(&on(&library, &plan), &[]).exits(0).run_dir();
        assert_has(run.manifest()["nodes"][0]["versions"]["mpi"].as_str().unwrap(), &[release]);
        assert_eq!(run.summary().len(), 30);
        for row in run.summary().iter().filter(|row| !row["reason"].contains("in place")) {
            match lacking.contains(&row["dtype"].as_str())
                || row["dtype"] == "bf16" && row["redop"] != "sum"
            {
                true => assert_has(&row["reason"], &[release, "has no"]),
                false => assert_eq!([&row["status"], &row["verified"]], ["ok", "true"], "{row:?}"),
            }
        }
    }
}

#[test]
#[ignore = "needs root, Open MPI 4 and 5, and MPICH 4 and 5"]
fn each_library_verifies_every_root_split_dtype_and_reduction_that_it_has() {
    let network = Network::new(1);
    network.shell(0, "echo alone >/proc/sys/kernel/hostname");
    for (library, halves) in [
        (BOTH[0].0.to_owned(), &[][..]),
        (BOTH[1].0.into(), &[]),
        (installed("openmpi/lib/libmpi.so.40"), &["f16"]),
        (installed("mpich/lib/libmpi.so.12"), &["f16", "bf16"]),
    ] {
        let mut summary = network.run(&on(&library, coverage::EVERY_KIND), &[]).run_dir().summary();
        // MPICH 4.0.2 compares unsigned values as signed, as a plain C program shows too.
        for row in summary.iter_mut().filter(|row| library == BOTH[1].0 && row["status"] == "wrong")
        {
            assert!(row["dtype"].starts_with('u') && row["redop"].starts_with('m'), "{row:?}");
            row.extend([("status".into(), "ok".into()), ("verified".into(), "true".into())]);
        }
        coverage::assert_verified_unless(&summary, |case| match case {
            [_, _, "avg", _] => Some("MPI has no avg"),
            [_, "f8e4m3" | "f8e5m2", ..] | [_, "bf16", "min" | "max" | "prod", _] => Some("has no"),
            [_, dtype @ ("f16" | "bf16"), ..] if !halves.contains(&dtype) => Some("has no"),
            _ => None,
        });
        let overlap = "replicates = 1\nsamples = 2\nnum_devices = 2\nops = 'all_reduce'\n\
                       dtype = 'f32'\nbytes_grid = 4096\noverlap = 'matmul'\nmatmul_size = 32";
        let run = network.run(&on(&library, overlap), &[]).exits(0).run_dir();
        assert!(number(&run.summary()[0], "matmul_slowdown") > 0.0);
    }
}

#[test]
#[ignore = "needs root, Open MPI 4 and 5, and MPICH 4 and 5"]
fn every_op_verifies_across_two_namespaces_in_the_stated_order() {
    let network = Network::new(2);
    let newer = [
        ("openmpi/lib/libmpi.so.40", "openmpi/bin/mpirun"),
        ("mpich/lib/libmpi.so.12", "mpich/bin/mpiexec"),
    ];
    let newer = newer.map(|(library, program)| (installed(library), installed(program)));
    for (library, program) in BOTH.into_iter().chain(newer.iter().map(|(a, b)| (&**a, &**b))) {
        let plan = on(library, &format!("{EVERY_OP}{}", network.launcher(program, &[1, 0], 2)));
        let run = network.run(&plan, &[]).exits(0).run_dir();
        assert_all_verified(&run, 7);
        assert_eq!(hosts(&run), [address(1), address(0)]);
        assert_eq!(column(&run.summary(), "topology_tier"), ["0"; 7]);
    }
}

#[test]
#[ignore = "needs root, Open MPI and MPICH"]
fn the_launcher_of_another_mpi_is_refused_before_any_timing() {
    let network = Network::new(1);
    for [(library, _), (_, program)] in [BOTH, [BOTH[1], BOTH[0]]] {
        let plan = on(library, &format!("{EVERY_OP}launcher.program = '{program}'"));
        network.run(&plan, &[]).exits(4).says(&[program, "must be of one MPI"]);
    }
    assert!(network.sandbox.runs().is_empty());
}

#[test]
#[ignore = "needs root and Open MPI"]
fn the_shipped_plan_runs_on_one_node_and_keeps_its_run_id() {
    let (network, plan) =
        (Network::new(1), std::fs::read_to_string(shipped("plans/mpi-cluster.toml")).unwrap());
    let flags = [
        "--set",
        "bytes_grid=1K",
        "--set",
        "num_devices=2",
        "--set",
        "replicates=1",
        "--set",
        "library=libmpi.so.40",
    ];
    let [first, second] = [(); 2].map(|()| network.run(&plan, &flags).exits(0).run_dir());
    assert_all_verified(&first, 4);
    assert_eq!(first.manifest()["run_id"], second.manifest()["run_id"]);
}

#[test]
#[ignore = "needs root and Open MPI"]
fn rewritten_inputs_verify_and_are_never_silently_compared_with_others() {
    const CAUTION: &str = "not like for like";
    let network = Network::new(1);
    let plan = "library = 'libmpi.so.40'\nbackend = 'mpi'\nreplicates = 1\nsamples = 2\n\
                num_devices = 2\nops = ['all_reduce', 'reduce_scatter']\ndtype = 'f32'\n\
                bytes_grid = 1000\nin_place = [false, true]\nbench_mode = ['event', 'batch']\n\
                variant = [{ name = 'mpi' }, { name = 'host', backend = 'host' }]";
    let [unlike, like] = ["false", "true"].map(|value| {
        network.run(plan, &["--set", &format!("mpi_rewrite_inputs={value}")]).exits(0).run_dir()
    });
    assert_all_verified(&like, 16);
    assert!(unlike.text("report.md").contains(CAUTION));
    assert!(!like.text("report.md").contains(CAUTION));
    let [old, new] = [unlike, like].map(|run| format!("{}:mpi", run.name()));
    let diff = network.sandbox.collplan(&["diff", &old, &new, "--json"]).json();
    assert_eq!(diff["stack_changes"][0]["key"], "mpi_rewrite_inputs");
    let cautions = diff["cautions"].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
    assert_eq!(cautions.filter(|it| it.starts_with("Only one side")).count(), 1);
}

#[test]
fn it_cannot_run_under_a_launcher_that_calls_collplan() {
    let ended = Nodes::new(2, SMALL).run(&["--backend", "mpi"], 2);
    ended.into_iter().for_each(|node| drop(node.says(&["calls its launcher itself"])));
}

#[test]
fn a_library_that_is_missing_is_named() {
    Sandbox::new()
        .run(&on("./none.so", EVERY_OP), &[])
        .exits(4)
        .says(&["cannot load an MPI library", "./none.so"]);
}
