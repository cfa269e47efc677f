//! The `trace_view.json` of Ascend's profiler.

use serde_json::{Value, json};

use super::*;

fn on_lane(tid: u32, name: &str, args: Value) -> Value {
    json!({ "name": name, "pid": 5, "tid": tid, "ts": "1736408883732241.564", "dur": 80.5, "args": args, "ph": "X" })
}

fn operator(tid: u32, name: &str, count: u64) -> Value {
    on_lane(tid, &format!("hcom_{name}__586_0_1"), json!({ "data_type": "BFP16", "count": count }))
}

fn lane(tid: u32, group: &str) -> Value {
    let name = format!("Group {group} Communication");
    json!({ "name": "thread_name", "pid": 5, "tid": tid, "args": { "name": name }, "ph": "M" })
}

fn notify(tid: u32, peer: u64) -> Value {
    on_lane(tid, "Notify_Wait", json!({ "src rank": 0, "dst rank": peer }))
}

#[test]
fn a_count_means_what_hccl_takes_for_that_op() {
    let ops = ["allReduce", "allGather", "reduceScatter", "alltoall", "alltoallv"];
    let mut events = Vec::from(ops.map(|op| operator(0, op, 100)));
    events.iter_mut().for_each(|event| event["args"]["rank_size"] = 4.into());
    events.push(on_lane(9, "AscendCL@hcom_allReduce_", json!({})));
    events.push(on_lane(9, "hcom_allReduce_AivKernel", json!({})));
    events.push(on_lane(9, "c10d::allreduce_", json!({ "Input Dims": ";\r\n" })));
    let expected = [
        "all_gather bf16 4 200 x1",
        "all_reduce bf16 4 200 x1",
        "all_to_all bf16 4 200 x1",
        "all_to_all bf16 4 800 x1",
        "reduce_scatter bf16 4 800 x1",
    ];
    assert_eq!(JobPlan::of(json!(events).to_string(), "").calls(), expected);
}

#[test]
fn a_group_comes_from_the_metadata_or_the_tasks_or_is_asked_for() {
    let sandbox = Sandbox::new();
    let events = [
        vec![lane(0, "group_name_5"), operator(0, "allReduce", 1)],
        vec![lane(3, "1"), operator(3, "allReduce", 2), notify(4, 4_294_967_295)],
        Vec::from_iter((1..4).map(|peer| notify(4, peer))),
        vec![lane(6, "2"), operator(6, "allReduce", 3), notify(7, 1), notify(7, 15)],
    ];
    sandbox.write("pt/ASCEND_PROFILER_OUTPUT/trace_view.json", json!(events.concat()).to_string());
    sandbox.write("pt/ASCEND_PROFILER_OUTPUT/communication.json", "{\"step1\": {}}");
    let groups = json!({ "parallel_group_info": { "group_name_5": { "global_ranks": [0, 8] } } });
    sandbox.write("pt/profiler_metadata.json", groups.to_string());
    line(&sandbox, "init job.toml --from-trace pt").exits(2).says(&["--world-size N"]);

    let plan = JobPlan::init(&sandbox, "pt --world-size 16");
    assert_eq!(
        plan.calls(),
        ["all_reduce bf16 16 6 x1", "all_reduce bf16 2 2 x1", "all_reduce bf16 4 4 x1"]
    );
    plan.says(&[
        "rank_stride = 8",
        "ranks 0 to 3 has 4 ranks",
        "the world is the group",
        "traced_us = 80.5",
    ]);
}
