# shellcheck shell=bash
# What the jobs share. Each sources this, and so can also be run alone.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

CACHE=${COLLPLAN_CI_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/collplan-ci}
mkdir -p "$CACHE"

as_root() {
    if [[ $EUID == 0 ]]; then "$@"; else sudo "$@"; fi
}

# Installs those of these Debian packages that are missing.
apt_install() {
    local package missing=()
    for package in "$@"; do
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    as_root apt-get -qq update
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600 \
        install --no-install-recommends "${missing[@]}" >/dev/null
}

# wheel NAME VERSION PATTERN...: prints a folder that holds the wheel's files that match.
wheel() {
    local folder=$CACHE/wheels/$1-$2 scratch
    if [[ ! -d $folder ]]; then
        mkdir -p "$CACHE/wheels"
        scratch=$(mktemp -d "$folder.XXXXXX")
        # Only headers are taken from a wheel that is tied to a Python, so any one will do.
        python3 -m pip -q --disable-pip-version-check download --no-deps --only-binary=:all: \
            --python-version 3.11 --dest "$scratch" "$1==$2" >&2 &&
            unzip -q "$scratch"/*.whl "${@:3}" -d "$scratch/files" >&2 &&
            mv -T "$scratch/files" "$folder"
        rm -r "$scratch"
    fi
    [[ -d $folder ]] && echo "$folder"
}
