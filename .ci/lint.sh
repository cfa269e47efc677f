#!/usr/bin/env bash
source "$(dirname "$0")/common.sh"

apt_install shellcheck
git ls-files -z .ci/run tests/manual/bin '*.sh' | xargs -0 shellcheck --external-sources --source-path=SCRIPTDIR
cargo fmt --check
cargo clippy --locked --all-targets -- -D warnings
cargo clippy --locked --bench nodes -- -D warnings

python_tools=$CACHE/python-tools
if [[ ! -x $python_tools/bin/mypy ]]; then
    python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
    python3 -m venv "$python_tools"
    "$python_tools/bin/pip" -q --disable-pip-version-check install ruff==0.17.8 mypy==2.5.0
fi
mapfile -t python_files < <(git ls-files '*.py')
"$python_tools/bin/ruff" check --no-cache "${python_files[@]}"
"$python_tools/bin/ruff" format --no-cache --check --line-length 100 "${python_files[@]}"
"$python_tools/bin/mypy" --strict --ignore-missing-imports --cache-dir /dev/null "${python_files[@]}"
command -v npx >/dev/null || apt_install npm
git ls-files -z '*.js' | xargs -0 npx --yes oxlint@1 --deny-warnings
git ls-files -z '*.js' | xargs -0 npx --yes --package typescript@5 \
    tsc --allowJs --checkJs --noEmit --strict --target es2022 --lib es2022,dom,dom.iterable
