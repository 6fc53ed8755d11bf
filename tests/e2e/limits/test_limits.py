"""`limit`. Every hog here stops by itself if the limit does not stop it."""

import glob

import pytest

from harness.checks import BASE, PYTHON, SHELL, WORKSPACE
from harness.checks import assert_ends, assert_outcomes, assert_prints, assert_refuses_to_start

# Touches argv[1] MiB, and prints the total so far after each 8.
MEMORY_HOG = """
import sys
held = []
for total in range(8, int(sys.argv[1]) + 1, 8):
    held.append(b"x" * (8 << 20))
    print(total, flush=True)
"""

# Prints how many of 40 threads could be started.
THREAD_HOG = """
import threading
started, stop = 0, threading.Event()
try:
    for _ in range(40):
        threading.Thread(target=stop.wait).start()
        started += 1
except RuntimeError:
    pass
stop.set()
print(started)
"""

# Each child uses little processor time; only their sum is large.
MANY_SHORT_CHILDREN = """
for child in $(seq 1000); do sh -c 'i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done'; done
"""

CGROUP_LIMITS = ["memory 64MiB", "cpu 1", "processes 20", "cpu-time 1min"]


def reached(result):
    return int(result.stdout.split()[-1])


def test_running_out_of_memory_ends_the_run(ambit, delegated):
    rules = PYTHON + "limit memory 64MiB"
    assert ambit.python(rules, MEMORY_HOG, 32).returncode == 0
    result = ambit.python(rules, MEMORY_HOG, 256)
    assert_ends(result, 137, "limit memory")
    assert 32 <= reached(result) <= 64


def test_a_child_that_runs_out_of_memory_ends_the_whole_run(ambit, delegated):
    rules = PYTHON + "run sh, sleep\nlimit memory 64MiB"
    result = ambit.sh(rules, 'python3 -c "$1" 256; sleep 30; echo survived', MEMORY_HOG)
    assert_ends(result, 137, "limit memory")
    assert "survived" not in result.stdout


def test_scratch_files_count_as_memory(ambit, delegated):
    rules = SHELL + "scratch /big size 256MiB\nlimit memory 32MiB"
    assert_ends(ambit.sh(rules, "head -c 128M /dev/zero > /big/file"), 137, "limit memory")


def test_memory_means_use_and_not_address_space(ambit, delegated):
    reserve = "import mmap; mmap.mmap(-1, 1 << 30, flags=mmap.MAP_PRIVATE)"
    assert_outcomes(ambit, "limit memory 64MiB", {reserve: "ok"})


@pytest.mark.needs("node")
def test_node_starts_under_a_memory_limit_and_is_held_to_it(ambit, delegated):
    rules = BASE + "run node\nlimit memory 512MiB"
    assert_prints(ambit.run(rules, "node", "-p", "6 * 7"), "42\n")
    assert_ends(ambit.run(rules, "node", "-e", "Buffer.alloc(2 ** 30, 1)"), 137, "limit memory")


@pytest.mark.needs("java")
def test_a_jvm_starts_under_a_memory_limit_and_is_held_to_it(ambit, delegated):
    settings = "".join(f"read {path}\n" for path in glob.glob("/etc/java*"))
    rules = BASE + settings + "run java, /usr/lib/jvm\nlimit memory 512MiB"
    assert_ends(ambit.run(rules, "java", "-version"), 0, "Runtime Environment")
    result = ambit.run(rules, "java", "-Xms1g", "-XX:+AlwaysPreTouch", "-version")
    assert_ends(result, 137, "limit memory")


def test_a_run_never_leaves_the_limits_of_its_launcher(ambit, delegated):
    delegated.limit_memory(200 << 20)
    result = ambit.python(PYTHON + "limit memory 1GiB", MEMORY_HOG, 512)
    assert result.returncode == 137
    assert 150 <= reached(result) <= 200


def test_cpu_slows_the_whole_tree(ambit, delegated):
    result = ambit.python(PYTHON + "limit cpu 0.25", """
        import os, time
        started, child = time.monotonic(), os.fork()
        until = time.process_time() + 0.15
        while time.process_time() < until:
            pass
        if child:
            os.wait()
            print(0.3 / (time.monotonic() - started))
    """)
    assert result.returncode == 0
    assert float(result.stdout) < 0.35


def test_cpu_time_adds_up_over_the_whole_tree(ambit, delegated):
    result = ambit.sh(SHELL + "limit cpu-time 1s", MANY_SHORT_CHILDREN)
    assert_ends(result, 137, "limit cpu-time")


@pytest.mark.modes("root")
def test_sleeping_uses_no_cpu_time(ambit, delegated):
    assert_prints(ambit.run(BASE + "run sleep\nlimit cpu-time 1s", "sleep", "1.2"), "")


def test_time_ends_a_run_that_ignores_signals(ambit):
    result = ambit.sh(SHELL + "limit time 1s", "trap '' TERM INT HUP; sleep 50 & sleep 50")
    assert_ends(result, 124, "limit time")
    assert ambit.cgroup.processes() == set()


def test_a_run_within_its_time_keeps_its_status(ambit):
    result = ambit.sh(SHELL + "limit time 10min", "exit 3")
    assert (result.returncode, result.stderr) == (3, "")


@pytest.mark.parametrize("processes", [1, 3, 4])
def test_few_processes_leave_room_to_set_up(ambit, delegated, processes):
    """Below four, init's own process makes the mounts, for which the keeper must be running."""
    rules = f"use std/base\nrun ls\nkeep ~/.cache\nlimit processes {processes}"
    assert_prints(ambit.run(rules, "ls", ambit.home / ".cache"), "")


def test_processes_counts_threads(ambit, delegated):
    assert reached(ambit.python(PYTHON, THREAD_HOG)) == 40
    assert reached(ambit.python(PYTHON + "limit processes 10", THREAD_HOG)) == 9


def test_the_tightest_of_two_limits_holds(ambit):
    assert_prints(ambit.sh(SHELL + "limit open-files 32\nlimit open-files 64", "ulimit -n"), "32\n")


def test_open_files(ambit):
    assert_outcomes(ambit, "limit open-files 32", {
        "import resource; os.dup2(0, 31)": "ok",
        "[os.dup(0) for _ in range(32)]": "EMFILE",
        "assert resource.getrlimit(resource.RLIMIT_NOFILE) == (32, 32)": "ok",
    })


def test_a_limit_above_the_launchers_own_leaves_the_tighter_one(ambit):
    wrapper = ["prlimit", "--nofile=200:200"]
    assert_prints(ambit.sh(SHELL + "limit open-files 500", "ulimit -Hn", wrapper=wrapper), "200\n")


def test_file_size(ambit):
    assert_outcomes(ambit, WORKSPACE + "limit file-size 1MiB", {
        "write('fits', bytes(1 << 20))": "ok",
        "write('too-large', bytes(2 << 20))": "EFBIG",
    })
    assert (ambit.workspace / "too-large").stat().st_size == 1 << 20


@pytest.mark.modes("rootless")
@pytest.mark.parametrize("limit", CGROUP_LIMITS)
def test_without_a_delegated_cgroup_a_limit_is_refused_with_the_remedy(ambit, limit):
    assert_refuses_to_start(ambit, f"limit {limit}", f"limit {limit}", "delegat", "best-effort")


@pytest.mark.modes("rootless")
@pytest.mark.parametrize("limit", CGROUP_LIMITS)
def test_best_effort_starts_and_says_so_in_one_line(ambit, limit):
    result = ambit.run(SHELL + f"limit {limit} best-effort", "echo", "started")
    assert_prints(result, "started\n")
    assert_ends(result, 0, f"limit {limit}")
    assert result.stderr.count("\n") == 1


@pytest.mark.modes("rootless")
def test_best_effort_applies_the_nearest_mechanism(ambit):
    assert 5 <= reached(ambit.python(PYTHON + "limit processes 10 best-effort", THREAD_HOG)) < 10
    assert reached(ambit.python(PYTHON + "limit memory 64MiB best-effort", MEMORY_HOG, 256)) < 256


def test_best_effort_is_exact_where_it_can_be(ambit, delegated):
    result = ambit.python(PYTHON + "limit processes 10 best-effort", THREAD_HOG)
    assert result.stdout == "9\n"
    assert "refused by `limit processes 10" in result.stderr and "no cgroup" not in result.stderr
