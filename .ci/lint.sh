#!/usr/bin/env bash
source "$(dirname "$0")/common.sh"

apt_install shellcheck
git ls-files -z .ci/run '*.sh' | xargs -0 shellcheck --external-sources --source-path=SCRIPTDIR
cargo fmt --check
cargo clippy --locked --all-targets -- -D warnings
