#!/bin/sh
# Usage: run.sh [AMBIT-RUN-OPTION...]
# Grades each submission under policies/grader.ambit. The task is to count the lines of the input.
# Needs ambit and ambit-run on PATH.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

ambit compile "$here/../../policies/grader.ambit" -o "$work/grader.ambc"

for submission in "$here"/submissions/*; do
    cd "$submission"
    status=0
    ambit-run "$@" --set workspace=. "$work/grader.ambc" -- sh -c 'make -s main && ./main' \
        < "$here/input.txt" > "$work/answer" || status=$?

    # The comparison happens out here, beyond the submission's reach.
    if [ "$status" -eq 125 ]; then
        verdict="not graded"
    elif [ "$status" -ne 0 ]; then
        verdict="failed with status $status"
    elif cmp -s "$work/answer" "$here/expected.txt"; then
        verdict=passed
    else
        verdict="wrong answer"
    fi
    echo "${submission##*/}: $verdict"
done
