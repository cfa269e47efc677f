//! NCCL's `COLL` lines.

use super::*;

/// A call of f32 in a group of 4. `origin` is "host:pid:tid [device]".
fn call(origin: &str, op: &str, count: u64, root: u32) -> String {
    format!(
        "{origin} NCCL INFO {op}: opCount 1f sendbuff 0x10 recvbuff 0x20 acc (nil) count {count} \
         datatype 7 op 2 root {root} comm 0xc0 [nranks=4] stream 0x5\n"
    )
}

#[test]
fn one_device_is_counted_wherever_its_records_start() {
    let mut log = String::from("[rank0]: starting\n");
    for prefix in ["", "  64  16  float  sum", "[2025-01-01 10:00:00] ", "[1,0]<stdout>:"] {
        for origin in ["secret1:10:11 [0]", "secret1:20:21 [1]", "secret2:10:11 [0]"] {
            log += &format!("{prefix}{}", call(origin, "AllReduce", 100, 0));
            log += &call(origin, "ReduceScatter", 100, 0);
        }
    }
    let plan = JobPlan::of(gzip(log.as_bytes()), "--steps 2");
    assert_eq!(plan.calls(), ["all_reduce f32 4 400 x2", "reduce_scatter f32 4 1600 x2"]);
    plan.says(&["redop = \"max\""]);
    assert!(!plan.text.contains("secret"));

    let sandbox = Sandbox::new();
    sandbox.write("nccl.log", log);
    line(&sandbox, "init job.toml --from-trace nccl.log").exits(2).says(&["--steps N"]);
}

#[test]
fn ranks_that_all_log_the_same_device_count_once() {
    let [a, b] = ["n:10:11 [0]", "n:20:21 [0]"].map(|origin| call(origin, "AllGather", 5, 0));
    let init = |comm, device| {
        format!("n:10:11 [0] NCCL INFO comm {comm} rank {device} nranks 4 cudaDev {device}\n")
    };
    let one_thread =
        [init("0xc0", 0), init("0xc1", 1), (a.clone() + &a.replace("0xc0", "0xc1")).repeat(2)];
    let longer = [&a, &b, &a, &b, &b].map(String::as_str).concat();
    for log in [longer, a.repeat(2) + &b.repeat(2), one_thread.concat()] {
        assert_eq!(JobPlan::of(log, "--steps 1").calls(), ["all_gather f32 4 20 x2"]);
    }
}

#[test]
fn a_send_and_a_receive_for_every_rank_are_one_all_to_all() {
    let own = |op, count, peer| call("n:1:1 [0]", op, count, peer);
    let exchange = String::from_iter(
        (0..4).map(|peer| own("Send", 10 + u64::from(peer), peer) + &own("Recv", 10, peer)),
    );
    let pipeline = own("Recv", 7, 0) + &own("Send", 7, 2);
    let cut = "n:1:1 [0] NCCL INFO AllReduce: opCount 1 sendbuff 0x10 recvbuff 0x20 count 1";
    let plan = JobPlan::of(exchange.repeat(2) + &pipeline + cut, "--steps 1");
    assert_eq!(plan.calls(), ["all_to_all f32 4 184 x2", "send_recv f32 2 28 x1"]);
    plan.says(&["splits = [10, 11, 12, 13]", "1 line with missing fields"]);
}
