# shellcheck shell=bash
# Logs from before and after an upgrade, and the tables of the simulator's collector.
mkdir old-driver new-driver tables
cp "$LOGS/nccl-tests.log" old-driver
cp "$LOGS/nccl-tests.log" new-driver
cp "$LOGS/hcom_allGather_.csv" tables
