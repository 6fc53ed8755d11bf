#!/bin/sh
# Usage: run.sh POLICY [AMBIT-RUN-OPTION...]
# Grades each submission under POLICY, a copy of grader.ambit whose image has been pulled. The task
# is to count the lines of the input. Needs ambit and ambit-run on PATH.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
policy=${1:?name a copy of grader.ambit that has your image}
shift
answer=$(mktemp)
trap 'rm -f "$answer"' EXIT

for submission in "$here"/submissions/*; do
    status=0
    ambit run "$policy" "$@" --set "workspace=$submission" -- python3 main.py \
        < "$here/../input.txt" > "$answer" || status=$?

    # The comparison happens out here, beyond the submission's reach.
    if [ "$status" -eq 125 ]; then
        verdict="not graded"
    elif [ "$status" -ne 0 ]; then
        verdict="failed with status $status"
    elif cmp -s "$answer" "$here/../expected.txt"; then
        verdict=passed
    else
        verdict="wrong answer"
    fi
    echo "${submission##*/}: $verdict"
done
