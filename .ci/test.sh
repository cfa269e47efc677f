#!/usr/bin/env bash
# The tests as a user runs them, and then those that need headers, samples or other programs.
source "$(dirname "$0")/common.sh"

log=$(mktemp)
trap 'rm -f "$log"' EXIT
cargo test --locked --no-fail-fast | tee "$log"

skips=()
if [[ -d ../shared/samples ]]; then
    COLLPLAN_SAMPLES=$(realpath ../shared/samples)
    export COLLPLAN_SAMPLES
else
    while read -r name; do
        echo "left out, as there is no ../shared/samples: $name"
        skips+=(--skip "$name")
    done < <(sed -n 's/^test \(.*\) \.\.\. ignored, needs.*sample.*/\1/p' "$log")
fi

# These are the job of .ci/cluster.sh.
while read -r name; do
    skips+=(--skip "$name")
done < <(sed -n 's/^test \(.*\) \.\.\. ignored, needs \(root\|PyTorch\).*/\1/p' "$log")

# Its header comes only with the driver. Run it with COLLPLAN_VENDOR_INCLUDE set to that folder.
skips+=(--skip backend::hccl::dcmi::sys::the_table_matches_the_drivers_header)

source .ci/programs.sh
source .ci/vendor.sh
cargo test --locked --no-fail-fast -- --ignored --exact "${skips[@]}"

# Now the stand-ins take their constants and signatures from the vendors' headers.
cargo test --locked --test integration -- nccl:: hccl::
