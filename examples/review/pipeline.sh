#!/bin/sh
# Usage, at the top of a git checkout, with ambit and ambit-run on PATH:
#   pipeline.sh review                           format, check, test, diff, boundary, compile
#   pipeline.sh sign KEY                         signs what `review` compiled
#   pipeline.sh launch SIGNERS TEAM COMMAND...   runs a command, if one of SIGNERS signed the bundle
#
# Each team has one policy, policy/teams/TEAM.ambit. The boundary and the modules lie in policy/.
#
# OUT           the directory for the bundles and for report.md; it must be set
# BASE          the branch that holds what was approved so far (main)
# ACCEPT_WIDER  `true` once a reviewer has accepted what the change adds
set -eu
boundary=policy/boundary.ambit
: "${OUT:?name a directory for the results}"

step() {
    echo "== $1"
}

# The whole folder, since a policy may `use` other files.
fetch_approved() {
    git archive --output "$work/policy.tar" "${BASE:-main}" policy
    mkdir "$approved"
    tar -x -f "$work/policy.tar" -C "$approved"
    echo "ambit 1" > "$work/nothing.ambit"
}

# Status 1 is a widening, which a reviewer may accept, as is a flagged change. Status 2 is no
# answer, and always stops. A new team is compared with a policy that allows nothing.
compare() {
    before=$approved/$1
    [ -e "$before" ] || before=$work/nothing.ambit
    status=0
    printf '\n## %s\n\n' "$(basename "$1" .ambit)" > "$work/part.md"
    ambit diff "$before" "$1" --markdown >> "$work/part.md" || status=$?
    tee -a "$OUT/report.md" < "$work/part.md"
    if [ "$status" -eq 0 ] && grep -qx '### Flagged for review' "$work/part.md"; then
        status=1
    fi
    if [ "$status" -eq 1 ] && [ "${ACCEPT_WIDER:-}" = true ]; then
        echo "$1 is wider or flagged, and a reviewer has accepted that."
    elif [ "$status" -ne 0 ]; then
        echo "$1 is wider or flagged, or cannot be shown not to be: it needs a reviewer." >&2
        [ "$status" -lt "$worst" ] || worst=$status
    fi
}

# The boundary comes from the approved branch, so that a change cannot raise its own ceiling.
compile() {
    team=$(basename "$1" .ambit)
    ambit compile "$1" --within "$approved/$boundary" -o "$work/$team.ambc"
    printf '\n## The effective policy of %s\n\n' "$team" >> "$OUT/report.md"
    ambit show "$work/$team.ambc" --markdown >> "$OUT/report.md"
}

# No bundle appears unless every team's policy passes.
review() {
    mkdir -p "$OUT"
    rm -f "$OUT"/*.ambc "$OUT"/*.ambc.sig "$OUT/report.md"
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    approved=$work/approved
    fetch_approved
    set -- policy/teams/*.ambit
    for policy; do
        case $(basename "$policy" .ambit) in
        *[!a-z0-9-]*)
            echo "A team's name has only lower-case letters, digits and hyphens." >&2
            exit 2
            ;;
        esac
    done
    step format
    ambit fmt --check policy/*.ambit "$@"
    step check
    ambit check --strict policy/*.ambit "$@"
    step test
    ambit test policy/*.ambit "$@"
    step diff
    worst=0
    for policy; do
        compare "$policy"
    done
    [ "$worst" -eq 0 ] || exit "$worst"
    step "boundary and compile"
    for policy; do
        compile "$policy"
    done
    mv "$work"/*.ambc "$OUT"
}

sign() {
    step sign
    rm -f "$OUT"/*.ambc.sig
    ssh-keygen -q -Y sign -n ambit -f "$1" "$OUT"/*.ambc
}

launch() {
    step launch
    signers=$1
    bundle=$OUT/$2.ambc
    shift 2
    ambit-run --trust "$signers" "$bundle" -- "$@"
}

case ${1:-}:$# in
review:1 | sign:2 | launch:[4-9] | launch:??*) "$@" ;;
*)
    echo "usage: pipeline.sh review | sign KEY | launch SIGNERS TEAM COMMAND..." >&2
    exit 2
    ;;
esac
