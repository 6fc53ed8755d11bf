# shellcheck shell=bash
ambit compile agent.ambit -o agent.ambc
