# shellcheck shell=bash
# The nodes n1 and n2, with Slurm, Open MPI, torchrun and a Kubernetes API server.
printf '127.0.0.1 localhost\n10.9.0.1 n1\n10.9.0.2 n2\n' >.hosts
mount --bind .hosts /etc/hosts
export PATH=$PATH:$TOOLS/torch/bin:$TOOLS/kubernetes/bin KUBECONFIG=$PWD/kubeconfig
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
printf 'backend = "host"\nlauncher.devices_per_node = 2\n' >>plan.toml
# The stand-in sees all nodes as one computer.
sed -i '1i share_device = true' plans/node-pairs.toml
