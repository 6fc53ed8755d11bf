# shellcheck shell=bash
mkdir job
echo 'print("hello")' > job/main.py
cat > outer.ambit <<'END'
ambit 1
use std/base, std/python, std/nested
param workspace default cwd
write $workspace
END
