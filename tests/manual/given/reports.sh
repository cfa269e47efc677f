# shellcheck shell=bash
# A run.
collplan run plan.toml
