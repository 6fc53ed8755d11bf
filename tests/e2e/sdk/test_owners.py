"""What the owner's process may do meanwhile: threads, forks, signals, and its own end."""

import asyncio
import concurrent.futures
import gc
import os
import random
import signal
import threading

import pytest

from ambit import LaunchError, Pool, Sandbox, SandboxEnded
from ambit.aio import AsyncSandbox
from harness.sdk import SHELL_AND_PYTHON, sleepers
from harness.waiting import wait_until

pytestmark = pytest.mark.modes("rootless")
BOTH = pytest.mark.modes("root", "rootless")


def interrupt_after(seconds):
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, seconds)


def descriptors():
    return sorted(os.listdir("/proc/self/fd"))


def test_threads_share_a_sandbox_and_any_may_close_it(job):
    with concurrent.futures.ThreadPoolExecutor(8) as threads:
        box = threads.submit(job.sandbox).result()
        said = threads.map(lambda number: box.run(["cat"], stdin=str(number)).stdout, range(32))
        assert list(said) == [str(number) for number in range(32)]
    started = threading.Event()
    with concurrent.futures.ThreadPoolExecutor(1) as threads:
        call = threads.submit(box.run, "echo; sleep 600", on_stdout=lambda text: started.set())
        started.wait()
        box.close()
        assert call.result().sandbox_ended


@BOTH
def test_a_sandbox_ends_with_its_owner_although_a_fork_lives_on(job):
    reading, writing = os.pipe()
    owner = os.fork()
    if owner == 0:
        box = job.sandbox()
        box.start(["sleep", "600"])
        if os.fork() == 0:
            os.write(writing, b"%d" % os.getpid())
        signal.pause()
    os.close(writing)
    heir = int(os.read(reading, 20))
    assert len(job.others()) > 2
    os.kill(owner, signal.SIGKILL)
    os.waitpid(owner, 0)
    wait_until(lambda: job.others() == {heir}, "the sandbox has gone")


def test_a_fork_can_neither_use_nor_close_it(job):
    with job.sandbox() as box, box.start(["cat"]) as process:
        box.run_code("x = 1")
        child = os.fork()
        if child == 0:
            with box, process:
                for attempt in (lambda: box.run(["true"]), lambda: box.run_code("x"), process.wait,
                                lambda: process.write("late")):
                    with pytest.raises(SandboxEnded, match="fork"):
                        attempt()
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
        assert box.run_code("x").value == "1" and process.poll() is None


def test_a_fork_does_not_keep_an_input_open(job):
    with job.sandbox() as box, box.start(["cat"]) as process:
        child = os.fork()
        if child == 0:
            signal.pause()
        process.close_stdin()
        assert process.wait().ok
        os.kill(child, signal.SIGKILL)


def test_an_owner_that_reaps_every_child_still_sees_the_end(job):
    bundle = job.ambit.compile(SHELL_AND_PYTHON)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with Sandbox(bundle, options=job.ambit.cgroup.run_options()) as box:
        assert box.alive
        os.kill(box.pid, signal.SIGTERM)
        wait_until(lambda: not box.alive, "it has ended")


@pytest.mark.filterwarnings("ignore")  # One can land in a finalizer, or just after a launch.
def test_an_interrupt_at_any_moment_leaves_nothing_running(job):
    bundle, moments = job.ambit.compile(SHELL_AND_PYTHON), random.Random(1)

    def interrupt(attempt, most_seconds):
        with pytest.raises(KeyboardInterrupt):
            interrupt_after(moments.uniform(1e-5, most_seconds))
            attempt()

    def use_a_new_one():
        with Sandbox(bundle, options=job.ambit.cgroup.run_options()) as new:
            new.run(["sleep", "600"])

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
