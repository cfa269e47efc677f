#!/usr/bin/env bash
# Checks collplan on a machine with at least one NVIDIA GPU. docs/nvidia.md lists the checks.
#
#   scripts/gpu-check.sh COLLPLAN [NCCL_TESTS]
#
# COLLPLAN is a release build, and NCCL_TESTS the folder of nccl-tests' binaries. PYTHON names an
# interpreter that has PyTorch (python3). Plans, logs and runs go to a new folder in this one.
set -uo pipefail

if (($# < 1 || $# > 2)) || [[ $1 == -* ]]; then
    echo "usage: $0 COLLPLAN [NCCL_TESTS]" >&2
    exit 2
fi
collplan=$(realpath -e "$(command -v "$1" || echo "$1")") || exit 2
nccl_tests=${2:+$(realpath -e "$2")} || exit 2
scripts=$(dirname "$(realpath "$0")")
plans=$scripts/../plans
python=${PYTHON:-python3}

export NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1 NCCL_RAS_ENABLE=0
ALL_OPS="ops = ['all_reduce', 'all_gather', 'reduce_scatter', 'all_to_all', 'broadcast', 'reduce', 'send_recv']"
RANGE="{ from = '1KiB', to = '256MiB', factor = 8 }"
BRIEF="backend = 'nccl'
replicates = 1
warmup = 2
samples = 3
calls = 3"

# measure [FLAG]...: runs the plan on standard input, every case of which must run. Sets `run`.
measure() {
    cat >"$name.toml"
    "$collplan" run "$name.toml" --strict "$@" | tee "$name.out" && run=$(tail -n 1 "$name.out")
}

# columns FILE NAME...: those columns of one of the run's tables. No cell before them has a comma.
columns() {
    awk -F, -v names="${*:2}" '
        NR == 1 { for (i = 1; i <= NF; i++) place[$i] = i; count = split(names, wanted, " "); next }
        { for (i = 1; i <= count; i++) printf "%s%s", $place[wanted[i]], i < count ? " " : "\n" }
    ' "$run/$1"
}

# Shows a figure beside the check's verdict.
figures() {
    tee -a "$name.figures"
}

shared_gpu() {
    measure <"$plans/nccl-one-gpu-check.toml"
}

own_gpus() {
    measure <<PLAN
$BRIEF
$ALL_OPS
num_devices = $gpus
bytes_grid = ['1KiB', '16MiB']
submit = ['sequential', 'graph']
[[sweep]]
bench_mode = ['event', 'batch']
[[sweep]]
bench_mode = 'kernel'
ops = ['all_reduce', 'all_gather', 'reduce_scatter', 'all_to_all', 'reduce', 'send_recv']
[[variant]]
name = 'processes'
[[variant]]
name = 'threads'
process_model = 'single'
PLAN
}

# The ops, types and groups beyond the usual ones. With one GPU, three ranks share it. Only the 8-bit
# floats may be skipped, since they need NCCL 2.24, and compute capability 9.0 to be reduced.
every_kind() {
    local sharing=false
    ((gpus >= 3)) || sharing=true
    cat >"$name.toml" <<PLAN
$BRIEF
share_device = $sharing
num_devices = 3
bytes_grid = '1MiB'
[[sweep]]
ops = ['broadcast', 'reduce', 'gather', 'scatter', 'barrier']
root = [0, 2]
in_place = [false, true]
submit = ['sequential', 'graph']
[[sweep]]
ops = 'all_to_all'
splits = [[[1, 2, 3], [9, 0, 0], [0, 1, 4]], { skew = 2.0, seed = 1 }]
submit = ['sequential', 'graph']
[[sweep]]
ops = ['all_reduce', 'all_gather']
bytes_grid = '1KiB'
dtype = ['bf16', 'f32', 'i8', 'u8', 'u32', 'i64', 'u64', 'f8e4m3', 'f8e5m2']
redop = ['sum', 'min', 'max', 'prod', 'avg']
[[sweep]]
ops = 'all_reduce'
ranks = [[0, 2], [1, 2]]
PLAN
    run=$("$collplan" run "$name.toml" | tail -n 1) || return
    columns summary.csv status | sort | uniq -c | figures
    columns summary.csv status dtype | awk '$1 != "ok" && $2 !~ /^f8/ { exit 1 }'
}

# With one GPU the group is one rank, whose collective is a copy.
overlap() {
    measure <<PLAN || return
$BRIEF
ops = ['all_reduce', 'all_to_all']
num_devices = $gpus
bytes_grid = ['1MiB', '64MiB']
bench_mode = ['event', 'batch']
overlap = 'matmul'
PLAN
    columns summary.csv op bench_mode message_bytes collective_slowdown matmul_slowdown | figures
}

# Whether NCCL gives a window depends on the links between the GPUs, so a skip is only shown.
buffers() {
    cat >"$name.toml" <<PLAN
$BRIEF
$ALL_OPS
num_devices = $gpus
bytes_grid = '1MiB'
buffers = ['plain', 'library', 'registered', 'symmetric']
submit = ['sequential', 'graph']
PLAN
    run=$("$collplan" run "$name.toml" | tail -n 1) || return
    columns summary.csv buffers status | sort | uniq -c | figures
}

# Kernel mode, too, requires these counts.
kernel_counts() {
    measure <<PLAN || return
$BRIEF
devices = [0]
share_device = true
trace = true
ops = 'all_reduce'
num_devices = 2
bytes_grid = '1MiB'
bench_mode = 'kernel'
submit = ['sequential', 'grouped', 'graph']
width = 4
replays = 5
PLAN
    [[ $(columns kernels.csv submit seen | sort -u | figures | xargs) == "graph 5 grouped 1 sequential 4" ]]
}

# Each agent stands for a node, so each needs a host ID of its own.
two_agents() {
    local -x NNODES=2 NPROC=1 MASTER_ADDR=127.0.0.1 COLLPLAN_TOKEN
    local plan other status
    COLLPLAN_TOKEN=$(od -An -N32 -tx1 /dev/urandom | tr -d ' \n')
    plan="$BRIEF
devices = [0]
share_device = true
ops = 'all_reduce'
num_devices = 2
bytes_grid = ['1KiB', '1MiB']"
    echo "$plan" >"$name-1.toml"
    NODE_RANK=1 NCCL_HOSTID=agent-1 "$collplan" run "$name-1.toml" --strict &
    other=$!
    NODE_RANK=0 NCCL_HOSTID=agent-0 measure <<<"$plan"
    status=$?
    wait "$other" && ((status == 0)) && [[ $(columns summary.csv topology_tier | sort -u) == 0 ]]
}

event_floor() {
    measure <<PLAN || return
backend = 'nccl'
ops = 'all_reduce'
num_devices = 1
bytes_grid = '1KiB'
PLAN
    columns summary.csv median_us | awk '{ print $1 " us, of at most 3.5"; exit !($1 <= 3.5) }' | figures
}

# Holds what collplan reads of the first GPU against what nvidia-smi shows during the same run.
telemetry() {
    local query=pci.bus_id,clocks.sm,clocks.mem,power.draw,enforced.power.limit,temperature.gpu
    local watcher status bus
    until [[ -e $name.ended ]] || ! kill -0 $$; do
        nvidia-smi --query-gpu="$query" --format=csv,noheader,nounits
        sleep 0.2
    done >"$name.smi" &
    watcher=$!
    measure <<PLAN
backend = 'nccl'
replicates = 2
ops = 'all_reduce'
num_devices = $gpus
bytes_grid = '256MiB'
bench_mode = 'batch'
PLAN
    status=$?
    touch "$name.ended"
    wait "$watcher"
    ((status == 0)) || return
    bus=$(awk -F'"' '/^pci_bus_id/ { print substr($2, 5); exit }' "$run/manifest.toml")
    awk -F', *' -v bus="$bus" '
        function judge(what, ours, least, most) {
            miss = ours == "" || ours + 0 < least || ours + 0 > most
            missed += miss
            printf "%s: %s, of %g to %g%s\n", what, ours == "" ? "not read" : ours, least, most, miss ? ": MISSED" : ""
        }
        NR == FNR {
            if (index(toupper($1), toupper(bus))) for (i = 2; i <= NF; i++) if ($i + 0 > top[i]) top[i] = $i + 0
            next
        }
        FNR == 1 { for (i = 1; i <= NF; i++) at[$i] = i; next }
        $at["device"] == 0 && !rows++ {
            # An idle GPU has far lower clocks, and a power cap somewhat lower ones.
            judge("clock_mhz", $at["clock_mhz"], top[2] * 0.7, top[2] * 1.05)
            judge("memory_clock_mhz", $at["memory_clock_mhz"], top[3] * 0.9, top[3] * 1.05)
            judge("power_w", $at["power_w"], top[4] * 0.3, top[5] * 1.2)
            judge("power_limit_w", $at["power_limit_w"], top[5] - 1, top[5] + 1)
            judge("temperature_c", $at["temperature_c"], top[6] - 15, top[6] + 5)
            judge("other_processes", $at["other_processes"], 0, 0)
            printf "throttle: %s; ECC errors: %s; link errors: %s\n",
                $at["throttle"], $at["ecc_corrected"], $at["link_errors"]
        }
        END { exit missed || !rows }' "$name.smi" "$run/devices.csv" | figures
}

# NCCL takes device memory for every communicator of two ranks or more.
startup() {
    measure <<PLAN || return
$BRIEF
ops = 'all_reduce'
num_devices = $gpus
bytes_grid = '1MiB'
PLAN
    columns startup.csv init_us first_call_us device_memory_bytes | awk -v gpus="$gpus" '
        { printf "%.0f ms to make, %.0f ms for the first call, %.0f MiB\n", $1 / 1e3, $2 / 1e3, $3 / 2^20 }
        END { exit !(NF == 3 && $1 > 0 && $2 > 0 && ($3 > 0 || gpus == 1)) }' | figures
}

# compare OP RANKS SIZES PERCENT US [KEYS FLAGS]: measures the op with collplan and with nccl-tests,
# which take turns within one run. At each size they may differ by PERCENT plus US microseconds.
# KEYS and FLAGS are further lines of the plan and further arguments of nccl-tests.
compare() {
    local op=$1 ranks=$2 sizes=$3 percent=$4 us=$5 keys=${6:-} flags=${7:-}
    # With a large `-e` nccl-tests rotates its buffers, and with that `-i` it times only `-b`. The
    # pattern finds its time out of place.
    name=$name-$op measure <<PLAN || return
backend = 'nccl'
ops = '$op'
dtype = 'f32'
num_devices = $ranks
bytes_grid = $sizes
size_basis = 'total'
bench_mode = 'batch'
$keys
[[variant]]
name = 'nccl-tests'
command = ['$nccl_tests/${op/all_to_all/alltoall}_perf', '-b', '{total_bytes}', '-e', '512M', '-i', '1073741824', '-t', '$ranks', '-a', '3', '-w', '20', '-n', '20', $flags]
result = { regex = 'float +(?:sum|none) +-1 +([0-9.]+)', unit = 'us' }
[[variant]]
name = 'collplan'
process_model = 'single'
PLAN
    columns summary.csv variant total_bytes median_us | awk -v op="$op" -v percent="$percent" -v us="$us" '
        $1 == "nccl-tests" { theirs[$2] = $3 }
        $1 == "collplan" { ours[$2] = $3; sizes[++count] = $2 }
        END {
            for (i = 1; i <= count; i++) {
                size = sizes[i]
                excess = ours[size] - theirs[size]
                miss = (excess < 0 ? -excess : excess) > theirs[size] * percent / 100 + us
                missed += miss
                printf "%s, %d bytes: %.3f times the time of nccl-tests%s\n",
                    op, size, ours[size] / theirs[size], miss ? ": MISSED" : ""
            }
            exit missed || !count
        }' | figures
}

# A collective of one rank is a copy, so this compares the two clocks alone.
one_gpu_against_nccl_tests() {
    compare all_reduce 1 "['32MiB', '128MiB', '512MiB']" 2 0
}

all_gpus_against_nccl_tests() {
    local op status=0
    for op in all_reduce all_gather reduce_scatter all_to_all; do
        compare "$op" "$gpus" "$RANGE" 5 1 || status=1
    done
    return "$status"
}

graph_against_nccl_tests() {
    local keys="submit = 'sequential_graph'
width = 20
replays = 5
buffers = 'library'
calls = 1"
    compare all_reduce "$gpus" "{ from = '1KiB', to = '4MiB', factor = 8 }" 5 1 "$keys" "'-G', '5'"
}

projection() {
    measure --backend nccl <"$plans/projection.toml"
}

against_pytorch() {
    cat "$plans/projection.toml" - <<PLAN >"$name.plan"
[[variant]]
name = 'collplan'
[[variant]]
name = 'pytorch'
command = ['$python', '$scripts/torch_projection.py', '{formulation}', '{tokens}', '{layers}', '{in_features}', '{out_features}', '{input_stride_factor}', '{replays}']
result = { regex = '([0-9.]+) us/layer', unit = 'us' }
PLAN
    measure --backend nccl <"$name.plan" || return
    columns summary.csv variant tokens median_us | awk '
        $1 == "pytorch" && (!($2 in theirs) || $3 < theirs[$2]) { theirs[$2] = $3 }
        $1 == "collplan" && $3 > ours[$2] { ours[$2] = $3 }
        END {
            for (tokens in ours) {
                ratio = ours[tokens] / theirs[tokens]
                printf "%d tokens: %.3f times the faster form in PyTorch\n", tokens, ratio
                missed += ratio > 1.05
            }
            exit missed > 0
        }' | figures
}

failures=0

# check NAME [WHY]: runs that function, unless there is a reason to leave it out.
check() {
    local name=$1 run
    if [[ -n ${2:-} ]]; then
        echo "left out  $name: $2"
    elif "$name" >"$name.log" 2>&1; then
        echo "passed    $name"
    else
        echo "FAILED    $name: see $PWD/$name.log"
        failures=$((failures + 1))
    fi
    [[ ! -f $name.figures ]] || sed 's/^ */            /' "$name.figures"
}

cd "$(mktemp -d gpu-check.XXXXXX)" || exit 4
"$collplan" doctor >doctor.txt
gpus=$(awk '/^nccl: ready/ { getline; print $1 }' doctor.txt)
if [[ -z $gpus ]]; then
    sed -n '/^nccl:/,/^$/p' doctor.txt >&2
    exit 4
fi
((gpus > 1)) || one_gpu="it needs two GPUs"
command -v nvidia-smi >/dev/null || no_smi="there is no nvidia-smi"
[[ -n $nccl_tests ]] || no_nccl_tests="no folder of nccl-tests was given"
"$python" -c 'import torch; assert torch.cuda.is_available()' 2>/dev/null ||
    no_pytorch="$python has no PyTorch for CUDA"

check shared_gpu
check own_gpus "${one_gpu:-}"
check buffers "${one_gpu:-}"
check every_kind
check overlap
check kernel_counts
check two_agents
check event_floor
check telemetry "${no_smi:-}"
check startup
check one_gpu_against_nccl_tests "${no_nccl_tests:-}"
check all_gpus_against_nccl_tests "${no_nccl_tests:-${one_gpu:-}}"
check graph_against_nccl_tests "${no_nccl_tests:-${one_gpu:-}}"
check projection
check against_pytorch "${no_pytorch:-}"
echo "$failures failed; everything is in $PWD"
((failures == 0))
