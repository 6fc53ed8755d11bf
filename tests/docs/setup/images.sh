# shellcheck shell=bash
# A layout with BusyBox as `cat`.
mkdir -p /tmp/tools/usr/bin /tmp/tools/etc
cp /bin/busybox /tmp/tools/usr/bin/cat
echo ID=tools > /tmp/tools/etc/os-release
umoci init --layout layout
umoci new --image layout:latest
umoci insert --rootless --image layout:latest /tmp/tools /
