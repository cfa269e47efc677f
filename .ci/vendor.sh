# shellcheck shell=bash
# Fetches the vendors' headers and the real NCCL from their wheels, and tells the tests where they
# are. Source it after common.sh.

python3 -m pip --version >/dev/null 2>&1 || apt_install python3-pip

nccl=$(wheel nvidia-nccl-cu13 2.32.7 '*/include/*' '*/libnccl.so.2')/nvidia/nccl
cupti=$(wheel nvidia-cuda-cupti 13.5.76 'nvidia/*')/nvidia/cu13
ascend=$(wheel torch-npu 2.14.0 'torch_npu/include/third_party/'{acl,hccl}'/*')/torch_npu/include

include=$nccl/include:$cupti/include
for release in cuda-runtime:13.5.76 cuda-crt:13.5.79 cuda-cccl:13.3.5.0.6 nvml-dev:13.5.79 \
    cublas:13.11.0.59; do
    include+=:$(wheel "nvidia-${release%:*}" "${release#*:}" '*/include/*')/nvidia/cu13/include
done
include+=:$ascend:$ascend/third_party/acl/inc:$ascend/third_party/hccl/inc

export COLLPLAN_VENDOR_INCLUDE=$include
export COLLPLAN_REAL_NCCL=$nccl/lib/libnccl.so.2
export COLLPLAN_REAL_CUPTI=$cupti/lib/libcupti.so.13
