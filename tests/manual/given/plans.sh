# shellcheck shell=bash
use_cann
