"""The supervisor, init, each helper and the gate are killed: at a system call, or at any moment."""

import contextlib
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness.checks import assert_prints
from harness.waiting import wait_until

from .scenes import LIMITS, PORTS
from .stage import staged

KILLS_PER_TASK = 20


@contextlib.contextmanager
def beside_a_live_run(scene):
    """Afterwards the next run sweeps what the killed ones left, and spares the live one."""
    ambit = scene.ambit
    rules = "use std/base\nrun bash\n" + LIMITS
    live = ambit.start(rules, "bash", "-c", "echo up; read -r go; echo finished")
    assert live.read_line() == "up"
    scene.spared, cgroups = ambit.cgroup.processes(), set(ambit.cgroup.children())
    yield
    assert_prints(ambit.run(rules, "bash", "-c", ":"), "")
    assert set(ambit.cgroup.children()) == cgroups
    assert_prints(live.finish("\n"), "finished\n")
    assert (ambit.cgroup.processes(), ambit.cgroup.children()) == (set(), [])


@pytest.mark.parametrize("name, mode", [
    ("gated", "root"), ("gated", "rootless"), ("draft", "sudo"), ("direct", "root"),
    ("in-place", "rootless"), ("inspected", "rootless"), ("held", "rootless")])
def test_a_kill_at_a_system_call_ends_the_run(ambit, delegated, saboteur, name):
    chance = random.Random(1)
    with staged(ambit, saboteur, name) as scene, beside_a_live_run(scene):
        hit = set()
        for task in sorted({case[0] for case in scene.calls()}):
            calls = [case for case in scene.calls() if case[0] == task]
            for case in chance.sample(calls, min(len(calls), KILLS_PER_TASK)):
                seen = scene.play("kill", *case)
                assert not scene.weakened(seen), case
                if seen.log == "hit\n":
                    hit.add(task)
                    assert seen.status in (125, 137) or scene.is_whole(seen), (case, seen)
        assert len(hit) >= 4


def enforcers(pids):
    for pid in sorted(pids):
        with contextlib.suppress(OSError):
            if Path(os.readlink(f"/proc/{pid}/exe")).name.startswith("ambit"):
                yield pid


def test_nothing_survives_a_kill_at_any_moment(ambit, delegated, saboteur):
    chance = random.Random(1)
    script = """
    knock() { while ((SECONDS < 100)); do : < /dev/tcp/127.0.0.1/$1; read -rt 0.01; done; }
    knock $1 <&0 2> /dev/null & : < /dev/tcp/127.0.0.1/$2; wait
    """
    with staged(ambit, saboteur, "gated") as scene, beside_a_live_run(scene):
        for _ in range(100):
            process = ambit.start(scene.bundle, "bash", "-c", script, "bash", *PORTS)
            while process.poll() is None:  # A planner that has finished its work is not missed.
                time.sleep(chance.uniform(0, 0.04))
                if victims := list(enforcers(scene.processes())):
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(chance.choice(victims), signal.SIGKILL)
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        process.wait(1)
            wait_until(lambda: not scene.processes(), "every process is gone")
            assert process.finish().returncode in (125, 137, -signal.SIGKILL)
            assert not scene.let_through()
