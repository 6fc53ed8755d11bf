"""The sample systemd unit runs a job. This changes the machine: it is for guests only."""

import json
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, REPOSITORY
from harness.waiting import wait_until

pytestmark = pytest.mark.skipif(not Path("/etc/systemd/system/guest.service").exists(),
                                reason="runs only in a guest of tests/kernels/boot")

POLICY = """ambit 1
use std/base, std/python
param workspace under /srv/jobs
write $workspace
limit memory 256MiB
"""
JOB = """import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
open("started", "w").close()
signal.sigwait([signal.SIGTERM])
open("result", "w").write(f"{os.getuid()} {os.path.exists('/etc/ambit')}")
"""
# The guest's root is an overlay, which cannot be ID-mapped; /var/tmp is a disk.
SET_UP = f"""
install {BUILD}/ambit-run /usr/bin/
install -D -t /usr/libexec/ambit {BUILD}/ambit-services {BUILD}/ambit-gate
cp {REPOSITORY}/packaging/samples/ambit-job@.service /etc/systemd/system/
mkdir -p /etc/ambit /srv/jobs /var/tmp/jobs/one
mount --bind /var/tmp/jobs /srv/jobs
cd /etc/ambit
touch revoked
printf %s "$1" > agent.ambit
printf %s "$2" > /srv/jobs/one/main.py
{BUILD}/ambit compile agent.ambit -o agent.ambc
ssh-keygen -q -t ed25519 -N '' -f key
ssh-keygen -Y sign -n ambit -f key agent.ambc
echo "ci@example.com $(cat key.pub)" > trusted-signers
systemctl daemon-reload
systemctl start --job-mode=ignore-dependencies ambit-job@one
"""
TEAR_DOWN = """
journalctl -u ambit-job@one
umount /srv/jobs
rm -r /etc/ambit /usr/bin/ambit-run /usr/libexec/ambit
"""


def test_the_job_starts_and_stops_cleanly():
    try:
        subprocess.run(["sh", "-ec", SET_UP, "sh", POLICY, JOB], check=True)
        wait_until(Path("/srv/jobs/one/started").exists, "the job starts")
        subprocess.run(["systemctl", "stop", "ambit-job@one"], check=True)
        assert Path("/srv/jobs/one/result").read_text() == "65534 False"
    finally:
        subprocess.run(["sh", "-c", TEAR_DOWN])
    start, *_, end = map(json.loads, Path("/var/log/ambit/one.jsonl").read_text().splitlines())
    assert start["layers"]["cgroups"] and (end["event"], end["status"]) == ("exit", 0)
