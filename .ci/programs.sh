# shellcheck shell=bash
# Installs what the tests of the HTML pages and of the schema need. Source it after common.sh.

apt_install chromium fonts-liberation python3-jsonschema
