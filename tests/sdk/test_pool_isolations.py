"""A pool on Debian's image with Python, behind each kind of kernel."""

import time

import pytest

from harness import images
from harness.sdk import SHELL_AND_PYTHON, assert_a_kill_ends_its_own_daemons

KERNELS = ["host", *(pytest.param(name, marks=pytest.mark.isolation(name))
                     for name in ("gvisor", "vm"))]

pytestmark = [pytest.mark.modes("root", "rootless"), pytest.mark.usefixtures("delegated")]


@pytest.fixture(params=KERNELS)
def image(request, ambit, puller, job):
    assert request.param == (ambit.isolation or "host")
    built = images.built("debian", puller.new_layout())
    root = puller.pull(built)
    job.options += ["--store", puller.store]
    return f"image {built.reference}\n", sorted(path.name for path in (root / "usr/bin").iterdir())


def test_a_pool_on_an_image(job, image):
    rule, commands = image
    rules = rule + SHELL_AND_PYTHON + ("param workspace\ndraft $workspace at /work size 8MiB\n"
                                       "workdir /work\nlimit memory 1GiB\n")
    job.ambit.file(job.ambit.workspace / "input", "6")
    with job.pool(rules, size=1, params={"workspace": "."}, changes=True,
                  launch_timeout=job.patience) as pool:
        for use in range(2):
            with pool.sandbox() as box:
                assert (box.files.list("/tmp"), box.files.list()) == ([], ["input"])
                assert box.files.list("/usr/bin") == commands
                box.run_code("x = int(open('input').read())")
                assert box.run_code("while True: pass", timeout=1).timed_out
                assert box.run_code("print(x * 7)").stdout == "42\n"
                assert box.run(["sleep", "600"], timeout=1).timed_out
                done = box.run('cat; pwd; echo "$W"', stdin="in\n", cwd="/tmp", env={"W": "w"})
                assert done.stdout == "in\n/tmp\nw\n"
                box.files.write("/tmp/out/data", bytes(300_000))
                box.files.write("made", "x")
                assert box.files.download("/tmp/out", job.ambit.outside / "out").files == ("data",)
            assert (job.ambit.outside / "out/data").read_bytes() == bytes(300_000)
            assert [change.path for change in box.changes().files()] == ["made"]
    assert not job.others() and not job.ambit.cgroup.children()


@pytest.mark.parametrize("kernel", KERNELS[1:])
def test_daemons_and_absent_commands_behind_another_kernel(job, kernel):
    tool = job.ambit.file(job.ambit.outside / "tool", "#!/bin/sh", 0o755)
    with job.sandbox(launch_timeout=job.patience) as box:
        assert_a_kill_ends_its_own_daemons(box)
        assert [refusal.rule for refusal in box.run([tool]).refusals] == [f"run {tool}"]
        assert box.run("ls; no-such-tool").outcome == "failed"


@pytest.mark.isolation("vm")
def test_a_warm_guest_has_booted_and_its_clock_has_not_started(job):
    with job.pool(SHELL_AND_PYTHON + "limit time 10s", size=1,
                  launch_timeout=job.patience) as pool:
        time.sleep(11)
        with pool.sandbox() as box:
            assert float(box.files.read("/proc/uptime").split()[0]) > 10
            assert box.run(["sleep", "600"]).limit == "time"
        assert pool.stats().dropped == 0
