# shellcheck shell=bash
# Installs what the tests of the pages, the schema and the metrics need. Source it after common.sh.

apt_install chromium fonts-liberation python3-jsonschema
apt_program promtool promtool prometheus
