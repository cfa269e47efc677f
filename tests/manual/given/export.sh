# shellcheck shell=bash
# Two runs of HCCL kernels.
use_cann
export REPLICATES=1
collplan run plans/atlas-a3-single-node.toml --set num_devices=2 --quick --label one-node
collplan run plans/atlas-a3-single-node.toml --set num_devices=4 --quick --label many-nodes
