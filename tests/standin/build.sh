#!/usr/bin/env bash
# Builds the stand-ins for NVIDIA's and Huawei's libraries. The tests run this script too.
#
#   tests/standin/build.sh OUT
#   source OUT/nvidia.env    # or OUT/cann.env
#   collplan doctor
#
# With COLLPLAN_VENDOR_INCLUDE (folders, as in PATH; see .ci/vendor.sh) the stand-ins are compiled
# against the vendors' real headers, and warnings are errors.
#
# OUT/nvidia/NAME     a folder for LD_LIBRARY_PATH
# OUT/cann/new, old   what /usr/local/Ascend is on a node with CANN 8.5 or later, or with CANN 8.1
set -euo pipefail

if (($# != 1)) || [[ -z $1 || $1 == -* ]]; then
    echo "usage: $0 OUT" >&2
    exit 2
fi
sources=$(dirname "$(realpath "$0")")
mkdir -p "$1"
out=$(realpath "$1")
if [[ $out == *[:\;]* ]]; then
    echo "$out cannot be on LD_LIBRARY_PATH, because it holds a colon or a semicolon" >&2
    exit 2
fi
if [[ -n $(ls -A "$out") && ! -e $out/libstandin.so ]]; then
    echo "$out holds other files; name a new or empty folder, or that of an earlier build" >&2
    exit 2
fi
rm -rf "$out"/{nvidia,cann}{,.env} "$out/libstandin.so"
arch=$(uname -m)

header_flags=()
cann_language=c
if [[ -n ${COLLPLAN_VENDOR_INCLUDE-} ]]; then
    header_flags=(-DVENDOR_HEADERS -Werror)
    IFS=: read -ra folders <<<"$COLLPLAN_VENDOR_INCLUDE"
    for folder in "${folders[@]}"; do header_flags+=(-isystem "$folder"); done
    # Huawei's headers are C++.
    cann_language=c++
fi

# compile OUTPUT ARGUMENT...: a library or program that is linked with the core.
compile() {
    mkdir -p "$(dirname "$1")"
    cc -fPIC -Wall -I "$sources/core" "${header_flags[@]}" -o "$@" "$out/libstandin.so"
}

# ---- NVIDIA ----

# nvidia_library NAME FILE SOURCE FLAG...
nvidia_library() {
    compile "$out/nvidia/$1/$2" "$sources/nvidia/$3" -shared -pthread -ldl "${@:4}"
}

# driver NAME FLAG...
driver() {
    nvidia_library "$1" libcuda.so.1 cuda.c -Wl,-soname,libcuda.so.1 "${@:2}"
    nvidia_library "$1" libnvidia-ml.so.1 nvml.c
}

# nccl NAME VERSION_CODE FLAG...
nccl() {
    nvidia_library "$1" libnccl.so.2 nccl.c "-DRELEASE=$2" "${@:3}"
}

build_nvidia() {
    driver current
    nccl current 22809
    nvidia_library current libcublas.so.13 cublas.c
    nvidia_library current libcupti.so.13 cupti.c
    cc -fPIC -Wall -shared -o "$out/nvidia/current/sysfs.so" "$sources/nvidia/sysfs.c" -ldl
    # The stand-in for NCCL reads the tuner's file itself, once any tuner is loaded.
    cc -shared -o "$out/nvidia/current/libnccl-tuner-example.so" -x c /dev/null

    driver oldest -DOLD_DRIVER
    nccl oldest 21801

    local code
    for code in 21701 21801 22105 23207; do nccl "nccl-$code" "$code"; done
    nccl nccl-22705-trace 22705 -DTRACE_BUILD
}

# ---- CANN ----

# cann_file OUTPUT 'SOURCE...' FLAG...: uses the caller's `cann_flags`.
cann_file() {
    local name names files=()
    read -ra names <<<"$2"
    for name in "${names[@]}"; do files+=("$sources/cann/$name"); done
    compile "$1" "-x$cann_language" "${files[@]}" -xnone -Wl,--no-as-needed "${@:3}" "${cann_flags[@]}"
}

# write_file FILE LINE...
write_file() {
    mkdir -p "$(dirname "$1")"
    printf '%s\n' "${@:2}" >"$1"
}

# build_cann new|old RELEASE
build_cann() {
    local prefix=$out/cann/$1 root cann_flags=()
    if [[ $1 == old ]]; then
        root=$prefix/ascend-toolkit/latest
        cann_flags=(-DOLD_LAYOUT)
    else
        root=$prefix/cann
    fi
    local hal=$prefix/driver/lib64/driver lib=$root/$arch-linux/lib64
    cann_file "$hal/libascend_hal.so" driver.c -shared
    compile "$hal/libdcmi.so" "$sources/cann/dcmi.c" -shared
    cann_flags+=("-L$hal" "-L$lib" -lascend_hal)
    cann_file "$lib/libmsprofiler.so" profiler.c -shared
    cann_file "$lib/libnnopbase.so" tensors.c -shared
    cann_file "$root/tools/profiler/bin/msprof" msprof.c
    if [[ $1 == old ]]; then
        cann_file "$lib/libascendcl.so" 'runtime.c graph.c' -shared
        # The runtime of a release before 8.1, for a test to put in the place of libascendcl.so.
        cann_file "$lib/without-graphs.so" runtime.c -shared
        cann_file "$lib/libhccl.so" 'hccl.c hcomm.c' -shared
        cann_file "$root/opp/built-in/op_impl/ai_core/tbe/op_api/lib/linux/$arch/libopapi.so" \
            products.c -shared
        write_file "$root/opp_kernel/version.info" "Version=$2"
        write_file "$root/hccl/version.info" "Version=$2"
    else
        cann_file "$lib/libacl_rt.so" 'runtime.c graph.c' -shared
        cann_file "$lib/libhcomm.so" hcomm.c -shared
        cann_file "$lib/libhccl.so" hccl.c -shared -lhcomm
        cann_file "$lib/libopapi_math.so" '' -shared
        cann_file "$lib/libopapi_nn.so" products.c -shared
        write_file "$root/$arch-linux/ascend_ops_install.info" "version=$2"
        write_file "$root/share/info/hccl/version.info" "Version=$2"
    fi
    ln -s "$arch-linux/lib64" "$root/lib64"
    write_file "$root/$arch-linux/ascend_toolkit_install.info" innerversion=V100R001 "version=$2"
    write_file "$prefix/driver/version.info" Version=25.2.0
    write_file "$prefix/firmware/version.info" Version=7.7.0.6.236
    # collplan checks that there is a python3 for msprof's scripts. This msprof runs none.
    write_file "$prefix/bin/python3"
}

# prepend VARIABLE FOLDER: prints the line of shell that puts the folder first in a search path.
prepend() {
    # shellcheck disable=SC2016 # the shell that sources the line expands it
    printf 'export %s=%q"${%s:+:$%s}"\n' "$1" "$2" "$1" "$1"
}

# One shared core gives all stand-ins in a process the same device.
cc -fPIC -Wall -O2 -shared -o "$out/libstandin.so" "$sources"/core/*.c
jobs=()
build_nvidia & jobs+=($!)
build_cann new 8.5.0 & jobs+=($!)
build_cann old 8.5.0 & jobs+=($!)
status=0
for job in "${jobs[@]}"; do wait "$job" || status=1; done
((status == 0)) || exit "$status"

warning='# Stand-in libraries: data really moves, but the times are made up.'
write_file "$out/nvidia.env" "$warning" "$(prepend LD_LIBRARY_PATH "$out/nvidia/current")"
write_file "$out/cann.env" "$warning" \
    "$(prepend LD_LIBRARY_PATH "$out/cann/new/cann/lib64:$out/cann/new/driver/lib64/driver")" \
    "export ASCEND_HOME_PATH=$(printf %q "$out/cann/new/cann")" \
    "export PATH=\"\$PATH\":$(printf %q "$out/cann/new/bin")" \
    'export STANDIN_DEVICES=16'
echo "built; source $out/nvidia.env or $out/cann.env"
