# shellcheck shell=bash
# CANN is installed, and not yet set up.
unset LD_LIBRARY_PATH
rm plan.toml
place /usr/local/Ascend/cann/set_env.sh "$STANDINS/cann.env"
export REPLICATES=1
