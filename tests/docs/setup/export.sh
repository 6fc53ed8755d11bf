# shellcheck shell=bash
# A login session has this, and a rootless runc keeps its state there.
export XDG_RUNTIME_DIR=/tmp/session
mkdir "$XDG_RUNTIME_DIR"
