#!/usr/bin/env bash
# Runs .page.sh, the examples of the page $1, in the current folder. That folder gets the plans of a
# checkout and a plan.toml, and the machine has NVIDIA's stand-ins. given/PAGE.sh adds whatever else
# the page takes for granted.
set -Eeuo pipefail
exec 2>&1

page=$1
here=$(dirname "$(realpath "$0")")
checkout=$(realpath "$here/../..")
export LOGS=$checkout/tests/import/logs
# What the manual has in /opt, /usr/local and /tmp is below this folder.
export ROOT=$PWD/.root

fail() {
    local at
    for at in "${!BASH_SOURCE[@]}"; do
        if ((at > 0)) && [[ ${BASH_SOURCE[at]} == ./.page.sh ]]; then
            echo "$page.md:${BASH_LINENO[at - 1]}: $1"
        fi
    done
    exit 1
}
trap 'fail "exit code $?"' ERR

# exits CODES COMMAND
exits() {
    local code=0
    eval "$2" || code=$?
    [[ " $1 " == *" $code "* ]] || fail "exit code $code, not $1"
}

on_each_node() {
    local rank jobs=() job
    for rank in 0 1; do
        # shellcheck disable=SC2029 # the node has none of these variables
        ssh "n$((rank + 1))" "cd $PWD; rank=$rank; export COLLPLAN_TOKEN=$COLLPLAN_TOKEN; $1" &
        jobs+=($!)
    done
    for job in "${jobs[@]}"; do wait "$job"; done
}

run_batch_script() {
    cat >batch.sh
    sbatch --wait --output=batch.log batch.sh || { cat batch.log && fail "the job failed"; }
}

# Saves the block under the name in its first line, or as plan.toml, and runs it. The run is kept
# apart from those that the page's commands make.
run_toml() {
    local block file=plan.toml
    block=$(cat)
    if [[ $block =~ ^#\ ([[:alnum:]_-]+\.toml) ]]; then file=${BASH_REMATCH[1]}; fi
    if [[ $block == *'[[dispatch_overhead]]'* ]]; then
        echo "$block" >"$file"
        collplan --runs-dir .blocks import "$LOGS/hcom_allGather_.csv" --overhead "$file"
        return
    fi
    # A block may show only the keys that its section is about.
    if [[ ${block%%$'\n['*} != *num_devices* ]]; then block=$'num_devices = 2\n'$block; fi
    echo "$block" >"$file"
    # The limits in the manual are for real hardware.
    local codes=0 quick=--quick
    if [[ $block == *'[[expect]]'* ]]; then codes='0 1'; fi
    if [[ $block == *'"auto"'* ]]; then quick=; fi
    exits "$codes" "REPLICATES=1 collplan --runs-dir .blocks run $file $quick"
}

run_template() {
    cat >ticket.md
    collplan report latest --template ticket.md
}

cargo() {
    [[ $1 == run ]] || fail "cargo $1 is not in left-out.txt"
    while [[ $1 != -- ]]; do shift; done
    collplan "${@:2}"
}

# ---- For given/ ----

use_cann() {
    unset LD_LIBRARY_PATH
    # shellcheck source=/dev/null
    source "$STANDINS/cann.env"
}

# place PATH TARGET: the manual's PATH leads to TARGET.
place() {
    mkdir -p "$(dirname "$ROOT$1")"
    ln -s "$2" "$ROOT$1"
}

# The trace of a job that makes one all_reduce of 16 KiB on two ranks.
print_trace() {
    echo '{"distributedInfo": {"rank": 0, "world_size": 2}, "traceEvents": [{"ph": "X",
        "cat": "user_annotation", "name": "nccl:all_reduce", "pid": 1, "tid": 1, "ts": 0, "dur": 9,
        "args": {"Input Dims": [[4096]], "Input type": ["float"]}}]}'
}

# PyTorch has no accelerator here, so in the shipped plans it measures two CPUs.
use_torch_on_cpus() {
    export PATH=$PATH:$TOOLS/torch/bin
    sed -i -e 's/^num_devices = .*/num_devices = 2/' \
        -e "s|^torch_backend = .*|torch_backend = 'gloo'\npython = '$TOOLS/torch/bin/python'|" \
        plans/*-vs-torch.toml
    sed -i "1i torch_backend = 'gloo'" plans/quickstart.toml
}

use_git() {
    git init -q
    git config user.name test
    git config user.email test@localhost
}

mkdir .binary
ln -s "$BINARY" .binary/collplan
export PATH=$here/bin:$PATH
cp -r "$checkout/plans" .
ln -s "$checkout"/{deploy,scripts,tests} .
printf 'num_devices = 2\nbytes_grid = ["1KiB", "64KiB", "1MiB"]\n' >plan.toml
# shellcheck source=/dev/null
source "$STANDINS/nvidia.env"
if [[ -f $here/given/$page.sh ]]; then
    # shellcheck source=/dev/null
    source "$here/given/$page.sh"
fi
# shellcheck source=/dev/null
source ./.page.sh
