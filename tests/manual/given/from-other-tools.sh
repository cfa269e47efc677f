# shellcheck shell=bash
# The log of nccl-tests.
cp "$LOGS/nccl-tests.log" all_reduce.log
