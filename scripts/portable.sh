#!/usr/bin/env bash
# Builds dist/collplan-x86_64 and dist/collplan-aarch64, which run on any Linux with glibc 2.28 or
# later. `scripts/portable.sh aarch64` builds only that one. Needs micromamba, and no root.
#
# They are linked against an old glibc and not statically, since only a dynamic program can open
# the vendors' libraries.
set -euo pipefail
cd "$(dirname "$0")/.."

glibc=2.28
rust=$(sed -n 's/^rust-version = "\(.*\)"/\1.0/p' Cargo.toml)
work=${COLLPLAN_PORTABLE_DIR:-$PWD/target/portable}
declare -A platforms=([x86_64]=linux-64 [aarch64]=linux-aarch64)

fail() {
    echo "error: $*" >&2
    exit 1
}

(($#)) || set -- x86_64 aarch64
for arch in "$@"; do
    [[ -v platforms[$arch] ]] || fail "unknown architecture $arch; name x86_64, aarch64 or neither"
done
command -v micromamba >/dev/null || fail "micromamba is needed to fetch the compilers"

for arch in "$@"; do
    target=$arch-unknown-linux-gnu tools=$work/rust-$rust-$arch
    gnu=$tools/bin/$arch-conda-linux-gnu
    if [[ ! -x $gnu-gcc ]]; then
        micromamba create -qy -p "$tools" -c conda-forge "rust=$rust" "rust-std-$target=$rust" \
            "gcc_impl_${platforms[$arch]}" "sysroot_${platforms[$arch]}=$glibc"
    fi
    # This gcc would make the binary search the toolchain's folder before LD_LIBRARY_PATH.
    sed -i 's/%{!static:-rpath [^}]*}//' "$tools"/lib/gcc/*/*/specs

    env RUSTC="$tools/bin/rustc" CARGO_PROFILE_RELEASE_STRIP=symbols \
        "$tools/bin/cargo" build --release --locked --target "$target" --target-dir "$work/build" \
        --config "target.$target.linker='$gnu-gcc'"

    binary=$work/build/$target/release/collplan
    needed=$("$gnu-readelf" --version-info "$binary" | grep -o 'GLIBC_[0-9.]*' | sort -V | tail -n 1)
    printf '%s\n' "$needed" "GLIBC_$glibc" | sort -CV || fail "$binary needs $needed"
    [[ $("$gnu-readelf" --dynamic "$binary") != *PATH\)* ]] || fail "$binary has a search path"
    install -D "$binary" "dist/collplan-$arch"
    echo "dist/collplan-$arch needs $needed"
done
