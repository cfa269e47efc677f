//! Real logs. The figures here were read from the files, with the median taken over repeats.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::support::Sandbox;

const COLUMNS: &str = "op,in_place,num_devices,total_bytes,replicates,median_us,verified";

/// A file or folder, its flags, the number of its cases, and the [`COLUMNS`] of one of them.
const IMPORTED: &str = "\
h100/one_rank.log | | 46 | all_reduce,true,1,536870912,1,0.45,true
h100/per_iteration.json | | 6 | all_reduce,true,2,1024,1,4512.26625,true
h100/per_iteration.log | | 6 | all_reduce,true,2,32768,1,4519.89,true
h100/two_ranks_three_cycles.log | | 18 | all_reduce,false,2,67108864,3,37129.6,true
hccl_test/all_reduce_8p_docs_example.log | --op all_reduce --num-devices 8 --dtype f32 | 14 | all_reduce,false,8,67108864,1,2630.2,true
hcom | | 60 | reduce_scatter,false,2,33554432,1,67514.87,false
nccl-tests/info_interleaved_2gpu.log | | 56 | all_reduce,false,1,1073741824,2,2667.75,true
nccl-tests/not_mpi_four_rank0_interleaved.log | | 54 | all_to_all,false,1,1073741824,4,5244.55,true
nccl-tests/old_allgather_a100x8.log | | 58 | all_gather,true,8,8589934592,1,32669.0,false
nccl-tests/old_allreduce_a100x8.log | | 64 | all_reduce,false,8,8589934592,1,63896.0,false
nccl-tests/old_alltoall_a100x8.log | | 58 | all_to_all,false,8,2147483648,1,8510.4,false
nccl-tests/old_broadcast_a100x8.log | | 64 | broadcast,false,8,2147483648,1,9314.2,false
nccl-tests/old_concatenated_threads.log | --op all_reduce | 25 | all_reduce,false,32,1073741824,1,515875.0,false
nccl-tests/old_reduce_a100x8.log | | 64 | reduce,true,8,4294967296,1,18570.0,false
nccl-tests/old_reducescatter_a100x8.log | | 58 | reduce_scatter,false,8,2147483648,1,8356.9,false
nccl-tests/truncated_patched_build.log | | 48 | all_gather,true,2,268435456,1,261029.0,true
nccl-tests/v2.17.6_failed_then_sci_notation.log | | 20 | send_recv,false,8,17179869184,1,16000000.0,true
nccl-tests/v2.17.6_pair_healthy.log | | 40 | all_to_all,true,2,17179869184,1,631396.0,false
nccl-tests/v2.17.8_multi_op_10nodes.log | | 100 | all_reduce,true,10,17179869184,1,632577.0,true
nccl-tests/v2.17.8_multi_op_1node.log | | 100 | reduce_scatter,false,4,17179869184,1,36407.4,true
nccl-tests/v2.18.0_tag_output.log | | 16 | all_reduce,false,2,134217728,1,58479.5,true
osu/v5.9_concatenated.log | --num-devices 4 | 12 | all_reduce,false,4,131072,1,360.73,false
osu/v7.5_alltoall_cpu_validation.log | --num-devices 8 | 21 | all_to_all,false,8,8388608,1,519.85,true
pairs/alps_cxi_hook/a_on.log | | 50 | all_reduce,false,8,134217728,1,1916.4,true
pairs/alps_cxi_hook/b_off.log | | 50 | all_reduce,true,8,134217728,1,43396.0,true
pairs/one_gpu_proto/a_default_3reps.log | | 16 | all_gather,false,2,134217728,3,63473.4,true
pairs/one_gpu_proto/b_simple_3reps.log | | 16 | all_gather,true,2,134217728,3,29228.8,true
pairs/osu5_ib_vs_roce/ib.log | --num-devices 2 | 19 | all_reduce,false,2,1048576,1,3730.69,false
pairs/osu5_ib_vs_roce/roce.log | --num-devices 2 | 19 | all_reduce,false,2,1048576,1,3677.27,false
pairs/osu7_cxi_hook/a_on.log | --num-devices 8 | 21 | all_to_all,false,8,8388608,1,486.89,true
pairs/osu7_cxi_hook/b_off.log | --num-devices 8 | 21 | all_to_all,false,8,8388608,1,5545.28,true
same-setup | --num-devices 2 | 18 | all_reduce,false,2,1048576,20,348.88,false";

/// Every other file is no output of a benchmark at all.
const REFUSED: [(&str, &str); 4] = [
    ("hccl_test/init_failure_retcode7.log", "retcode: 7"),
    ("nccl-tests/v2.17.6_failed_16ranks.log", "the test failed: Test NCCL failure common.cu:1279"),
    ("nccl-tests/v2.17.6_failed_no_rows.log", "the test failed: Test NCCL failure alltoall.cu:274"),
    ("osu/v7.5_bw_validation.log", "`OSU MPI Bandwidth Test v7.5` is not a collective benchmark"),
];

fn files(path: &Path) -> BTreeSet<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
        Err(_) => [path.into()].into(),
    }
}

#[test]
#[ignore = "needs the sample files"]
fn every_sample_imports_with_its_figures_or_is_refused_for_the_right_reason() {
    let samples = std::env::var_os("COLLPLAN_SAMPLES").expect("COLLPLAN_SAMPLES is set");
    let samples = Path::new(&samples).canonicalize().unwrap();
    let sandbox = Sandbox::new();
    let import = |path: &Path, flags: &str| {
        let arguments = ["import", path.to_str().unwrap()].into_iter();
        sandbox.collplan(&Vec::from_iter(arguments.chain(flags.split_whitespace())))
    };
    let mut left = files(&samples);
    for line in IMPORTED.lines() {
        let cells: Vec<_> = line.split('|').map(str::trim).collect();
        let [name, flags, count, case] = cells[..] else { panic!("{line}") };
        let path = samples.join(name);
        let cases = import(&path, flags).cases(COLUMNS);
        assert_eq!(cases.len().to_string(), count, "{name}");
        assert!(cases.iter().any(|found| found == case), "{name}: {cases:#?}");
        if !flags.is_empty() {
            import(&path, "").exits(2).says(&["does not state", "add --"]);
        }
        left.retain(|file| !file.starts_with(&path));
    }
    for path in left {
        let known = REFUSED.iter().find(|(name, _)| path.ends_with(name));
        let reason = known.map_or("not the output of a collective benchmark", |known| known.1);
        import(&path, "").exits(2).says(&[reason]);
    }
}
