#!/usr/bin/env bash
# Installs collplan in each way that docs/install.md gives, and uses it in an empty folder.
source "$(dirname "$0")/common.sh"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# What is checked is what gets packed and linked, which the optimiser has no part in.
export CARGO_PROFILE_RELEASE_OPT_LEVEL=0

# try COMMAND...: `init` and `run` in an empty folder, with no checkout near it.
try() (
    cd "$(mktemp -dp "$scratch")"
    "$@" init
    # Unoptimised collectives would take minutes over the plan's own sizes.
    "$@" run plan.toml --quick --set 'bytes_grid=["1K", "4K"]' 2>&1 | tail -n 3
    "$@" verify latest
    grep -q '^status = "complete"' runs/*/manifest.toml
    grep -q '<svg' runs/*/report.html
)

from_cargo() (
    local source=$scratch/source
    git clone -q . "$source"
    cd "$source"
    cargo package -q --locked --no-verify --target-dir "$scratch"
    tar -xf "$scratch"/package/collplan-*.crate -C "$scratch"
    cargo vendor -q --locked "$CACHE/vendor"

    # With an empty home, the vendored crates are all that there is. They are compiled only once.
    export CARGO_HOME=$scratch/home CARGO_TARGET_DIR=$CACHE/target-install
    mkdir "$CARGO_HOME"
    printf '[source.crates-io]\nreplace-with = "vendored"\n[source.vendored]\ndirectory = "%s"\n' \
        "$CACHE/vendor" >"$CARGO_HOME/config.toml"
    cd "$scratch"
    cargo install -q --locked --root crate --offline --path collplan-*/
    cargo install -q --locked --root git --git "file://$source"
    rm -rf "$source" collplan-*/
    try "$scratch/crate/bin/collplan"
    try "$scratch/git/bin/collplan"
)

portable() {
    local tools old=$scratch/collplan nccl
    apt_install patchelf qemu-user python3-pip
    COLLPLAN_PORTABLE_DIR=$CACHE/portable scripts/portable.sh

    # The toolchain's sysroot is a real glibc 2.28.
    tools=$(find "$CACHE/portable" -maxdepth 1 -name 'rust-*-x86_64' | sort -V | tail -n 1)
    local glibc=$tools/x86_64-conda-linux-gnu/sysroot/lib64
    patchelf --set-interpreter "$glibc/ld-2.28.so" --output "$old" dist/collplan-x86_64
    try env LD_LIBRARY_PATH="$glibc:$tools/lib" "$old"
    nccl=$(wheel nvidia-nccl-cu13 2.32.7 '*/include/*' '*/libnccl.so.2')/nvidia/nccl/lib
    LD_LIBRARY_PATH=$glibc:$tools/lib:$nccl "$old" doctor | grep -Fx '  nccl: 2.32.7'

    local arm=${tools%x86_64}aarch64
    local gcc=("$arm"/lib/gcc/aarch64-*/*)
    qemu-aarch64 -L "$arm/aarch64-conda-linux-gnu/sysroot" -E LD_LIBRARY_PATH="${gcc[0]}" \
        dist/collplan-aarch64 plan plans/quickstart.toml | tail -n 2
}

(($#)) || set -- from_cargo portable
for way in "$@"; do
    "$way"
done
