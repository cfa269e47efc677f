# shellcheck shell=bash
# No plan yet, and a job's trace.
rm plan.toml
print_trace | gzip >trace.json.gz
