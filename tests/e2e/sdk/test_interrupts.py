"""A KeyboardInterrupt in the owner is never lost, and leaves nothing running."""

import _thread
import asyncio
import contextlib
import gc
import itertools
import os
import random
import signal
import sys
import threading

import pytest

from ambit import LaunchError, Pool, Sandbox
from ambit.aio import AsyncSandbox
from harness.sdk import SHELL_AND_PYTHON, sleepers
from harness.waiting import wait_until

pytestmark = pytest.mark.modes("rootless")


def interrupt_after(seconds):
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, seconds)


def descriptors():
    return sorted(os.listdir("/proc/self/fd"))


@pytest.mark.filterwarnings("ignore")  # One can land just after a launch.
def test_an_interrupt_at_any_moment_leaves_nothing_running(job):
    bundle, moments = job.ambit.compile(SHELL_AND_PYTHON), random.Random(1)

    def interrupt(attempt, most_seconds):
        with pytest.raises(KeyboardInterrupt):
            interrupt_after(moments.uniform(1e-5, most_seconds))
            attempt()

    def use_a_new_one():
        with Sandbox(bundle, options=job.ambit.cgroup.run_options()) as new:
            new.run(["sleep", "600"])

    gc.disable()  # Python drops an interrupt that lands in any collected object's finalizer.
    before = descriptors()
    with job.sandbox() as box:
        for _ in range(60):
            interrupt(lambda: box.run(["sleep", "600"], stdin="x"), 0.002)
        for _ in range(10):
            interrupt(lambda: box.run_code("while True: pass"), 0.002)
            interrupt(use_a_new_one, 0.01)
        gc.collect()
        wait_until(lambda: not sleepers(box), "the commands have gone")
        assert box.run_code("6 * 7").value == "42"
    assert not job.others() and descriptors() == before


@pytest.mark.parametrize("stdin", [None, "x"])
def test_no_function_that_a_command_runs_drops_an_interrupt(job, stdin):
    """The interrupt comes at the start of the first function, then the second, and so on."""
    def interrupt(frame, event, argument):
        if event == "call" and next(calls) == moment:
            raise KeyboardInterrupt

    gc.disable()
    with job.sandbox() as box:
        for moment in range(1000):
            calls = itertools.count()
            with contextlib.suppress(KeyboardInterrupt):
                sys.setprofile(interrupt)
                box.run(["cat"], stdin=stdin)
                sys.setprofile(None)
                break
        assert 10 < next(calls) <= moment


def test_every_wait_notices_an_interrupt_that_did_not_wake_it(job):
    """A signal wakes nothing if it comes just before a wait begins, or goes to another thread."""
    def interrupt(wait):
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.05, _thread.interrupt_main).start()
            wait()

    signal.signal(signal.SIGINT, signal.default_int_handler)
    with job.sandbox() as box, box.start(["sleep", "600"]) as process:
        interrupt(lambda: box.run(["sleep", "600"]))
        interrupt(lambda: box.run(["sleep", "600"], timeout=600))
        interrupt(lambda: box.run(["cat"], stdin=open(os.pipe()[0], "rb")))
        interrupt(lambda: box.run_code("import time; time.sleep(600)"))
        interrupt(lambda: process.write(bytes(1 << 20)))
        interrupt(process.wait)
        interrupt(lambda: process.wait(600))

    os.symlink(job.ambit.compile(SHELL_AND_PYTHON), "changing")
    os.mkfifo("stalled")
    with Pool("changing", size=1, options=job.ambit.cgroup.run_options(),
              launch_timeout=None) as pool:
        os.replace("stalled", "changing")
        pool.sandbox().close()
        interrupt(pool.sandbox)
        interrupt(pool.wait_until_full)


def test_a_launch_that_stalls_can_be_given_up(job):
    """Nobody writes to the pipe that stands for the bundle."""
    async def cancel_it():
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(AsyncSandbox.open("stalled"), 0.05)

    bundle = job.ambit.compile(SHELL_AND_PYTHON)
    os.mkfifo("stalled")
    with pytest.raises(LaunchError, match="launch_timeout"):
        Sandbox("stalled", launch_timeout=0.05)
    with pytest.raises(KeyboardInterrupt):
        interrupt_after(0.05)
        Sandbox("stalled", launch_timeout=None)
    asyncio.run(cancel_it())
    assert not job.others()

    os.symlink(bundle, "changing")
    with Pool("changing", size=1, options=job.ambit.cgroup.run_options(),
              launch_timeout=None) as pool:
        os.replace("stalled", "changing")
        pool.sandbox().close()
        wait_until(job.others, "the next launch has begun")
    assert not job.others()
