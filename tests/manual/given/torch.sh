# shellcheck shell=bash
use_torch_on_cpus
place /opt/venv "$TOOLS/torch"
export REPLICATES=1
