"""What the owner's process may do meanwhile: threads, forks, reaping, and its own end."""

import concurrent.futures
import os
import signal
import threading

import pytest

from ambit import Sandbox, SandboxEnded
from harness.sdk import SHELL_AND_PYTHON
from harness.waiting import wait_until

pytestmark = pytest.mark.modes("rootless")
BOTH = pytest.mark.modes("root", "rootless")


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
