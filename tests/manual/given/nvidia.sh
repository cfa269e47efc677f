# shellcheck shell=bash
# PyTorch, and the NCCL that pip installs with it.
use_torch_on_cpus
mkdir -p .python/nvidia/nccl
ln -s "$STANDINS/nvidia/current" .python/nvidia/nccl/lib
export PYTHONPATH=$PWD/.python REPLICATES=1
