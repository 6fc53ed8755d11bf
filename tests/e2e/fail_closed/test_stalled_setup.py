"""A set-up that waits for a dead file system, or a silent pipe, can still be ended."""

import contextlib
import os
import re
import signal
from pathlib import Path

import pytest

from harness.checks import SHELL, assert_ends, assert_prints
from harness.namespaces import mount
from harness.needs import need
from harness.waiting import wait_until

pytestmark = pytest.mark.modes("root", "rootless")


@pytest.fixture
def dead(ambit):
    """A FUSE mount whose server never answers. Closing the device releases all who wait."""
    need("fuse")
    place = ambit.directory(ambit.outside / "dead")
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id=0,group_id=0,allow_other"
    mount("dead", place, "fuse", options=options)
    yield place
    os.close(device)
    assert os.system(f"umount --lazy --no-canonicalize {place}") == 0


def family(pid):
    yield pid
    with contextlib.suppress(OSError):
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            yield from family(int(child))


def existing(pids):
    return [pid for pid in pids if Path(f"/proc/{pid}").exists()]


def await_stall(process):
    def is_stalled():
        with contextlib.suppress(OSError):
            return any("fuse" in Path(f"/proc/{pid}/stack").read_text()
                       for pid in family(process.pid))

    wait_until(is_stalled, "the set-up waits for the file system")


def start(ambit, dead, where, rules=""):
    if where == "rule":
        return ambit.start(SHELL + rules + f"read {dead}/file", "echo", "started")
    if where == "--hold":
        bundle = ambit.compile(SHELL + rules)
        return ambit.launch(ambit.programs / "ambit-run", where, dead / "file", bundle)
    if where == "--changes":
        rules += f"draft {ambit.workspace}"
    return ambit.start(SHELL + rules, "echo", "started", options=[where, dead / "file"])


@pytest.mark.parametrize("where, number", [
    ("rule", signal.SIGINT), ("rule", signal.SIGTERM), ("--audit", signal.SIGINT),
    ("--approver", signal.SIGTERM), ("--changes", signal.SIGINT), ("--hold", signal.SIGTERM),
])
def test_a_signal_ends_it(ambit, dead, where, number):
    process = start(ambit, dead, where)
    await_stall(process)
    everyone = list(family(process.pid))
    process.send_signal(number)
    result = process.finish()
    assert result.returncode in (128 + number, -number) and result.stdout == ""
    if where == "--audit":  # The signal kills the supervisor, so another process reaps its child.
        wait_until(lambda: not existing(everyone), "the audit service has gone")
    assert not existing(everyone)


def test_a_signal_ends_a_stalled_log_before_the_bundle_is_read(ambit, dead):
    os.mkfifo(bundle := ambit.outside / "bundle", 0o666)
    words = ["--audit", dead / "file", bundle, "--", "ls"]
    process = ambit.launch(ambit.programs / "ambit-run", *words)
    await_stall(process)
    process.send_signal(signal.SIGINT)
    assert process.finish().returncode == -signal.SIGINT
    wait_until(lambda: not ambit.cgroup.processes(), "the audit service has gone")


@pytest.mark.parametrize("where", ["rule", "--audit"])
def test_the_time_limit_ends_it(ambit, dead, where):
    result = start(ambit, dead, where, "limit time 500ms\n").finish()
    assert_ends(result, 124, "limit time", "never ran")
    assert result.stdout == ""


def test_the_builders_death_ends_it(ambit, dead):
    """The builder is the second process of the sandbox, and here waits for the stalled planner."""
    def builders():
        return [pid for pid in family(process.pid)
                if re.search(r"^NSpid:.*\d\t2$", Path(f"/proc/{pid}/status").read_text(), re.M)]

    process = start(ambit, dead, "rule")
    await_stall(process)
    wait_until(builders, "the builder exists")
    os.kill(*builders(), signal.SIGKILL)
    result = process.finish()
    assert_ends(result, 125, "the builder was killed by signal 9")
    assert result.stdout == ""


def test_the_time_limit_ends_a_wait_for_a_secret(ambit):
    os.mkfifo(ambit.outside / "pipe", 0o666)
    rules = SHELL + "limit time 500ms\nrequest GET https://api.test/*\nsecret KEY for api.test"
    result = ambit.run(rules, "echo", options=["--secret", f"KEY={ambit.outside}/pipe"])
    assert_ends(result, 124, "never ran")


def test_an_ignored_signal_does_not(ambit, dead):
    rules = SHELL + f"limit time 500ms\nread {dead}/file"
    process = ambit.start(rules, "echo", wrapper=["env", "--ignore-signal=HUP"])
    await_stall(process)
    process.send_signal(signal.SIGHUP)
    assert_ends(process.finish(), 124, "never ran")


def test_a_dead_file_system_that_no_rule_names_is_no_obstacle(ambit, dead):
    assert_prints(ambit.run(SHELL + "limit time 1min", "echo", "started"), "started\n")
