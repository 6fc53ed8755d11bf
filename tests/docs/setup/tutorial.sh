# shellcheck shell=bash
rm agent.ambit
