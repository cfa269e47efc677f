# shellcheck shell=bash
# Two runs of HCCL kernels.
use_cann
export REPLICATES=1
collplan run plans/atlas-a3-single-node.toml --set num_devices=2 --quick --label one-node
collplan run plans/atlas-a3-single-node.toml --set num_devices=4 --quick --label many-nodes
# For the tuning: NVIDIA's libraries too, on which the algorithm and protocol matter.
export LD_LIBRARY_PATH=$LD_LIBRARY_PATH:$STANDINS/nvidia/current STANDIN_TUNABLE=1 REPLICATES=3
# A winner must hold for several adjacent sizes.
sed -i -e 's/^num_devices = .*/num_devices = 2/' \
    -e 's/^bytes_grid = .*/bytes_grid = ["8K", "9K", "10K", "11K", "12K"]/' plans/nccl-tuning.toml
sed -i -e 's/^num_devices = .*/num_devices = 2\nreplicates = 1/' plans/atlas-a3-validate.toml
