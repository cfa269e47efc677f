#!/usr/bin/env bash
# Builds for Arm with the oldest Rust that Cargo.toml allows, and runs a host plan under emulation.
source "$(dirname "$0")/common.sh"

target=aarch64-unknown-linux-gnu
release=$(sed -n 's/^rust-version = "\(.*\)"/\1.0/p' Cargo.toml)
toolchain=$CACHE/rust-$release

apt_install gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
if [[ ! -d $toolchain/lib/rustlib/$target ]]; then
    if ! command -v micromamba >/dev/null; then
        echo "this job takes Rust $release for Arm from conda-forge, and needs micromamba" >&2
        exit 1
    fi
    micromamba create -qy -p "$toolchain" -c conda-forge "rust=$release" "rust-std-$target=$release"
fi

export CARGO_TARGET_DIR=$CACHE/target-aarch64 CARGO_PROFILE_DEV_OPT_LEVEL=0 CARGO_PROFILE_DEV_DEBUG=0
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
export RUSTC=$toolchain/bin/rustc
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
aarch64-linux-gnu-gcc -Wall -Werror -fPIC -c .ci/spawn-emulated.c -o "$scratch/spawn.o"
"$toolchain/bin/cargo" rustc --locked --target $target --bin collplan -- \
    -C link-arg="$scratch/spawn.o" -C link-arg=-Wl,--wrap=posix_spawnp

cat >"$scratch/arm.toml" <<'PLAN'
backend = "host"
ops = ["all_reduce", "all_gather", "reduce_scatter", "all_to_all", "broadcast", "reduce", "send_recv"]
dtype = ["bf16", "f16", "f32", "f64", "i8", "i32"]
num_devices = 3
bytes_grid = [200, "9K"]
replicates = 1
warmup = 2
samples = 2
PLAN
QEMU_LD_PREFIX=/usr/aarch64-linux-gnu qemu-aarch64 "$CARGO_TARGET_DIR/$target/debug/collplan" \
    --runs-dir "$scratch/runs" run --strict "$scratch/arm.toml" | tail -n 5
grep -q aarch64 "$scratch"/runs/*/manifest.toml
