"""However a run ends, no process, mount, cgroup or file of Ambit's is left."""

import os
import signal
from pathlib import Path

from harness import PATIENCE
from harness.checks import SHELL, WORKSPACE, assert_prints, assert_refuses_to_start
from harness.namespaces import MS_REC, MS_SHARED, mount
from harness.waiting import wait_until

RULES = SHELL + WORKSPACE + "run setsid\nlimit memory 256MiB\nlimit processes 50\nlimit cpu 1\n"
LEAVE_A_DAEMON = "setsid sh -c \"trap '' TERM HUP; exec sleep 300\" <&- >&- 2>&- &"


def start_with_a_daemon(ambit):
    process = ambit.start(RULES, "sh", "-c", LEAVE_A_DAEMON + "echo ready; read line")
    assert process.read_line() == "ready"
    return process


def assert_nothing_is_left(ambit):
    assert (ambit.cgroup.processes(), ambit.cgroup.children()) == (set(), [])


def test_an_ordinary_end_leaves_nothing(ambit, delegated):
    process = start_with_a_daemon(ambit)
    assert any(path.name.startswith("ambit-") for path in delegated.children())
    assert process.finish("\n").returncode == 0
    assert_nothing_is_left(ambit)


def test_a_terminated_run_leaves_nothing(ambit, delegated):
    process = start_with_a_daemon(ambit)
    process.terminate()
    assert process.wait(timeout=PATIENCE) == 143
    assert_nothing_is_left(ambit)


def test_a_refused_start_leaves_nothing(ambit, delegated):
    assert_refuses_to_start(ambit, "limit memory 256MiB\nread /no/such/path", "/no/such/path")
    assert_nothing_is_left(ambit)


def test_no_mount_or_file_appears_on_the_host(ambit, delegated):
    def snapshot():
        files = sorted(ambit.home.rglob("*"))
        return Path("/proc/thread-self/mountinfo").read_text(), files

    # As under systemd, a mount made in a copy of this namespace would come back here.
    mount("none", "/", flags=MS_REC | MS_SHARED)
    before = snapshot()
    process = start_with_a_daemon(ambit)
    assert snapshot() == before
    assert process.finish("\n").returncode == 0
    assert snapshot() == before


def test_a_killed_launcher_takes_the_run_along_and_the_next_run_sweeps(ambit, delegated):
    process = start_with_a_daemon(ambit)
    os.kill(process.supervisor(), signal.SIGKILL)
    wait_until(lambda: not delegated.processes(), "every process of the run has gone")
    assert delegated.children()
    assert_prints(ambit.run(RULES, "true"), "")
    assert_nothing_is_left(ambit)


def test_a_sweep_spares_live_runs_and_other_cgroups(ambit, delegated):
    for directory in delegated.directories:
        ambit.directory(directory / "unrelated")
    process = start_with_a_daemon(ambit)
    before = sorted(delegated.children())
    assert_prints(ambit.run(RULES, "true"), "")
    assert sorted(delegated.children()) == before
    assert process.finish("\n").returncode == 0
    assert {path.name for path in delegated.children()} == {"unrelated"}


def test_simultaneous_runs_do_not_disturb_each_other(ambit, delegated):
    processes = [ambit.start(RULES, "echo", number) for number in range(12)]
    for number, process in enumerate(processes):
        assert_prints(process.finish(), f"{number}\n")
    assert_nothing_is_left(ambit)
