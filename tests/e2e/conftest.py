"""Fixtures for the end-to-end tests, which run as root.

    def test_reading(ambit):
        note = ambit.file(ambit.outside / "note", "hello")
        result = ambit.run(f"use std/base\\nrun cat\\nread {note}", "cat", note)
        assert (result.returncode, result.stdout) == (0, "hello")

A test that takes `ambit` (harness/launcher.py) runs once in each launch mode, or in those that
`@pytest.mark.modes(...)` names. Every test runs in a private mount namespace and in a network
namespace of its own, and so do its threads and child processes. It may change /etc and /run.

AMBIT_BUILD           the directory that holds the programs (build)
AMBIT_TEST_DIR        where tests keep their files: a disk that all users can reach (/var/tmp)
AMBIT_TEST_PATIENCE   seconds until a wait counts as hung (60)
AMBIT_TEST_ISOLATION  see harness/isolation.py
AMBIT_TEST_STRICT     see harness/needs.py
AMBIT_TEST_CGROUP     see harness/cgroups.py
"""

import pytest

from harness import isolation
from harness.cgroups import Cgroup
from harness.guests import GuestLauncher, keep_one_mode
from harness.launcher import MODES, Launcher
from harness.machine import private_machine, staged_programs
from harness.needs import need

MODE_NEEDS = {"root": (), "rootless": ("user-namespaces",), "sudo": ("sudo",)}


def pytest_generate_tests(metafunc):
    if "mode" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("modes")
        metafunc.parametrize("mode", marker.args if marker else MODES)


def pytest_collection_modifyitems(config, items):
    isolation.deselect(config, items)
    if isolation.CHOSEN == "vm":
        keep_one_mode(config, items)


@pytest.fixture(scope="session")
def programs():
    """The directory that holds the four programs."""
    with staged_programs() as directory:
        yield directory


@pytest.fixture(autouse=True)
def machine(request):
    """The test's namespaces, directory and accounts (harness/machine.py)."""
    need("root")
    for marker in request.node.iter_markers("needs"):
        need(*marker.args)
    with private_machine() as private:
        yield private


@pytest.fixture
def ambit(request, mode, machine, programs):
    """Launches commands. Whatever is still running when the test ends is killed."""
    need(*MODE_NEEDS[mode])
    chosen = isolation.of_test(request.node)
    kind = GuestLauncher if chosen == "vm" else Launcher
    launcher = kind(mode, machine, programs, Cgroup(), chosen)
    yield launcher
    launcher.close()


@pytest.fixture
def delegated(ambit):
    """Gives the launcher a cgroup that it may set limits in, as a policy with limits needs."""
    need("cgroup-controllers")
    ambit.cgroup.delegate(ambit.account.id)
    return ambit.cgroup
