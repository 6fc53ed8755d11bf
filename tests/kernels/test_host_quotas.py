"""Quotas that only a host-wide sysctl sets. Each is named when spent, and raising it works."""

import os
from pathlib import Path

import pytest

from e2e.conftest import ambit, machine, programs, pytest_generate_tests  # noqa: F401
from harness.checks import SHELL, WORKSPACE, assert_ends

RULES = SHELL + WORKSPACE + "hide $workspace/**/.env\nconnect allowed.test:443\nlimit output 1MiB"

pytestmark = [pytest.mark.modes("rootless"),
              pytest.mark.skipif(not Path("/etc/systemd/system/guest.service").exists(),
                                 reason="runs only in a guest of tests/kernels/boot")]


@pytest.mark.parametrize("name, too_little", [
    ("fs.inotify.max_user_instances", 0),
    ("fs.inotify.max_user_watches", 1),
    ("fs.mount-max", 10),
    ("fs.pipe-user-pages-hard", 1),
    ("kernel.pty.max", 1),
])
def test_a_spent_quota_is_named(ambit, name, too_little):  # noqa: F811
    for path in (".env", "deep/.env"):  # Each directory takes a watch.
        ambit.file(ambit.workspace / path)
    bundle = ambit.compile(RULES)
    setting = Path("/proc/sys", *name.split("."))
    enough = setting.read_text()
    master, terminal = os.openpty()
    with open(master), open(terminal):
        setting.write_text(str(too_little))
        try:
            refused = ambit.run(bundle, "true", stdin=terminal, stdout=terminal)
        finally:
            setting.write_text(enough)
        assert_ends(refused, 125, name)
        assert_ends(ambit.run(bundle, "true", stdin=terminal, stdout=terminal), 0)
