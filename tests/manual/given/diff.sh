# shellcheck shell=bash
# Two runs.
collplan run plan.toml
collplan run plan.toml
