# shellcheck shell=bash
export HF_TOKEN=made-up-for-the-test
