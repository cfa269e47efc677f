#!/usr/bin/env bash
# The tests against real launchers and a real Kubernetes API server, and the manual's examples.
# Each starts and stops its own nodes and daemons, inside network namespaces of its own,
# which is why they run as root. Arguments choose tests by name.
source "$(dirname "$0")/common.sh"

apt_install openmpi-bin mpich slurmctld slurmd slurm-client munge iproute2 openssl \
    libopenmpi-dev libmpich-dev libpmix-dev

export COLLPLAN_CLUSTER_TOOLS=$CACHE/cluster
# from_conda NAME PROGRAM PACKAGE...
from_conda() {
    [[ -x $COLLPLAN_CLUSTER_TOOLS/$1/bin/$2 ]] ||
        micromamba create -qy -p "$COLLPLAN_CLUSTER_TOOLS/$1" -c conda-forge "${@:3}"
}
from_conda openmpi mpirun openmpi=5.0.11
from_conda mpich mpiexec mpich=5.0.2
from_conda torch torchrun python=3.12 'pytorch=*=cpu_generic*'
from_conda kubernetes kube-apiserver kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd

(($#)) || set -- cluster:: job::pytorch manual::
runner=()
if [[ $EUID != 0 ]]; then
    runner=(--config "target.'cfg(unix)'.runner = 'sudo --preserve-env=COLLPLAN_CLUSTER_TOOLS,COLLPLAN_MANUAL_PAGES'")
    # So that the stand-ins, which these tests build, do not come to belong to root.
    cargo test --locked --test integration cluster::
fi
cargo test --locked "${runner[@]}" --test integration -- --ignored "$@"
