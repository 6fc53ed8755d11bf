#!/bin/sh
# Usage: launch.sh [AMBIT-RUN-OPTION...] -- COMMAND...
# Starts an agent, or one of its commands, on the current directory. Compile the policy beforehand:
#     ambit compile agent.ambit -o agent.ambc
set -eu
here=$(cd "$(dirname "$0")" && pwd)
state=${XDG_STATE_HOME:-$HOME/.local/state}/ambit
mkdir -p "$state"
state=$(cd "$state" && pwd -P) # --audit follows no symlink

# With `exec`, the caller's signals and the command's status pass straight through.
exec ambit-run --audit "$state/agent.jsonl" "$here/agent.ambc" "$@"
