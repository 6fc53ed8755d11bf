# shellcheck shell=bash
mkdir main
cat > main/agent.ambit <<'END'
ambit 1
use std/base, std/shell, std/git, std/python
limit memory 4GiB
read /srv/app
hide /srv/app/keys because "deploy keys"

env CI_TOKEN
param workspace under /srv/jobs
write $workspace
protect $workspace/.git
END
sed '/^hide/d; /^env/d' main/agent.ambit > agent.ambit

cat > without-data.ambit <<'END'
ambit 1
param workspace
write $workspace
END
sed '$a read /opt/data' without-data.ambit > with-data.ambit
