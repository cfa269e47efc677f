# shellcheck shell=bash
# The page builds the stand-ins itself.
unset LD_LIBRARY_PATH
