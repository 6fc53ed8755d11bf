"""Runs one command outside and inside a sandbox, so that nothing but the sandbox differs.

Both sides have the workload's user and environment, an empty workspace, home, /tmp and /dev/shm,
and a network namespace with only a loopback. Output goes to a file in the workspace.
"""

import itertools
import os
from pathlib import Path

from harness import BUILD, PATIENCE
from harness.checks import WORKSPACE
from harness.machine import NOBODY_ID
from harness.namespaces import bind, mount

# The longest part of a suite takes about two minutes on an idle machine.
SECONDS = 10 * PATIENCE
LOGGED = ["sh", "-c", 'exec "$@" > output 2>&1 < /dev/null', "sh",
          "timeout", "--foreground", "--signal=KILL", f"{SECONDS:g}"]


class Sides:
    """The `sides` fixture. `suites` holds what the makefile built, where any user can read it."""

    def __init__(self, ambit):
        self.ambit = ambit
        self.numbers = itertools.count()
        self.suites = ambit.directory(ambit.machine.directory / "suites")
        if (BUILD / "suites").is_dir():
            bind(BUILD / "suites", self.suites)

    def new_directory(self, owner):
        path = self.ambit.directory(self.ambit.home / f"{next(self.numbers):03}")
        os.chown(path, owner, owner)
        return path

    def outside(self, command):
        """Returns the workspace, in which the file `output` has what the command printed."""
        as_root = self.ambit.mode == "root"
        name, number = ("nobody", NOBODY_ID) if as_root else (self.ambit.account.name,
                                                              self.ambit.account.id)
        for shared in map(Path, ("/tmp", "/dev/shm")):
            if not self.ambit.machine.directory.is_relative_to(shared):
                mount("tmpfs", shared, "tmpfs", options="mode=1777")
        workspace, home = self.new_directory(number), self.new_directory(number)
        prefix = ["setpriv", f"--reuid={number}", f"--regid={number}", "--clear-groups"] * as_root
        prefix += ["env", "-i", "PATH=/usr/local/bin:/usr/bin:/bin", f"HOME={home}", f"USER={name}",
                   "TMPDIR=/tmp"]
        process = self.ambit.spawn(*prefix, *LOGGED, *command, cwd=workspace)
        return self.finish(process, workspace)

    def inside(self, rules, command, options=()):
        """The same, under std/base, std/shell, `write $workspace` and these rules."""
        workspace = self.new_directory(self.ambit.account.id)
        policy = f"use std/base, std/shell\n{WORKSPACE}{rules}"
        process = self.ambit.start(policy, *LOGGED, *command, options=options, cwd=workspace)
        return self.finish(process, workspace)

    def finish(self, process, workspace):
        _, messages = process.communicate(timeout=SECONDS + PATIENCE)
        assert process.returncode != 125 and (workspace / "output").exists(), messages
        with open(workspace / "output", "a") as output:
            output.write(messages)
        return workspace
