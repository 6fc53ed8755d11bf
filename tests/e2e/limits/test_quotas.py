"""A quota of the kernel's that stops a run is named, and the remedy in the message works.

No setting of the host's is changed: the sysctls are those of a user namespace that the test makes.
"""

import os
import re

import pytest

from e2e.hold.support import Held
from harness.checks import PYTHON, SHELL, WORKSPACE, assert_ends, assert_prints
from harness.namespaces import libc, mount

RECURSIVE_BIND, MNT_DETACH = 0x5000, 2
rootless = pytest.mark.modes("rootless")
COVERED = SHELL + WORKSPACE + "hide $workspace/**/.env\n"
EVERYTHING = COVERED + "connect allowed.test:443\nlimit cpu 1 best-effort\nlimit output 1MiB\n"

WITH_SYSCTL = """
echo "$1" > "/proc/sys/user/$0" && shift && exec setpriv --inh-caps=-all --ambient-caps=-all "$@"
"""

# Stacks argv[1] Landlock sandboxes that refuse only to make block devices, then runs the rest.
IN_LANDLOCK = """
import ctypes, os, sys
libc = ctypes.CDLL(None)
libc.prctl(38, 1, 0, 0, 0)
for _ in range(int(sys.argv[1])):
    ruleset = libc.syscall(444, ctypes.byref(ctypes.c_uint64(1 << 11)), 8, 0)
    assert libc.syscall(446, ruleset, 0) == 0
os.execv(sys.argv[2], sys.argv[2:])
"""


def with_sysctl(name, value):
    return ["unshare", "--map-current-user", "--keep-caps", "sh", "-c", WITH_SYSCTL, name, value]


@pytest.fixture(autouse=True)
def hidden_file(ambit):
    ambit.file(ambit.workspace / ".env", "secret")


def run(ambit, rules=COVERED, **keywords):
    return ambit.run(rules, "echo", "ran", **keywords)


def refusals_until_it_runs(attempt, values):
    """Raises a quota step by step, so that each call which needs more of it fails in turn."""
    messages = []
    for value in values:
        result = attempt(value)
        if result.returncode == 0:
            assert result.stdout == "ran\n" and messages
            return messages
        assert_ends(result, 125)
        messages.append(result.stderr)
    pytest.fail("raising the quota did not help")


@rootless
@pytest.mark.parametrize("name", [
    *(f"max_{kind}_namespaces" for kind in ("user", "pid", "mnt", "ipc", "uts", "cgroup", "net")),
    "max_inotify_instances", "max_inotify_watches"])
def test_a_sysctl_is_named_and_no_other(ambit, name):
    for message in refusals_until_it_runs(
            lambda value: run(ambit, wrapper=with_sysctl(name, value)), range(20)):
        assert re.findall(r"user\.(max_\w+)", message) == [name]


@rootless
def test_user_namespaces_that_are_in_use_are_told_from_process_namespaces(ambit):
    one_in_use = ["sh", "-c", 'unshare --user sleep 20 >&- 2>&- & sleep 0.3; exec "$@"', "-"]
    name = "max_user_namespaces"
    assert_ends(run(ambit, wrapper=with_sysctl(name, 1) + one_in_use), 125, "raise", name)
    assert_prints(run(ambit, wrapper=with_sysctl(name, 2) + one_in_use), "ran\n")


@pytest.mark.modes("root", "rootless")
def test_wherever_open_files_run_out_the_message_says_so(ambit):
    log = ambit.outside / "audit.jsonl"
    for message in refusals_until_it_runs(
            lambda value: run(ambit, EVERYTHING, options=["--audit", log],
                              wrapper=["prlimit", f"--nofile={value}"]), range(4, 64)):
        assert "`ulimit -n`" in message
        assert "inotify" not in message and "CAP_BPF" not in message


@rootless
def test_wherever_the_users_processes_run_out_the_message_says_so(ambit):
    # In a user namespace of its own, the count leaves out the processes of other tests.
    own_count = ["unshare", "--map-current-user", "prlimit"]
    for message in refusals_until_it_runs(
            lambda value: run(ambit, EVERYTHING, wrapper=[*own_count, f"--nproc={value}"]),
            range(1, 12)):
        assert "`ulimit -u`" in message


@pytest.mark.modes("root", "rootless")
@pytest.mark.needs("cgroup-controllers")
def test_wherever_the_launchers_cgroup_runs_out_of_processes_the_message_says_so(ambit):
    cgroup = ambit.cgroup.by_controller.get("pids") or ambit.cgroup.by_controller["unified"]

    def attempt(value):
        (cgroup / "pids.max").write_text(str(value))
        return run(ambit, EVERYTHING)

    for message in refusals_until_it_runs(attempt, range(1, 12)):
        assert "pids.max" in message and "ulimit" not in message


@pytest.mark.modes("root", "rootless")
@pytest.mark.parametrize("option, too_little, enough, flag", [
    ("--as", 64 << 20, 1 << 30, "-v"),
    ("--fsize", 10, 1 << 20, "-f"),
])
def test_another_limit_of_the_launchers_is_named(ambit, option, too_little, enough, flag):
    assert_ends(run(ambit, wrapper=["prlimit", f"{option}={too_little}"]), 125, f"`ulimit {flag}`")
    assert_prints(run(ambit, wrapper=["prlimit", f"{option}={enough}"]), "ran\n")


@pytest.mark.modes("root", "rootless")
def test_a_run_needs_no_locked_memory_no_message_queue_and_no_queued_signal(ambit):
    wrapper = ["prlimit", "--memlock=0", "--msgqueue=0", "--sigpending=0"]
    assert_prints(run(ambit, EVERYTHING, wrapper=wrapper), "ran\n")


@pytest.mark.modes("root")
@pytest.mark.needs("cgroup-v2")
@pytest.mark.parametrize("rule", ["limit cpu-time 1min", "connect allowed.test:443"])
def test_a_cgroup_that_may_have_no_more_children_is_named(ambit, delegated, rule):
    setting = delegated.by_controller["unified"] / "cgroup.max.descendants"
    setting.write_text("0")
    assert_ends(run(ambit, SHELL + rule), 125, "cgroup.max.descendants")
    setting.write_text("max")
    assert_prints(run(ambit, SHELL + rule), "ran\n")


@pytest.mark.modes("rootless")
def test_too_many_landlock_layers_are_named(ambit):
    rules = "isolation in-place\nuse std/in-place, std/shell"
    assert_ends(run(ambit, rules, wrapper=["python3", "-c", IN_LANDLOCK, 15]), 125, "at most 16")
    assert_prints(run(ambit, rules, wrapper=["python3", "-c", IN_LANDLOCK, 14]), "ran\n")


def fill_the_mount_table(directory, room):
    """Mounts in the test's own namespace, doubling each time, until only `room` more would fit."""
    with open("/proc/sys/fs/mount-max") as most, open("/proc/thread-self/mountinfo") as table:
        wanted = int(most.read()) - len(table.readlines()) - room
    trees = [directory / str(bit) for bit in range(wanted.bit_length() - 1)]
    for bit, tree in enumerate(trees):  # the tree of a bit holds 2 ** bit mounts
        tree.mkdir()
        mount("none", tree, "tmpfs")
        for smaller in trees[:bit]:
            (tree / smaller.name).mkdir()
            mount(smaller, tree / smaller.name, flags=RECURSIVE_BIND)
    wanted -= 2 ** len(trees) - 1
    for bit in reversed(range(len(trees))):
        while wanted >= 2 ** bit:
            (directory / f"copy-{wanted}").mkdir()
            mount(trees[bit], directory / f"copy-{wanted}", flags=RECURSIVE_BIND)
            wanted -= 2 ** bit


@pytest.mark.modes("root")
def test_too_many_mounts_are_named(ambit):
    for index in range(300):
        ambit.file(ambit.workspace / "keys" / f"{index}.pem")
    filler = ambit.directory(ambit.outside / "filler")
    mount("none", filler, "tmpfs")
    try:
        fill_the_mount_table(filler, room=200)
        each_file = run(ambit, SHELL + WORKSPACE + "hide $workspace/keys/*.pem")
        assert_ends(each_file, 125, "fs.mount-max", "whole directories")
        assert_prints(run(ambit, SHELL + WORKSPACE + "hide $workspace/keys"), "ran\n")
    finally:
        assert libc.umount2(bytes(filler), MNT_DETACH) == 0


@pytest.mark.modes("root", "rootless")
def test_a_sandbox_whose_terminals_are_all_in_use_says_so(ambit):
    held = Held(ambit, PYTHON + "run echo").ready()
    hog = held.start("python3", "-c", """if True:
        import os
        terminals = [os.open("/dev/ptmx", os.O_RDWR) for _ in range(256)]
        print("up", flush=True)
        input()""")
    assert hog.read_line() == "up"
    master, terminal = os.openpty()
    with open(master), open(terminal):
        assert_ends(held.run("echo", stdin=terminal, stdout=terminal), 125, "256 terminals")
        hog.finish("\n")
        assert_ends(held.run("echo", stdin=terminal, stdout=terminal), 0)
