#!/bin/sh
# The life of one change to a policy: it is reviewed against recorded runs, signed, launched with
# labels, logged through rsyslog, asked about, and revoked. docs/rollout.md describes each step.
# Needs ambit and ambit-run on PATH, ssh-keygen, rsyslogd and jq. It needs no privilege, makes no
# connection, and leaves the host's own rsyslog alone.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
work=$(cd "$(mktemp -d)" && pwd -P)
rsyslog='' holder=''
clean_up() {
    for process in $holder $rsyslog; do
        kill "$process" && wait "$process"
    done
    rm -rf "$work"
}
trap clean_up EXIT
trap 'exit 1' HUP INT TERM
cd "$work"
mkdir job

step() {
    printf '\n== %s\n' "$1"
}

# Tries a command for up to half a minute.
await() {
    for _ in $(seq 300); do
        "$@" > /dev/null 2>&1 && return
        sleep 0.1
    done
    echo "gave up waiting for: $*" >&2
    return 1
}

# Runs a command that must end with the given status.
expect() {
    wanted=$1 status=0
    shift
    "$@" 2>&1 || status=$?
    [ "$status" -eq "$wanted" ]
}

# release POLICY BUNDLE
release() {
    ambit compile "$1" -o "$2" --expires "$(date -u -d '+30 days' +%F)"
    ssh-keygen -q -Y sign -n ambit -f key "$2"
    ambit verify "$2" --trust signers --revoked revoked
}

# What every launch on this host is given. Through sudo, files in /etc/ambit can demand the same.
demands="--trust signers --revoked revoked --audit syslog:audit.sock --set workspace=job"

# launch AGENT BUNDLE SCRIPT
launch() {
    # shellcheck disable=SC2086 # several options
    ambit-run $demands --label team=payments --label "agent=$1" "$2" -- sh -c "cd $work/job && $3"
}

has_records() {
    [ "$(ambit log audit.log --event "$1" --json | wc -l)" -ge "$2" ]
}

step "Set the host up"
ssh-keygen -q -t ecdsa -N '' -f key
echo "ci@example.com $(cat key.pub)" > signers
touch revoked
AUDIT_SOCKET=$work/audit.sock AUDIT_FILE=$work/audit.log PATH=$PATH:/usr/sbin \
    rsyslogd -n -i "$work/rsyslog.pid" -f "$here/rsyslog.conf" &
rsyslog=$!
await test -S audit.sock

step "Two agents work under the current policy"
cp "$here/agent.ambit" current.ambit
release current.ambit current.ambc
launch a7 current.ambc 'seq 3 | sort -r > numbers'
launch b2 current.ambc 'wc -l numbers'
await has_records exit 2

step "Review: replay stops a change that would break that work"
{ cat current.ambit; echo 'deny run sort'; } > proposed.ambit
expect 1 ambit replay proposed.ambit audit.log

step "Review: this change is no wider, and breaks nothing"
{ cat current.ambit; echo 'guard rm deny -rf'; } > proposed.ambit
ambit diff current.ambit proposed.ambit
ambit replay proposed.ambit audit.log --markdown

step "Sign it, and launch it"
release proposed.ambit next.ambc
expect 126 launch a7 next.ambc 'cat numbers; rm -rf numbers'
await has_records exit 3

step "What has agent a7 done since yesterday began?"
ambit log audit.log --label agent=a7 --since yesterday # `--until today` would leave today out

step "Revoke the old bundle, while a sandbox is held under it"
# shellcheck disable=SC2086 # several options
ambit-run $demands --label agent=b2 --hold held.sock current.ambc &
holder=$!
await test -S held.sock
ambit-run --join held.sock -- echo "The held sandbox takes a command"
echo "$(ambit show current.ambc --json | jq -r .checksum)  # it allows rm -rf" >> revoked
expect 1 ambit verify current.ambc --trust signers --revoked revoked
expect 125 ambit-run --join held.sock -- true
expect 125 launch b2 current.ambc true
launch b2 next.ambc 'echo "The new bundle still runs"'

step "The refused launch is in the log"
await has_records refused 1
ambit log audit.log --event refused
