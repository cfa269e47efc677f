# shellcheck shell=bash
use_git
