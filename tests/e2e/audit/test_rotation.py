"""No record is lost under real logrotate, whenever it comes."""

import json
import os
import subprocess

import pytest

from harness import PATIENCE
from harness.checks import SHELL
from harness.waiting import wait_until

ROTATIONS = int(os.environ.get("AMBIT_TEST_ROTATIONS", "6"))
MODES = [
    "create",
    "nocreate\ncompress",
    "create\ncompress\ndelaycompress",
    "copytruncate\ncompress",
    "renamecopy\ncreate",
    "copy",
]
# It starts commands as fast as it can, until the test makes a file.
BUSY = 'echo up; n=0; until [ -e "$1" ] || [ $n = 9999 ]; do n=$((n+1)); cat $n 2>&-; done; echo $n'


def read_all(log, *options):
    files = sorted(log.path.parent.glob("audit.jsonl*"))
    words = [log.program, "log", *files, *options]
    return subprocess.run(words, capture_output=True, text=True, timeout=PATIENCE)


@pytest.mark.modes("root")
@pytest.mark.parametrize("directives", MODES)
def test_two_busy_runs_lose_nothing(ambit, log, directives):
    settings = ambit.outside / "rotate"
    settings.write_text(f"{log.path} {{\nrotate 999\n{directives}\n}}\n")
    rules, stop = SHELL + f"read {ambit.workspace}", ambit.workspace / "stop"
    runs = [ambit.start(rules, "sh", "-c", BUSY, "sh", stop, options=log.options) for _ in "ab"]
    assert [run.read_line() for run in runs] == ["up", "up"]
    for _ in range(ROTATIONS):
        wait_until(lambda: log.path.exists() and log.path.stat().st_size > 0, "the log has records")
        rotate = ["/usr/sbin/logrotate", "--force", "--state", ambit.outside / "state", settings]
        subprocess.run(rotate, check=True, timeout=PATIENCE)
    stop.touch()
    counts = [int(run.finish().stdout) for run in runs]
    verdict = read_all(log, "--verify")
    assert (verdict.returncode, verdict.stdout.count("intact")) == (0, 2), verdict.stdout
    summaries = map(json.loads, read_all(log, "--json").stdout.splitlines())
    logged = [each["commands"]["/usr/bin/cat"]["count"] for each in summaries]
    assert sorted(logged) == sorted(counts)


@pytest.mark.modes("root", "rootless", "sudo")
def test_a_whole_run_between_the_copy_and_the_truncation(ambit, log):
    """The test takes logrotate's steps itself, to hold it at the worst moment."""
    assert ambit.sh(SHELL, ":", options=log.options).returncode == 0
    bundle, size = ambit.compile(SHELL), log.path.stat().st_size
    with log.path.open("r+b", buffering=0) as held:
        log.path.with_suffix(".jsonl.1").write_bytes(held.read())
        run = ambit.start(bundle, "sh", "-c", ":", options=log.options)
        wait_until(lambda: log.path.stat().st_size > size, "the run has written")
        held.truncate(0)
    assert run.finish().returncode == 0
    assert log.is_intact() and read_all(log, "--verify").stdout.count("intact") == 2


@pytest.mark.modes("rootless")
def test_a_process_that_keeps_the_log_open_is_waited_for_once(ambit, log):
    with ambit.file(log.path).open("a"):
        result = ambit.sh(SHELL, "cat /dev/null", options=log.options)
    assert (result.returncode, result.stderr.count("keeps it open")) == (0, 1)
    assert log.is_intact()


@pytest.mark.modes("root")
def test_a_link_in_the_place_of_the_next_file_ends_the_run(ambit, log):
    victim = ambit.file(ambit.outside / "victim")
    run = ambit.start(SHELL, "sh", "-c", "echo up; read x", options=log.options)
    assert run.read_line() == "up"
    log.path.rename(ambit.outside / "old")
    log.path.symlink_to(victim)
    assert run.finish("\n").returncode == 125 and victim.read_text() == ""
