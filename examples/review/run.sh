#!/bin/sh
# Takes four changes to a policy through pipeline.sh, in a repository and with a key of its own.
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

# Reviews the approved policy with one more rule. A change that passes is signed and launched.
propose() {
    printf '\n#### %s\n' "$1"
    git checkout -q -- policy
    echo "$2" >> policy/agent.ambit
    if ACCEPT_WIDER=$3 "$here/pipeline.sh" review; then
        "$here/pipeline.sh" sign "$work/key"
        "$here/pipeline.sh" launch "$work/signers" echo "Hello from the sandbox"
        echo "#### released"
    else
        echo "#### stopped"
    fi
}

propose "A narrower policy" "limit output 1MiB" false
propose "A new host" "connect packages.example.com:443" false
propose "The same, once a reviewer has accepted it" "connect packages.example.com:443" true
propose "A host beyond the boundary, though accepted" "connect api.example.org:443" true
