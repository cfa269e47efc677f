//! The traces of torch.profiler, of each age.

use serde_json::{Value, json};

use super::*;

fn on_thread(tid: u32, mut event: Value) -> Value {
    event["tid"] = tid.into();
    event
}

fn shapes(dims: Value, types: Value) -> Value {
    json!({ "Input Dims": dims, "Input type": types })
}

/// One NCCL call as a trace of 2024 shows it: five times.
fn five_times(start: f64, name: &str, more: Value) -> Vec<Value> {
    let mut args = json!({
        "External id": start as u64, "Collective name": name, "dtype": "BFloat16",
        "In msg nelems": 4096, "Out msg nelems": 4096, "Group size": 64,
        "Process Group Description": "secret-group", "In split size": "[]",
    });
    args.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let annotation = format!("nccl:{name}");
    vec![
        on_thread(7, event("kernel", "ncclDevKernel_Generic", start + 5000.0, 250.0, args.clone())),
        on_thread(7, event("gpu_user_annotation", &annotation, start + 5000.0, 250.0, json!({}))),
        event("user_annotation", &annotation, start + 2.0, 5.0, json!({})),
        event("cpu_op", "record_param_comms", start + 1.0, 8.0, args),
        event("cpu_op", &format!("c10d::{name}_"), start, 10.0, json!({})),
    ]
}

#[test]
fn a_call_that_is_shown_five_times_counts_once_and_no_name_enters_the_plan() {
    let mut events = vec![step_mark(1), step_mark(2)];
    for start in [1000.0, 2000.0] {
        events.extend(five_times(start + 10.0, "allreduce", json!({})));
        events.extend(five_times(start + 30.0, "allreduce", json!({})));
        let wait = json!({ "Collective name": "wait", "dtype": "Byte", "In msg nelems": 0 });
        events.push(event("cpu_op", "record_param_comms", start + 50.0, 1.0, wait));
    }
    let plan = JobPlan::of(kineto(0, 64, &events), "");
    assert_eq!(plan.calls(), ["all_reduce bf16 64 8192 x2"]);
    plan.says(&["traced_us = 250.0", "rank 0 of 64", "2 steps", "every reduction is a sum"]);
    assert!(!plan.text.contains("secret") && !plan.text.contains("Left out"), "{}", plan.text);
}

#[test]
fn groups_and_splits_come_from_lists_inside_strings() {
    let shortened =
        format!("[{}..., 504]", String::from_iter((0..29).map(|at| format!("{}, ", 8 * at))));
    let uneven = json!({
        "Group size": 3, "Process Group Ranks": "[0, 1, 5]", "dtype": "Long",
        "In msg nelems": 60, "In split size": "[10, 20, 30]",
    });
    let events = [
        five_times(10.0, "reduce_scatter", json!({ "Process Group Ranks": shortened })),
        five_times(30.0, "all_to_allv", uneven),
        five_times(50.0, "send", json!({ "Dst Rank": 128 })),
        five_times(70.0, "recv", json!({ "Src Rank": 128 })),
    ];
    let plan = JobPlan::of(kineto(0, 512, &events.concat()), "");
    let expected =
        ["all_to_all i64 3 480 x1", "reduce_scatter bf16 64 8192 x1", "send_recv bf16 2 8192 x1"];
    assert_eq!(plan.calls(), expected);
    plan.says(&[
        "rank_stride = 8",
        "ranks = [0, 1, 5]",
        "splits = [10, 20, 30]",
        "rank_stride = 128",
    ]);
    plan.says(&["marks no steps, is one step"]);
}

#[test]
fn an_old_trace_gives_sizes_by_shapes_and_times_by_the_launch() {
    let gather = shapes(json!([[64, 8], [8, 8], []]), json!(["c10::Half", "c10::Half", ""]));
    let ids = json!({ "External id": 77, "correlation": 77 });
    let events = [
        step_mark(1),
        event("cpu_op", "c10d::_allgather_base_", 1010.0, 9.0, gather),
        event("cpu_op", "record_param_comms", 1010.0, 9.0, json!({ "External id": 77 })),
        event(
            "cpu_op",
            "c10d::allreduce_",
            1019.0,
            9.0,
            shapes(json!([[]]), json!(["TensorList"])),
        ),
        event(
            "Operator",
            "nccl:all_reduce",
            1020.0,
            7.0,
            json!({ "Input dims": [[]], "Input type": ["long"] }),
        ),
        event("Runtime", "cudaLaunchKernel", 1022.0, 2.0, ids.clone()),
        on_thread(
            7,
            event("Kernel", "ncclKernel_AllReduce_RING_LL_Sum_int64_t", 2500.0, 33.0, ids),
        ),
    ];
    let plan = JobPlan::of(kineto(3, 16, &events), "");
    assert_eq!(plan.calls(), ["all_gather f16 8 128 x1", "all_reduce i64 16 8 x1"]);
    plan.says(&["the world is the group\nper_step = 1\ntraced_us = 33.0"]);
}

#[test]
fn gloo_events_on_other_threads_join_their_calls() {
    let on_gloo = |name, start, elements: u64, dtype: &str| {
        on_thread(
            9,
            event(
                "user_annotation",
                name,
                start,
                40.0,
                shapes(json!([[elements]]), json!([dtype])),
            ),
        )
    };
    let list = |elements: u64| shapes(json!([[[elements]]]), json!(["TensorList"]));
    let events = [
        event(
            "cpu_op",
            "c10d::_reduce_scatter_base_",
            10.0,
            5.0,
            shapes(json!([[50], [100]]), json!(["int", "int"])),
        ),
        event("cpu_op", "c10d::allreduce_", 20.0, 5.0, list(100)),
        event("cpu_op", "c10d::barrier", 30.0, 5.0, json!({})),
        on_gloo("gloo:all_reduce", 50.0, 100, "c10::BFloat16"),
        on_gloo("gloo:all_reduce", 100.0, 100, "int"),
        on_thread(9, event("user_annotation", "gloo:barrier", 150.0, 9.0, json!({}))),
    ];
    let plan = JobPlan::of(kineto(0, 2, &events), "");
    assert_eq!(
        ["all_reduce", "reduce_scatter", "barrier"].map(|op| plan.totals(op)),
        [[1.0, 200.0], [1.0, 400.0], [1.0, 0.0]]
    );
}

#[test]
fn what_is_left_out_is_said() {
    let events = [
        step_mark(1),
        all_reduce(500.0, 7),
        all_reduce(1010.0, 100),
        event("user_annotation", "nccl:broadcast", 1020.0, 1.0, json!({})),
        on_thread(9, event("user_annotation", "gloo:barrier", 1030.0, 1.0, json!({}))),
        on_thread(
            7,
            event("kernel", "ncclDevKernel_Generic", 1040.0, 1.0, json!({ "correlation": 5 })),
        ),
        event("cpu_op", "_C_custom_ar::all_reduce", 1050.0, 1.0, json!({})),
    ];
    let plan = JobPlan::of(kineto(0, 2, &events), "");
    assert_eq!(plan.calls(), ["all_reduce f32 2 400 x1"]);
    plan.says(&[
        "outside the marked steps",
        "broadcast with no size",
        "on gloo",
        "CUDA graph",
        "own kernels",
    ]);
}

#[test]
fn the_empty_step_that_ends_a_loop_is_no_step_but_accumulation_steps_are() {
    let steps = |count| Vec::from_iter((1..=count).map(step_mark));
    let ended = [steps(3), vec![all_reduce(1010.0, 4), all_reduce(2010.0, 4)]].concat();
    assert_eq!(JobPlan::of(kineto(0, 2, &ended), "").calls(), ["all_reduce f32 2 16 x1"]);
    let accumulating = [steps(4), vec![all_reduce(2010.0, 4)]].concat();
    assert_eq!(JobPlan::of(kineto(0, 2, &accumulating), "").calls(), ["all_reduce f32 2 16 x0.25"]);
    assert_eq!(
        JobPlan::of(kineto(0, 2, &ended), "--steps 8").calls(),
        ["all_reduce f32 2 16 x0.25"]
    );
}

#[test]
fn a_folder_of_ranks_gives_the_lowest_rank_once_however_the_files_are_saved() {
    let sandbox = Sandbox::new();
    let trace = |rank, elements| kineto(rank, 4, &[step_mark(1), all_reduce(1010.0, elements)]);
    let utf16 = Vec::from_iter(
        format!("\u{feff}{}", trace(0, 100)).encode_utf16().flat_map(u16::to_le_bytes),
    );
    sandbox.write("ranks/a.json.gz", gzip(trace(1, 100).as_bytes()));
    sandbox.write("ranks/b/later-steps.json", utf16);
    sandbox.write("ranks/c.json", format!("\u{feff}{}", trace(0, 100)).replace('\n', "\r\n"));
    sandbox.write("ranks/config.json", r#"{"learning_rate": 0.1}"#);
    let plan = JobPlan::init(&sandbox, "ranks");
    assert_eq!(plan.calls(), ["all_reduce f32 4 400 x1"]);
    plan.says(&["rank 0 of 4, from 2 steps"]);
    assert!(!plan.text.contains("Left out"));

    sandbox.write("ranks/d.json", trace(3, 900));
    JobPlan::init(&sandbox, "ranks").says(&["1 trace that differ", "pipeline"]);
}

#[test]
fn hundreds_of_nearly_equal_sizes_are_merged_and_keep_their_bytes() {
    let mut random = fastrand::Rng::with_seed(1);
    let sizes = Vec::from_iter(
        (0..900)
            .map(|at| [3, 100_000, 4_000_000][at % 3] * random.u64(80..120) / 100 + at as u64 % 7),
    );
    let events =
        Vec::from_iter(sizes.iter().enumerate().map(|(at, &size)| all_reduce(at as f64, size)));
    let plan = JobPlan::of(kineto(0, 8, &events), "");
    let [calls, bytes] = plan.totals("all_reduce");
    assert!(plan.collectives.len() <= 32 && calls == 900.0, "{}", plan.text);
    assert!((bytes / (4 * sizes.iter().sum::<u64>()) as f64 - 1.0).abs() < 0.001);
    plan.says(&["the mean of"]);
}
