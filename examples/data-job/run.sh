#!/bin/sh
# Usage: run.sh [AMBIT-RUN-OPTION...]
# Runs totals.py under policies/data-job.ambit, and brings its results into a temporary folder.
# Needs ambit and ambit-run on PATH.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d -p /var/tmp)
trap 'rm -rf "$work"' EXIT
mkdir "$work/output"

ambit compile "$here/../../policies/data-job.ambit" -o "$work/data-job.ambc"
ambit-run "$@" --set job="$here/totals.py" --set inputs="$here/inputs" --set output="$work/output" \
    --changes "$work/changes" "$work/data-job.ambc" -- python3 "$here/totals.py"

ambit changes "$work/changes"
ambit apply "$work/changes"
cat "$work/output/totals.csv"
