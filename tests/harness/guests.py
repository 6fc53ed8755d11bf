"""What a test under `isolation vm` needs: a kernel, and perhaps a guest that ignores every rule.

AMBIT_TEST_HOSTILE_GUEST=1 gives every test such a guest (tests/e2e/isolation/hostile_guest.c).
"""

import os
import re
import shutil
import zlib

import pytest

from harness import BUILD
from harness.isolation import CHOSEN
from harness.launcher import Launcher
from harness.namespaces import bind

KERNEL = BUILD / "kernels" / os.environ.get("AMBIT_TEST_GUEST_KERNEL", "guest")
HOSTILE_SERVICES = BUILD / "tests/e2e/isolation/hostile-services"
WARNING = "ambit-run: --emulate: .*\n"


def built(path):
    if not path.exists():
        pytest.fail("run `make guests` first", pytrace=False)
    return path


def make_hostile(ambit):
    ambit.programs = shutil.copytree(ambit.programs, ambit.machine.directory / "hostile")
    shutil.copyfile(built(HOSTILE_SERVICES), ambit.programs / "ambit-services")


def launch_options(machine):
    """No guest boots under KVM on a test machine. The kernel goes where every user can reach it."""
    kernel = machine.directory / "kernel"
    kernel.mkdir()
    bind(built(KERNEL), kernel)
    return ["--emulate", "--kernel", kernel]


class GuestLauncher(Launcher):
    """Adds `isolation_options` to each launch."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.isolation_options = launch_options(self.machine)
        if os.environ.get("AMBIT_TEST_HOSTILE_GUEST") == "1":
            make_hostile(self)

    def spawn(self, *command, **keywords):
        words = list(command)
        enforcer, compiler = self.programs / "ambit-run", self.programs / "ambit"
        if enforcer in words and "--join" not in words:
            place = words.index(enforcer) + 1
            words[place:place] = self.isolation_options
        elif words[:2] == [compiler, "run"]:
            words[3:3] = self.isolation_options
        process = super().spawn(*words, **keywords)
        if CHOSEN == "vm":
            process.communicate = without_warning(process.communicate)
        return process

    def close(self):
        """A holder whose guest has failed has said why, which no test would otherwise show."""
        for process in self.started:
            if process.poll() == 125 and process.stderr and not process.stderr.closed:
                print(process.stderr.read())
        super().close()


def without_warning(communicate):
    """The other folders' tests expect no line from a launch that goes well."""
    def strip(text):
        pattern = WARNING if isinstance(text, str) else WARNING.encode()
        return text and re.sub(pattern, text[:0], text)

    return lambda *arguments, **keywords: tuple(map(strip, communicate(*arguments, **keywords)))


def keep_one_mode(config, tests):
    """A boot is slow, so each case runs in one of its launch modes, which its name chooses."""
    cases = {}
    for test in tests:
        mode = getattr(test, "callspec", None) and test.callspec.params.get("mode")
        cases.setdefault(re.sub(rf"\b{mode}\b", "", test.nodeid), []).append(test)
    kept = [alike[zlib.crc32(name.encode()) % len(alike)] for name, alike in cases.items()]
    config.hook.pytest_deselected(items=[test for test in tests if test not in kept])
    tests[:] = kept
