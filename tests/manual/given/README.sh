# shellcheck shell=bash
# No plan yet, a job's trace, and the example runs.
rm plan.toml
print_trace | gzip >trace.json.gz
cp -r "$LOGS/../../../runs" .
