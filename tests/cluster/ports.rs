//! The error counters of the nodes' InfiniBand ports, in a made-up sysfs.

use super::nodes::Nodes;
use crate::standin::nvidia;
use crate::support::*;

const PORTS: &str = "sys/class/infiniband";

#[test]
fn errors_that_a_port_counts_during_a_launch_across_nodes_are_named() {
    let plan = "backend = 'nccl'\nops = 'all_reduce'\nnum_devices = [2, 4]\nbytes_grid = 1024\n\
        replicates = 1\nsamples = 2\n";
    let mut nodes = Nodes::new(2, plan);
    for (number, node) in nodes.all.iter_mut().enumerate() {
        node.set("LD_LIBRARY_PATH", nvidia::current());
        node.set("LD_PRELOAD", nvidia::current().join("sysfs.so"));
        node.set("STANDIN_SYSFS", node.path("sys"));
        node.set("NCCL_HOSTID", format!("node-{number}"));
        for (adapter, state) in [("mlx5_0", "4: ACTIVE\n"), ("mlx5_1", "1: DOWN\n")] {
            node.write(&format!("{PORTS}/{adapter}/ports/1/state"), state);
            node.write(&format!("{PORTS}/{adapter}/ports/1/counters/symbol_error"), "65000\n");
            node.write(
                &format!("{PORTS}/{adapter}/ports/1/counters/link_downed"),
                "N/A (no PMA)\n",
            );
        }
    }
    nodes.all[1].set("STANDIN_RISING", "mlx5_0/ports/1/counters/symbol_error");
    let run = nodes.run(&[], 0)[0].run_dir();
    let ports =
        Vec::from_iter(run.rows("devices.csv").into_iter().filter(|it| it["device"].len() > 1));
    assert_eq!(column(&ports, "device"), ["mlx5_0:1"; 2]);
    assert_eq!(ports[0]["link_errors"], "0");
    assert_eq!(ports[1]["link_counters"], format!("symbol_error={}", ports[1]["link_errors"]));
    let named = format!("Port mlx5_0:1 of {} counted", ports[1]["host"]);
    assert_has(&run.text("report.md").replace('\\', ""), &[&named]);
}
