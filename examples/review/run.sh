#!/bin/sh
# Takes six changes to three teams' policies through pipeline.sh, in a repository of its own.
# Needs ambit and ambit-run on PATH, git and ssh-keygen. It makes no connection.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export OUT="$work/out"

ssh-keygen -q -t ed25519 -N '' -f "$work/key"
echo "ci@example.com $(cat "$work/key.pub")" > "$work/signers"
cp -R "$here/project" "$work/project"
cd "$work/project"
git init -q -b main
git add .
git -c user.name=ci -c user.email=ci@example.com -c commit.gpgsign=false commit -q -m "Add the policy"

# Reviews the approved policies with one more rule in one team's. A change that passes is signed and launched.
propose() {
    printf '\n#### %s\n' "$1"
    git checkout -q -- policy
    echo "$3" >> "policy/teams/$2.ambit"
    if ACCEPT_WIDER=$4 "$here/pipeline.sh" review; then
        "$here/pipeline.sh" sign "$work/key"
        "$here/pipeline.sh" launch "$work/signers" "$2" echo "Hello from the sandbox of $2"
        echo "#### released"
    else
        echo "#### stopped"
    fi
}

propose "A narrower policy" snippets "limit output 1MiB" false
propose "A new host" agent "connect packages.example.com:443 upload 1MiB" false
propose "The same, once accepted" agent "connect packages.example.com:443 upload 1MiB" true
propose "A host beyond the boundary, though accepted" agent "connect api.example.org:443" true
propose "Another package index" reports 'setenv PIP_INDEX_URL "https://packages.example.com"' false
propose "One more endpoint, accepted" reports \
    "request GET https://reports.example.com/v1/status upload 64KiB" true
