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

# apt_program PROGRAM PACKAGE...: puts the program on PATH, from the first of these Debian packages
# that exists. The package is unpacked and not installed, so it starts no service.
apt_program() {
    local folder=$CACHE/programs/$1 package scratch
    if [[ ! -x $folder/$1 ]]; then
        mkdir -p "$folder"
        scratch=$(mktemp -d "$folder.XXXXXX")
        as_root apt-get -qq update
        for package in "${@:2}"; do
            (cd "$scratch" && apt-get -qq download "$package" 2>/dev/null) && break
        done
        dpkg-deb --extract "$scratch"/*.deb "$scratch/files"
        mv "$scratch/files/usr/bin/$1" "$folder"
        rm -r "$scratch"
    fi
    PATH=$folder:$PATH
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
