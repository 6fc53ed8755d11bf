"""`kill-largest` and `grace`, which soften what happens at a limit."""

import json

import pytest

from harness.checks import PYTHON, SHELL, assert_ends

from .test_limits import MEMORY_HOG

# A small bystander waits while two hogs run in turn, and then a job that fits.
HOGS = """
sleep 50 & bystander=$!
for size in 256 256 16; do python3 -c "$1" $size > /dev/null; echo $?; done
kill $bystander && echo alive
"""
RULES = PYTHON + "use std/shell\nlimit memory 64MiB kill-largest"


def limit_records(log):
    records = map(json.loads, log.read_text().splitlines())
    return [record for record in records if record["event"] == "limit"]


def test_a_cgroup_kills_only_the_largest(ambit, delegated):
    log = ambit.outside / "audit"
    result = ambit.sh(RULES, HOGS, MEMORY_HOG, options=["--audit", log])
    assert result.stdout == "137\n137\n0\nalive\n"
    assert_ends(result, 0, "limit memory 64MiB kill-largest", "largest process was killed (2 so")
    assert {record["limit"] for record in limit_records(log)} == {"memory"}
    assert "killed" in limit_records(log)[-1]["action"]


@pytest.mark.modes("rootless")
def test_the_kill_is_reported_while_the_run_goes_on(ambit, delegated):
    process = ambit.start(RULES, "sh", "-c", 'python3 -c "$0" 256 > /dev/null 2>&1; read x',
                          MEMORY_HOG)
    while "largest process was killed" not in (line := process.stderr.readline()):
        assert line
    assert process.finish("go\n").returncode == 0


@pytest.mark.modes("rootless")
def test_the_command_itself_may_be_the_largest(ambit, delegated):
    assert_ends(ambit.python(RULES, MEMORY_HOG, 256), 137, "largest process was killed")


@pytest.mark.modes("rootless")
def test_without_a_cgroup_the_largest_is_killed_and_named(ambit):
    result = ambit.sh(RULES + " best-effort", HOGS, MEMORY_HOG + "import time; time.sleep("
                      "30 * (total > 64))")
    assert result.stdout == "137\n137\n0\nalive\n"
    assert_ends(result, 0, "no cgroup", "largest process was killed (python3, pid ")


@pytest.mark.modes("rootless")
def test_scratch_files_that_pass_the_limit_still_end_the_run(ambit):
    rules = SHELL + "limit memory 32MiB kill-largest best-effort"
    result = ambit.sh(rules, "head -c 64M /dev/zero > /tmp/file; sleep 30; echo survived")
    assert_ends(result, 137, "limit memory")
    assert result.stdout == ""


@pytest.mark.modes("rootless")
def test_the_command_can_save_its_work_in_the_grace(ambit):
    log = ambit.outside / "audit"
    script = "trap 'echo saved; exit 0' TERM; sleep 60"
    result = ambit.sh(SHELL + "limit time 50s grace 48s", script, options=["--audit", log])
    assert result.stdout == "saved\n"
    assert_ends(result, 124, "SIGTERM", "limit time 50s grace 48s")
    assert [(each["limit"], "action" in each) for each in limit_records(log)] == [
        ("time", True), ("time", False)]


@pytest.mark.modes("rootless")
def test_the_limit_still_ends_a_command_that_goes_on(ambit):
    script = "trap '' TERM; sleep 30; echo survived"
    result = ambit.sh(SHELL + "limit time 2s grace 1s", script)
    assert_ends(result, 124, "SIGTERM", "ended by")
    assert result.stdout == ""


@pytest.mark.modes("rootless")
def test_a_command_that_ends_before_the_grace_notices_nothing(ambit):
    result = ambit.sh(SHELL + "limit time 1h grace 1min", "exit 3")
    assert (result.returncode, result.stderr) == (3, "")
