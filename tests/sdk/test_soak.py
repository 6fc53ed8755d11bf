"""Many uses of a pool from many threads, by owners that are killed at random, leave nothing.

AMBIT_TEST_USES says how many uses.
"""

import concurrent.futures
import gc
import itertools
import os
import random
import signal
import traceback
from pathlib import Path

import pytest

from harness import PATIENCE
from harness.sdk import SHELL_AND_PYTHON
from harness.waiting import wait_until

USES = int(os.environ.get("AMBIT_TEST_USES", "10000"))
THREADS = 16
OWNERS = 40
RULES = SHELL_AND_PYTHON + "limit memory 256MiB\nlimit processes 64\n"


def use(pool, number):
    with pool.sandbox() as box:
        assert box.run(f"ls -A /tmp; echo {number} | tee /tmp/{number}").stdout == f"{number}\n"
        kind = random.Random(number).randrange(20)
        if kind == 0:
            assert box.run_code(f"int(open('/tmp/{number}').read())").value == str(number)
        elif kind == 1:
            assert box.run(["sleep", "600"], timeout=0.01).timed_out
        elif kind == 2:
            box.start(["sleep", "600"])
        elif kind == 3:
            assert box.run("sleep 600 &").ok


def own_a_pool(job, numbers, progress):
    """Writes a byte to `progress` for each use, and `!` for a failure."""
    def work():
        try:
            for number in numbers:
                use(pool, number)
                os.write(progress, b".")
        except BaseException:
            traceback.print_exc()
            os.write(progress, b"!")

    with job.pool(RULES, size=THREADS // 2) as pool:
        with concurrent.futures.ThreadPoolExecutor(THREADS) as threads:
            for _ in range(THREADS):
                threads.submit(work)


def kill_an_owner_after(job, done, uses):
    reading, writing = os.pipe()
    owner = os.fork()
    if owner == 0:
        try:
            own_a_pool(job, itertools.count(done), writing)
        except BaseException:
            traceback.print_exc()
        os._exit(1)
    os.close(writing)
    with open(reading, "rb") as progress:
        seen = progress.read(uses)
        os.kill(owner, signal.SIGKILL)
        os.waitpid(owner, 0)
    assert seen == b"." * uses


def descriptors():
    gc.collect()
    return sorted(os.listdir("/proc/self/fd"))


@pytest.fixture
def patient(job):
    job.patience = PATIENCE + USES


@pytest.mark.modes("root", "rootless")
@pytest.mark.usefixtures("delegated", "patient")
def test_nothing_is_left(job):
    generator, done = random.Random(1), 0
    mounts, before = Path("/proc/self/mountinfo").read_text(), descriptors()
    while done < USES * 3 // 4:
        uses = generator.randint(1, max(2 * USES // OWNERS, 1))
        kill_an_owner_after(job, done, uses)
        done += uses

    # This process is the last owner, so that a leak of descriptors can show.
    log = job.ambit.outside / "progress"
    with open(log, "ab") as progress:
        own_a_pool(job, iter(range(done, USES)), progress.fileno())
    assert log.read_bytes() == b"." * (USES - done)

    wait_until(lambda: not job.others(), "every process has gone")
    wait_until(lambda: descriptors() == before, "every descriptor is closed")
    assert job.ambit.cgroup.children() == []
    assert Path("/proc/self/mountinfo").read_text() == mounts
    assert "@ambit/" not in Path("/proc/net/unix").read_text()
    with pytest.raises(ChildProcessError):
        os.waitpid(-1, os.WNOHANG)
