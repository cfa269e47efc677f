# shellcheck shell=bash
# Installs what the tests of the HTML pages need. Source it after common.sh.

apt_install chromium fonts-liberation
