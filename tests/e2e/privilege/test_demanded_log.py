"""The audit log that /etc/ambit/audit demands of every launch through sudo."""

import json
import os
import resource
import signal
import socket
from pathlib import Path

import pytest

from harness.checks import SHELL, assert_ends, assert_prints, assert_refuses_to_start
from harness.machine import NOBODY_ID, USER_ID

from ..hold.support import Held
from .test_confinement import living_services
from .test_signing import ECHO, Key, assert_starts
from .test_withdrawal import line_for

DEMAND = Path("/etc/ambit/audit")

pytestmark = pytest.mark.modes("sudo")


@pytest.fixture
def log():
    path = Path("/run/ambit-log/audit.jsonl")
    path.parent.mkdir(mode=0o700)
    DEMAND.parent.mkdir(exist_ok=True)
    DEMAND.write_text(f"{path}\n")
    return path


def records(log):
    return [json.loads(line) for line in log.read_text().splitlines()]


def test_every_launch_is_recorded_beyond_the_users_reach(ambit, log):
    script = 'umask 777; exec "$@"'
    result = ambit.run(ECHO, "echo", "ran", options=["--label", "agent=a7"],
                       wrapper=["sh", "-c", script, "sh"])
    assert_prints(result, "ran\n")
    start, *_, end = records(log)
    assert (start["caller_uid"], start["labels"], end["status"]) == (USER_ID, {"agent": "a7"}, 0)
    assert (log.stat().st_uid, log.stat().st_mode & 0o777) == (0, 0o600)
    assert_refuses_to_start(ambit, "", "--audit is refused", DEMAND,
                            options=["--audit", ambit.outside / "own"])
    assert not (ambit.outside / "own").exists()


def test_a_dead_destination_is_blamed_on_the_file_that_names_it(ambit, log):
    DEMAND.write_text(f"syslog:{log}\n")
    assert_refuses_to_start(ambit, "", f"{DEMAND} names syslog:{log}: No such file")


@pytest.mark.needs("ssh-keygen")
def test_the_three_demands_together(ambit, log):
    key = Key(ambit, "release")
    (DEMAND.parent / "trusted-signers").write_text(f"ci@example.com {key.public}\n")
    bundle = ambit.compile(ECHO)
    assert_refuses_to_start(ambit, bundle, "signature")
    assert_starts(ambit, key.sign(bundle))
    (DEMAND.parent / "revoked").write_text(line_for(bundle))
    assert_refuses_to_start(ambit, bundle, "revoked")
    unsigned, start, *_, revoked = records(log)
    assert "demands a signature" in unsigned["reason"] and "is revoked" in revoked["reason"]
    assert start["signer"] == "ci@example.com"


@pytest.mark.modes("root", "rootless")
def test_it_binds_only_sudo(ambit, log):
    assert_starts(ambit, ambit.compile(ECHO))
    assert not log.exists()


def test_a_socket_that_only_root_can_reach(ambit, log):
    DEMAND.write_text(f"unix:{log.parent}/socket\r\n")
    assert_refuses_to_start(ambit, "", "no such file")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as collector:
        collector.bind(f"{log.parent}/socket")
        assert_starts(ambit, ambit.compile(ECHO))
        assert json.loads(collector.recv(1 << 16, socket.MSG_DONTWAIT))["event"] == "start"


def test_the_user_can_signal_neither_writer_and_a_kill_is_recorded(ambit, log):
    held = Held(ambit, SHELL).ready()
    assert_prints(held.run("echo", "ran"), "ran\n")
    services = living_services(ambit)
    assert [(int(services[name]["Uid"]), int(services[name]["CapPrm"], 16))
            for name in ("audit", "monitor")] == [(0, 0), (NOBODY_ID, 0)]
    for name, status in (("audit", 1), ("monitor", 1), ("hold", 0)):
        kill = f"kill -{signal.SIGKILL:d} {services[name]['Pid']}"
        assert ambit.spawn("sh", "-c", kill).finish().returncode == status
    assert held.process.finish().returncode == 125
    assert records(log)[-1]["cause"] == "failure"


def test_a_destination_that_the_user_could_choose_or_change_stops_the_launch(ambit, log):
    for text in ("", "\n", "relative.jsonl\n", "/dev/fd/2\n", "unix:socket\n", f"# {log}\n"):
        DEMAND.write_text(text)
        assert_refuses_to_start(ambit, "", DEMAND)
    assert os.listdir(ambit.workspace) == []
    DEMAND.write_text(f"{log}\n{log}.2\n")
    assert_refuses_to_start(ambit, "", DEMAND, "one line")
    DEMAND.write_text(f"{log}\n")
    log.parent.chmod(0o755)
    assert_starts(ambit, ambit.compile(ECHO))
    for path, group, mode in ((log, USER_ID, 0o620), (log.parent, 0, 0o1777),
                              (log.parent.parent, USER_ID, 0o775), (DEMAND, 0, 0o666)):
        before = path.stat()
        os.chown(path, 0, group)
        path.chmod(mode)
        assert_refuses_to_start(ambit, "", f"tamper with {path};" if path != DEMAND else "must be")
        path.chmod(before.st_mode)


def test_a_limit_on_file_size_cannot_cut_a_record(ambit, log):
    assert_starts(ambit, ambit.compile(ECHO))
    size = log.stat().st_size + 10
    result = ambit.run(ECHO, "echo", "ran", wrapper=["prlimit", f"--fsize={size}"])
    assert_ends(result, 125, "ulimit -f")
    soft = ambit.run(ECHO, "echo", "ran",
                     wrapper=["prlimit", f"--fsize={size}:{resource.RLIM_INFINITY}"])
    assert_prints(soft, "ran\n")
    assert [record["event"] for record in records(log)].count("exit") == 2
