"""A flood of signals over a job that forks, execs and connects fails none of its calls.

AMBIT_TEST_STORM   how many execs, and as many connects, each setting gets (1000)
"""

import json
import os
import subprocess
from pathlib import Path

import pytest

from harness.checks import BASE

ROUNDS = int(os.environ.get("AMBIT_TEST_STORM", "1000"))
GUARDS = f"guard true deny --never\nguard true total {ROUNDS}\n"


def failures(ambit, rules, rounds, options=()):
    """Returns the numbers of failed execs and of failed connects."""
    storm = ambit.outside / "storm"
    source = Path(__file__).with_name("storm.c")
    subprocess.run(["cc", "-D_GNU_SOURCE", source, "-o", storm], check=True)
    process = ambit.start(BASE + f"run true, {storm}\n{rules}", storm, rounds, options=options)
    output, errors = process.communicate(timeout=1200)
    assert process.returncode == 0, errors
    execs, connects, signals = map(int, output.split())
    assert signals > rounds / 10
    return execs, connects


@pytest.mark.needs("cc")
@pytest.mark.parametrize("setting", ["plain", "guards", "audit"])
def test_no_call_fails(ambit, setting):
    log = ambit.outside / "audit.jsonl"
    options = ["--audit", log] if setting == "audit" else []
    assert failures(ambit, GUARDS if setting == "guards" else "", ROUNDS, options) == (0, 0)
    if setting == "audit":
        records = [json.loads(line) for line in log.read_text().splitlines()]
        assert sum(record["event"] == "run" for record in records) == ROUNDS + 1


@pytest.mark.needs("cc")
@pytest.mark.modes("rootless")
def test_the_storm_does_interrupt_seccomp_notifications(ambit):
    """That is the one inexact combination, which the launch announces."""
    assert sum(failures(ambit, "syscall ptrace\nguard true deny --never", 1000)) > 0
