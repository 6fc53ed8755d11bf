"""What stands in for a cgroup ends no run that a cgroup would spare, and no limit ever rises."""

import os
import stat
import subprocess

import pytest

from e2e.hold.support import Held
from harness.checks import PYTHON, SHELL, WORKSPACE, assert_ends, assert_prints
from harness.limits import CORES

rootless = pytest.mark.modes("rootless")
MEMORY = PYTHON + "run true\nlimit memory 100MiB best-effort\n"

# What follows runs for a second, which is 20 samples, while 60 of the 100 MiB are held.
REPEAT = """
import ctypes, mmap, os, subprocess, sys, time
held = b"x" * (60 << 20)

def fork_some(count):
    for index in range(count):
        if os.fork() == 0:
            time.sleep(0.002 * index)
            os._exit(0)
    for _ in range(count):
        os.wait()

def spawn_slowly():
    # The child stays in its parent's memory until the pipe is opened from the other side.
    os.mkfifo("/tmp/pipe")
    if os.fork() == 0:
        later = "import time; time.sleep(0.4); open('/tmp/pipe')"
        os.execv(sys.executable, ["python3", "-c", later])
    os.posix_spawn("/usr/bin/true", ["true"], {},
                   file_actions=[(os.POSIX_SPAWN_OPEN, 9, "/tmp/pipe", os.O_WRONLY, 0)])
    os.unlink("/tmp/pipe")

until = time.monotonic() + 1
while time.monotonic() < until:
    exec(sys.argv[1])
print("finished")
"""

# Writes argv[2] MiB to a file, and touches each page through a mapping if argv[3] says how.
FILE_USER = """
import mmap, sys, time
with open(sys.argv[1], "r+b" if sys.argv[2] == "0" else "w+b") as file:
    for _ in range(int(sys.argv[2])):
        file.write(bytes(1 << 20))
    file.flush()
    if sys.argv[3:]:
        pages = mmap.mmap(file.fileno(), 0, access=getattr(mmap, sys.argv[3]))
        for at in range(0, len(pages), 4096):
            if pages[at] == 0 and sys.argv[3] == "ACCESS_COPY":
                pages[at] = 1
    time.sleep(0.4)
"""

CORE = "import os; print(*os.sched_getaffinity(0), flush=True); input()"


@rootless
@pytest.mark.parametrize("work", [
    "subprocess.run('true')",
    "spawn_slowly()",
    "fork_some(1)",
    "fork_some(6)",
    "ctypes.CDLL(None).prctl(4, 0); subprocess.run('true')",  # not dumpable
])
def test_memory_that_processes_share_counts_once(ambit, work):
    assert_prints(ambit.python(MEMORY, REPEAT, work), "finished\n")


@pytest.mark.modes("root")
def test_a_cgroup_spares_the_same_run(ambit, delegated):
    assert_prints(ambit.python(MEMORY, REPEAT, "subprocess.run('true')"), "finished\n")


@rootless
@pytest.mark.parametrize("work", [
    "os.fork(); more = b'y' * (30 << 20); time.sleep(20)",
    "more = mmap.mmap(-1, 60 << 20); more.write(held); time.sleep(20)",
    "ctypes.CDLL(None).prctl(4, 0); more = b'y' * (60 << 20); time.sleep(20)",
])
def test_memory_that_cannot_be_taken_back_adds_up(ambit, work):
    assert_ends(ambit.python(MEMORY, REPEAT, work), 137, "ended by `limit memory")


@rootless
def test_a_mapped_file_counts_only_once_it_is_copied(ambit):
    with open(ambit.file(ambit.workspace / "large"), "wb") as file:
        file.truncate(150 << 20)
    assert_ends(ambit.python(MEMORY + WORKSPACE, FILE_USER, "large", 0, "ACCESS_READ"), 0)
    assert_ends(ambit.python(MEMORY + WORKSPACE, FILE_USER, "large", 0, "ACCESS_COPY"), 137)


@rootless
@pytest.mark.parametrize("place", ["scratch", "draft"])
def test_a_file_in_memory_counts_once_whether_or_not_it_is_mapped(ambit, place):
    rules, file = MEMORY + f"{place} {ambit.outside} size 200MiB", ambit.outside / "file"
    assert_ends(ambit.python(rules, FILE_USER, file, 60, "ACCESS_READ"), 0)
    assert_ends(ambit.python(rules, FILE_USER, file, 60, "ACCESS_COPY"), 137, "limit memory")
    assert_ends(ambit.python(rules, FILE_USER, file, 120), 137, "limit memory")


@rootless
def test_cpu_time_is_the_workloads_and_not_that_of_measuring_it(ambit):
    # Each sample walks 20,000 mappings, which soon costs more than the limit.
    rules = PYTHON + "limit memory 1GiB best-effort\nlimit cpu-time 500ms best-effort"
    assert_ends(ambit.python(rules, """
        import mmap, time
        spaces = [mmap.mmap(-1, 4096) for _ in range(20000)]
        time.sleep(3)
    """), 0)
    assert_ends(ambit.python(rules, "for _ in range(10 ** 9): pass"), 137, "limit cpu-time")


@pytest.mark.parametrize("rule, option, flag, inside", [
    ("open-files 4096", "--nofile=100:8192", "n", "100 4096"),
    ("open-files 64", "--nofile=100:8192", "n", "64 64"),
    ("file-size 1GiB", "--fsize=1048576:unlimited", "f", "2048 2097152"),
])
def test_a_lower_soft_limit_of_the_launchers_stays(ambit, rule, option, flag, inside):
    result = ambit.sh(SHELL + f"limit {rule}", f"echo $(ulimit -S{flag}) $(ulimit -H{flag})",
                      wrapper=["prlimit", option])
    assert_prints(result, inside + "\n")


@rootless
def test_a_lower_soft_limit_on_processes_stays(ambit):
    result = ambit.sh(SHELL + "limit processes 900 best-effort", "ulimit -Sp; ulimit -Hp",
                      wrapper=["prlimit", "--nproc=500:1000"])
    assert_prints(result, "500\n901\n")


def test_the_cores_are_among_the_launchers(ambit):
    result = ambit.python(PYTHON + "limit cpu 2 best-effort", CORE, input="\n",
                          wrapper=["taskset", "--cpu-list", CORES[-1]])
    assert_prints(result, f"{CORES[-1]}\n")


@pytest.fixture
def unshared_cores(machine):
    """Gives the test a /dev/zero of its own, so that it does not meet the runs of other tests."""
    zero = machine.directory / "zero"
    os.mknod(zero, stat.S_IFCHR, os.makedev(1, 5))
    zero.chmod(0o666)
    subprocess.run(["mount", "--bind", zero, "/dev/zero"], check=True)


@pytest.mark.parametrize("isolation", ["use std/base", "isolation in-place\nuse std/in-place"])
def test_runs_spread_over_the_cores_and_an_ended_run_frees_one(ambit, unshared_cores, isolation):
    bundle = ambit.compile(isolation + ", std/python\nlimit cpu 1 best-effort")
    cores = CORES[:2]

    def start():
        return ambit.start(bundle, "python3", "-c", CORE,
                           wrapper=["taskset", "--cpu-list", ",".join(map(str, cores))])

    runs = [start() for _ in cores * 3]
    taken = [int(run.read_line()) for run in runs]
    assert sorted(taken) == sorted(cores * 3)
    for run, core in zip(runs[:2], taken):
        run.finish("\n")
        assert int(start().read_line()) == core


def test_each_command_of_a_held_sandbox_gets_the_same_core(ambit):
    held = Held(ambit, PYTHON + "limit cpu 1 best-effort\nlimit memory 64MiB best-effort").ready()
    seen = {held.python(CORE, input="\n").stdout for _ in range(3)}
    assert len(seen) == 1 and int(seen.pop()) in CORES
