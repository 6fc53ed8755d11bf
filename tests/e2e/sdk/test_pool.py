"""Pool and the asyncio form: fresh sandboxes, clocks that start at hand-out, bounded waiting."""

import asyncio
import concurrent.futures
import json
import os
import signal
import threading
import time

import pytest

from ambit import LaunchError, Pool, PoolBusy, PoolClosed
from harness.sdk import SHELL_AND_PYTHON
from harness.waiting import wait_until

pytestmark = pytest.mark.modes("rootless")
WORKSPACE = SHELL_AND_PYTHON + "param workspace default cwd\nwrite $workspace\n"


def warm_holders(pool):
    pool.wait_until_full()
    return [launched.holder.pid for launched in pool._warm]


def stall_launches(pool):
    """Launches wait until the event that this returns is set."""
    go, launch = threading.Event(), pool._launch
    pool._launch = lambda: go.wait() and launch()
    return go


@pytest.mark.modes("root", "rootless")
def test_each_use_is_fresh_and_labelled(job):
    log = job.ambit.outside / "audit.jsonl"

    def use(number):
        with pool.sandbox(labels={"tenant": f"t{number}"}) as box:
            return box.run(["sh", "-c", "ls -A /tmp; touch /tmp/$0; sleep 600 &", f"t{number}"])

    descriptors = os.listdir("/proc/self/fd")
    with job.pool(size=2, audit=log) as pool, concurrent.futures.ThreadPoolExecutor(4) as threads:
        assert [(done.status, done.stdout) for done in threads.map(use, range(8))] == [(0, "")] * 8
        with pytest.raises(ValueError):
            pool.sandbox(labels={"no spaces": "x"})
        assert (pool.stats().handed_out, pool.stats().dropped) == (8, 0)
    assert not job.others() and os.listdir("/proc/self/fd") == descriptors
    shells = [record for record in map(json.loads, log.read_text().splitlines())
              if record["event"] == "run" and record["arguments"][0] == "sh"]
    assert len({record["run"] for record in shells}) == 8
    assert all(record["labels"] == {"tenant": record["arguments"][-1]} for record in shells)
    with pytest.raises(PoolClosed):
        pool.sandbox()


def test_the_clock_starts_at_hand_out(job):
    with job.pool(SHELL_AND_PYTHON + "limit time 1s", size=1) as pool:
        holders = warm_holders(pool)
        time.sleep(1.2)
        with pool.sandbox() as box:
            assert [box.pid] == holders
            started = time.monotonic()
            assert box.run(["sleep", "600"]).limit == "time"
            assert time.monotonic() - started > 0.1


def test_wildcards_match_what_is_there_at_hand_out(job):
    with job.pool(WORKSPACE + "hide $workspace/**/.env", size=2) as pool:
        pool.wait_until_full()
        job.ambit.file(job.ambit.workspace / "new/.env", "secret")
        job.ambit.file(job.ambit.workspace / "new/plain", "plain")
        with pool.sandbox() as box:
            assert box.run("cat new/.env new/plain").stdout == "plain"


def test_a_change_of_directory_does_not_move_the_workspace(job):
    with job.pool(WORKSPACE, size=1) as pool:
        os.chdir(job.ambit.outside)
        for _ in range(3):
            with pool.sandbox() as box:
                assert box.run(["pwd"]).stdout == f"{job.ambit.workspace}\n"


def test_dead_ones_are_replaced(job):
    with job.pool(size=2) as pool:
        for holder in warm_holders(pool):
            os.kill(holder, signal.SIGKILL)
        wait_until(lambda: pool.stats().dropped == 2, "the pool notices by itself")
        holders = warm_holders(pool)
        os.kill(holders[0], signal.SIGKILL)
        wait_until(lambda: holders[0] not in job.others(), "the holder has gone")
        with pool.sandbox() as box:
            assert box.run(["true"]).ok


def test_waiters_are_bounded_and_hear_of_the_end(job):
    with job.pool(size=1, max_waiters=1) as pool, concurrent.futures.ThreadPoolExecutor() as others:
        go = stall_launches(pool)
        box = pool.sandbox()
        with pytest.raises(PoolBusy, match="in time"):
            pool.sandbox(timeout=0.01)
        waiter = others.submit(pool.sandbox)
        wait_until(lambda: pool.stats().waiting == 1, "a caller waits")
        with pytest.raises(PoolBusy, match="waiting"):
            pool.sandbox()
        closing = others.submit(pool.close)
        assert isinstance(waiter.exception(), PoolClosed)
        go.set()
        closing.result()
    with box:
        assert box.run(["true"]).ok
    assert not job.others()


def test_a_failing_launch_is_reported_and_the_pool_recovers(job):
    with pytest.raises(LaunchError, match="frobnicate"):
        Pool(job.ambit.policy("frobnicate"))
    needed = job.ambit.directory(job.ambit.outside / "needed")
    with job.pool(SHELL_AND_PYTHON + f"read {needed}", size=1) as pool:
        needed.rmdir()
        with pytest.raises(LaunchError, match="needed"):
            for _ in range(2):
                pool.sandbox().close()
        needed.mkdir()
        with pool.sandbox() as box:
            assert box.run(["ls", needed]).ok


@pytest.mark.modes("root")
def test_each_sandbox_can_have_a_user_of_its_own(job):
    with job.pool(size=2, own_user=True) as pool, pool.sandbox() as one, pool.sandbox() as other:
        users = {box.run(["id", "-u"]).stdout for box in (one, other)}
        assert len(users - {"", "0\n", "65534\n"}) == 2


def test_asyncio(job):
    async def ask(question):
        asked.append(question.labels["use"])
        return True

    async def use(pool, number):
        async with pool.sandbox(labels={"use": str(number)}) as box:
            await box.files.write("/tmp/n", str(number))
            assert (await box.run(["perl", "-e", "1"])).ok
            return (await box.run_code("int(open('/tmp/n').read())")).value

    async def main():
        async with job.async_pool(SHELL_AND_PYTHON + "run perl ask", size=2, ask=ask) as pool:
            assert await asyncio.gather(*(use(pool, number) for number in range(3))) == list("012")
        assert sorted(asked) == list("012")

    asked = []
    asyncio.run(main())
    assert not job.others()


def test_cancelling_kills_the_command_and_gives_up_a_place(job):
    async def cancel(task):
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    async def main():
        async with job.async_pool(size=1) as pool:
            go = stall_launches(pool._pool)
            async with pool.sandbox() as box, box.start(["cat"]) as neighbour:
                lines = asyncio.Queue()
                call = asyncio.create_task(box.run("echo $$; exec sleep 600", on_stdout=lines.put))
                pid = int(await lines.get())
                await cancel(call)
                await box.run(f"while test -e /proc/{pid}; do sleep 0.01; done")
                await neighbour.write("alive")
                neighbour.close_stdin()
                assert (await neighbour.wait()).stdout == "alive"
            waiter = asyncio.ensure_future(pool.sandbox())
            while pool.stats().waiting == 0:
                await asyncio.sleep(0.01)
            await cancel(waiter)
            assert pool.stats().waiting == 0
            go.set()

    asyncio.run(main())
    assert not job.others()
