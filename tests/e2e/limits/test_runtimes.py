"""Runtimes see the run's memory and cores, and nothing else of the host's cgroups."""

import json
import subprocess

import pytest

from harness.cgroups import PURE_V2
from harness.checks import BASE, PYTHON, SHELL, assert_ends, assert_outcomes, assert_prints
from harness.limits import CORES, GO_REPORT, JAVA_CHURN, MIB, NODE_REPORT
from harness.limits import every_holder, run_limited
from harness.machine import public_directory

pytestmark = pytest.mark.modes("root", "rootless")

MEMORY = "/sys/fs/cgroup/" + ("" if PURE_V2 else "memory/")
LIMIT = MEMORY + ("memory.max" if PURE_V2 else "memory.limit_in_bytes")
USE = MEMORY + ("memory.current" if PURE_V2 else "memory.usage_in_bytes")

# Prints each directory under /sys/fs/cgroup, and each file there that can be read.
SURVEY = """
import json, os
found = {}
for directory, _, names in os.walk("/sys/fs/cgroup"):
    found[directory + "/"] = None
    for path in (os.path.join(directory, name) for name in names):
        try:
            found[path] = open(path).read()
        except OSError:
            pass
print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def churn():
    with public_directory() as directory:
        (directory / "Churn.java").write_text(JAVA_CHURN)
        subprocess.run(["javac", "Churn.java"], cwd=directory, check=True, umask=0o022)
        yield directory


@pytest.fixture(scope="module")
def go_report():
    with public_directory() as directory:
        (directory / "report.go").write_text(GO_REPORT)
        subprocess.run(["go", "build", "report.go"], cwd=directory, check=True, umask=0o022)
        yield directory / "report"


@every_holder
@pytest.mark.needs("javac")
def test_a_jvm_sizes_its_heap_to_fit_and_survives_its_garbage(ambit, holder, churn):
    rules = f"use std/base, std/java\nread {churn}"
    heap, cores = run_limited(ambit, holder, rules, "java", "-cp", churn, "Churn", 32768)
    assert 60 <= heap <= 128 and cores == 1


@every_holder
@pytest.mark.needs("node")
def test_node_sizes_its_heap_to_fit(ambit, holder):
    memory, cores, heap = run_limited(ambit, holder, BASE + "run node", "node", "-p", NODE_REPORT)
    assert (memory, cores) == (256, 1)
    assert heap < 300  # V8 has a floor of 256 MiB


@every_holder
@pytest.mark.needs("go")
def test_go_counts_the_runs_cores(ambit, holder, go_report):
    assert run_limited(ambit, holder, BASE + f"run {go_report}", go_report) == [1, 1]


@every_holder
def test_nproc_and_the_c_library_count_the_runs_cores(ambit, holder):
    script = """nproc; getconf _NPROCESSORS_ONLN; cat /sys/devices/system/cpu/online
                python3 -c 'import os; print(os.cpu_count(), *os.sched_getaffinity(0))'
                getconf _NPROCESSORS_CONF"""
    rules = PYTHON + "run sh, cat, nproc, getconf"
    nproc, online, listed, python, core, possible = run_limited(ambit, holder, rules,
                                                                "sh", "-c", script)
    assert (nproc, online, python) == (1, 1, 1)
    assert listed == core and possible > max(CORES)


@pytest.mark.parametrize("limit, cores", [("0.5", 1), ("1.5", 2), ("4000", len(CORES))])
def test_cores_are_rounded_up_and_are_at_most_the_launchers(ambit, limit, cores):
    result = ambit.run(BASE + f"run nproc\nlimit cpu {limit} best-effort", "nproc")
    assert_prints(result, f"{min(cores, len(CORES))}\n")


@pytest.mark.needs("javac")
@pytest.mark.parametrize("rule", ["", "limit memory 8GiB", "limit memory 8GiB best-effort"])
def test_a_tighter_limit_on_the_launcher_is_the_one_that_is_seen(ambit, churn, rule):
    if rule == "limit memory 8GiB":
        ambit.cgroup.delegate(ambit.account.id)
    ambit.cgroup.limit_memory(256 * MIB)
    result = ambit.run(f"use std/base, std/java\nread {churn}\n{rule}",
                       "java", "-cp", churn, "Churn", 0)
    assert 60 <= int(result.stdout.split()[0]) <= 128


def test_with_a_cgroup_the_use_is_seen_as_it_grows_whatever_the_umask(ambit, delegated):
    result = ambit.python(PYTHON + "limit memory 256MiB", f"""
        before = int(open("{USE}").read())
        held = b"x" * (64 << 20)
        print(int(open("{USE}").read()) - before >> 20)
    """, umask=0o077)
    assert 60 <= int(result.stdout) <= 70


@pytest.mark.parametrize("is_delegated", [True, False])
def test_the_files_are_read_only(ambit, is_delegated):
    if is_delegated:
        ambit.cgroup.delegate(ambit.account.id)
    assert_outcomes(ambit, "limit memory 64MiB best-effort\nlimit cpu 1 best-effort", {
        f"assert int(read('{LIMIT}')) == 64 << 20": "ok",
        f"write('{LIMIT}', b'1G')": "EROFS",
        f"os.chmod('{LIMIT}', 0o666)": "EROFS",
        f"os.mkdir('{MEMORY}child')": "EROFS",
        "os.mkdir('/sys/fs/cgroup/child')": "EROFS",
        "write('/sys/devices/system/cpu/online')": "EROFS",
    })


@pytest.mark.parametrize("grant", ["", "read /sys", "read /"])
@pytest.mark.parametrize("is_delegated", [True, False])
def test_no_other_cgroup_is_seen(ambit, is_delegated, grant):
    if is_delegated:
        ambit.cgroup.delegate(ambit.account.id)
    for entry in ambit.cgroup.entries:
        (entry / "neighbour").mkdir()
    result = ambit.python(PYTHON + f"{grant}\nlimit memory 64MiB best-effort", SURVEY)
    found = json.loads(result.stdout)
    assert int(found[LIMIT]) == 64 * MIB
    assert {path for path in found if path.endswith("/")} <= {
        "/sys/fs/cgroup/", "/sys/fs/cgroup/memory/", "/sys/fs/cgroup/cpu/"}
    assert (USE in found) == ("no cgroup holds" not in result.stderr)


@pytest.mark.modes("rootless")
def test_without_a_cgroup_nothing_of_the_launchers_can_be_read(ambit):
    if PURE_V2:
        (ambit.cgroup.by_controller["unified"] / "cgroup.subtree_control").write_text("+memory")
    found = json.loads(ambit.python(PYTHON + "limit memory 64MiB best-effort", SURVEY).stdout)
    assert {path.rpartition("/")[2] for path in found} <= {
        "", "memory.limit_in_bytes", "memory.soft_limit_in_bytes", "cpu.cfs_quota_us",
        "cpu.cfs_period_us", "memory.max", "memory.high", "cpu.max", "cgroup.controllers"}
    assert int(found[LIMIT]) == 64 * MIB


def test_a_rule_on_the_directory_has_the_last_word(ambit):
    limit = SHELL + "limit memory 64MiB best-effort\n"
    assert_prints(ambit.run(limit, "cat", LIMIT), f"{64 * MIB}\n")
    assert_ends(ambit.run(limit + "hide /sys/fs/cgroup", "cat", LIMIT), 1, "No such file")
    hosts = subprocess.run(["ls", "/sys/fs/cgroup"], capture_output=True, text=True).stdout
    assert_prints(ambit.run(limit + "read /sys/fs/cgroup", "ls", "/sys/fs/cgroup"), hosts)


def test_trace_does_not_take_the_files_for_refused(ambit):
    result = ambit.run(SHELL + "limit memory 64MiB best-effort\nlimit cpu 1 best-effort",
                       "cat", LIMIT, "/sys/devices/system/cpu/online", options=["--trace"])
    assert result.returncode == 0 and "/sys" not in result.stderr


@pytest.mark.needs("javac")
def test_in_place_the_cores_are_seen_and_the_launch_says_that_the_memory_is_not(ambit, churn):
    rules = f"""isolation in-place
                use std/in-place, std/java
                read {churn}
                limit memory 256MiB best-effort
                limit cpu 1 best-effort"""
    result = ambit.run(rules, "java", "-Xmx128m", "-cp", churn, "Churn", 32768)
    assert_ends(result, 0, "no runtime can see it", "heap's size")
    assert result.stdout.split()[1] == "1"
