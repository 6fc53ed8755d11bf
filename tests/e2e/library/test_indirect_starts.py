"""A command that reaches its program through others works, or the message names what is missing."""

import re
from pathlib import Path

import pytest

from harness.checks import BASE, PYTHON, WORKSPACE, assert_ends, assert_prints

PYTHON_FILE = Path("/usr/bin/python3").resolve()


def follow_the_advice(ambit, rules, *command):
    """Adds each rule that a failure suggests, until the command works. Returns the files named."""
    added = []
    while (result := ambit.run("\n".join([rules, *added]), *command)).returncode != 0:
        advice = re.search(r"the rule `(run [^`]+)` would allow it", result.stderr)
        assert advice and advice[1] not in added, result.stderr
        added.append(advice[1])
    return [Path("/usr/bin", rule.removeprefix("run ")).resolve() for rule in added], result.stdout


def script(ambit, name, text):
    return ambit.file(ambit.outside / name, text, mode=0o755)


def test_an_env_shebang(ambit):
    tool = script(ambit, "tool", "#!/usr/bin/env python3\nprint('ran')\n")
    expected = [Path("/usr/bin/env"), PYTHON_FILE]
    assert follow_the_advice(ambit, BASE + f"run {tool}", tool) == (expected, "ran\n")


def test_a_shim_that_starts_a_shim(ambit):
    tool = script(ambit, "versions/tool", "#!/usr/bin/python3\nprint('ran')\n")
    manager = script(ambit, "manager", f"#!/bin/sh\nexec {tool}\n")
    shim = script(ambit, "shims/tool", f"#!/bin/sh\nexec {manager}\n")
    rules = BASE + f"read {ambit.outside}\npath {shim.parent}\nrun tool"
    expected = [Path("/bin/sh").resolve(), manager, tool, PYTHON_FILE]
    assert follow_the_advice(ambit, rules, "tool") == (expected, "ran\n")


def test_a_shim_whose_target_is_not_visible(ambit):
    tool = script(ambit, "versions/tool", "#!/bin/sh\necho ran\n")
    shim = script(ambit, "shims/tool", f"#!/bin/sh\nexec {tool}\n")
    rules = BASE + f"run sh, {shim}\n"
    assert_ends(ambit.run(rules, shim), 127, tool)
    assert_prints(ambit.run(rules + f"run {tool}", shim), "ran\n")


@pytest.mark.parametrize("granted, started", [("python3", PYTHON_FILE.name),
                                              (PYTHON_FILE.name, "python3")])
def test_a_grant_covers_every_link_to_the_file(ambit, granted, started):
    assert_prints(ambit.run(BASE + f"run {granted}", started, "-c", "print('ran')"), "ran\n")


def test_a_link_to_another_program_gains_nothing(ambit):
    (ambit.workspace / "python3").symlink_to("/usr/bin/id")
    assert_ends(ambit.run(PYTHON + WORKSPACE, "./python3"), 126, "`run id`")


@pytest.mark.needs("git")
def test_the_helpers_of_git(ambit):
    assert ambit.spawn("git", "init", "-q").finish().returncode == 0
    command = ["git", "submodule", "status"]
    without = ambit.run(BASE + WORKSPACE + "use std/shell\nrun git", *command)
    assert without.returncode != 0 and "`run /usr/lib/git-core/git-submodule`" in without.stderr
    assert_prints(ambit.run(BASE + WORKSPACE + "use std/shell, std/git", *command), "")
