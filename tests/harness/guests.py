"""What a test under `isolation vm` needs: a kernel, and perhaps a guest that ignores every rule.

AMBIT_TEST_HOSTILE_GUEST=1 gives every test such a guest (tests/e2e/isolation/hostile_guest.c).
"""

import os
import shutil

import pytest

from harness import BUILD
from harness.launcher import Launcher
from harness.namespaces import bind

KERNEL = BUILD / "kernels" / "guest"
HOSTILE_SERVICES = BUILD / "tests/e2e/isolation/hostile-services"


def built(path):
    if not path.exists():
        pytest.fail("run `make guests` first", pytrace=False)
    return path


def make_hostile(ambit):
    ambit.programs = shutil.copytree(ambit.programs, ambit.machine.directory / "hostile")
    shutil.copyfile(built(HOSTILE_SERVICES), ambit.programs / "ambit-services")


class GuestLauncher(Launcher):
    """Adds `isolation_options` to each launch. No guest boots under KVM on a test machine."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        kernel = self.machine.directory / "kernel"
        kernel.mkdir()
        bind(built(KERNEL), kernel)
        self.isolation_options = ["--emulate", "--kernel", kernel]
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
        return super().spawn(*words, **keywords)
