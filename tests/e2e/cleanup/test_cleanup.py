"""However a run ends, no process, mount, cgroup or file of Ambit's is left."""

import os
import signal
import struct
from pathlib import Path

import pytest

from harness import PATIENCE
from harness.checks import SHELL, WORKSPACE, assert_prints, assert_refuses_to_start
from harness.namespaces import MS_REC, MS_SHARED, libc, mount
from harness.waiting import wait_until

RULES = SHELL + WORKSPACE + "run setsid\nlimit memory 256MiB\nlimit processes 50\nlimit cpu 1\n"
IN_UNMOUNT = 0x2000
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


@pytest.mark.parametrize("processes", [1, 50])
def test_init_keeps_no_place_on_the_host(ambit, delegated, processes):
    """It is started before the mounts are made, unless the limit leaves no room for that."""
    process = ambit.start(SHELL + f"limit processes {processes}", "sh", "-c", "echo up; read line")
    assert process.read_line() == "up"
    names = {Path(f"/proc/{pid}/comm").read_text(): pid for pid in delegated.processes()}
    init, command = names["ambit-init\n"], names["sh\n"]
    for place in ("root", "root/..", "cwd"):
        assert os.path.samefile(f"/proc/{init}/{place}", f"/proc/{command}/root")
    assert Path(f"/proc/{init}/task/{init}/children").read_text().split() == [str(command)]
    assert process.finish("\n").returncode == 0


def test_a_file_system_can_be_unmounted_for_good_as_soon_as_the_run_has_ended(ambit):
    """A copy of the mount that outlived the run would keep its data from being written out."""
    place = ambit.directory(ambit.outside / "disk")
    mount("disk", place, "tmpfs")
    with open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as events:
        assert libc.inotify_add_watch(events.fileno(), bytes(place), IN_UNMOUNT) > 0
        assert_prints(ambit.run(SHELL + f"read {place}", "ls", place), "")
        assert events.read(4096) is None
        assert libc.umount(bytes(place)) == 0
        assert struct.unpack_from("iI", events.read(4096))[1] & IN_UNMOUNT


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
