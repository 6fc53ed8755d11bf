"""Runs a test of the Python package in a child process that is the launching user.

A folder's conftest.py imports `pytest_pyfunc_call` and `job`. A test that takes `job` then starts
in the launcher's workspace and cgroup, with the staged programs on its PATH.
"""

import ctypes
import faulthandler
import os
import sys
import traceback

import pytest

import ambit as package
from ambit import _inside
from ambit.aio import AsyncPool, AsyncSandbox
from harness import PATIENCE, SYSTEM_PATH
from harness.waiting import wait_until

PR_SET_DUMPABLE = 4
SHELL_AND_PYTHON = "use std/base, std/shell, std/python\n"
DAEMON = ("python3 -c 'import os, sys; os.fork() and os._exit(0); os.setsid(); "
          "os.fork() and os._exit(0); os.execvp(\"sleep\", sys.argv[1:])' sleep")


def sleepers(box):
    return sorted(line for line in box.run(["ps", "-eo", "args="]).stdout.splitlines()
                  if line.startswith("sleep"))


def assert_a_kill_ends_its_own_daemons(box):
    """Each daemon leaves its parent, its process group and its session."""
    assert box.run(f"{DAEMON} 600").ok
    with box.start(f"{DAEMON} 601; exec sleep 602") as neighbour:
        with box.start(f"{DAEMON} 603; exec sleep 604"):
            wait_until(lambda: len(sleepers(box)) == 5, "all have started")
        wait_until(lambda: sleepers(box) == ["sleep 600", "sleep 601", "sleep 602"],
                   "only the killed call's have gone")
        assert neighbour.poll() is None


class Job:
    """Opens sandboxes and pools from rules. `ambit` is the launcher."""

    patience = PATIENCE

    def __init__(self, ambit):
        self.ambit = ambit
        self.options = list(getattr(ambit, "isolation_options", ()))

    def _open(self, kind, rules, options=(), **settings):
        options = [*self.ambit.cgroup.run_options(), *self.options, *options]
        return kind(self.ambit.compile(rules), options=options, **settings)

    def sandbox(self, rules=SHELL_AND_PYTHON, **settings):
        return self._open(package.Sandbox, rules, **settings)

    def pool(self, rules=SHELL_AND_PYTHON, **settings):
        return self._open(package.Pool, rules, **settings)

    def async_sandbox(self, rules=SHELL_AND_PYTHON, **settings):
        return self._open(AsyncSandbox.open, rules, **settings)

    def async_pool(self, rules=SHELL_AND_PYTHON, **settings):
        return self._open(AsyncPool.open, rules, **settings)

    def others(self):
        """The processes that this test has started, and that still exist."""
        return self.ambit.cgroup.processes() - {os.getpid()}


@pytest.fixture
def job(ambit):
    ambit.directory(ambit.machine.directory / "policies")
    for name in ("kernel", "transfer"):
        _inside.source(name)  # The user may be unable to read the checkout.
    return Job(ambit)


def become(ambit):
    for entry in ambit.cgroup.entries:
        (entry / "cgroup.procs").write_text("0")
    os.chdir(ambit.workspace)
    os.environ.clear()
    os.environ.update(PATH=f"{ambit.programs}:{SYSTEM_PATH}", HOME=str(ambit.home),
                      USER=ambit.account.name)
    os.setgroups([])
    os.setgid(ambit.account.id)
    os.setuid(ambit.account.id)
    ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 1, 0, 0, 0)


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if "job" not in pyfuncitem.funcargs:
        return None
    job = pyfuncitem.funcargs["job"]
    arguments = {name: pyfuncitem.funcargs[name] for name in pyfuncitem._fixtureinfo.argnames}
    child = os.fork()
    if child == 0:
        status = 1
        try:
            faulthandler.dump_traceback_later(job.patience, exit=True, file=sys.__stderr__)
            become(job.ambit)
            pyfuncitem.obj(**arguments)
            status = 0
        except BaseException:
            traceback.print_exc()
        finally:
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status)
    if os.waitpid(child, 0)[1] != 0:
        pytest.fail("the test's process failed; its traceback is below", pytrace=False)
    return True
