# shellcheck shell=bash
cat > without-data.ambit <<'END'
ambit 1
param workspace
write $workspace
END
sed '$a read /opt/data' without-data.ambit > with-data.ambit
