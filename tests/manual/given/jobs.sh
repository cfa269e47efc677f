# shellcheck shell=bash
# A job's traces.
mkdir traces
print_trace >traces/rank0.json
