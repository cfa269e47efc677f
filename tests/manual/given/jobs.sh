# shellcheck shell=bash
# A job's traces, and room for the call in the example of a plan.
mkdir traces
print_trace >traces/rank0.json
export LARGEST=96MiB
