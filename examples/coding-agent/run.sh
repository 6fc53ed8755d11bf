#!/bin/sh
# Usage: run.sh [AMBIT-RUN-OPTION...]
# An agent's tool loop under policies/coding-agent.ambit, in a temporary checkout. The lines of
# tool-calls.txt stand in for a model. Needs ambit and ambit-run on PATH.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d -p /var/tmp)
trap 'rm -rf "$work"' EXIT

export GIT_AUTHOR_NAME=Agent GIT_AUTHOR_EMAIL=agent@example.com
export GIT_COMMITTER_NAME=Agent GIT_COMMITTER_EMAIL=agent@example.com
cp -R "$here/project" "$work/checkout"
cd "$work/checkout"
echo .env > .gitignore
echo 'TOKEN=not a real secret' > .env
git init -q
git add -A
git commit -qm 'Add prices'

ambit compile "$here/../../policies/coding-agent.ambit" -o "$work/agent.ambc"

while IFS= read -r call; do
    printf '\n$ %s\n' "$call"
    status=0
    ambit-run "$@" "$work/agent.ambc" -- sh -c "$call" < /dev/null 2>&1 || status=$?
    echo "status $status"
    # 125 is a sandbox that did not start.
    [ "$status" -ne 125 ] || exit 1
done < "$here/tool-calls.txt"

printf '\nOn the host, the history is now:\n'
git --no-pager log --format=%s
