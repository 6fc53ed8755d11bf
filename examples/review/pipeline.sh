#!/bin/sh
# Usage, at the top of a git checkout, with ambit and ambit-run on PATH:
#   pipeline.sh review                      format, check, test, diff, boundary, compile
#   pipeline.sh sign KEY                    signs what `review` compiled
#   pipeline.sh launch SIGNERS COMMAND...   runs a command, if one of SIGNERS signed the bundle
#
# OUT           the directory for the bundle and for report.md; it must be set
# BASE          the branch that holds what was approved so far (main)
# ACCEPT_WIDER  `true` once a reviewer has accepted what the change adds
set -eu
policy=policy/agent.ambit
boundary=policy/boundary.ambit
bundle=${OUT:?name a directory for the results}/agent.ambc

step() {
    echo "== $1"
}

# The whole folder, since a policy may `use` other files.
fetch_approved() {
    approved=$(mktemp -d)
    trap 'rm -rf "$approved"' EXIT
    git archive --output "$approved/policy.tar" "${BASE:-main}" policy
    tar -x -f "$approved/policy.tar" -C "$approved"
}

# Status 1 is a widening, which a reviewer may accept. Status 2 is no answer, and always stops.
compare() {
    status=0
    ambit diff "$approved/$policy" "$policy" --markdown > "$OUT/report.md" || status=$?
    cat "$OUT/report.md"
    if [ "$status" -eq 1 ] && [ "${ACCEPT_WIDER:-}" = true ]; then
        echo "The policy is wider, and a reviewer has accepted that."
    elif [ "$status" -ne 0 ]; then
        echo "The policy is wider, or cannot be shown not to be: it needs a reviewer." >&2
        exit "$status"
    fi
}

review() {
    mkdir -p "$OUT"
    rm -f "$bundle" "$bundle.sig" "$OUT/report.md"
    fetch_approved
    step format
    ambit fmt --check "$policy"
    step check
    ambit check --strict "$policy"
    step test
    ambit test "$policy"
    step diff
    compare
    # The boundary comes from the approved branch, so that a change cannot raise its own ceiling.
    step "boundary and compile"
    ambit compile "$policy" --within "$approved/$boundary" -o "$bundle"
    printf '\n### The effective policy\n\n' >> "$OUT/report.md"
    ambit show "$bundle" --markdown >> "$OUT/report.md"
}

sign() {
    step sign
    rm -f "$bundle.sig"
    ssh-keygen -q -Y sign -n ambit -f "$1" "$bundle"
}

launch() {
    step launch
    signers=$1
    shift
    ambit-run --trust "$signers" "$bundle" -- "$@"
}

case ${1:-}:$# in
review:1 | sign:2 | launch:[3-9] | launch:??*) "$@" ;;
*)
    echo "usage: pipeline.sh review | sign KEY | launch SIGNERS COMMAND..." >&2
    exit 2
    ;;
esac
